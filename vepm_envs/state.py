"""Storing a vector env mid-episode as plain data, so that a run can resume exactly.

A layer (the env, or a wrapper around it) takes part by defining `get_own_state` and
`set_own_state`, which cover that layer alone.
"""

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from vepm_envs.arguments import check_array
from vepm_envs.errors import InputError


def get_state(env: VectorEnv) -> dict[str, Any] | None:
    """A nested dict of numpy arrays and JSON values, or None if some layer cannot be stored."""
    if not hasattr(env, "get_own_state"):
        return None
    state = {"layer": type(env).__name__, **env.get_own_state()}
    if not isinstance(env, VectorWrapper):
        return state
    inner = get_state(env.env)
    return None if inner is None else {**state, "inner": inner}


def set_state(env: VectorEnv, state: dict[str, Any]) -> None:
    """Put `env`, built with the same arguments and wrappers, where `get_state` found the other."""
    layer = type(env).__name__
    if not isinstance(state, dict):
        raise InputError(f"a stored state is the dict that get_state gives, not {state!r}")
    if state.get("layer") != layer or not hasattr(env, "set_own_state"):
        raise InputError(f"the stored state is of a {state.get('layer')}, not of a {layer}")
    if missing := env.get_own_state().keys() - state.keys():  # type: ignore[attr-defined]
        raise InputError(f"the stored state of the {layer} has no {min(missing)}")
    env.set_own_state(state)
    if isinstance(env, VectorWrapper):
        set_state(env.env, state.get("inner", {}))


def restore_array(target: np.ndarray, state: dict[str, Any], name: str) -> None:
    """Copy `state[name]` into `target`, which it must match."""
    stored = check_array(f"the stored {name}", state[name])
    if (stored.shape, stored.dtype) != (target.shape, target.dtype):
        raise InputError(
            f"the stored {name} are {stored.dtype} of shape {stored.shape}, "
            f"but this env's are {target.dtype} of shape {target.shape}"
        )
    target[...] = stored
