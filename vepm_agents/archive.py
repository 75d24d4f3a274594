"""The file format of models and checkpoints: a zip of one JSON document and `.npy` arrays.

Nothing in it is pickled, so reading one never runs code.
"""

import io
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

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
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{source} has format version {version}, and this vepm reads version "
            f"{FORMAT_VERSION}: upgrade vepm to open it"
        )


def write_archive(target: Path | IO[bytes], tree: Tree) -> None:
    if isinstance(target, Path):
        with atomic_write(target) as file:
            return write_archive(file, tree)

    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def store(leaf: object) -> object:
            if isinstance(leaf, np.generic):
                return leaf.item()
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(leaf), allow_pickle=False)
            return {_ARRAY: name}

        document = json.dumps({"format_version": FORMAT_VERSION, **tree}, default=store)
        archive.writestr(_DOCUMENT, document)


def read_archive(source: Path | IO[bytes]) -> Tree:
    """Raises a ValueError for a file that is damaged, not ours, or from a newer version."""
    if not isinstance(source, Path):
        source.seek(0)
    content = source.read_bytes() if isinstance(source, Path) else source.read()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:

            def fetch(node: Tree) -> object:
                if _ARRAY not in node:
                    return node
                checked = io.BytesIO(archive.read(node[_ARRAY]))  # a whole read tests the checksum
                return np.lib.format.read_array(checked, allow_pickle=False)

            tree = json.loads(archive.read(_DOCUMENT), object_hook=fetch)
            version = tree.pop("format_version")
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise ValueError(f"{source} is damaged or was not saved by vepm ({error})") from error
    check_format_version(version, source)
    return tree
