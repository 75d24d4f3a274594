"""The one loop that steps envs to gather data."""

from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from vepm_envs.entries import Layout
from vepm_envs.errors import InputError

Seed = int | list[int] | None


def play(envs: Batched, act: Callable[[Any], Any], seed: Seed) -> Iterator[dict[str, np.ndarray]]:
    """The columns of each step, by their names in `Transitions`. See `roll_out`."""
    obs = envs.reset(seed)
    rows, episodes = envs.rows(obs), np.arange(envs.count)
    n_started, resetting = envs.count, np.zeros(envs.count, bool)
    while True:
        actions = np.asarray(act(obs))
        obs, rewards, terminations, dones, last = envs.step(actions)
        new_rows = next_rows = envs.rows(obs)
        if last is not None:
            next_rows = new_rows.copy()
            next_rows[dones] = last
        columns = {"obs": rows, "actions": actions, "rewards": rewards, "next_obs": next_rows}
        columns |= {"terminations": terminations, "dones": dones, "episodes": episodes}
        if envs.resets_on_next_step:
            columns = {name: column[~resetting] for name, column in columns.items()}
        yield columns
        rows, resetting = new_rows, dones
        if n_ended := int(np.count_nonzero(dones)):
            episodes = episodes.copy()
            episodes[dones] = np.arange(n_started, n_started := n_started + n_ended)


class Batched:
    """What the three kinds of env have in common. `step` gives the observations, rewards,
    terminations and dones, and the last rows of any episodes that it has already reset."""

    resets_on_next_step = False
    reset: Callable[..., Any]
    step: Callable[..., tuple[Any, np.ndarray, np.ndarray, np.ndarray, Any]]

    def __init__(self, env: Any, count: int, observation_space: Any, action_space: Any) -> None:
        self.env, self.count, self.layout = env, count, Layout.of(observation_space)
        self.observation_space, self.action_space = observation_space, action_space

    def rows(self, obs: Any) -> np.ndarray:
        """A copy, since an env may write its next observation into the same array."""
        return np.array(obs) if self.layout.is_array else self.layout.flatten(obs)[0]

    def row(self, obs: Any) -> np.ndarray:
        return np.array(obs) if self.layout.is_array else self.layout.flatten(obs)[0][0]

    def each(self, obs: Any) -> Any:
        """The single observations of a batch, as an env gives them."""
        if self.layout.is_array:
            return obs if obs.ndim > 1 else obs.tolist()
        return iterate(batch_space(self.observation_space, self.count), obs)


def batched(env: Any) -> Batched:
    if isinstance(env, Batched):
        return env
    if isinstance(env, gym.Env):
        return _Single(env, 1, env.observation_space, env.action_space)
    if isinstance(env, VectorEnv):
        return _Vector(env, env.num_envs, env.single_observation_space, env.single_action_space)
    if hasattr(env, "step_async"):  # by its look, so that this module needs no torch
        return _StableBaselines(env, env.num_envs, env.observation_space, env.action_space)
    raise InputError(f"expected an env, a vector env, a VecEnv or an id, not {env!r}")


class _Single(Batched):
    def reset(self, seed: Seed) -> Any:
        self._obs, _ = self.env.reset(seed=seed)
        return _batch_of_one(self._obs, self.observation_space)

    def step(self, actions: np.ndarray) -> Any:
        action = actions[0] if actions.ndim > 1 else actions.item()
        self._obs, reward, terminated, truncated, _ = self.env.step(action)
        done, last = terminated or truncated, None
        if done:
            last = self.row(self._obs)
            self._obs, _ = self.env.reset()
        obs = _batch_of_one(self._obs, self.observation_space)
        return obs, np.array([reward], float), *np.array([[terminated], [done]], bool), last

    def each(self, obs: Any) -> Any:
        return [self._obs]


class _Vector(Batched):
    def reset(self, seed: Seed) -> Any:
        mode = AutoresetMode(self.env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode == AutoresetMode.DISABLED:
            raise InputError("the vector env must reset its episodes by itself")
        self.resets_on_next_step = mode == AutoresetMode.NEXT_STEP
        return self.env.reset(seed=seed)[0]

    def step(self, actions: np.ndarray) -> Any:
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        dones, last = terminated | truncated, info.get("final_obs")
        if last is not None:
            last = last[dones] if last.dtype != object else [*map(self.row, last[dones])]
        return obs, rewards, terminated, dones, last


class _StableBaselines(Batched):
    def reset(self, seed: Seed) -> Any:
        self.env.seed(seed)
        return self.env.reset()

    def step(self, actions: np.ndarray) -> Any:
        obs, rewards, dones, infos = self.env.step(actions)
        terminated, last = dones.copy(), []
        for i in np.flatnonzero(dones):
            last.append(self.row(infos[i]["terminal_observation"]))
            terminated[i] = not infos[i].get("TimeLimit.truncated", False)
        return obs, rewards, terminated, dones, last or None


def _batch_of_one(obs: Any, space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _batch_of_one(obs[key], part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(map(_batch_of_one, obs, space, strict=True))
    return np.asarray(obs)[None]
