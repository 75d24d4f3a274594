"""How a command ends on bad input or a signal."""

import functools
import signal
import sys
from collections.abc import Callable

from zoo.runs.garbage import collect_rarely
from zoo.runs.interruption import Interrupted
lazy from vepm_envs.errors import one_line

Main = Callable[..., int]


def command(main: Main) -> Main:
    """Turn what a user can put right into one line and an exit status.

    `python -X dev -m zoo.train ...` shows the traceback instead.
    """

    @functools.wraps(main)
    def guarded(argv: list[str] | None = None) -> int:
        if argv is None:  # the process is this command's own
            collect_rarely()
        try:
            return main(argv)
        except (ValueError, OSError) as error:
            if sys.flags.dev_mode:
                raise
            print("error:", one_line(error), file=sys.stderr)
            return 2
        except KeyboardInterrupt as stop:
            print(str(stop) or "Stopped.", file=sys.stderr)
            return 128 + (stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT)

    return guarded
