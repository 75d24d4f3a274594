"""How long a planner takes."""

import time
from collections.abc import Callable

_LEAST_SECONDS = 0.01  # a quick job is repeated for this long


def seconds_per_call(job: Callable[[], object]) -> float:
    job()  # compiles, and fills the caches that the last job emptied
    calls, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < _LEAST_SECONDS or not calls:
        job()
        calls += 1
    return elapsed / calls
