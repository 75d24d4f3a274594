"""Which features the reward, the termination and each next feature depend on, in a known model."""

import math

import numpy as np

from vepm_agents.tabular.dependencies import DependencyGraph
from vepm_agents.tabular.projection import lift, varying_features
from vepm_envs.mdp import Block, FactoredMDP

# Relative differences under this are taken for rounding.
_ROUNDING = 1e-12


def dependency_graph(mdp: FactoredMDP) -> DependencyGraph:
    """The parents of the reward, the termination and every feature's next value, block by block."""
    reward, termination, parents = [], [], {}
    for block in mdp.blocks:
        reward += _parents(block, block.rewards)
        termination += _parents(block, block.terminations)
        continuing = _expectation(block, np.ones(block.n_states))
        # Given that the episode goes on, or every feature would inherit the termination's parents.
        continuing[continuing == 0] = np.nan
        for name in block.features:
            parents[name] = tuple(_parents(block, _fingerprint(block, [name]) / continuing))
    return DependencyGraph(tuple(reward), tuple(termination), parents)


def sufficient_features(mdp: FactoredMDP) -> list[str]:
    """The features that reward and termination depend on, and all that those depend on.

    Their partial model is exact. They are followed jointly, since a feature can set how two others
    move together while changing the distribution of neither.
    """
    sufficient: list[str] = []
    for block in mdp.blocks:
        kept: set[str] = set()
        found = {*_parents(block, block.rewards), *_parents(block, block.terminations)}
        while not found <= kept:
            kept |= found
            names = [name for name in block.features if name in kept]
            found = set(_parents(block, _fingerprint(block, names)))
        sufficient += [name for name in block.features if name in kept]
    return sufficient


def _fingerprint(block: Block, names: list[str]) -> np.ndarray:
    """(S, A) expectations of a random function of the next values of `names`.

    Two different distributions over those values almost surely get different expectations.
    """
    features = {name: block.features[name] for name in names}
    function = np.random.default_rng(0).standard_normal(math.prod(features.values()))
    return _expectation(block, lift(function, features, block.features))


def _expectation(block: Block, values: np.ndarray) -> np.ndarray:
    return (block.transitions @ values).reshape(block.n_actions, -1).T


def _parents(block: Block, table: np.ndarray) -> list[str]:
    return varying_features(np.ascontiguousarray(table), block.features, _ROUNDING)
