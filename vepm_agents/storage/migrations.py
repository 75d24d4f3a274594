"""Bringing what an older vepm stored up to today's format. Nothing else knows of older files.

To change what is stored, raise `FORMAT_VERSION` and add a module beside `format_2` whose `STEPS`
turn the last format into the new one. A step writes literal values, never today's defaults, and is
never edited once released. So a new setting may default to anything.
"""

from typing import Any, Literal

from vepm_agents.storage import format_2
from vepm_envs.errors import InputError

FORMAT_VERSION = 2
_STEPS_TO = {2: format_2.STEPS}

Kind = Literal["archive", "config", "result"]


def check_format_version(version: object, source: object) -> int:
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{source} is damaged: {version!r} is not a format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version}, and this vepm reads version "
            f"{FORMAT_VERSION}: upgrade vepm to open it"
        )
    return version


def upgraded(
    kind: Kind, content: dict[str, Any], version: object, source: object
) -> dict[str, Any]:
    """`content`, which `source` stored in format `version`, changed in place to today's."""
    for later in range(check_format_version(version, source) + 1, FORMAT_VERSION + 1):
        try:
            _STEPS_TO[later][kind](content)
        except (AttributeError, LookupError, TypeError) as error:
            raise InputError(f"{source} is damaged or holds something else ({error!r})") from error
    return content
