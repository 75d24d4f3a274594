"""Ctrl-C and SIGTERM as requests to stop, honoured where it is safe to."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    """Work stopped on request, after it was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """A list that collects the signals that arrive. Only the main thread can receive any.

    A second Ctrl-C stops at once, for work that hangs.
    """
    received: list[int] = []

    def receive(number: int, _frame: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, receive)
        for number in ((signal.SIGINT, signal.SIGTERM) if in_main_thread else ())
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
