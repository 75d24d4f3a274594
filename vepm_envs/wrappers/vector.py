"""The wrappers for vector envs, in either autoreset mode. `roles` has their arguments."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from vepm_envs.errors import InputError
from vepm_envs.state import restore_array
from vepm_envs.vector_env import resets_in_same_step
from vepm_envs.wrappers.roles import Distracting, Keeping, Selecting, Sequencing
from vepm_envs.wrappers.selection import StateIndex

__all__ = [
    "Distractors",
    "FactoredObservation",
    "KeepFeatures",
    "StateIndexObservation",
    "TaskSequence",
]

Step = tuple[Any, Any, Any, Any, dict]


class _Wrapper(VectorWrapper):
    def _wrap(self, env: VectorEnv, **arguments: Any) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError(
                f"this {type(self).__name__} wraps a vector env, not {env}; "
                "those for single envs are in vepm_envs.wrappers"
            )
        VectorWrapper.__init__(self, env)
        mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        self._same_step = resets_in_same_step(mode)

    def _set_observation_space(self, space: gym.Space) -> None:
        self.single_observation_space = space
        self.observation_space = batch_space(space, self.num_envs)


class FactoredObservation(Selecting, _Wrapper):
    """Observe chosen features as a MultiDiscrete."""

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[Any, dict]:
        observations, info = self.env.reset(seed=seed, options=options)
        source = self._base.live_states if self._select.reads_state else observations
        return self._select(source), info

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        select = self._select
        if "final_obs" in info:
            final = self._base.final_states if select.reads_state else info["final_obs"]
            if final.dtype == object:
                ended = info["_final_obs"]
                info["final_obs"] = select(observations)
                info["final_obs"][ended] = [select(one)[0] for one in final[ended]]
            else:
                info["final_obs"] = select(final)
        source = self._base.live_states if select.reads_state else observations
        return select(source), rewards, terminated, truncated, info

    def get_own_state(self) -> dict[str, Any]:
        return {}

    def set_own_state(self, state: dict[str, Any]) -> None:
        pass


class StateIndexObservation(FactoredObservation):
    """Observe the row-major index over chosen features as a Discrete."""

    selection_type = StateIndex


class KeepFeatures(Keeping, FactoredObservation):
    """Observe only these features: as a MultiDiscrete if all are discrete, or else a flat Box."""


class Distractors(Distracting, _Wrapper):
    """Append features that no action affects: Markov chains, or drifting noise beside a Box."""

    # In next-step mode, the envs that the coming step resets.
    _restarting: np.ndarray | None = None

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[Any, dict]:
        if options and "reset_mask" in options:
            raise InputError("Distractors resets all of its envs together: it takes no reset_mask")
        observations, info = self.env.reset(seed=seed, options=options)
        self._distraction.start(seed)
        self._restarting = None
        return self._distraction.append_to(observations), info

    def step(self, actions: Any) -> Step:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        distraction = self._distraction
        distraction.advance(self._restarting)
        if not self._same_step:
            self._restarting = terminated | truncated
        elif "final_obs" in info:
            info["final_obs"] = distraction.append_to(_final(info, observations))
            distraction.restart(info["_final_obs"])
        return distraction.append_to(observations), rewards, terminated, truncated, info

    def get_own_state(self) -> dict[str, Any]:
        restarting = np.zeros(self.num_envs, bool) if self._restarting is None else self._restarting
        return {
            "values": self._distraction.values.copy(),
            "streams": self._distraction.streams.copy(),
            "restarting": restarting.copy(),
        }

    def set_own_state(self, state: dict[str, Any]) -> None:
        restore_array(self._distraction.values, state, "values")
        restore_array(self._distraction.streams, state, "streams")
        restarting = np.zeros(self.num_envs, bool)
        restore_array(restarting, state, "restarting")
        self._restarting = restarting if restarting.any() else None


class TaskSequence(Sequencing, _Wrapper):
    """Move through a list of world settings. The end of a task truncates every running episode."""

    def reset(self, *, seed: Any = None, options: dict | None = None) -> tuple[Any, dict]:
        self._schedule.before_reset(seed)
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: Any) -> Step:
        if self._schedule.task_is_over:
            observations, info = self.reset()
            terminated, truncated = np.zeros((2, self.num_envs), bool)
            return observations, np.zeros(self.num_envs), terminated, truncated, info
        if not self._schedule.count_step():
            return self.env.step(actions)
        self.unwrapped.truncate_on_next_step()  # type: ignore[attr-defined]
        observations, rewards, terminated, _, info = self.env.step(actions)
        if self._same_step:
            observations, _ = self.reset()
        return observations, rewards, terminated, np.ones(self.num_envs, bool), info

    def get_own_state(self) -> dict[str, Any]:
        return {"task": self._schedule.task, "steps": self._schedule.steps}

    def set_own_state(self, state: dict[str, Any]) -> None:
        self._schedule.go_to(state["task"], state["steps"])


def _final(info: dict[str, Any], observations: np.ndarray) -> np.ndarray:
    """`final_obs` as one array. Gymnasium's own vector envs give objects, with None for gaps."""
    final = info["final_obs"]
    if final.dtype != object:
        return final
    dense = observations.copy()
    dense[info["_final_obs"]] = final[info["_final_obs"]].tolist()
    return dense
