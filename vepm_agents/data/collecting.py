"""A log of an env, under random play or under any policy."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from vepm_agents.data.logged_arrays import check_log_size
from vepm_agents.data.rollout import Batched, batched, roll_out
from vepm_agents.data.transitions import Transitions
from vepm_agents.same_step import make_same_step_envs
from vepm_envs.arguments import check_integer
from vepm_envs.entries import leaves, numeric_leaves, observed_names
from vepm_envs.errors import InputError
from vepm_envs.wrappers import vector

_COLUMNS = ("obs", "actions", "rewards", "next_obs", "terminations", "episodes")
# A compiled world steps many copies for the price of one. Each must still play long enough.
_MOST_COPIES, _STEPS_PER_COPY = 64, 2_000


def collect(env: Any, n_steps: int, policy: Any, seed: int | None) -> Transitions:
    """See `Transitions.collect`."""
    n_steps = check_integer("n_steps", n_steps, 1)
    if isinstance(env, str):
        with closing(_make(env, n_steps, policy)) as made:
            return collect(made, n_steps, policy, seed)
    envs = batched(env)
    check_log_size(n_steps, envs.layout.size)
    if envs.action_space.shape is None:
        raise InputError(f"actions must be numbers or arrays, not {envs.action_space}")
    # A vector env gives copy i the seed + i, so neighbouring seeds would share episodes.
    env_seed, action_seed = np.random.default_rng(seed).integers(2**30, size=2).tolist()
    player = _Player(envs, policy, action_seed)
    columns, filled = {}, 0
    for step in roll_out(envs, player.act, env_seed):
        player.episode_start = step.dones
        n_rows = min(len(step), n_steps - filled)
        for name in _COLUMNS:
            values = getattr(step, name)
            if name not in columns:
                dtype = _dtype(name, values, envs)
                columns[name] = np.empty((n_steps, *values.shape[1:]), dtype)
            columns[name][filled : filled + n_rows] = values[:n_rows]
        if (filled := filled + n_rows) == n_steps:
            break

    log = Transitions(
        **columns,
        observation_space=envs.observation_space,
        action_space=envs.action_space,
        names=observed_names(env) if isinstance(env, gym.Env | VectorEnv) else None,
    )
    kept = {part.path for part in envs.layout.parts}
    log.notes = [
        f"Left out, as it is no array of numbers: {'.'.join(map(str, path))}."
        for path, _ in leaves(envs.observation_space)
        if path not in kept
    ]
    return log.in_order()


def copies_for(env_id: str, n_steps: int) -> int:
    """More than one copy of any other env would only be stepped one after another."""
    return min(n_steps // _STEPS_PER_COPY + 1, _MOST_COPIES) if _is_world(env_id) else 1


def _is_world(env_id: str) -> bool:
    return env_id.rpartition(":")[2].startswith("vepm/")


def _make(env_id: str, n_steps: int, policy: Any) -> Any:
    """One of vepm's worlds shows its named features, unless the agent expects otherwise."""
    try:
        if not _is_world(env_id):
            return gym.make(env_id)
        envs: Any = make_same_step_envs(env_id, copies_for(env_id, n_steps))
    except gym.error.Error as error:
        raise InputError(f"cannot make {env_id}: {error}") from error
    expects_own = getattr(policy, "observation_space", None) == envs.single_observation_space
    has_features = envs.unwrapped.world.features
    return vector.FactoredObservation(envs) if has_features and not expects_own else envs


def _dtype(name: str, first: np.ndarray, envs: Batched) -> Any:
    """Not that of the first value alone: an env may show 0 at first, and 0.5 later."""
    if name.endswith("obs"):
        dtypes = [leaf.dtype for _, leaf in numeric_leaves(envs.observation_space)]
        return np.result_type(first, *dtypes)
    return first.dtype


class _Player:
    """Acts on a batch of observations, and keeps a recurrent agent's state."""

    act: Callable[[Any], Any]

    def __init__(self, envs: Batched, policy: Any, seed: int) -> None:
        self._envs, self._policy, self._state = envs, policy, None
        self.episode_start = np.ones(envs.count, bool)
        if policy is None:
            choices = batch_space(envs.action_space, envs.count)
            choices.seed(seed)
            self.act = lambda obs: choices.sample()
        elif hasattr(policy, "predict"):
            self.act = self._predict
        elif callable(policy):
            self.act = lambda obs: self._checked([policy(one) for one in envs.each(obs)])
        else:
            raise InputError(f"policy must be a function or have `predict`, not be {policy!r}")

    def _predict(self, obs: Any) -> np.ndarray:
        memory = {"state": self._state, "episode_start": self.episode_start}
        actions = self._policy.predict(obs, **({} if self._state is None else memory))
        if isinstance(actions, tuple):
            actions, self._state = actions
        return self._checked(actions)

    def _checked(self, chosen: Any) -> np.ndarray:
        space, actions = self._envs.action_space, np.asarray(chosen)
        shape = (self._envs.count, *space.shape)
        fits = actions.dtype.kind in "biuf" and actions.size == np.prod(shape)
        if fits and isinstance(space, spaces.Discrete):
            fits = all(a == int(a) and 0 <= a - space.start < space.n for a in actions.flat)
        if not fits:
            raise InputError(f"the policy chose {chosen[0]!r}, which is not in {space}")
        return actions.reshape(shape).astype(space.dtype)
