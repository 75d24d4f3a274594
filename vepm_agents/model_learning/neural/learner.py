"""Neural learning: fit a rank-limited network, and run Double DQN on what it predicts."""

import functools
import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.data.limits import check_buffer_size
from vepm_agents.data.transitions import Transitions
from vepm_agents.model_learning.descent import Descent
from vepm_agents.model_learning.losses import neural_mle_loss, neural_ve_loss
from vepm_agents.model_learning.neural.double_dqn import DoubleDQN, Experience
from vepm_agents.model_learning.neural.episodes import Episodes
from vepm_agents.model_learning.neural.networks import LowRankNetwork
from vepm_agents.model_learning.neural.q_network import QNetwork, as_inputs
from vepm_agents.model_learning.neural.values import learnt_values, random_values
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_agents.model_learning.stopping import Poll
from vepm_agents.storage.archive import Tree
from vepm_envs.errors import InputError
from vepm_envs.mdp import check_table_size

_STEPS_PER_BATCH = 320  # between two calls of the model, which costs less on many at once
_STANDARD_RANGE = 4  # each feature is scaled so that its largest size in the data is this
_Q_UNIT = 10  # the Q network counts in this many of the largest reward
_EXPLORATION_SHARE = 0.2  # of the steps, over which epsilon falls from 1


class NeuralLearner:
    """A model of standardised states and rewards, and the best and the final Q network."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        n_actions: int,
        settings: ModelLearnerSettings,
        device: torch.device,
    ) -> None:
        if not isinstance(observation_space, spaces.Box):
            raise InputError(
                f"a neural model needs Box observations, not a {type(observation_space).__name__}; "
                "the tabular and linear models take Discrete and MultiDiscrete ones"
            )
        n_features = math.prod(observation_space.shape)
        _check_sizes(n_features, n_actions, settings)
        self.settings, self._device, self._n_actions = settings, device, n_actions
        self.model = LowRankNetwork(n_features, n_actions, settings.model_width, int(settings.rank))
        self.model.to(device)
        self._blank = QNetwork.zeros(n_features, n_actions, settings.value_width)
        self._q_networks = {"best": self._blank.copy(), "final": self._blank.copy()}
        # Each is a mean and a spread.
        self._obs_scale = np.array([[0], [1]], np.float32).repeat(n_features, axis=1)
        self._reward_scale = np.array([0, 1], np.float32)

    def fit(
        self, data: Transitions, loss: str, seed: list[int], env: VecEnv | None, poll: Poll
    ) -> Tree:
        """Fit a new model and plan in it. Returns the figures to log."""
        settings, obs = self.settings, data.obs.reshape(len(data), -1)
        # By size and not by deviation, which would blow up a feature that barely moves, and with
        # it the model's errors. A good policy also goes to the far end of a long tail.
        spread = np.abs(obs, dtype=np.float32).max(axis=0) / _STANDARD_RANGE
        self._obs_scale[:] = obs.mean(axis=0, dtype=float), np.where(spread > 0, spread, 1)
        self._reward_scale[:] = data.rewards.mean(), np.abs(data.rewards).max() or 1

        rng = np.random.default_rng([*seed, 0])
        self.model.initialise(torch.Generator().manual_seed(int(rng.integers(2**63))))
        learnt: list[QNetwork] = []
        is_iterated, env_steps = loss == "ve" and settings.value_set == "iterated", 0
        for _ in range(settings.n_rounds if is_iterated else 1):
            model_loss = self._fit_model(data, loss, learnt, rng, poll)
            checkpoints, report = self._plan(data, seed, env, poll)
            learnt = checkpoints[::-1][:: max(1, len(checkpoints) // settings.n_values)]
            env_steps += report["planning/env_steps"]
        return report | {"model/loss": model_loss, "planning/env_steps": env_steps}

    def plan(self, data: Transitions, seed: list[int], env: VecEnv | None, poll: Poll) -> Tree:
        """Plan again in the model that was fitted to `data`."""
        return self._plan(data, seed, env, poll)[1]

    def q_values(self, obs: np.ndarray) -> np.ndarray:
        """(B, A), from the network that the setting `checkpoint` names."""
        network = self._q_networks[self.settings.checkpoint]
        return _Q_UNIT * self._reward_scale[1] * network(as_inputs(self._standardised(obs)))

    def get_state(self) -> Tree:
        model = {f"model.{k}": v.numpy(force=True) for k, v in self.model.state_dict().items()}
        networks = {f"q_network.{k}": network.weights for k, network in self._q_networks.items()}
        return model | networks | {"obs_scale": self._obs_scale, "reward_scale": self._reward_scale}

    def set_state(self, state: Tree) -> None:
        self.model.load_state_dict(
            {name: torch.tensor(state[f"model.{name}"]) for name in self.model.state_dict()}
        )
        for name, network in self._q_networks.items():
            if state[f"q_network.{name}"].shape != network.weights.shape:
                raise RuntimeError("they are for another value_width")
            network.weights[:] = state[f"q_network.{name}"]
        self._obs_scale[:], self._reward_scale[:] = state["obs_scale"], state["reward_scale"]

    def _fit_model(
        self,
        data: Transitions,
        loss: str,
        learnt: list[QNetwork],
        rng: np.random.Generator,
        poll: Poll,
    ) -> float:
        """VE is over the `learnt` networks, or over random ones while there are none."""
        settings, tensor = self.settings, functools.partial(torch.tensor, device=self._device)
        generator = torch.Generator(self._device).manual_seed(int(rng.integers(2**63)))
        sizes = settings.n_values, self._obs_scale.shape[1], settings.value_width
        reward_mean, reward_spread = self._reward_scale
        fixed_values = None
        if learnt:
            sample = self._standardised(data.next_obs[rng.integers(len(data), size=1024)])
            fixed_values = learnt_values(learnt[: settings.n_values], tensor(sample))

        def batch_loss() -> torch.Tensor:
            rows = rng.integers(len(data), size=settings.batch_size)
            states, real = (tensor(self._standardised(o[rows])) for o in (data.obs, data.next_obs))
            actions = tensor(data.actions[rows] - data.action_space.start, dtype=torch.int64)
            paid = tensor((data.rewards[rows] - reward_mean) / reward_spread, dtype=torch.float32)
            predicted, rewards = self.model(states, actions)
            reward_loss = torch.nn.functional.mse_loss(rewards, paid)
            if loss == "mle":
                return reward_loss + neural_mle_loss(predicted, real)
            values = fixed_values or random_values(*sizes, generator)
            return reward_loss + neural_ve_loss(predicted, real, values)

        descent = Descent(self.model.parameters(), settings.learning_rate, settings.fit_steps, poll)
        return descent.minimise(batch_loss)

    def _plan(
        self, data: Transitions, seed: list[int], env: VecEnv | None, poll: Poll
    ) -> tuple[list[QNetwork], Tree]:
        """With no env, the logged steps stand in for its own, and nothing is validated."""
        settings, rng = self.settings, np.random.default_rng([*seed, 1])
        logged = np.bincount(data.actions - data.action_space.start, minlength=self._n_actions)
        tried = (logged > 0) | (env is not None)
        dqn, n_steps = DoubleDQN(self._new_q_network(rng, tried), settings, rng), 0

        def act(obs: np.ndarray) -> np.ndarray:
            eps = max(
                settings.dqn_exploration_eps, 1 - n_steps / _EXPLORATION_SHARE / settings.dqn_steps
            )
            at_random = rng.integers(self._n_actions, size=len(obs))
            return np.where(rng.random(len(obs)) < eps, at_random, self._greedy(dqn.online, obs))

        exploring_seed, validation_seed = rng.integers(2**30, size=2).tolist()
        episodes = None if env is None else Episodes(env, poll)
        batches: Iterator[Transitions]
        if episodes is None:
            batches = (data.take(rng.integers(len(data), size=_STEPS_PER_BATCH)) for _ in count())
        else:
            batches = episodes.explore(act, _STEPS_PER_BATCH, exploring_seed)
        checkpoints: list[QNetwork] = []
        while n_steps < settings.dqn_steps:
            experience = self._imagine(next(batches), data.action_space.start)
            dqn.learn(experience)
            poll()
            n_steps += len(experience.actions)
            if n_steps * settings.n_checkpoints >= (len(checkpoints) + 1) * settings.dqn_steps:
                checkpoints.append(dqn.averaged.copy())

        self._q_networks = {"best": checkpoints[-1], "final": checkpoints[-1].copy()}
        if episodes is None:
            return checkpoints, {"planning/env_steps": 0}
        protocol = settings.n_validation_episodes, settings.validation_max_steps, validation_seed
        returns = [
            episodes.mean_return(functools.partial(self._greedy, network), *protocol)
            for network in checkpoints
        ]
        self._q_networks["best"] = checkpoints[np.argmax(returns)]
        return checkpoints, {
            "planning/env_steps": episodes.n_steps,
            "planning/best_validation_return": max(returns),
            "planning/final_validation_return": returns[-1],
        }

    @torch.no_grad()
    def _imagine(self, steps: Transitions, first_action: int) -> Experience:
        """The model's next states and rewards, with the real endings."""
        states, actions = self._standardised(steps.obs), steps.actions.astype(int) - first_action
        predicted = self.model(*(torch.tensor(x, device=self._device) for x in (states, actions)))
        next_states, rewards = (x.numpy(force=True) for x in predicted)
        rewards = (rewards + self._reward_scale[0] / self._reward_scale[1]) / _Q_UNIT
        discounts = self.settings.gamma * ~steps.terminations
        return Experience(as_inputs(states), actions, rewards, as_inputs(next_states), discounts)

    def _new_q_network(self, rng: np.random.Generator, tried: np.ndarray) -> QNetwork:
        """It starts at the mean reward for ever, so that only the differences are left to learn.

        An action that is not `tried` (A,) is never learnt, and starts under any possible return.
        """
        network, (mean, spread) = self._blank.copy(), self._reward_scale
        network.first[:] = rng.normal(0, len(network.first) ** -0.5, network.first.shape)
        network.bias[0] = mean / spread / _Q_UNIT / (1 - self.settings.gamma)
        network.shift(~tried * -4 / _Q_UNIT / (1 - self.settings.gamma))
        return network

    def _greedy(self, network: QNetwork, obs: np.ndarray) -> np.ndarray:
        return network(as_inputs(self._standardised(obs))).argmax(axis=1)

    def _standardised(self, obs: np.ndarray) -> np.ndarray:
        mean, spread = self._obs_scale
        return ((obs.reshape(len(obs), -1) - mean) / spread).astype(np.float32, copy=False)


def _check_sizes(n_features: int, n_actions: int, settings: ModelLearnerSettings) -> None:
    n_inputs = n_features + n_actions + 2
    model_size = n_inputs * min(int(settings.rank), settings.model_width)
    check_table_size("the model", model_size, "lower the rank")
    per_unit = max(n_inputs, settings.batch_size, settings.dqn_batch_size)
    n_entries = per_unit * settings.value_width * max(settings.n_values, settings.n_checkpoints)
    check_table_size("the value networks", n_entries, "lower value_width or n_values")
    inputs = spaces.Box(0, 1, (n_features + 1,), np.float32)
    n_stored = min(settings.dqn_buffer_size, settings.dqn_steps)
    check_buffer_size(n_stored, inputs, "dqn_buffer_size", copies=2)
