"""One thread a run, so that results depend neither on the cores nor on how the run was started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

lazy import threadpoolctl
lazy import torch

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


@contextmanager
def one_thread() -> Iterator[None]:
    """Libraries that are loaded already are told; those that load meanwhile read the variables."""
    threads, before = torch.get_num_threads(), {name: os.getenv(name) for name in ONE_THREAD}
    os.environ.update(ONE_THREAD)
    try:
        with threadpoolctl.threadpool_limits(1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(threads)
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
