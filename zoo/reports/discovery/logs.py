"""Logged transitions, and reading them from an `.npz` file."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vepm_agents.storage.npy import read_array
from vepm_envs.arguments import check_integer
from vepm_envs.errors import InputError

ARRAYS = ("obs", "actions", "rewards", "next_obs", "terminations")


class Log(NamedTuple):
    """The arguments of `relevant_features`, not yet checked."""

    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_obs: np.ndarray
    terminations: np.ndarray
    names: list[str] | None


def read_log(path: Path, split: Mapping[str, int]) -> Log:
    """From `numpy.savez`. Nothing is unpickled. `split` is for an `obs` of state indices."""
    try:
        archive = zipfile.ZipFile(path)
    except (NotImplementedError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or is not an .npz file ({error})") from error
    with archive:
        present = {name.removesuffix(".npy") for name in archive.namelist()}
        if missing := [name for name in ARRAYS if name not in present]:
            raise InputError(f"{path} lacks {', '.join(missing)}; it needs {', '.join(ARRAYS)}")
        arrays = {
            name: read_array(archive, f"{name}.npy", f"{name} in {path}")
            for name in (*ARRAYS, "names")
            if name in present
        }
    names = arrays.pop("names").astype(str).ravel().tolist() if "names" in arrays else None
    for name in ("obs", "next_obs"):
        if split:
            arrays[name], names = _unravel(name, arrays[name], split), list(split)
        elif arrays[name].ndim == 1:
            arrays[name] = arrays[name][:, None]
    return Log(**arrays, names=names)


def count_states(split: Mapping[str, int]) -> int:
    return math.prod(check_integer(f"the size of {name}", size, 1) for name, size in split.items())


def _unravel(name: str, indices: np.ndarray, split: Mapping[str, int]) -> np.ndarray:
    n_states = count_states(split)
    is_indices = indices.ndim == 1 and indices.dtype.kind in "iu"
    if not is_indices or ((indices < 0) | (indices >= n_states)).any():
        raise InputError(f"for --split, {name} must be one integer from 0 to {n_states - 1} a row")
    return np.stack(np.unravel_index(indices.astype(np.intp), tuple(split.values())), axis=1)
