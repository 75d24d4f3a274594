"""Partial models, and moving tables between a set of features and a subset of it."""

import math
from collections.abc import Collection, Iterable, Mapping
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from vepm_envs.mdp import Block, FactoredMDP, check_table_size
from vepm_envs.mdp.block import checked_distribution
from vepm_envs.mdp.limits import spell_count

type Features = Mapping[str, int]
type Distribution = Mapping[str, ArrayLike] | ArrayLike | None


def partial_model(
    mdp: FactoredMDP, features: Iterable[str], distribution: Distribution = None
) -> FactoredMDP:
    """The MDP over `features` alone, with the other features averaged out at every step.

    The features keep the order that they have in `mdp`.

    Args:
        distribution: What to average by; uniform by default. Either probabilities for the values
            of some features, by name, which keeps the blocks apart; or (S,) probabilities of whole
            states, conditioned on the kept features (uniform where those have probability 0).
    """
    if isinstance(features, str):
        raise InputError(f"features must be a list of names, such as [{features!r}]")
    kept = list(features)
    for name in kept:
        check_choice("feature", name, mdp.features)
    if not (distribution is None or isinstance(distribution, Mapping)):
        weights = checked_distribution("distribution", distribution, mdp.n_states)
        return FactoredMDP([_project(mdp.flatten().blocks[0], kept, weights)])

    marginals = {}
    for name, values in (distribution or {}).items():
        check_choice("feature", name, mdp.features)
        marginals[name] = checked_distribution(
            f"the distribution of {name}", values, mdp.features[name]
        )
    blocks = []
    for block in mdp.blocks:
        if block.features.keys() <= set(kept):
            blocks.append(block)
        elif not (block.is_inert and block.features.keys().isdisjoint(kept)):
            factors = (
                np.ones(size) if name in kept else marginals.get(name, np.ones(size))
                for name, size in block.features.items()
            )
            blocks.append(_project(block, kept, reduce(np.kron, factors)))
    return _with_actions(blocks, mdp.n_actions)


def lift_policy(policy: ArrayLike, partial: FactoredMDP, mdp: FactoredMDP) -> np.ndarray:
    """The (S,) policy of `mdp` that sees only the features of `partial` and acts as `policy`."""
    for name, size in partial.features.items():
        check_choice("feature", name, mdp.features)
        if size != mdp.features[name]:
            raise InputError(
                f"{name} has {size} values in the partial model and {mdp.features[name]} in the MDP"
            )
    if np.shape(policy) != (partial.n_states,):
        raise InputError(f"policy must have shape ({partial.n_states},), not {np.shape(policy)}")
    return lift(np.array(policy), partial.features, mdp.features)


def without_inert_blocks(mdp: FactoredMDP, keep: Collection[str] = ()) -> FactoredMDP:
    """The blocks that pay, end episodes or hold a feature of `keep`. Dropping the rest is exact."""
    if not isinstance(mdp, FactoredMDP):
        raise TypeError(
            f"expected a FactoredMDP, not a {type(mdp).__name__}; get one from "
            "vepm_envs.model(env), FactoredMDP.from_gym or FactoredMDP.from_arrays"
        )
    if len(mdp.blocks) == 1:
        return mdp
    blocks = [b for b in mdp.blocks if not (b.is_inert and b.features.keys().isdisjoint(keep))]
    return _with_actions(blocks, mdp.n_actions)


def lift(table: np.ndarray, subset: Features, features: Features) -> np.ndarray:
    """Repeat a table over the states of `subset` (its first axis) for the states of `features`."""
    if list(subset) == list(features):
        return table
    n_states = math.prod(features.values())
    check_table_size(f"a table over {spell_count(n_states)} states", n_states * table[0].size)
    return table[projected_states(features, subset)]


def restrict(table: np.ndarray, features: Features, subset: Features) -> np.ndarray:
    """The entries of an (S,) table at which the features outside `subset` are 0."""
    if len(subset) == len(features):
        return table
    return table[projected_states(subset, features)]


def projected_states(features: Features, onto: Features) -> np.ndarray:
    """(S,) each state's index among those of `onto`, with 0 for any feature that it lacks."""
    strides, stride = {}, 1
    for name, size in reversed(list(onto.items())):
        strides[name], stride = stride, stride * size
    states = np.zeros(1, np.intp)
    for name, size in features.items():
        states = (states[:, None] + strides.get(name, 0) * np.arange(size)).ravel()
    return states


def varying_features(table: np.ndarray, features: Features, rounding: float = 0) -> list[str]:
    """The features that change an entry of an (S, ...) table. NaN marks entries to ignore.

    A change must exceed the share `rounding` of that entry, so that a huge entry elsewhere hides
    nothing. Small entries count as 1, or as the largest if that is less.
    """
    floor = min(np.fmax.reduce(np.abs(table), axis=None), 1)
    varying, n_before = [], 1
    for name, size in features.items():
        along = table.reshape(n_before, size, -1)
        high, low = np.fmax.reduce(along, axis=1), np.fmin.reduce(along, axis=1)
        if (high - low > rounding * np.maximum(np.abs(high), floor)).any():
            varying.append(name)
        n_before *= size
    return varying


def _project(block: Block, kept: Collection[str], weights: np.ndarray) -> Block:
    """Merge the states that agree on `kept`, averaging their rows by (S,) `weights`."""
    features = {name: size for name, size in block.features.items() if name in kept}
    n_merged = math.prod(features.values())
    states, merged = np.arange(block.n_states), projected_states(block.features, features)
    weights = np.where(np.bincount(merged, weights)[merged] > 0, weights, 1.0)
    weights /= np.bincount(merged, weights)[merged]
    average = sparse.csr_array((weights, (merged, states)), shape=(n_merged, block.n_states))
    merge = sparse.csr_array((np.ones(block.n_states), (states, merged)), shape=average.shape[::-1])
    rows = [average @ block.transitions_under(a) @ merge for a in range(block.n_actions)]
    is_dense = isinstance(block.transitions, np.ndarray)
    return Block(
        features,
        np.vstack(rows) if is_dense else sparse.vstack(rows, format="csr"),
        average @ block.rewards,
        average @ block.terminations,
        block.initial_distribution @ merge,
    )


def _with_actions(blocks: list[Block], n_actions: int) -> FactoredMDP:
    """The product of `blocks`, with an idle one added if only dropped blocks had the actions."""
    if all(block.n_actions < n_actions for block in blocks):
        nothing = np.zeros((1, n_actions))
        blocks = [*blocks, Block({}, np.ones((n_actions, 1)), nothing, nothing, np.ones(1))]
    return FactoredMDP(blocks)
