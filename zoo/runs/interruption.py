"""Ctrl-C and SIGTERM as requests to stop, honoured where it is safe to."""

import _thread
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 3.0


class Interrupted(KeyboardInterrupt):
    """Work stopped on request."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


class StopRequest:
    """`number` is the signal that has arrived, if any.

    Work that does not `accept` it within `PATIENCE_SECONDS`, such as a hung env, gets `Interrupted`
    wherever it is. So does any work at a second Ctrl-C.
    """

    def __init__(self) -> None:
        self.number: int | None = None
        self._overdue = False
        self._timer = threading.Timer(PATIENCE_SECONDS, self._insist)

    def accept(self) -> int | None:
        """The signal, if any; the caller may then take its time to save."""
        if self.number is not None:
            self._timer.cancel()
        return self.number

    def receive(self, number: int, _frame: object) -> None:
        if self.number is None:
            self.number = number
            self._timer.start()
        elif self._overdue or number == self.number == signal.SIGINT:
            message = "Stopped. Repeat the command to go on from the last checkpoint."
            raise Interrupted(message, self.number)

    def _insist(self) -> None:
        self._overdue = True
        signal_main_thread(signal.SIGTERM)


def signal_main_thread(number: signal.Signals) -> None:
    """Where the system can, this also wakes it from a sleep or a blocked read."""
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, number)
    else:
        _thread.interrupt_main(number)


@contextmanager
def stop_requests() -> Iterator[StopRequest]:
    """Only the main thread can receive any."""
    request, previous = StopRequest(), {}
    if threading.current_thread() is threading.main_thread():
        previous[signal.SIGTERM] = signal.signal(signal.SIGTERM, request.receive)
        previous[signal.SIGINT] = signal.signal(signal.SIGINT, request.receive)
    try:
        yield request
    finally:
        request.accept()
        for number, handler in previous.items():
            signal.signal(number, handler)
