"""Keeping an env away from the paths in a run's config, such as a Monitor's `filename`.

Whether an argument is read or written cannot be known, so the env gets a temporary copy.
"""

import functools
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import gymnasium as gym

from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import is_library

MAX_COPIED_BYTES = 2**30
_PATH_NAME = re.compile(r"(file|filename|folder|directory|_path|(log|out|output|save)_?dir)s?$")
_PATH_VALUE = re.compile(
    r"^(/|~|\.\.?[/\\]|[A-Za-z]:[/\\])"
    r"|\.(csv|dat|db|gif|h5|jsonl?|log|mp4|np[yz]|out|parquet|pkl|png|pt|tsv|txt|ya?ml|zip)$"
)
_ONLY_WRITTEN = ("video_folder",)


def without_stored_paths(
    config: RunConfig, in_env_kwargs: bool = True, given: Collection[str] = ()
) -> RunConfig:
    """Replace the wrappers' paths, and those of the env's arguments that are not `given` anew.

    The libraries' own envs only read theirs, and keep them.
    """
    wrappers = [{name: _diverted(own) for name, own in each.items()} for each in config.env_wrapper]
    changes: dict[str, Any] = {"env_wrapper": wrappers}
    entry = getattr(gym.registry.get(config.env), "entry_point", None)
    if in_env_kwargs and not (isinstance(entry, str) and is_library(entry.partition(":")[0])):
        kept = {name: value for name, value in config.env_kwargs.items() if name not in given}
        changes["env_kwargs"] = _diverted(kept)
    return config.model_copy(update=changes)


def agents_paths(config: RunConfig) -> dict[str, Any]:
    """Replacements for those hyperparameters of a user's class that are paths."""
    texts = {k: v for k, v in config.hyperparams.items() if isinstance(v, str)}
    copies = _diverted(texts) if ":" in config.algorithm else {}
    return {name: copy for name, copy in copies.items() if copy != texts[name]}


def _diverted(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _diverted(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [_diverted(part, name) for part in value]
    if not isinstance(value, str) or not value or name in ("features", "among"):
        return value
    is_there = name.endswith(("dir", "path")) and Path(value).exists()
    is_in_a_folder = len(Path(value).parts) > 1 and Path(value).parent.is_dir()
    if is_there or is_in_a_folder or _PATH_NAME.search(name) or _PATH_VALUE.search(value):
        return _copy_of(Path(value).expanduser().absolute(), name)
    return value


@functools.cache
def _copy_of(path: Path, name: str) -> str:
    copy = Path(tempfile.mkdtemp(dir=_scratch().name)) / (path.resolve().name or "root")
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    size = 0
    for file in () if name in _ONLY_WRITTEN else files:
        if (size := size + file.stat().st_size) > MAX_COPIED_BYTES:
            raise InputError(
                f"the run's {name} is {path}, too large to copy, and a stored path is never used "
                f"as it is: if it is an env's argument, pass it again with --env-kwargs"
            )
        target = copy / file.relative_to(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    if path.is_dir():
        copy.mkdir(exist_ok=True)
    return str(copy)


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="vepm-")
