"""Keeping Python's garbage collector off the million objects that torch and numba create.

By default it walks them many times as they load and again at exit, which is a quarter of a short
command's time.
"""

import atexit
import gc


def collect_rarely() -> None:
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def collect_between_tasks() -> None:
    """Free what a finished task left, and never look again at what outlived it."""
    gc.collect()
    gc.freeze()
