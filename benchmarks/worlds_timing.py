"""The one stopwatch that worlds.py and its peers share."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

ROUNDS = 5
ROUND_SECONDS = 0.15


def steps_per_second(run: Callable[[], int]) -> float:
    """The best rate over a few rounds of calling `run`, which returns the env steps it took.

    The clock is the CPU time of all this process's threads. The first call is not timed.
    """
    run()
    rates = []
    for _ in range(ROUNDS):
        steps, start = 0, time.process_time()
        while (elapsed := time.process_time() - start) < ROUND_SECONDS:
            steps += run()
        rates.append(steps / elapsed)
        if elapsed > ROUNDS * ROUND_SECONDS:  # One call was as long as all the rounds.
            break
    return max(rates)


def vector_rate(step: Callable[[np.ndarray], Any], num_envs: int, n_actions: int) -> float:
    """Env steps per second of a batch that resets by itself, under uniform actions."""
    batches = list(np.random.default_rng(0).integers(n_actions, size=(100, num_envs)))

    def run() -> int:
        for actions in batches:
            step(actions)
        return len(batches) * num_envs

    return steps_per_second(run)
