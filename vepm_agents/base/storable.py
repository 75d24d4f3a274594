"""Saving, loading and checkpointing for any Stable-Baselines3 algorithm, without pickle."""

from collections import deque
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.algorithms import agent_class
from vepm_agents.base.global_random import global_random_state_kept
from vepm_agents.data.spaces import build_space, describe_space
from vepm_agents.settings import Settings
from vepm_agents.storage.archive import (
    File,
    Tree,
    blaming,
    file_to_read,
    file_to_write,
    read_archive,
    write_archive,
)
from vepm_agents.vec_env import SB3VecEnv
from vepm_envs.errors import InputError


class StorableAgent(BaseAlgorithm):
    """An algorithm whose whole state is a `Tree`.

    Subclasses take `(policy, env, *, seed, device, _init_setup_model, **hyperparams)`, keep the
    hyperparameters in `settings`, and extend the four `*_state` methods with what they add.
    """

    algorithm: ClassVar[str]
    counters: ClassVar[tuple[str, ...]] = (
        "num_timesteps",
        "_n_updates",
        "_episode_num",
        "_current_progress_remaining",
    )
    settings: Settings

    def save(self, path: File, exclude: Any = None, include: Any = None) -> None:  # type: ignore[override]
        """Write the settings, weights and optimiser; the replay is in `training_state`."""
        if exclude or include:
            raise InputError("exclude and include need pickle; use training_state() for the rest")
        write_archive(file_to_write(path), self.model_state())

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: File,
        env: Any = None,
        device: torch.device | str = "auto",
        *,
        policy: type[BasePolicy] | None = None,
        custom_objects: dict[str, Any] | None = None,
        **overrides: Any,
    ) -> Self:
        """Open a saved agent. `env` is needed only to go on learning.

        `overrides`, or Stable-Baselines3's `custom_objects`, replace saved hyperparameters. A
        custom policy class is never stored: pass it again as `policy`.
        """
        saved = read_archive(file_to_read(path))
        if "algorithm" not in saved:
            raise InputError(f"{path} is not a saved agent")
        with blaming(path):
            saved_class = agent_class(saved["algorithm"])
            if not issubclass(cls, saved_class) and cls is not StorableAgent:
                raise InputError(f"it holds a {saved_class.__name__}, not a {cls.__name__}")
            if policy is None and saved["policy"] is None:
                raise InputError("it was saved with a custom policy class: pass it as policy=")
            build: Any = saved_class if cls is StorableAgent else cls
            arguments = {"seed": saved["seed"], **saved["settings"]}
            arguments |= (custom_objects or {}) | overrides
            agent = build(
                policy or saved["policy"], env, device=device, _init_setup_model=False, **arguments
            )
            observation_space, action_space = map(build_space, saved["spaces"])
            if env is None:
                agent.observation_space, agent.action_space = observation_space, action_space
                agent.n_envs = saved["n_envs"]
            else:
                check_for_correct_spaces(agent.env, observation_space, action_space)
            with global_random_state_kept():
                agent._setup_model()
            agent.set_model_state(saved)
        return agent

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        if not isinstance(load_path_or_dict, dict):
            load_path_or_dict = self.load(
                load_path_or_dict, device=device, policy=self.policy_class
            ).get_parameters()
        super().set_parameters(load_path_or_dict, exact_match, device)

    def model_state(self) -> Tree:
        """What `save` writes."""
        names = {policy: name for name, policy in self.policy_aliases.items()}
        optimizer = getattr(self.policy, "optimizer", None)  # a policy of tables has none
        moments = optimizer.state_dict()["state"] if optimizer else {}
        return {
            "algorithm": self.algorithm,
            "policy": names.get(self.policy_class),
            "settings": self.settings.model_dump(mode="json"),
            "seed": self.seed,
            "n_envs": self.n_envs,
            "spaces": [describe_space(self.observation_space), describe_space(self.action_space)],
            "counters": {name: getattr(self, name) for name in self.counters},
            "weights": _to_arrays(self.policy.state_dict()),
            "optimizer": {str(index): _to_arrays(moments[index]) for index in moments},
        }

    def set_model_state(self, state: Tree) -> None:
        for name in self.counters:
            setattr(self, name, state["counters"][name])
        try:
            self.policy.load_state_dict(_to_tensors(state["weights"]))
        except RuntimeError as error:
            raise InputError(f"the saved weights do not fit these settings: {error}") from error
        moments = {int(index): _to_tensors(entry) for index, entry in state["optimizer"].items()}
        if optimizer := getattr(self.policy, "optimizer", None):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})

    def training_state(self) -> Tree:
        """All that `learn` needs to go on exactly as if it had not stopped.

        Take it between calls to `learn`, or in a callback's `_on_rollout_start`.
        """
        return {
            "model": self.model_state(),
            "env": self.env.get_state() if isinstance(self.env, SB3VecEnv) else None,
            "last_obs": self._last_obs,
            "last_episode_starts": self._last_episode_starts,
            "episodes": list(self.ep_info_buffer or ()),
            "successes": list(self.ep_success_buffer or ()),
        }

    def set_training_state(self, state: Tree) -> None:
        """Follow with `learn(..., reset_num_timesteps=False)`.

        Where `state["env"]` is None the env could not be stored, and starts new episodes.
        """
        self.set_model_state(state["model"])
        self.ep_info_buffer = deque(state["episodes"], maxlen=self._stats_window_size)
        self.ep_success_buffer = deque(state["successes"], maxlen=self._stats_window_size)
        if state["env"] is not None and isinstance(self.env, SB3VecEnv):
            self.env.set_state(state["env"])
            self._last_obs = state["last_obs"]
            self._last_episode_starts = state["last_episode_starts"]
        else:
            self._last_obs = None
            if self.env is not None and self.seed is not None:
                # The first seed would replay the episodes that the agent has already seen.
                sequence = np.random.SeedSequence([self.seed, self.num_timesteps])
                self.env.seed(int(sequence.generate_state(1)[0]))

    @staticmethod
    def _wrap_env(env: Any, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        env = SB3VecEnv(env) if isinstance(env, VectorEnv) else env
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)


load = StorableAgent.load


def _to_arrays(tensors: dict[str, torch.Tensor]) -> Tree:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def _to_tensors(arrays: Tree) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
