"""A log of an env, under random play or under any policy."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from vepm_agents.data.logged_arrays import check_log_size
from vepm_agents.data.observations import unread_parts
from vepm_agents.data.stepping import Batched, batched, play
from vepm_agents.env_checks import borrowed
from vepm_agents.same_step import make_same_step_envs
from vepm_envs.arguments import check_integer
from vepm_envs.entries import numeric_leaves, observed_names
from vepm_envs.errors import InputError
from vepm_envs.wrappers import vector

_BATCH = 256  # steps whose actions are drawn, and whose results are stored, in one go
_COLUMNS = ("obs", "actions", "rewards", "next_obs", "terminations", "episodes")
# A compiled world steps many copies for the price of one. Each must still play long enough.
_MOST_COPIES, _STEPS_PER_COPY = 64, 2_000


def collect(kind: Any, env: Any, n_steps: int, policy: Any, seed: int | None) -> Any:
    """See `Transitions.collect`, whose class is `kind`."""
    n_steps = check_integer("n_steps", n_steps, 1)
    if isinstance(env, str):
        with closing(_make(env, n_steps, policy)) as made:
            return collect(kind, made, n_steps, policy, seed)
    envs = batched(env)
    envs.env = borrowed(env)
    check_log_size(n_steps, envs.layout.size)
    if envs.action_space.shape is None:
        raise InputError(f"actions must be numbers or arrays, not {envs.action_space}")
    # A vector env gives copy i the seed + i, so neighbouring seeds would share episodes.
    env_seed, action_seed = np.random.default_rng(seed).integers(2**30, size=2).tolist()
    player = _Player(envs, policy, action_seed)
    steps = player.play(env_seed)
    columns: dict[str, np.ndarray] = {}
    filled = 0
    while filled < n_steps:
        batch = list(itertools.islice(steps, min(_BATCH, -(-(n_steps - filled) // envs.count))))
        for name in _COLUMNS:
            values = np.concatenate([step[name] for step in batch])[: n_steps - filled]
            if name not in columns:
                columns[name] = np.empty((n_steps, *values.shape[1:]), _dtype(name, values, envs))
            columns[name][filled : filled + len(values)] = values
        filled += len(values)

    log = kind(
        **columns,
        observation_space=envs.observation_space,
        action_space=envs.action_space,
        names=observed_names(env) if isinstance(env, gym.Env | VectorEnv) else None,
    )
    log.doubts = unread_parts(envs.observation_space)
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
        self._episode_start = np.ones(envs.count, bool)
        if policy is None:
            choices = batch_space(batch_space(envs.action_space, envs.count), _BATCH)
            choices.seed(seed)
            drawn = (actions for _ in itertools.count() for actions in choices.sample())
            self.act = lambda obs: next(drawn)
        elif hasattr(policy, "predict"):
            self.act = self._predict
        elif callable(policy):
            self.act = lambda obs: self._checked([policy(one) for one in envs.each(obs)])
        else:
            raise InputError(f"policy must be a function or have `predict`, not be {policy!r}")

    def play(self, seed: int) -> Iterator[dict[str, np.ndarray]]:
        for step in play(self._envs, self.act, seed):
            self._episode_start = step["dones"]
            yield step

    def _predict(self, obs: Any) -> np.ndarray:
        memory = {"state": self._state, "episode_start": self._episode_start}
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
