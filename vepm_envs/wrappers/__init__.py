"""Wrappers for single envs. `vepm_envs.wrappers.vector` has the same ones for vector envs."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym

from vepm_envs.errors import InputError
from vepm_envs.wrappers import vector
from vepm_envs.wrappers.single import (
    Distractors,
    FactoredObservation,
    KeepFeatures,
    StateIndexObservation,
    TaskSequence,
)

__all__ = [
    "Distractors",
    "FactoredObservation",
    "KeepFeatures",
    "StateIndexObservation",
    "TaskSequence",
    "keep_features",
    "vector",
]


def keep_features(env: Any, features: Sequence[str], among: Sequence[str] | None = None) -> Any:
    """`KeepFeatures`, in the form that suits an env, a vector env or an id."""
    env = gym.make(env) if isinstance(env, str) else env
    if isinstance(env, gym.vector.VectorEnv):
        return vector.KeepFeatures(env, features, among)
    if not isinstance(env, gym.Env):
        raise InputError(
            f"a {type(env).__name__} is not a Gymnasium env: wrap each env before it goes into one"
        )
    return KeepFeatures(env, features, among)
