"""One native vector environment for all worlds: a step of the batch is one compiled call."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from vepm_envs.arguments import check_array, check_integer
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from vepm_envs.kernels import ENDED
from vepm_envs.screen import Screen
from vepm_envs.state import restore_array
from vepm_envs.streams import Seed, reseed, unseeded_streams
from vepm_envs.world import World, WorldView, frozen_copy

_NO_LIMIT = 2**62
_MOST_ENVS, _MOST_OBSERVED = 2**22, 2**30


def resets_in_same_step(mode: AutoresetMode | str) -> bool:
    """Tell the two supported autoreset modes apart, and refuse any other."""
    name = getattr(mode, "value", mode)
    check_choice("autoreset_mode", name, ["NextStep", "SameStep"])
    return name == "SameStep"


class WorldVectorEnv(WorldView, VectorEnv):
    """Runs `num_envs` episodes side by side. Subclasses set `world_type`.

    With the same seeds and actions it gives what a `SyncVectorEnv` of single envs gives.
    `live_states` holds each env's state and `final_states` the state its last episode ended in,
    both (N, state size).
    """

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self._open_world(arguments, render_mode)
        most = min(_MOST_ENVS, _MOST_OBSERVED // self.world.observation_space.low.size)
        self.num_envs = check_integer("num_envs", num_envs, 1, most)
        self._same_step = resets_in_same_step(autoreset_mode)
        self.metadata["autoreset_mode"] = AutoresetMode(autoreset_mode)
        self._time_limit = _NO_LIMIT
        if max_episode_steps is not None and not np.array_equal(max_episode_steps, -1):
            self._time_limit = check_integer("max_episode_steps", max_episode_steps, 1, _NO_LIMIT)

        self.single_observation_space = self.world.observation_space
        self.single_action_space = gym.spaces.Discrete(self.world.n_actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._shape = (self.num_envs, *self.world.observation_space.shape)
        self._dtype = self.world.observation_space.dtype
        self._screen = Screen(render_mode)

        self.live_states = self.world.blank_states(self.num_envs)
        self.final_states = self.world.blank_states(self.num_envs)
        self._streams = unseeded_streams(self.num_envs)
        self._clocks = np.zeros(self.num_envs, np.int64)
        self._started = False

    @property
    def states(self) -> np.ndarray:
        """A read-only copy of `live_states`, which the compiled rules follow without looking."""
        return frozen_copy(self.live_states)

    def reset(self, *, seed: Seed = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        """Start every env anew. `options` pin features of these first episodes only."""
        reseed(self._streams, seed)
        if isinstance(seed, int):
            super().reset(seed=seed)
        self.world.start(self.live_states, self._streams, options)
        self._clocks[:] = 0
        self._started = True
        if self.render_mode == "human":
            self.render()
        return self.world.observe(self.live_states), {}

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict]:
        world, count = self.world, self.num_envs
        if not self._started:
            raise gym.error.ResetNeeded("call reset before step")
        actions = check_array("actions", actions)
        if actions.shape != (count,) or actions.dtype.kind not in "iu":
            raise InputError(
                f"actions must be integers of shape ({count},), "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        observations, rewards = np.empty(self._shape, self._dtype), np.empty(count)
        terminated, truncated = np.empty(count, bool), np.empty(count, bool)
        n_ended = world.kernels.step_batch(
            world.settings,
            world.n_actions,
            self._time_limit,
            self._same_step,
            self.live_states,
            self.final_states,
            self._streams,
            self._clocks,
            np.ascontiguousarray(actions, np.int64),
            observations,
            rewards,
            terminated,
            truncated,
        )
        if n_ended < 0:
            env = np.argmax((actions < 0) | (actions >= world.n_actions))
            raise InputError(
                f"action {actions[env]} of env {env} is not in {self.single_action_space}"
            )
        if self.render_mode == "human":
            self.render()
        info = self._ending_info(rewards, terminated, truncated) if n_ended else {}
        return observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Any, ...] | None:
        return self._screen.render(self.world, self.live_states)

    def close_extras(self, **kwargs: Any) -> None:
        self._screen.close()

    def truncate_on_next_step(self) -> None:
        """Make the next step the last of every running episode."""
        self._clocks[self._clocks != ENDED] = self._time_limit - 1

    def live(self, lane: int) -> tuple[np.ndarray, np.ndarray]:
        return self.live_states[lane], self._streams[lane]

    def change_world(self, world: World) -> None:
        old_final_states = self.final_states
        self.world, self._started = world, False
        self.live_states, self.final_states = (world.blank_states(self.num_envs) for _ in range(2))
        # A wrapper further out may yet read the leading features of the episodes that just ended.
        shared = min(old_final_states.shape[1], self.live_states.shape[1])
        self.final_states[:, :shared] = old_final_states[:, :shared]

    def get_own_state(self) -> dict[str, Any]:
        return {
            "states": self.live_states.copy(),
            "streams": self._streams.copy(),
            "clocks": self._clocks.copy(),
        }

    def set_own_state(self, state: dict[str, Any]) -> None:
        self._started = False
        restore_array(self.live_states, state, "states")
        self.world.check_states(self.live_states)
        restore_array(self._streams, state, "streams")
        restore_array(self._clocks, state, "clocks")
        self._started = True

    def _ending_info(
        self, rewards: np.ndarray, terminated: np.ndarray, truncated: np.ndarray
    ) -> dict[str, Any]:
        ended = terminated | truncated
        success = self.world.is_success(rewards, terminated)
        info = {} if success is None else {"is_success": success & ended, "_is_success": ended}
        if not self._same_step:
            return info
        return {
            "final_obs": self.world.observe(self.final_states, ended),
            "_final_obs": ended,
            "final_info": info,
            "_final_info": ended,
        }
