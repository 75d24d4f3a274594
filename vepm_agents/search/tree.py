"""A batch of search trees, and the three rules that choose where they grow.

Follows Zhao et al., "A Consciousness-Inspired Planning Agent for Model-Based Reinforcement
Learning". An edge is a (node, action) pair, and a leaf is an edge that the model has not yet
followed. A simulation selects a leaf, and expands it into the node that the model predicts.
"""

import math
from typing import Any, NamedTuple, get_args

import numpy as np

from vepm_agents.search import SearchRule
from vepm_envs.compilation import rule

RULES: tuple[SearchRule, ...] = get_args(SearchRule)
_RANDOM, _MCTS = RULES.index("random"), RULES.index("mcts")
_NONE = -1
_MOST_EDGES = 2**18
# Schrittwieser et al., "Mastering Atari, Go, Chess and Shogi by Planning with a Learned Model"
_PUCT_INIT, _PUCT_BASE = 1.25, 19652.0

_NODE = np.dtype(
    [
        ("reward", "f8"),  # of the step into this node
        ("discount", "f8"),  # of that step: gamma times the chance that the episode goes on
        ("path_return", "f8"),
        ("path_discount", "f8"),
        ("edge", "i4"),  # that leads here; _NONE for the root, and for a simulation that added none
        ("parent", "i4"),
        ("depth", "i4"),
        ("is_ending", "i4"),  # more likely than not, so it is never expanded
    ]
)
_EDGE = np.dtype([("q", "f8"), ("mean", "f8"), ("prior", "f8"), ("visits", "i4"), ("child", "i4")])
_STATE = np.dtype([("lowest", "f8"), ("highest", "f8"), ("n_leaves", "i4"), ("selected", "i4")])


class Strategy(NamedTuple):
    rule: int  # its place in RULES
    gamma: float
    trust: float  # the weight of what the model finds below an edge, against the edge's own Q


class Prediction(NamedTuple):
    """What follows an action, for a batch of B."""

    latents: np.ndarray  # (B, L)
    rewards: np.ndarray  # (B,)
    terminations: np.ndarray  # (B,), probabilities
    q_values: np.ndarray  # (B, A), at `latents`


class Trees(NamedTuple):
    """B trees of N nodes. Node 0 is the root, and an edge's number is `node * A + action`."""

    latents: np.ndarray  # (B, N, L)
    nodes: np.ndarray  # (B, N)
    edges: np.ndarray  # (B, N * A)
    leaves: np.ndarray  # (B, N * A), the first `n_leaves` of which can be selected
    scores: np.ndarray  # (B, N * A), of `leaves`: the path's return plus the discounted Q
    states: np.ndarray  # (B,)
    parents: np.ndarray  # (B, L), the latent at each selected leaf
    actions: np.ndarray  # (B,), and its action
    n_actions: int


def empty_trees(batch: int, budget: int, latents: np.ndarray, n_actions: int) -> Trees:
    """`batch` trees, or as many as fit in a bounded memory, and at least one."""
    n_nodes, n_edges = budget + 1, (budget + 1) * n_actions
    batch = max(min(batch, _MOST_EDGES // n_edges), 1)
    return Trees(
        np.empty((batch, n_nodes, latents.shape[1]), latents.dtype),
        np.empty((batch, n_nodes), _NODE),
        np.empty((batch, n_edges), _EDGE),
        np.empty((batch, n_edges), np.int32),
        np.empty((batch, n_edges)),
        np.empty(batch, _STATE),
        np.empty((batch, latents.shape[1]), latents.dtype),
        np.empty(batch, np.int64),
        n_actions,
    )


@rule
def plant(trees: Trees, strategy: Strategy, latents: np.ndarray, q_values: np.ndarray) -> None:
    """Start a tree at each of `latents` (B, L), whose Q values are `q_values` (B, A)."""
    for b in range(len(latents)):
        root, state = trees.nodes[b, 0], trees.states[b]
        root.edge, root.depth, root.is_ending = _NONE, 0, False
        root.path_return, root.path_discount = 0.0, 1.0
        state.lowest, state.highest, state.n_leaves = np.inf, -np.inf, 0
        _open_node(trees, strategy, b, 0, latents[b], q_values[b])


@rule
def select(trees: Trees, strategy: Strategy, draws: np.ndarray) -> None:
    """Choose a leaf in each tree, and write it to `trees.parents` and `trees.actions`.

    `draws` (B,) are uniform in [0, 1): the choices of the random rule.
    """
    for b in range(len(draws)):
        state = trees.states[b]
        if strategy.rule == _MCTS:
            leaf = _descend_by_puct(trees, b)
        elif state.n_leaves == 0:
            leaf = _NONE
        elif strategy.rule == _RANDOM:
            leaf = _take_leaf(trees, b, int(draws[b] * state.n_leaves))
        else:
            leaf = _take_leaf(trees, b, _place_of_best(trees.scores[b], state.n_leaves))
        state.selected = leaf
        node, trees.actions[b] = divmod(max(leaf, 0), trees.n_actions)
        for i in range(trees.latents.shape[2]):
            trees.parents[b, i] = trees.latents[b, node, i]


@rule
def expand(trees: Trees, strategy: Strategy, node: int, n_trees: int, found: Prediction) -> None:
    """Put what the model predicts for each tree's selected leaf below it, as `node`."""
    latents, rewards, terminations, q_values = found
    for b in range(n_trees):
        new, leaf = trees.nodes[b, node], trees.states[b].selected
        new.edge = leaf
        if leaf == _NONE:
            continue
        trees.edges[b, leaf].child, new.parent = node, leaf // trees.n_actions
        parent = trees.nodes[b, new.parent]
        new.reward, new.discount = rewards[b], strategy.gamma * (1 - terminations[b])
        new.path_return = parent.path_return + parent.path_discount * new.reward
        new.path_discount = parent.path_discount * new.discount
        new.depth, new.is_ending = parent.depth + 1, terminations[b] >= 0.5
        _open_node(trees, strategy, b, node, latents[b], q_values[b])
        if strategy.rule == _MCTS:
            _count_visit(trees, b, node)


@rule
def back_up(trees: Trees, strategy: Strategy, values: np.ndarray, depths: np.ndarray) -> None:
    """Write each root's action values to `values` (B, A), and its tree's depth to `depths` (B,).

    With full trust an action is worth the best leaf below it. With less, each level keeps a share
    of its own Q, as in TD(lambda), so an error of the model fades with its depth.
    """
    trust = strategy.trust
    for b in range(len(values)):
        depths[b] = 0
        for node in range(trees.nodes.shape[1] - 1, 0, -1):
            child = trees.nodes[b, node]
            if child.edge != _NONE:
                edge = trees.edges[b, child.edge]
                found = child.reward + child.discount * _best_q(trees, b, node)
                edge.q = (1 - trust) * edge.q + trust * found
                depths[b] = max(depths[b], child.depth)
        for action in range(trees.n_actions):
            values[b, action] = trees.edges[b, action].q


@rule
def _open_node(
    trees: Trees, strategy: Strategy, b: int, node: int, latent: np.ndarray, q_values: np.ndarray
) -> None:
    new, state, first = trees.nodes[b, node], trees.states[b], node * trees.n_actions
    for i in range(trees.latents.shape[2]):
        trees.latents[b, node, i] = latent[i]
    for action in range(trees.n_actions):
        edge = trees.edges[b, first + action]
        edge.q, edge.mean, edge.visits, edge.child = q_values[action], q_values[action], 0, _NONE
        if not new.is_ending:
            trees.leaves[b, state.n_leaves] = first + action
            trees.scores[b, state.n_leaves] = new.path_return + new.path_discount * edge.q
            state.n_leaves += 1
    if strategy.rule == _MCTS and not new.is_ending:
        _set_priors(trees.edges[b, first : first + trees.n_actions], state)


@rule
def _best_q(trees: Trees, b: int, node: int) -> float:
    best = -np.inf
    for edge in range(node * trees.n_actions, (node + 1) * trees.n_actions):
        best = max(best, trees.edges[b, edge].q)
    return best


@rule
def _place_of_best(scores: np.ndarray, n: int) -> int:
    place, best = 0, scores[0]
    for other in range(1, n):
        if scores[other] > best:
            place, best = other, scores[other]
    return place


@rule
def _take_leaf(trees: Trees, b: int, place: int) -> int:
    leaf, state = trees.leaves[b, place], trees.states[b]
    state.n_leaves -= 1
    trees.leaves[b, place] = trees.leaves[b, state.n_leaves]
    trees.scores[b, place] = trees.scores[b, state.n_leaves]
    return leaf


# MuZero's rule


@rule
def _set_priors(edges: Any, state: Any) -> None:
    """A softmax of Q, rescaled to run from 0 to 1 so that the rewards' units do not matter."""
    lowest, highest, total = np.inf, -np.inf, 0.0
    for edge in edges:
        lowest, highest = min(lowest, edge.q), max(highest, edge.q)
    for edge in edges:
        edge.prior = math.exp((edge.q - lowest) / (highest - lowest)) if highest > lowest else 1.0
        total += edge.prior
    for edge in edges:
        edge.prior /= total
    state.lowest, state.highest = min(state.lowest, lowest), max(state.highest, highest)


@rule
def _descend_by_puct(trees: Trees, b: int) -> int:
    """The leaf at which the descent stops, or _NONE if it stops at an ending."""
    state, node = trees.states[b], 0
    span = state.highest - state.lowest if state.highest > state.lowest else 1.0
    while not trees.nodes[b, node].is_ending:
        first, visits = node * trees.n_actions, 1
        for number in range(first, first + trees.n_actions):
            visits += trees.edges[b, number].visits
        weight = _PUCT_INIT + math.log((visits + _PUCT_BASE + 1) / _PUCT_BASE)
        bonus = span * weight * math.sqrt(visits)
        chosen, best = first, -np.inf
        for number in range(first, first + trees.n_actions):
            edge = trees.edges[b, number]
            score = edge.mean + bonus * edge.prior / (1 + edge.visits)
            if score > best:
                chosen, best = number, score
        node = trees.edges[b, chosen].child
        if node == _NONE:
            return chosen
    _count_visit(trees, b, node)
    return _NONE


@rule
def _count_visit(trees: Trees, b: int, node: int) -> None:
    """Average the return through `node` into each edge above it."""
    state, value = trees.states[b], _best_q(trees, b, node)
    while node > 0:
        child = trees.nodes[b, node]
        edge = trees.edges[b, child.edge]
        value = child.reward + child.discount * value
        edge.visits += 1
        edge.mean += (value - edge.mean) / edge.visits
        state.lowest, state.highest = min(state.lowest, edge.mean), max(state.highest, edge.mean)
        node = child.parent
