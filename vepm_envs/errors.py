"""The one kind of error that a user can put right by changing what they passed."""


class InputError(ValueError):
    """Bad input, named in the message. Commands print it as one line; any other error is a bug,
    in the user's code or in vepm, and keeps its traceback."""


class NoExactModelError(InputError):
    """The env has no model that can be trusted, so it must be played to be known."""


def one_line(error: BaseException) -> str:
    return " ".join(line.strip() for line in str(error).splitlines())
