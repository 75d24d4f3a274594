"""Keeping an env or an agent away from a path that a file stores, such as that of its log.

Whether an argument is read or written cannot be known, so it gets a temporary copy.
"""

import functools
import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from vepm_envs.errors import InputError

MAX_COPIED_BYTES = 2**30
_PATH_NAME = re.compile(
    r"((?<!pro)file|filename|folder|directory|_path|(log|out|output|save)_?dir)s?$"
)
_PATH_VALUE = re.compile(
    r"^(/.|~.|\.[/\\]|[A-Za-z]:[/\\])|(^|[/\\])\.\.[/\\]"
    r"|\.(csv|dat|db|gif|h5|jsonl?|log|mp4|np[yz]|out|parquet|pkl|png|pt|tsv|txt|ya?ml|zip)$"
)
_ONLY_WRITTEN = ("video_folder",)


class TooLargeToCopy(InputError):
    pass


def is_path(value: Any, name: str) -> bool:
    """Whether `value`, held under `name`, looks like one or holds one."""
    if isinstance(value, dict):
        return any(is_path(part, key) for key, part in value.items())
    if isinstance(value, list):
        return any(is_path(part, name) for part in value)
    if not isinstance(value, str) or not value or name in ("features", "among"):
        return False
    is_there = name.endswith(("dir", "path")) and Path(value).exists()
    is_in_a_folder = len(Path(value).parts) > 1 and Path(value).parent.is_dir()
    return bool(is_there or is_in_a_folder or _PATH_NAME.search(name) or _PATH_VALUE.search(value))


def diverted(value: Any, only: Collection[str] | None = None, name: str = "") -> Any:
    """`value`, with each path in it, or each that is among `only`, replaced by that of a copy."""
    if isinstance(value, dict):
        return {key: diverted(part, only, key) for key, part in value.items()}
    if isinstance(value, list):
        return [diverted(part, only, name) for part in value]
    if (only is None or value in only) and is_path(value, name):
        return _copy_of(Path(value).expanduser().absolute(), name)
    return value


def _copy_of(path: Path, name: str) -> str:
    """Files that have changed since the last call, here or there, are copied again."""
    copy = _place_for(path)
    files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
    size = 0
    for file in () if name in _ONLY_WRITTEN else files:
        if (size := size + file.stat().st_size) > MAX_COPIED_BYTES:
            raise TooLargeToCopy(
                f"the stored {name} is {path}, too large to copy, and a stored path is never used "
                "as it is: pass it again, with --env-kwargs for an env or to load for an agent"
            )
        target = copy / file.relative_to(path)
        if not (target.exists() and target.stat().st_mtime_ns == file.stat().st_mtime_ns):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(file, target)
    if path.is_dir():
        copy.mkdir(exist_ok=True)
    return str(copy)


@functools.cache
def _place_for(path: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch().name)) / (path.resolve().name or "root")


@functools.cache
def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="vepm-")
