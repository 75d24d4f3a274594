"""A finite MDP as a product of independent blocks."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from vepm_envs.audit import check_model
from vepm_envs.errors import InputError
from vepm_envs.introspection import AnyEnv, layers
from vepm_envs.mdp.block import Block, checked_block
from vepm_envs.mdp.limits import check_table_size, spell_count
from vepm_envs.mdp.toy_text import read_toy_text


class FactoredMDP:
    """A finite MDP over named features, never multiplied out unless asked.

    Every block sees the same action and moves independently. Rewards add up, and the episode ends
    when any block ends it. States are row-major indices over the features, in order.

    Attributes:
        blocks: The independent parts.
        features: The number of values of each feature.
        n_states: A Python integer, so it is exact however large.
        n_actions: The number of actions.
    """

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.blocks = tuple(blocks)
        if not self.blocks:
            raise InputError("a product needs at least one MDP")
        for name, count in Counter(name for b in self.blocks for name in b.features).items():
            if count > 1:
                raise InputError(f"feature {name!r} is in {count} factors; give each its own name")
        action_counts = {block.n_actions for block in self.blocks}
        if len(action_counts - {1}) > 1:
            raise InputError(
                "the factors of a product share their actions (a chain has 1), "
                f"but these have {sorted(action_counts)}"
            )
        self.features = {name: size for b in self.blocks for name, size in b.features.items()}
        self.n_states = math.prod(self.features.values())
        self.n_actions = max(action_counts)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: ArrayLike,
        features: Mapping[str, int] | None = None,
        terminations: ArrayLike | None = None,
        initial_distribution: ArrayLike | None = None,
    ) -> FactoredMDP:
        """An MDP of one block. Sparse input is checked and stored without being made dense.

        Args:
            transitions: A dense (A, S, S) array, or a list of A sparse (S, S) matrices. Each row
                plus its termination probability sums to 1.
            rewards: (S, A) expected rewards.
            features: The number of values of each feature; by default `{"state": S}`.
            terminations: (S, A) probabilities that the step ends the episode; by default 0.
            initial_distribution: (S,); by default uniform.
        """
        return cls(
            [checked_block(transitions, rewards, features, terminations, initial_distribution)]
        )

    @classmethod
    def chain(
        cls,
        transitions: Any,
        features: Mapping[str, int] | None = None,
        initial_distribution: ArrayLike | None = None,
    ) -> FactoredMDP:
        """A reward-free Markov chain, from a dense or sparse (S, S) matrix, to put in a product."""
        return cls([checked_block([transitions], None, features, None, initial_distribution)])

    @classmethod
    def from_gym(cls, env: AnyEnv, features: Mapping[str, int] | None = None) -> FactoredMDP:
        """The model of an env with a toy-text table `P`, such as FrozenLake or Taxi.

        `features` splits the state index, row-major. Taxi's is
        `{"row": 5, "column": 5, "passenger": 5, "destination": 4}`. A table that the env or its
        wrappers contradict is a NoExactModelError.
        """
        stack = layers(env)
        transitions, rewards, terminations = read_toy_text(stack[-1])
        start = getattr(stack[-1], "initial_state_distrib", None)
        mdp = cls.from_arrays(transitions, rewards, features, terminations, start)
        check_model(mdp.blocks, stack, len(stack))
        return mdp

    def product(*factors: FactoredMDP) -> FactoredMDP:
        """The MDPs run side by side: `FactoredMDP.product(a, b, c)` or `a.product(b, c)`."""
        for factor in factors:
            if not isinstance(factor, FactoredMDP):
                raise InputError(f"product takes FactoredMDPs, not a {type(factor).__name__}")
        return FactoredMDP(block for factor in factors for block in factor.blocks)

    @property
    def initial_distribution(self) -> np.ndarray:
        """(S,) probabilities of starting in each state."""
        check_table_size("the initial distribution", self.n_states)
        return reduce(np.kron, (block.initial_distribution for block in self.blocks), np.ones(1))

    @property
    def rewards(self) -> np.ndarray:
        """(S, A) expected rewards."""
        return self._combine(np.add, [block.rewards for block in self.blocks])

    @property
    def terminations(self) -> np.ndarray:
        """(S, A) probabilities that a step ends the episode."""
        return self._combine(_either, [block.terminations for block in self.blocks])

    def to_arrays(self) -> tuple[list[sparse.csr_array], np.ndarray, np.ndarray]:
        """A list of A sparse (S, S) transition matrices, (S, A) rewards and (S, A) terminations."""
        factors = [
            [sparse.csr_array(block.transitions_under(action)) for block in self.blocks]
            for action in range(self.n_actions)
        ]
        nonzeros = sum(math.prod(int(matrix.nnz) for matrix in row) for row in factors)
        check_table_size(
            f"the transition matrices of {spell_count(self.n_states)} states",
            max(nonzeros, self.n_states * self.n_actions),
        )
        return [reduce(_kronecker, row) for row in factors], self.rewards, self.terminations

    def flatten(self) -> FactoredMDP:
        """The same MDP multiplied out into one block, in which a solver sees no structure."""
        if len(self.blocks) == 1:
            return self
        transitions, rewards, terminations = self.to_arrays()
        stacked = sparse.vstack(transitions, format="csr")
        return FactoredMDP(
            [Block(self.features, stacked, rewards, terminations, self.initial_distribution)]
        )

    def __repr__(self) -> str:
        blocks = " x ".join(str(block.features) for block in self.blocks)
        states = spell_count(self.n_states)
        return f"FactoredMDP({states} states, {self.n_actions} actions: {blocks})"

    def _combine(self, operation: Any, tables: list[np.ndarray]) -> np.ndarray:
        """Fold the blocks' (S_b, A) tables into one (S, A) table."""
        entries = self.n_states * self.n_actions
        check_table_size(f"a table over {spell_count(self.n_states)} states", entries)
        combined = np.empty((len(tables[0]), self.n_actions))
        combined[:] = tables[0]
        for table in tables[1:]:
            combined = operation(combined[:, None], table).reshape(-1, self.n_actions)
        return combined


def _either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first + (1 - first) * second


def _kronecker(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    return sparse.kron(first, second, format="csr")
