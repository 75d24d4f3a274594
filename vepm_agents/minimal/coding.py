"""What each column has been seen to do, and the coding of columns for a network that follows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vepm_agents.minimal.network import Network
from vepm_agents.storage.archive import Tree
from vepm_envs.compilation import kernel
from vepm_envs.errors import InputError

_AMOUNT = np.inf  # in place of a code


@dataclass(frozen=True)
class Coding:
    """Rows of columns (B, F) to states (B, U), whose entries are called units.

    An amount has one unit, standardised. These come first. A category has a unit for each of its
    codes but the background, which is 1 where the column holds that code. All arrays are (U,).
    """

    columns: np.ndarray
    codes: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    steps: np.ndarray  # the typical size of one step's change in an amount's unit

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        states = np.empty((len(rows), len(self.columns)), np.float32)
        _encode(rows, self.columns, self.codes, self.means, self.spreads, states)
        return states

    @property
    def n_units(self) -> int:
        return len(self.columns)

    @cached_property
    def n_amounts(self) -> int:
        return int((self.codes == _AMOUNT).sum())

    @cached_property
    def category_ends(self) -> np.ndarray:
        """The unit after each category's last."""
        columns = self.columns[self.n_amounts :]
        return self.n_amounts + 1 + np.flatnonzero(np.diff(columns, append=-1))

    def places_in(self, other: Coding) -> np.ndarray:
        """(U,) where each unit is in `other`, or -1."""
        places = {unit: place for place, unit in enumerate(other._units())}
        return np.array([places.get(unit, -1) for unit in self._units()], np.int64)

    def get_state(self) -> Tree:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_state(cls, state: Tree, n_columns: int) -> Self:
        """Checked, since a kernel would follow a file's indices anywhere."""
        columns = state["columns"]
        is_inside = ((columns >= 0) & (columns < n_columns)).all()
        if not is_inside or {array.shape for array in state.values()} != {(columns.size,)}:
            raise InputError("the stored coding names features that do not exist")
        return cls(**state)

    def _units(self) -> list[tuple[int, float]]:
        return list(zip(self.columns.tolist(), self.codes.tolist(), strict=True))


def recoded(
    network: Network,
    old: Coding,
    new: Coding,
    outputs: np.ndarray,
    others: np.ndarray | None = None,
) -> Network:
    """`network`, whose inputs start with a state, for states in the `new` coding.

    `outputs`, and the `others` among its inputs, are as for `Network.rewired`.
    """
    places = new.places_in(old)
    others = np.arange(old.n_units, network.n_inputs) if others is None else others
    network = network.rewired(np.concatenate([places, others]), outputs)
    first, shared = network.layers[0], np.flatnonzero(places >= 0)
    means, spreads = old.means[places[shared]], old.spreads[places[shared]]
    first[-1] += (((new.means[shared] - means) / spreads)[:, None] * first[shared]).sum(axis=0)
    first[shared] *= (new.spreads[shared] / spreads)[:, None]
    return network


class Census:
    """Running statistics of every column. One with over `most_codes` (F,) values is an amount."""

    def __init__(self, most_codes: np.ndarray) -> None:
        self._most_codes = most_codes
        self._moments = np.zeros((4, len(most_codes)))  # rows, sums, squares, squared changes
        self._origin = np.zeros(len(most_codes))  # keeps a large offset from swamping the squares
        self._codes: list[list[float]] = [[] for _ in most_codes]  # the first is the background

    @property
    def varied(self) -> np.ndarray:
        """(F,) whether each column has had two values."""
        return np.array([codes == [_AMOUNT] or len(codes) > 1 for codes in self._codes])

    def add(self, rows: np.ndarray, next_rows: np.ndarray) -> None:
        if not self._moments.any():
            self._origin = rows[0].astype(float)
        values, steps = rows - self._origin, next_rows - rows.astype(float)
        self._moments[0] += len(rows)
        self._moments[1:] += [values.sum(0), (values**2).sum(0), (steps**2).sum(0)]
        both = np.concatenate([rows, next_rows])
        still = (both == both[0]).all(axis=0)
        for column, known in enumerate(self._codes):
            if known != [_AMOUNT]:
                seen = both[: 1 if still[column] else None, column]
                codes, counts = np.unique(seen, return_counts=True)
                codes = codes[np.argsort(-counts, kind="stable")]
                known += codes[~np.isin(codes, known)].astype(float).tolist()
                if len(known) > self._most_codes[column]:
                    known[:] = [_AMOUNT]

    def coding(self, kept: np.ndarray) -> Coding:
        """Of the columns in the (F,) mask."""
        chosen = [(column, self._codes[column]) for column in np.flatnonzero(kept)]
        units = [(column, _AMOUNT) for column, codes in chosen if codes == [_AMOUNT]]
        units += [(column, code) for column, codes in chosen for code in codes[1:]]
        columns = np.array([column for column, _ in units], np.int64)
        codes = np.array([code for _, code in units], np.float32)
        means, squares, steps = self._moments[1:, columns] / self._moments[0, columns]
        spreads = np.sqrt(np.maximum(squares - means**2, steps / 4))
        spreads[spreads == 0] = 1
        steps = np.where(steps, np.sqrt(steps) / spreads, 1)
        statistics = np.stack([means + self._origin[columns], spreads, steps])
        neutral = np.array([[0], [1], [1]])
        statistics = np.where(codes == _AMOUNT, statistics, neutral).astype(np.float32, order="C")
        return Coding(columns, codes, *statistics)

    def get_state(self) -> Tree:
        return {
            "moments": self._moments.copy(),
            "origin": self._origin.copy(),
            "codes": np.array([code for codes in self._codes for code in codes]),
            "ends": np.cumsum([len(codes) for codes in self._codes]),
        }

    def set_state(self, state: Tree) -> None:
        self._moments[:], self._origin[:] = state["moments"], state["origin"]
        self._codes = [part.tolist() for part in np.split(state["codes"], state["ends"][:-1])]


@kernel
def _encode(
    rows: np.ndarray,
    columns: np.ndarray,
    codes: np.ndarray,
    means: np.ndarray,
    spreads: np.ndarray,
    states: np.ndarray,
) -> None:
    for b in range(len(rows)):
        for unit in range(len(columns)):
            value = np.float32(rows[b, np.uint64(columns[unit])])
            if codes[unit] == _AMOUNT:
                states[b, unit] = (value - means[unit]) / spreads[unit]
            else:
                states[b, unit] = value == codes[unit]
