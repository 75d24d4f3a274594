"""An env as a source of features, and state indices read as the features that they stand for."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

import vepm_envs
from vepm_agents.data.collecting import copies_for
from vepm_agents.data.transitions import Transitions
from vepm_envs import wrappers
from vepm_envs.arguments import check_integer
from vepm_envs.errors import InputError, NoExactModelError
from vepm_envs.introspection import AnyEnv, observation_space_of_one
from vepm_envs.mdp import FactoredMDP
from zoo.runs.envs import make_bare_env, make_bare_vector_env


def open_env(
    env_id: str,
    env_kwargs: dict[str, Any],
    split: Mapping[str, int],
    n_distractors: int,
    n_steps: int,
) -> AnyEnv:
    """As few copies as suit `n_steps`, showing their named features if they have any.

    `split` names the features that a Discrete observation indexes.
    """
    n_copies = 1 if split else copies_for(env_id, n_steps)
    env: Any
    forms: Any
    if n_copies > 1:
        env, forms = make_bare_vector_env(env_id, n_copies, env_kwargs), wrappers.vector
    else:
        env, forms = make_bare_env(env_id, env_kwargs), wrappers
    env = _Split(env, split) if split else env
    if is_discrete(env) or getattr(getattr(env.unwrapped, "world", None), "features", None):
        env = forms.FactoredObservation(env)
    return forms.Distractors(env, n_distractors) if n_distractors else env


def is_discrete(env: AnyEnv) -> bool:
    return isinstance(observation_space_of_one(env), Discrete | MultiDiscrete)


def whole_model(env: AnyEnv) -> FactoredMDP:
    """The exact model, with every feature that the env shows, or else a NoExactModelError."""
    if not is_discrete(env):
        raise NoExactModelError("its observation is not discrete")
    try:
        model = vepm_envs.model(env)
    except NoExactModelError:
        raise
    except InputError as error:
        raise InputError(f"{error}; --transitions N needs no model") from error
    if absent := vepm_envs.features(env).keys() - model.features.keys():
        raise NoExactModelError(f"its model leaves out {min(absent)}")
    return model


def split_states(log: Transitions, split: Mapping[str, int]) -> Transitions:
    """A log of state indices, as one of the features that they are the row-major index over."""
    n_states = _count_states(split)

    def unravelled(name: str, indices: np.ndarray) -> np.ndarray:
        is_indices = indices.ndim == 1 and indices.dtype.kind in "iu"
        if not is_indices or ((indices < 0) | (indices >= n_states)).any():
            raise InputError(
                f"for --split, {name} must be one integer from 0 to {n_states - 1} a row"
            )
        return np.stack(np.unravel_index(indices.astype(np.intp), [*split.values()]), axis=1)

    obs, next_obs = unravelled("obs", log.obs), unravelled("next_obs", log.next_obs)
    steps = obs, log.actions, log.rewards, next_obs, log.terminations
    features = Transitions(*steps, names=split, episodes=log.episodes)
    features.has_next = log.has_next
    return features


def _count_states(split: Mapping[str, int]) -> int:
    return math.prod(check_integer(f"the size of {name}", size, 1) for name, size in split.items())


class _Split(gym.Wrapper):
    """Names the features of which a Discrete observation is the row-major index."""

    def __init__(self, env: gym.Env, features: Mapping[str, int]) -> None:
        super().__init__(env)
        space, n_states = env.observation_space, _count_states(features)
        if not isinstance(space, Discrete) or space.n != n_states:
            seen = space if isinstance(space, Discrete) else f"a {type(space).__name__}"
            raise InputError(f"this --split needs a Discrete({n_states}) observation, not {seen}")
        self._features = dict(features)

    def own_features(self) -> dict[str, int]:
        return self._features

    def own_model(self) -> FactoredMDP:
        return FactoredMDP.from_gym(self.env, self._features)
