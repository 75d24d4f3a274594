"""Wrappers for single envs. `vepm_envs.wrappers.vector` has the same ones for vector envs."""

from vepm_envs.wrappers import vector
from vepm_envs.wrappers.single import (
    Distractors,
    FactoredObservation,
    StateIndexObservation,
    TaskSequence,
)

__all__ = ["Distractors", "FactoredObservation", "StateIndexObservation", "TaskSequence", "vector"]
