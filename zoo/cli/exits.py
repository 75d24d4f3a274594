"""How a command ends on bad input or a signal."""

import functools
import os
import signal
import sys
from collections.abc import Callable

from zoo.runs.garbage import collect_rarely
from zoo.runs.interruption import Interrupted
lazy from vepm_envs.errors import one_line
lazy from zoo.runs.faults import is_for_the_user

Main = Callable[..., int]
_CLOSED_PIPE = 141


def command(main: Main) -> Main:
    """Turn what a user can put right into one line and an exit status. A bug keeps its traceback.

    `python -X dev -m zoo.train ...` shows the traceback of both.
    """

    @functools.wraps(main)
    def guarded(argv: list[str] | None = None) -> int:
        if argv is None:  # the process is this command's own
            collect_rarely()
        try:
            return main(argv)
        except Exception as error:
            if sys.flags.dev_mode or not is_for_the_user(error):
                raise
            if isinstance(
                error, BrokenPipeError
            ):  # as under `| head`; the last flush would fail too
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                return _CLOSED_PIPE
            print("error:", one_line(error), file=sys.stderr)
            return 2
        except KeyboardInterrupt as stop:
            print(str(stop) or "Stopped.", file=sys.stderr)
            return 128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT)

    return guarded
