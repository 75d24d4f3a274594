"""Features that no action affects and no reward depends on, for a batch of envs."""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from scipy.special import softmax

from vepm_envs import exact_model, introspection
from vepm_envs.arguments import check_integer, check_number
from vepm_envs.compilation import kernel
from vepm_envs.errors import InputError, NoExactModelError
from vepm_envs.introspection import AnyEnv
from vepm_envs.mdp import FactoredMDP, check_table_size
from vepm_envs.streams import Seed, normal, reseed, uniform, unseeded_streams

_MOST_DISTRACTORS, _MOST_VALUES = 100_000, 1_000


@kernel
def _move_chains(
    thresholds: np.ndarray, values: np.ndarray, streams: np.ndarray, persistences: np.ndarray
) -> None:
    for i in range(len(values)):
        persistence = persistences[i]
        if persistence == 1:
            continue
        for j in range(values.shape[1]):
            # One draw decides both whether to change and what to.
            draw = uniform(streams[i]) - persistence
            fresh = 0
            for k in range(len(thresholds)):
                fresh += draw >= (1 - persistence) * thresholds[k]
            values[i, j] += (draw >= 0) * (fresh - values[i, j])


@kernel
def _move_noise(
    moments: np.ndarray, values: np.ndarray, streams: np.ndarray, persistences: np.ndarray
) -> None:
    mean, scale = moments[0], moments[1]
    for i in range(len(values)):
        persistence = persistences[i]
        if persistence == 1:
            continue
        spread = scale * math.sqrt(1 - persistence**2)
        for j in range(values.shape[1]):
            kept = persistence * values[i, j] + (1 - persistence) * mean
            values[i, j] = kept + spread * normal(streams[i])


class Distraction:
    """`n` Markov chains beside a discrete observation, or `n` drifting noises beside a Box.

    Each starts from its stationary distribution, which is a move with a persistence of 0.
    `values` has shape (N, n).
    """

    space: Any

    def __init__(
        self,
        env: AnyEnv,
        n: int,
        persistence: float,
        shift: float,
        n_values: int | None,
        scale: float | None,
    ) -> None:
        self._env = env
        self._n = check_integer("n", n, 0, _MOST_DISTRACTORS)
        count = getattr(env, "num_envs", 1)
        check_table_size(f"the distractors of {count:,} envs", count * self._n, "lower n")
        self._persistence = check_number("persistence", persistence, 0, 1)
        shift = check_number("shift", shift)
        inner = introspection.observation_space_of_one(env)
        if not isinstance(inner, Box | Discrete | MultiDiscrete) or len(inner.shape or ()) > 1:
            raise InputError(
                "Distractors needs a flat Box, a Discrete or a MultiDiscrete observation, not a "
                f"{type(inner).__name__} of shape {inner.shape}; put FactoredObservation or "
                "Gymnasium's FlattenObservation under it"
            )
        if isinstance(inner, Box):
            _refuse("n_values", n_values, inner)
            self._set_up_noise(inner, shift, 1.0 if scale is None else scale)
        else:
            _refuse("scale", scale, inner)
            self._set_up_chains(inner, shift, 4 if n_values is None else n_values)
        self.values = np.zeros((count, self._n), self.space.dtype)
        self.streams = unseeded_streams(count)
        self._usual = np.full(count, self._persistence)

    def start(self, seed: Seed) -> None:
        # The salt keeps these streams apart from the world's, and from other Distractors'.
        reseed(self.streams, seed, salt=self.space.shape[0])
        self._move(np.zeros(len(self.values)))

    def advance(self, restarting: np.ndarray | None = None) -> None:
        """Take a step, except in the envs of the (N,) mask `restarting`, which start anew."""
        self._move(self._usual if restarting is None else self._usual * ~restarting)

    def restart(self, restarting: np.ndarray) -> None:
        """Start anew in the envs of the (N,) mask, and hold still in the others."""
        self._move(1.0 - restarting)

    def append_to(self, observations: np.ndarray) -> np.ndarray:
        parts = observations.reshape(len(self.values), -1), self.values
        return np.concatenate(parts, axis=1, dtype=self.values.dtype)

    def features(self) -> dict[str, int]:
        inner = introspection.features(self._env)
        if isinstance(introspection.observation_space_of_one(self._env), Discrete):
            # One index is one column, whatever it is an index over.
            inner = inner if len(inner) == 1 else {"state": math.prod(inner.values())}
        return inner | dict.fromkeys(self._names(), len(self._stationary()))

    def model(self) -> FactoredMDP:
        stationary = self._stationary()
        entries = self._n * len(stationary) ** 2
        check_table_size("the distractors' model", entries, "lower n or n_values")
        stay = self._persistence * np.eye(len(stationary))
        transitions = stay + (1 - self._persistence) * stationary
        return exact_model.model(self._env).product(
            *(
                FactoredMDP.chain(transitions, {name: len(stationary)}, stationary)
                for name in self._names()
            )
        )

    def _set_up_noise(self, inner: Box, shift: float, scale: float) -> None:
        scale = check_number("scale", scale, 0)
        self._parameters = np.array([shift * scale, scale])
        dtype: Any = np.float64 if inner.dtype == np.float64 else np.float32
        unbounded = np.full(self._n, np.inf)
        low, high = np.append(inner.low, -unbounded), np.append(inner.high, unbounded)
        self.space = Box(low.astype(dtype), high.astype(dtype), dtype=dtype)

    def _set_up_chains(self, inner: Any, shift: float, n_values: int) -> None:
        n_values = check_integer("n_values", n_values, 2, _MOST_VALUES)
        self._probabilities = softmax(shift * np.arange(n_values))
        self._parameters = np.cumsum(self._probabilities)[:-1]
        sizes = np.ravel(inner.n if isinstance(inner, Discrete) else inner.nvec)
        self.space = MultiDiscrete(
            [*sizes, *[n_values] * self._n], start=[*np.ravel(inner.start), *[0] * self._n]
        )

    def _move(self, persistences: np.ndarray) -> None:
        move = _move_noise if type(self.space) is Box else _move_chains
        move(self._parameters, self.values, self.streams, persistences)

    def _stationary(self) -> np.ndarray:
        if isinstance(self.space, Box):
            raise NoExactModelError(
                "Distractors on a Box are continuous, so they have no discrete features and no "
                "exact model; put FactoredObservation under Distractors to get Markov chains"
            )
        return self._probabilities

    def _names(self) -> list[str]:
        """Numbered on from those of any Distractors further in."""
        first = sum(getattr(layer, "n_distractors", 0) for layer in introspection.layers(self._env))
        return [f"distractor_{first + i}" for i in range(self._n)]


def _refuse(name: str, value: object, space: object) -> None:
    if value is not None:
        raise InputError(f"{name} does not apply to distractors on a {type(space).__name__}")
