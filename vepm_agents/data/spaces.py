"""The spaces that agents accept: how they are stored, and how their observations are held."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from vepm_agents.storage.archive import Tree
from vepm_envs.errors import InputError

_ARGUMENTS = {
    spaces.Box: ("low", "high", "dtype"),
    spaces.Discrete: ("n", "start", "dtype"),
    spaces.MultiDiscrete: ("nvec", "start", "dtype"),
    spaces.MultiBinary: ("n",),
}
ARRAY_SPACES: tuple[type, ...] = tuple(_ARGUMENTS)


def check_storable(
    space: spaces.Space[Any], supported: Iterable[type] = ARRAY_SPACES, role: str = "observation"
) -> None:
    """Raise an InputError that names `space` unless it is of a `supported` type."""
    if type(space) not in supported:
        names = ", ".join(kind.__name__ for kind in supported)
        raise InputError(
            f"a {type(space).__name__} {role} space is not supported, only: {names}; "
            + _way_out(space, role)
        )
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            try:
                check_storable(part)
            except ValueError as error:
                raise InputError(f"under the key {key!r}, {error}") from None


def _way_out(space: spaces.Space[Any], role: str) -> str:
    if role == "action":
        if isinstance(space, spaces.Box):
            return "use sac, td3 or ppo, or wrap the env in gymnasium.wrappers.DiscretizeAction"
        if isinstance(space, ARRAY_SPACES):
            return "use ppo, dqn or minimal, which take discrete actions"
        return "recode it with gymnasium.wrappers.TransformAction"
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return (
            "minimal and ppo take a flat Dict or Tuple, and the Box that "
            "gymnasium.wrappers.FlattenObservation makes of any"
        )
    return (
        "drop it with gymnasium.wrappers.FilterObservation (for Minigrid, "
        "minigrid.wrappers.ImgObsWrapper), or recode it with TransformObservation"
    )


def describe_space(space: spaces.Space[Any]) -> Tree:
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "parts": list(map(describe_space, space))}
    check_storable(space, (*ARRAY_SPACES, spaces.Dict))
    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "parts": [[key, describe_space(space[key])] for key in space]}
    arguments = {name: getattr(space, name) for name in _ARGUMENTS[type(space)]}
    if "dtype" in arguments:
        arguments["dtype"] = str(arguments["dtype"])
    return {"type": type(space).__name__, "arguments": arguments}


def build_space(description: Tree) -> spaces.Space[Any]:
    if description["type"] == "Tuple":
        return spaces.Tuple(map(build_space, description["parts"]))
    if description["type"] == "Dict":
        return spaces.Dict([(key, build_space(part)) for key, part in description["parts"]])
    kinds = {kind.__name__: kind for kind in _ARGUMENTS}
    return kinds[description["type"]](**description["arguments"])


def observation_dtype(space: spaces.Space[Any]) -> np.dtype:
    """One whole observation as a dtype. A Dict's is a record, with a field for each key.

    numpy copies records by position, so the fields are always sorted.
    """
    if isinstance(space, spaces.Dict):
        return np.dtype([(key, observation_dtype(space[key])) for key in sorted(space)])
    return np.dtype((space.dtype, space.shape or ()))


def as_array(obs: Any, n: int) -> np.ndarray:
    """`n` observations as one array, so that a Dict's can be indexed and stored as others are."""
    if not isinstance(obs, dict):
        return np.asarray(obs)
    records = np.empty(n, [(key, obs[key].dtype, obs[key].shape[1:]) for key in sorted(obs)])
    for key, part in obs.items():
        records[key] = part
    return records


def all_finite(obs: np.ndarray) -> bool:
    if obs.dtype.names:
        return all(all_finite(obs[key]) for key in obs.dtype.names)
    return obs.dtype.kind in "biu" or bool(np.isfinite(obs).all())
