"""One explicit table of dynamics, and the checks that make it a probability model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from vepm_envs.errors import InputError
from vepm_envs.mdp.limits import check_table_size

type Matrix = np.ndarray | sparse.csr_array

# Wide enough for probabilities that were computed in float32.
_SUM_TOLERANCE = 1e-5
_ROUNDING = 1e-14
# Below this share of nonzeros, skipping the zeros beats a dense product.
_DENSE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Block:
    """Features that evolve together, independently of all others.

    The constructor trusts its arguments; `checked_block` does not. A block with one action is a
    Markov chain, which ignores the action of any MDP it is part of.

    Attributes:
        features: The number of values of each feature. States are row-major indices over them.
        transitions: (A * S, S), dense or CSR. Row `a * S + s` sums to `1 - terminations[s, a]`.
        rewards: (S, A) expected rewards.
        terminations: (S, A) probabilities that the step ends the episode.
        initial_distribution: (S,).
    """

    features: dict[str, int]
    transitions: Matrix
    rewards: np.ndarray
    terminations: np.ndarray
    initial_distribution: np.ndarray

    @property
    def n_states(self) -> int:
        """S, the number of combinations of the features' values."""
        return self.rewards.shape[0]

    @property
    def n_actions(self) -> int:
        """A, which is 1 for a Markov chain."""
        return self.rewards.shape[1]

    @property
    def is_inert(self) -> bool:
        """Whether the block neither pays nor ends an episode, so that no value depends on it."""
        return not (self.rewards.any() or self.terminations.any())

    def transitions_under(self, action: int) -> Matrix:
        """The (S, S) matrix of one action."""
        first = action % self.n_actions * self.n_states
        return self.transitions[first : first + self.n_states]


def checked_block(
    transitions: Any,
    rewards: ArrayLike | None,
    features: Mapping[str, int] | None,
    terminations: ArrayLike | None,
    initial_distribution: ArrayLike | None,
) -> Block:
    """A block holding copies of the arguments of `FactoredMDP.from_arrays`, or an InputError."""
    stacked = _stack(transitions)
    n_states = stacked.shape[1]
    shape = (n_states, stacked.shape[0] // n_states)
    if initial_distribution is None:
        initial_distribution = np.full(n_states, 1 / n_states)
    block = Block(
        _checked_features({"state": n_states} if features is None else features, n_states),
        stacked,
        np.zeros(shape) if rewards is None else float_array("rewards", rewards, shape),
        np.zeros(shape)
        if terminations is None
        else float_array("terminations", terminations, shape),
        checked_distribution("initial_distribution", initial_distribution, n_states),
    )
    _require(block, np.isfinite(block.rewards), "the reward is {}", block.rewards)
    ends = block.terminations
    in_range = (ends >= -_SUM_TOLERANCE) & (ends <= 1 + _SUM_TOLERANCE)
    _require(block, in_range, "the termination probability is {}", ends)
    # `1 - transitions.sum(...)` leaves rounding of either sign where nothing ends.
    ends[ends <= _ROUNDING] = 0
    _check_entries(block)
    _normalise_rows(block)
    return block


def float_array(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A float64 copy of `values`, or an InputError that calls them `name`."""
    try:
        array = np.asarray(values).astype(np.float64, order="C", casting="same_kind")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers") from error
    if shape is not None and array.shape != shape:
        raise InputError(f"{name} must have shape {shape}, not {array.shape}")
    return array


def checked_distribution(name: str, values: ArrayLike, size: int) -> np.ndarray:
    """A (size,) probability vector, or an InputError that calls it `name`."""
    probabilities = float_array(name, values, (size,))
    if not probabilities.min() >= 0:
        index = np.argmin(probabilities >= 0)
        raise InputError(f"{name}[{index}] is {probabilities[index]}, which is no probability")
    if abs(probabilities.sum() - 1) > _SUM_TOLERANCE:
        raise InputError(f"{name} sums to {probabilities.sum():.8g}, not 1")
    return probabilities / probabilities.sum()


def _stack(transitions: Any) -> Matrix:
    """The (A * S, S) matrix of a dense (A, S, S) array or of A sparse (S, S) matrices."""
    expected = "transitions must be an (A, S, S) array or a list of A sparse (S, S) matrices"
    if sparse.issparse(transitions):
        raise InputError(f"{expected}, not one sparse matrix")
    if not (isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions))):
        dense = float_array("transitions", transitions)
        if dense.ndim != 3 or dense.shape[1] != dense.shape[2] or dense.size == 0:
            raise InputError(f"{expected}, not of shape {dense.shape}")
        dense = dense.reshape(-1, dense.shape[2])
        return dense if np.mean(dense != 0) > _DENSE_SHARE else sparse.csr_array(dense)

    n_rows = sum(matrix.shape[0] for matrix in filter(sparse.issparse, transitions))
    check_table_size("a table of states and actions", n_rows, "split the MDP into a product")
    try:
        matrices = [sparse.csr_array(matrix) for matrix in transitions]
    except (TypeError, ValueError) as error:
        raise InputError(f"{expected} ({error})") from error
    n_states = max(matrices[0].shape[0], 1)
    for action, matrix in enumerate(matrices):
        if matrix.shape != (n_states, n_states) or matrix.dtype.kind == "c":
            raise InputError(
                f"{expected} of real numbers, but action {action} has shape {matrix.shape} "
                f"and type {matrix.dtype}, with S = {n_states}"
            )
    stacked = sparse.vstack(matrices, format="csr", dtype=np.float64)
    # Compiled solvers follow the column indices without looking.
    stacked.check_format(full_check=True)
    return stacked


def _checked_features(features: Mapping[str, int], n_states: int) -> dict[str, int]:
    if not isinstance(features, Mapping):
        raise InputError(f"features must map names to numbers of values, not be {features!r}")
    for name, size in features.items():
        if not (isinstance(name, str) and isinstance(size, Integral) and size >= 1):
            raise InputError(
                f"feature {name!r} needs a string name and a positive integer size, not {size!r}"
            )
    sizes = {name: int(size) for name, size in features.items()}
    if math.prod(sizes.values()) != n_states:
        raise InputError(
            f"features {sizes} make {math.prod(sizes.values()):,} states, "
            f"but the transitions have {n_states:,}"
        )
    return sizes


def _check_entries(block: Block) -> None:
    matrix = block.transitions
    entries = matrix.ravel() if isinstance(matrix, np.ndarray) else matrix.data
    lowest = entries.min(initial=0)
    if lowest >= -_ROUNDING:
        if lowest < 0:
            np.maximum(entries, 0, out=entries)
        return
    bad = np.argmin(entries >= -_ROUNDING)
    if isinstance(matrix, np.ndarray):
        row, next_state = divmod(bad, block.n_states)
    else:
        row, next_state = np.searchsorted(matrix.indptr, bad, "right") - 1, matrix.indices[bad]
    action, state = divmod(int(row), block.n_states)
    raise InputError(
        f"{_place(block, state, action)}: the probability of next state {next_state} "
        f"is {entries[bad]}"
    )


def _normalise_rows(block: Block) -> None:
    """Refuse rows that do not sum to 1, and take the rounding out of those that nearly do.

    A solver would multiply what is left over by 1 / (1 - gamma) and break its error bound.
    """
    matrix = block.transitions
    row_sums = matrix @ np.ones(block.n_states)
    totals = row_sums.reshape(block.n_actions, -1).T + block.terminations
    error = np.abs(totals - 1)
    if error.max() <= _ROUNDING:
        return
    message = "the transition and termination probabilities sum to {:.8g}, not 1"
    _require(block, error <= _SUM_TOLERANCE, message, totals)
    block.terminations[:] /= totals
    if isinstance(matrix, np.ndarray):
        matrix /= totals.T.reshape(-1, 1)
    else:
        matrix.data /= np.repeat(totals.T.ravel(), np.diff(matrix.indptr))


def _require(block: Block, holds: np.ndarray, message: str, values: np.ndarray) -> None:
    """Name the first state and action at which the (S, A) condition `holds` is false."""
    if not holds.all():
        state, action = divmod(int(np.argmin(holds)), block.n_actions)
        raise InputError(f"{_place(block, state, action)}: {message.format(values[state, action])}")


def _place(block: Block, state: int, action: int) -> str:
    if len(block.features) < 2:
        return f"state {state}, action {action}"
    values = np.unravel_index(state, tuple(block.features.values()))
    named = ", ".join(f"{name}={value}" for name, value in zip(block.features, values, strict=True))
    return f"state {state} ({named}), action {action}"
