"""Keeping Python's garbage collector off the million objects that torch and numba create.

By default it walks them many times as they load and again at exit, which is a quarter of a short
command's time. Triton, the GPU compiler that torch's optimisers import, is the exception: its
objects must be collected at exit, or it reports each as leaked.
"""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

lazy import torch


def collect_rarely() -> None:
    gc.set_threshold(100_000)
    atexit.register(lambda: gc.unfreeze() if sys.modules.get("triton") else gc.freeze())


def collect_between_tasks() -> None:
    """Free what a finished task left, and never look again at what outlived it."""
    gc.collect()
    gc.freeze()


@contextmanager
def triton_only_for_a_gpu() -> Iterator[None]:
    """Where triton has nothing to compile for, torch finds it absent, as in its CPU builds."""
    if "triton" in sys.modules or torch.accelerator.is_available():
        yield
        return
    sys.modules["triton"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["triton"]
