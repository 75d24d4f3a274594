"""Where to write a file that the user did not name, so that none of theirs is lost."""

import itertools
from collections.abc import Callable
from pathlib import Path

_LOOKED_AT = 2**20


def side_file(wanted: Path, is_ours: Callable[[bytes], bool]) -> Path:
    """`wanted`, or else the first of `name-1`, `name-2`, ... that is free or an earlier output.

    `is_ours` tells an earlier output by the start of its content.
    """

    def is_usable(path: Path) -> bool:
        if not path.is_file():
            return not path.exists(follow_symlinks=False)
        with path.open("rb") as file:
            return is_ours(file.read(_LOOKED_AT))

    numbered = (wanted.with_stem(f"{wanted.stem}-{n}") for n in itertools.count(1))
    return next(filter(is_usable, itertools.chain([wanted], numbered)))
