"""The file format of models and checkpoints: a zip of one JSON document and `.npy` arrays.

Nothing in it is pickled, so reading one never runs code.
"""

import json
import os
import sys
import traceback
import uuid
import zipfile
from collections.abc import Container, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from vepm_agents.storage.migrations import FORMAT_VERSION, check_format_version, upgraded
from vepm_agents.storage.npy import read_array
from vepm_envs.errors import InputError

_DOCUMENT = "vepm.json"
_ARRAY = "__array__"
_READERS = (
    "vepm_agents",
    "vepm_envs",
    "zoo",
    "gymnasium",
    "numba",
    "numpy",
    "stable_baselines3",
    "torch",
)

File = str | os.PathLike[str] | IO[bytes]
Tree = dict[str, Any]
"""Nested dicts with string keys and lists, whose leaves are JSON values or numpy arrays."""


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` once it is whole and on disk, or not at all."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def file_to_write(path: File) -> Path | IO[bytes]:
    """As in Stable-Baselines3, a path with no suffix means a `.zip`, and its folder is made."""
    if not isinstance(path, str | os.PathLike):
        return path
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path if path.suffix else path.with_suffix(".zip")


def file_to_read(path: File) -> Path | IO[bytes]:
    """As in Stable-Baselines3, the `.zip` may be left out, even of `lr0.001.zip`."""
    if not isinstance(path, str | os.PathLike):
        return path
    given, zipped = Path(path), Path(f"{Path(path)}.zip")
    places = [given, zipped] if given.suffix else [zipped, given]
    return next(filter(Path.is_file, places), places[0])


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name `source` if what was read from it lacks a part, or has one that does not fit."""
    try:
        yield
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:
        if not isinstance(error, InputError) and not raised_within(error, _READERS):
            raise  # a bug in the user's env or agent
        if isinstance(error, ValueError):
            raise InputError(f"cannot use {source}: {error}") from error
        raise InputError(f"{source} is damaged or holds something else ({error!r})") from error


def raised_within(error: BaseException, packages: Container[str]) -> bool:
    """Whether the line that raised `error` is in one of `packages`, or in Python's own library."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in packages or package in sys.stdlib_module_names


def write_archive(target: Path | IO[bytes], tree: Tree) -> None:
    if isinstance(target, Path):
        with atomic_write(target) as file:
            return write_archive(file, tree)

    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def store(leaf: object) -> object:
            if isinstance(leaf, np.generic):
                return leaf.item()
            name, array = f"{len(archive.filelist)}.npy", np.asarray(leaf)
            # Floats hardly shrink, so they get a bare ZipInfo, which stores them as they are.
            info = zipfile.ZipInfo(name) if array.dtype.kind == "f" else name
            with archive.open(info, "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
            return {_ARRAY: name}

        document = json.dumps({"format_version": FORMAT_VERSION, **tree}, default=store)
        archive.writestr(_DOCUMENT, document)


def read_archive(source: Path | IO[bytes]) -> Tree:
    """In today's format. Raises an InputError for a file that is damaged, not ours, or newer."""
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        with _refusing_damage(source):
            archive = zipfile.ZipFile(file)
            document = archive.read(_DOCUMENT)
            version = json.loads(document)["format_version"]
        check_format_version(version, source)  # first, as a newer file may store arrays otherwise

        def fetch(node: Tree) -> object:
            return read_array(archive, node[_ARRAY], node[_ARRAY]) if _ARRAY in node else node

        with _refusing_damage(source):
            tree = json.loads(document, object_hook=fetch)
    return upgraded("archive", tree, tree.pop("format_version"), source)


def read_saved(path: File) -> Tree:
    """What an agent's `save` wrote."""
    saved = read_archive(file_to_read(path))
    if not isinstance(saved.get("algorithm"), str):
        raise InputError(f"{path} is not a saved agent")
    return saved


@contextmanager
def _refusing_damage(source: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile raises a dozen kinds
        raise InputError(f"{source} is damaged or was not saved by vepm ({error})") from error
