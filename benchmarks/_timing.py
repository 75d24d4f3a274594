"""The one stopwatch that the benchmarks and their peers share. It needs only numpy."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

SECONDS_PER_TIMING = 0.2


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """The CPU seconds of all this process's threads in one call, and what it returned."""
    start = time.process_time()
    result = run()
    return time.process_time() - start, result


def best_time(run: Callable[[], Any]) -> tuple[float, Any]:
    """`timed`, at best of as many calls as fit; at least two, as the first may compile."""
    best, result = timed(run)
    deadline = time.process_time() + SECONDS_PER_TIMING
    while True:
        best = min(best, timed(run)[0])
        if time.process_time() + best > deadline:
            return best, result


def steps_per_second(run: Callable[[], int]) -> float:
    """The best rate of `run`, which returns the env steps that it took."""
    seconds, steps = best_time(run)
    return steps / seconds


def vector_rate(step: Callable[[np.ndarray], Any], num_envs: int, n_actions: int) -> float:
    """Env steps per second of a batch that resets by itself, under uniform actions."""
    # Each call covers the 100 steps of a time limit, so that none is without resets.
    batches = list(np.random.default_rng(0).integers(n_actions, size=(100, num_envs)))

    def run() -> int:
        for actions in batches:
            step(actions)
        return len(batches) * num_envs

    return steps_per_second(run)


def peak_megabytes(run: Callable[[], Any]) -> float:
    """The most that Python and numpy allocate in one call. What torch does is not seen."""
    tracemalloc.start()
    run()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6
