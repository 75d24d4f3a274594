"""Any Gymnasium vector env as a Stable-Baselines3 `VecEnv`."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from vepm_agents.env_checks.infos import ENDING_KEYS, info_of
from vepm_agents.storage.archive import Tree
from vepm_envs import state as env_state
from vepm_envs.errors import InputError
from vepm_envs.introspection import AnyEnv


class SB3VecEnv(VecEnv):
    """Wraps a vector env that resets in the same step. It does `VecMonitor`'s job too.

    At an episode's end, an env's info holds `terminal_observation`, `TimeLimit.truncated` and
    `episode`, beside its own last info, such as `is_success`.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise InputError(
                "Stable-Baselines3 needs a vector env that resets in the same step: build it with "
                "vepm_agents.same_step.make_same_step_envs(env_id, num_envs)"
            )
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self._returns = np.zeros(self.num_envs)
        self._started_at = np.zeros(self.num_envs, np.int64)
        self._clock = 0

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        # Stable-Baselines3's seed + i would give neighbouring seeds mostly the same episodes.
        self._seeds = np.random.SeedSequence(seed).generate_state(self.num_envs).tolist()
        return self._seeds

    def reset(self) -> Any:
        if any(options != self._options[0] for options in self._options):
            raise InputError("a Gymnasium vector env takes the same reset options for every env")
        seeds: Any = None if self._seeds[0] is None else self._seeds
        obs, _ = self.envs.reset(seed=seeds, options=self._options[0] or None)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._started_at[:] = self._clock
        return obs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, terminated, truncated, info = self.envs.step(self._actions)
        dones = terminated | truncated
        self._returns += rewards
        self._clock += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        if not info.keys() <= ENDING_KEYS:
            own = {key: values for key, values in info.items() if key not in ENDING_KEYS}
            infos = [info_of(own, i) for i in range(self.num_envs)]
        for i in dones.nonzero()[0].tolist():
            infos[i] = {
                **info_of(info.get("final_info", {}), i),
                "terminal_observation": _row(info["final_obs"], i),
                "TimeLimit.truncated": not terminated[i],
                "episode": {
                    "r": self._returns.item(i),
                    "l": self._clock - self._started_at.item(i),
                },
            }
            self._returns[i] = 0
            self._started_at[i] = self._clock
        return obs, rewards.astype(np.float32), dones, infos

    def get_state(self) -> Tree | None:
        """Everything needed to go on mid-episode, or None where the env cannot be stored."""
        state = env_state.get_state(self.envs)
        if state is None:
            return None
        lengths = self._clock - self._started_at
        return {"envs": state, "returns": self._returns.copy(), "lengths": lengths}

    def set_state(self, state: Tree) -> None:
        self.reset()
        env_state.set_state(self.envs, state["envs"])
        self._returns[:] = state["returns"]
        self._started_at[:] = self._clock - state["lengths"]

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> Sequence[Any]:
        return self.envs.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """Each copy's own, or the one value of a layer that holds them all."""
        base, chosen = self.envs.unwrapped, self._get_indices(indices)
        if (layer := self._layer_with(attr_name)) is not None:
            return [getattr(layer, attr_name) for _ in chosen]
        if isinstance(base, SyncVectorEnv):
            return [base.envs[i].get_wrapper_attr(attr_name) for i in chosen]
        values = base.get_attr(attr_name)  # type: ignore[attr-defined]
        return [values[i] for i in chosen]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        base = self.envs.unwrapped
        if isinstance(base, SyncVectorEnv):
            for i in self._get_indices(indices):
                base.envs[i].set_wrapper_attr(attr_name, value)
        elif isinstance(base, AsyncVectorEnv):
            self._check_is_all(indices)
            base.set_attr(attr_name, [value] * self.num_envs)
        else:
            raise InputError(
                f"{attr_name} cannot be set on a native vector env: pass it when making the env"
            )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        base, layer = self.envs.unwrapped, self._layer_with(method_name)
        if layer is None and isinstance(base, SyncVectorEnv):
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]
        self._check_is_all(indices)
        if layer is None:
            return list(base.call(method_name, *args, **kwargs))  # type: ignore[attr-defined]
        return [getattr(layer, method_name)(*args, **kwargs)] * self.num_envs

    def render(self, mode: str | None = None) -> Any:
        """In any mode but `rgb_array`, the vector env shows itself."""
        if self.render_mode in (None, "rgb_array"):
            return super().render(mode)
        self.envs.render()

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        base = self.envs.unwrapped
        copies = base.envs if isinstance(base, SyncVectorEnv) else None
        return [
            wrapper_class is Monitor or bool(copies and is_wrapped(copies[i], wrapper_class))
            for i in self._get_indices(indices)
        ]

    def _layer_with(self, name: str) -> VectorEnv | None:
        """The outermost vector layer that has `name`; None if the copies are to be asked."""
        base, layer = self.envs.unwrapped, self.envs
        has_copies = isinstance(base, SyncVectorEnv | AsyncVectorEnv)
        if isinstance(base, SyncVectorEnv) and base.envs[0].has_wrapper_attr(name):
            return None
        while not hasattr(layer, name):
            if isinstance(layer, VectorWrapper):
                layer = layer.env
            elif has_copies:
                return None
            else:
                raise AttributeError(f"{type(base).__name__} has no attribute {name!r}")
        return layer

    def _check_is_all(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("these envs can only be reached all together: leave out indices")


def gymnasium_env(env: VecEnv) -> AnyEnv:
    """The env that can name the features; a nameless one if it is out of reach."""
    inner = env.unwrapped
    if inner.observation_space == env.observation_space:
        if isinstance(inner, SB3VecEnv):
            return inner.envs
        if isinstance(inner, DummyVecEnv):
            return inner.envs[0]
    nameless: gym.Env = gym.Env()
    nameless.observation_space = env.observation_space
    return nameless


def _row(batch: Any, i: int) -> Any:
    if isinstance(batch, dict):
        return {key: part[i] for key, part in batch.items()}
    return tuple(part[i] for part in batch) if isinstance(batch, tuple) else batch[i]
