"""The compiled loops that run any world's rules, for one environment or for a batch."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy import ndarray

from vepm_envs.compilation import kernel, rule

# An episode's clock holds the steps it has taken, or this once it is over.
ENDED = -1


class Kernels:
    """The kernels of one `World`, each tied to the argument types of its first call.

    That skips numba's dispatch, which would take longer than stepping a small batch. In return,
    callers must always pass contiguous arrays of the same dtypes.
    """

    reset_one: Callable[..., None]
    step_one: Callable[..., tuple[float, bool]]
    step_batch: Callable[..., int]
    observe_where: Callable[..., None]

    def __init__(self, *rules: Callable) -> None:
        self._rules = rules
        for compiled in _compile_rules(*rules):
            setattr(self, compiled.__name__, functools.partial(self._first_call, compiled))

    def __reduce__(self) -> tuple:
        return Kernels, self._rules

    def _first_call(self, compiled: Any, *arguments: Any) -> Any:
        entry_point = compiled.compile(tuple(map(numba.typeof, arguments)))
        setattr(self, compiled.__name__, entry_point)
        return entry_point(*arguments)


@functools.cache
def _compile_rules(reset: Callable, step: Callable, observe: Callable) -> list[Callable]:
    """`World` describes the three rules."""

    def reset_one(settings: Any, state: ndarray, stream: ndarray) -> None:
        reset(settings, state, stream)

    def step_one(
        settings: Any, state: ndarray, stream: ndarray, action: int, observation: ndarray
    ) -> tuple[float, bool]:
        outcome = step(settings, state, action, stream)
        observe(settings, state, observation)
        return outcome

    def step_batch(
        settings: Any,
        n_actions: int,
        time_limit: int,
        same_step: bool,
        states: ndarray,
        final_states: ndarray,
        streams: ndarray,
        clocks: ndarray,
        actions: ndarray,
        observations: ndarray,
        rewards: ndarray,
        terminated: ndarray,
        truncated: ndarray,
    ) -> int:
        """Return how many episodes ended, or -1, with nothing changed, if an action is invalid."""
        for i in range(len(actions)):
            if not 0 <= actions[i] < n_actions:
                return -1
        n_ended = 0
        for i in range(len(actions)):
            state, stream = states[i], streams[i]
            if clocks[i] == ENDED:
                rewards[i], terminated[i], truncated[i] = 0.0, False, False
                restart = True
            else:
                rewards[i], terminated[i] = step(settings, state, actions[i], stream)
                clocks[i] += 1
                truncated[i] = clocks[i] == time_limit
                restart = False
                if terminated[i] or truncated[i]:
                    n_ended += 1
                    clocks[i] = ENDED
                    copy_into(final_states[i], state)
                    restart = same_step
            if restart:
                reset(settings, state, stream)
                clocks[i] = 0
            observe(settings, state, observations[i])
        return n_ended

    def observe_where(settings: Any, mask: ndarray, states: ndarray, observations: ndarray) -> None:
        for i in range(len(mask)):
            if mask[i]:
                observe(settings, states[i], observations[i])

    return [kernel(reset_one), kernel(step_one), kernel(step_batch), kernel(observe_where)]


@rule
def copy_into(target: ndarray, source: ndarray) -> None:
    """`target[...] = source` for contiguous arrays of one size, without a temporary copy."""
    to: Any = target.flat
    origin: Any = source.flat
    for i in range(source.size):
        to[np.uintp(i)] = origin[np.uintp(i)]
