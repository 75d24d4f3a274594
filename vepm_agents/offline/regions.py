"""Grouping the states of a log into regions, in each of which a plan acts alike."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy import pandas as pd
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from vepm_agents.offline.kinds import Kind
from vepm_envs.compilation import kernel
from vepm_envs.errors import InputError

# States recur if no more than this share of the rows are in a state that was seen once.
_MOST_ALONE = 0.1
_AMPLE_TRIES = 25
_FEWEST_ROWS, _ROWS_PER_TERM, _MOST_UNKNOWNS = 10, 10, 4000
# Trees are grown on at most this many rows.
_MOST_ROWS = 50_000
# A difference in the logged behaviour outweighs any distance between states.
_BEHAVIOUR_WEIGHT = 30
_FLOAT32_ROUNDING = 1e-7


class Regions(NamedTuple):
    """K boxes over F features, and the tree that finds an observation's box.

    Attributes:
        nodes: (nodes, 3) the feature that each node tests, and its two children. A leaf has -1
            and then its region.
        thresholds: (nodes,) the largest value that goes to the first child.
        low, high: (K, F) the extremes logged in each region. A missing value is minus infinity.
    """

    nodes: np.ndarray
    thresholds: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def locate(self, states: np.ndarray) -> np.ndarray:
        """The (N,) regions of (N, F) `states`. One that was never logged joins a neighbour."""
        regions = np.empty(len(states), np.intp)
        _descend(self.nodes, self.thresholds, states, regions)
        return regions

    def covers(self, states: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """(N,) whether each state is within its region's own width of what was logged there."""
        reach = np.nan_to_num(self.widths + _FLOAT32_ROUNDING * np.abs(self.high), posinf=0)
        low, high = self.low - reach, self.high + reach
        return ((states >= low[regions]) & (states <= high[regions])).all(axis=1)

    def check(self, n_features: int) -> None:
        """Refuse stored regions that `locate`, which is compiled, would not find its way out of."""
        tested, children = self.nodes[:, 0], self.nodes[:, 1:]
        parents = np.arange(len(tested))[:, None]
        lead_on = ((children > parents) & (children < len(tested))).all(axis=1)
        is_tree = (tested < n_features) & ((tested < 0) | lead_on)
        if not (self.nodes.shape == (len(self.thresholds), 3) and is_tree.all() and is_tree.size):
            raise InputError("its regions are not a tree over its features")

    @property
    def widths(self) -> np.ndarray:
        """(K, F), and 0 where a value was missing."""
        return np.subtract(self.high, self.low, np.zeros(self.low.shape), where=self.low > -np.inf)


def as_states(values: np.ndarray) -> np.ndarray:
    """(N, F) coded values, with the missing ones below all others."""
    return np.ascontiguousarray(np.where(np.isnan(values), -np.inf, values), np.float64)


def find_regions(states: np.ndarray, actions: np.ndarray, kinds: Sequence[Kind]) -> Regions:
    """A region for each state if states recur enough. Otherwise, regions within which the logged
    behaviour is the same, split further into small boxes.
    """
    if not kinds:
        return Regions(np.array([[-1, 0, 0]]), np.zeros(1), np.zeros((1, 0)), np.zeros((1, 0)))
    table = pd.DataFrame(states)
    ids = table.groupby(list(table), sort=False).ngroup().to_numpy()
    n_actions = len(np.unique(actions))
    recurs = _recur(np.bincount(ids)[ids], kinds, n_actions)
    rows = np.unique(ids, return_index=True)[1] if recurs else _sample(len(states))
    # Trees compare in float32, which keeps ranks apart however close the values are.
    levels, columns = zip(*(np.unique(c, return_inverse=True) for c in states[rows].T), strict=True)
    ranks = np.column_stack(columns)
    if recurs:
        tree = DecisionTreeRegressor(random_state=0).fit(ranks, ranks)
    else:
        n_boxes = _n_boxes(len(states), len(kinds), n_actions)
        positions = map(_position, states[rows].T, kinds, strict=True)
        behaviour = _clone(ranks, actions[rows])
        targets = np.column_stack([*positions, _BEHAVIOUR_WEIGHT * behaviour.predict_proba(ranks)])
        tree = DecisionTreeRegressor(
            max_leaf_nodes=max(n_boxes, 2 * behaviour.get_n_leaves()),
            min_samples_leaf=_FEWEST_ROWS,
            random_state=0,
        ).fit(ranks, targets)

    grown = tree.tree_
    nodes = np.column_stack([grown.feature, grown.children_left, grown.children_right])
    is_leaf, thresholds = grown.children_left < 0, np.zeros(grown.node_count)
    nodes[is_leaf, 0], nodes[is_leaf, 1] = -1, np.arange(is_leaf.sum())
    for feature, values in enumerate(levels):
        below = grown.threshold[grown.feature == feature].astype(int)
        thresholds[grown.feature == feature] = values[below] / 2 + values[below + 1] / 2
    regions = Regions(nodes, thresholds, states[:0], states[:0])
    boxes = table.groupby(regions.locate(states))
    return regions._replace(low=boxes.min().to_numpy(), high=boxes.max().to_numpy())


def _recur(visits: np.ndarray, kinds: Sequence[Kind], n_actions: int) -> bool:
    """By the (N,) `visits` to each row's state. Quantities are better merged than left thin."""
    if Kind.MEASURE in kinds:
        return False
    if Kind.COUNT in kinds:
        return bool(np.median(visits) >= _AMPLE_TRIES * n_actions)
    return bool(np.mean(visits == 1) <= _MOST_ALONE)


def _sample(n_rows: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(n_rows)[:_MOST_ROWS]


def _position(values: np.ndarray, kind: Kind) -> np.ndarray:
    """(N,) coordinates in which a distance of 1 is large, and outliers are drawn in."""
    is_known = values > -np.inf
    known = values[is_known]
    if kind is Kind.CODE:
        known = 2.0 * np.unique(known, return_inverse=True)[1]
    elif len(known):
        low, middle, high = np.quantile(known, [0.1, 0.5, 0.9])
        known = 2 * np.arcsinh((known - middle) / ((high - low) * 0.8 or known.std() or 1))
    position = np.full(len(values), known.min(initial=0) - 3)
    position[is_known] = known
    return position


def _n_boxes(n_rows: int, n_features: int, n_actions: int) -> int:
    """The count that balances a box's width against its noise, within what can be solved fast."""
    per_action = n_rows / n_actions
    balanced = per_action ** (n_features / (n_features + 2))
    n_terms = min(per_action / _ROWS_PER_TERM, _MOST_UNKNOWNS)
    return int(min(balanced, n_terms / (1 + n_features)))


def _clone(ranks: np.ndarray, actions: np.ndarray) -> DecisionTreeClassifier:
    """The logged behaviour, as a tree whose splits explain more than chance would."""
    nats = math.log(ranks.size) + len(np.unique(actions))
    return DecisionTreeClassifier(
        criterion="entropy",
        min_samples_leaf=_FEWEST_ROWS,
        min_impurity_decrease=nats / math.log(2) / len(ranks),
        random_state=0,
    ).fit(ranks, actions)


@kernel
def _descend(
    nodes: np.ndarray, thresholds: np.ndarray, states: np.ndarray, regions: np.ndarray
) -> None:
    for row in range(len(states)):
        node = 0
        while nodes[node, 0] >= 0:
            node = nodes[node, 1 + (states[row, nodes[node, 0]] > thresholds[node])]
        regions[row] = nodes[node, 1]
