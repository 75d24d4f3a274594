"""DQN and PPO learn exactly as Stable-Baselines3 wrote them; only their storage is ours."""

import itertools
import math
from typing import Any, ClassVar

import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.utils import LinearSchedule

from vepm_agents.algorithms import settings_class
from vepm_agents.base.global_random import global_random_state, set_global_random_state
from vepm_agents.base.storable import StorableAgent
from vepm_agents.data.limits import check_buffer_size
from vepm_agents.data.spaces import check_storable
from vepm_agents.storage.archive import (
    Tree,
    blaming,
    file_to_read,
    file_to_write,
    read_archive,
    write_archive,
)
from vepm_envs.mdp import check_table_size

_ACTIVATIONS = {"relu": torch.nn.ReLU, "tanh": torch.nn.Tanh}
_REPLAY_ARRAYS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


class _Baseline(StorableAgent):
    action_spaces: ClassVar[tuple[type, ...]]

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        seed: int | None = None,
        device: torch.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        _init_setup_model: bool = True,
        **hyperparams: Any,
    ) -> None:
        self.settings = settings_class(self.algorithm).parse(hyperparams)
        arguments = self.settings.model_dump()
        rate = arguments["learning_rate"]
        final_rate = rate * arguments.pop("final_learning_rate_fraction")
        arguments["learning_rate"] = LinearSchedule(rate, final_rate, end_fraction=1.0)
        arguments["policy_kwargs"] = {
            "net_arch": list(arguments.pop("net_arch")),
            "activation_fn": _ACTIVATIONS[arguments.pop("activation")],
        }
        if env is not None and not isinstance(env, str):
            env = self._wrap_env(env, verbose)
            check_storable(env.observation_space)
            check_storable(env.action_space, self.action_spaces, "action")
        arguments |= {"seed": seed, "device": device, "_init_setup_model": _init_setup_model}
        super().__init__(policy, env, verbose=verbose, tensorboard_log=tensorboard_log, **arguments)

    def _check_network_size(self) -> None:
        settings: Any = self.settings
        widths = [int(get_flattened_obs_dim(self.observation_space)), *settings.net_arch]
        weights = sum(map(math.prod, itertools.pairwise(widths)))
        way_out = "lower net_arch or batch_size, or show the agent fewer inputs"
        check_table_size("the network", weights, way_out)
        check_table_size("a batch in the network", settings.batch_size * sum(widths), way_out)

    def training_state(self) -> Tree:
        return {
            **super().training_state(),
            "global_rng": global_random_state(),
            "action_rng": self.action_space.np_random.bit_generator.state,
        }

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        set_global_random_state(state["global_rng"])
        self.action_space.np_random.bit_generator.state = state["action_rng"]


class DQN(_Baseline, sb3.DQN):
    algorithm = "dqn"
    action_spaces = (spaces.Discrete,)
    counters = (*StorableAgent.counters, "_n_calls", "exploration_rate")

    def _setup_model(self) -> None:
        check_buffer_size(self.buffer_size, self.observation_space, copies=2)
        self._check_network_size()
        super()._setup_model()

    def save_replay_buffer(self, path: Any) -> None:
        write_archive(file_to_write(path), self._replay_state())

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        state = read_archive(file_to_read(path))
        with blaming(path):
            self._set_replay_state(state, truncate_last_traj)

    def training_state(self) -> Tree:
        return {**super().training_state(), "replay": self._replay_state()}

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        self._set_replay_state(state["replay"], end_episodes=self._last_obs is None)

    def _replay_state(self) -> Tree:
        replay: Any = self.replay_buffer
        arrays = {name: getattr(replay, name)[: replay.size()].copy() for name in _REPLAY_ARRAYS}
        return arrays | {"pos": replay.pos, "full": replay.full}

    def _set_replay_state(self, state: Tree, end_episodes: bool) -> None:
        replay: Any = self.replay_buffer
        replay.pos, replay.full = state["pos"], state["full"]
        for name in _REPLAY_ARRAYS:
            getattr(replay, name)[: replay.size()] = state[name]
        if end_episodes:  # n-step returns must not run on into the new episodes
            replay.timeouts[replay.pos - 1] += 1 - replay.dones[replay.pos - 1]
            replay.dones[replay.pos - 1] = 1


class PPO(_Baseline, sb3.PPO):
    algorithm = "ppo"
    action_spaces = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

    def _setup_model(self) -> None:
        check_buffer_size(self.n_steps * self.n_envs, self.observation_space, "n_steps * n_envs")
        self._check_network_size()
        super()._setup_model()
