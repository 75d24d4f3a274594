"""Telling what a user can put right from a bug, which keeps its traceback."""

from zoo.recipes.imports import raised_in_users_code
lazy from vepm_envs.errors import InputError


def is_for_the_user(error: BaseException) -> bool:
    """Bad input, or the system's refusal of a file, such as a missing one or a full disk."""
    if isinstance(error, OSError):
        return error.errno is not None and not raised_in_users_code(error)
    return isinstance(error, InputError)
