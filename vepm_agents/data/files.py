"""Transitions from a file: a table in CSV or Parquet, or arrays in `.npz`. None can run code."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.parquet as parquet

from vepm_agents.data.features import listed_names
from vepm_agents.data.logged_arrays import check_log_size, checked_numbers
from vepm_agents.storage.npy import read_array
from vepm_envs.errors import InputError
lazy from vepm_agents.data.spreadsheets import read_csv

_ARRAYS = ("obs", "actions", "rewards", "next_obs", "terminations")
_OTHER_ARRAYS = ("names", "episodes", "timeouts")
_D4RL = {"observations": "obs", "next_observations": "next_obs", "terminals": "terminations"}
_WORKBOOKS = (".xls", ".xlsx", ".ods", ".numbers")
_FOR_PANDAS = (".json", ".jsonl", ".feather", ".arrow", ".pkl", ".h5", ".dta", ".sav", ".sas7bdat")


def read_file(kind: Any, path: Path, decimal: str | None, arguments: dict[str, Any]) -> Any:
    """See `Transitions.read`, whose class is `kind`. `arguments` are those of `from_frame`."""
    suffix = path.suffix.lower()
    arguments = {name: value for name, value in arguments.items() if value is not None}
    is_table = "action" in arguments and "reward" in arguments
    if suffix in _WORKBOOKS:
        raise InputError(f"{path} is a workbook: save its sheet as CSV")
    if suffix in _FOR_PANDAS:
        raise InputError(f"{path} is not CSV, Parquet or .npz: save it as one, as pandas can")
    if not path.exists():
        raise InputError(f"there is no file {path}")
    if suffix == ".npz" or zipfile.is_zipfile(path):
        arrays = _read_arrays(path, every=is_table)
        if not is_table or {_D4RL.get(name, name) for name in arrays} >= {"obs", "next_obs"}:
            return _from_arrays(kind, path, arrays, **arguments)
        frame = _frame_of_arrays(path, arrays)
    elif not is_table:
        raise InputError(
            f"{path} is not an .npz file, so it is read as a table: name its `action` and `reward` "
            "columns"
        )
    elif suffix in (".parquet", ".pq"):
        frame = _read_parquet(path)
    else:
        frame = read_csv(path, arguments, decimal)
    log = kind.from_frame(frame, **arguments)
    log.notes = [*frame.attrs.get("vepm notes", ()), *log.notes]
    return log


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        dataset = parquet.ParquetDataset(path.absolute())  # absolute, or it could pass for a URL
        check_log_size(sum(part.count_rows() for part in dataset.fragments), len(dataset.schema))
        return dataset.read_pandas().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or is not a Parquet file ({error})") from error


def _read_arrays(path: Path, every: bool) -> dict[str, np.ndarray]:
    try:
        archive = zipfile.ZipFile(path)
    except (NotImplementedError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or is not an .npz file ({error})") from error
    with archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if archive.namelist() and not names:
            raise InputError(f"{path} is a zip archive with no arrays in it: unpack it first")
        return {
            name: read_array(archive, f"{name}.npy", f"{name} in {path}")
            for name in names
            if every or name in (*_ARRAYS, *_OTHER_ARRAYS, *_D4RL)
        }


def _frame_of_arrays(path: Path, arrays: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each array is a column, or a group of them."""
    if len({array.shape[:1] for array in arrays.values()} - {()}) != 1:
        raise InputError(
            f"the arrays in {path} differ in length, so they are not a table's columns"
        )
    columns = {}
    for name, array in arrays.items():
        if array.ndim == 1:
            columns[name] = array
        elif array.ndim:
            parts = array.reshape(len(array), math.prod(array.shape[1:])).T
            columns |= {f"{name}[{i}]": part for i, part in enumerate(parts)}
    return pd.DataFrame(columns)


def _from_arrays(
    kind: Any,
    path: Path,
    arrays: dict[str, Any],
    *,
    features: Any = None,
    ignore: Any = None,
    categorical: Any = None,
    continuous: Any = None,
    **roles: Any,
) -> Any:
    arrays = {_D4RL.get(name, name): array for name, array in arrays.items()}
    keys = {"action": "actions", "reward": "rewards", "episode": "episodes"}
    keys["terminated"] = "terminations"
    for role, name in roles.items():
        if role not in keys or not isinstance(name, str) or name not in arrays | {keys[role]: 0}:
            raise InputError(f"{path} holds arrays of whole steps: `{role}` cannot be {name!r}")
        if name in arrays:
            arrays[keys[role]] = arrays[name]
    can_follow = "timeouts" in arrays and "next_obs" not in arrays
    if missing := [n for n in _ARRAYS if n not in arrays and not (n == "next_obs" and can_follow)]:
        raise InputError(f"{path} lacks {', '.join(missing)}; it needs {', '.join(_ARRAYS)}")
    if can_follow:
        arrays["next_obs"] = np.roll(np.atleast_1d(arrays["obs"]), -1, axis=0)
    names = arrays["names"].astype(str).ravel() if "names" in arrays else None
    log = kind(
        **{name: arrays[name] for name in _ARRAYS},
        names=names,
        episodes=arrays.get("episodes"),
        categorical=categorical,
        continuous=continuous,
    )
    if can_follow:
        is_last = log.terminations | (
            checked_numbers("timeouts", arrays["timeouts"], (len(log),)) != 0
        )
        log.episodes = np.cumsum(is_last) - is_last
        log.has_next &= np.diff(log.episodes, append=-1) == 0
    return (log if features is None else log.select(listed_names(features))).without(ignore)
