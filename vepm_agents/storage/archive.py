"""The file format of models and checkpoints: a zip of one JSON document and `.npy` arrays.

Nothing in it is pickled, so reading one never runs code.
"""

import json
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from vepm_agents.storage.npy import read_array
from vepm_envs.errors import InputError

FORMAT_VERSION = 1
_DOCUMENT = "vepm.json"
_ARRAY = "__array__"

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


def check_format_version(version: object, source: object) -> None:
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{source} is damaged: {version!r} is not a format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this vepm reads version "
            f"{FORMAT_VERSION}: upgrade vepm to open it"
        )


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Name `source` if what was read from it lacks a part, or has one that does not fit."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"cannot use {source}: {error}") from error
    except (AssertionError, AttributeError, LookupError, TypeError) as error:
        raise InputError(f"{source} is damaged or holds something else ({error!r})") from error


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
    """Raises an InputError for a file that is damaged, not ours, or from a newer version."""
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
    del tree["format_version"]
    return tree


@contextmanager
def _refusing_damage(source: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # zipfile raises a dozen kinds
        raise InputError(f"{source} is damaged or was not saved by vepm ({error})") from error
