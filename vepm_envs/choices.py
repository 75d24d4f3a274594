"""Refusing a name that is not on a list, in one line that offers the nearest one."""

import difflib
from collections.abc import Iterable

from vepm_envs.errors import InputError

_MOST_LISTED = 12


def check_choice(kind: str, name: object, choices: Iterable[str]) -> None:
    """Raise an InputError unless `name` is one of `choices`; `kind` says what it names."""
    choices = list(choices)
    if not isinstance(name, str) or name not in choices:
        raise InputError(unknown_choice(kind, name, choices))


def unknown_choice(kind: str, name: object, choices: Iterable[str]) -> str:
    """The message for a `name` that is not one of `choices`."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    message = f"unknown {kind} {name!r}"
    for nearest in difflib.get_close_matches(str(name).lower(), by_lowercase, n=1, cutoff=0):
        message += f"; the nearest is {by_lowercase[nearest]!r}"
    if 1 < len(by_lowercase) <= _MOST_LISTED:
        message += f" (choose from {', '.join(by_lowercase.values())})"
    return message
