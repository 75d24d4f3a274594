"""Turning a rule and the chances of its random outcomes into a table."""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse

from vepm_envs.mdp import FactoredMDP, check_table_size

State = tuple[int, ...]
# Probability, next state, reward, terminated.
Outcome = tuple[float, State, float, bool]

# States times actions. Each costs some microseconds of Python and some hundred bytes.
_MOST_PAIRS = 5_000_000


def tabulate(
    features: dict[str, int],
    n_actions: int,
    outcomes: Callable[[State, int], Iterable[Outcome]],
    starts: Iterable[State] | None = None,
) -> FactoredMDP:
    """A model of one block; with one action, a Markov chain.

    A state without outcomes is terminal. `starts` lists equally likely states; by default all.
    """
    sizes = tuple(features.values())
    n_states = math.prod(sizes)
    n_pairs = n_states * n_actions
    check_table_size("the world's model", n_pairs, "make the world smaller", _MOST_PAIRS)
    index = {state: i for i, state in enumerate(itertools.product(*map(range, sizes)))}
    rewards, terminations = np.zeros((2, n_states, n_actions))
    transitions = []
    for action in range(n_actions):
        rows, columns, probabilities = [], [], []
        for state, row in index.items():
            possible = [outcome for outcome in outcomes(state, action) if outcome[0] > 0]
            for probability, next_state, reward, terminated in possible or [(1, state, 0, True)]:
                rewards[row, action] += probability * reward
                if terminated:
                    terminations[row, action] += probability
                else:
                    rows.append(row)
                    columns.append(index[next_state])
                    probabilities.append(probability)
        transitions.append(sparse.csr_array((probabilities, (rows, columns)), (n_states,) * 2))
    initial = None
    if starts is not None:
        counts = np.bincount([index[tuple(start)] for start in starts], minlength=n_states)
        initial = counts / counts.sum()
    return FactoredMDP.from_arrays(transitions, rewards, features, terminations, initial)


def coin_tosses(*chances: float) -> list[tuple[float, tuple[bool, ...]]]:
    """Each way that independent coins with these chances can fall, with its probability."""
    coins = [((1 - chance, False), (chance, True)) for chance in chances]
    return [
        (math.prod(chance for chance, _ in toss), tuple(side for _, side in toss))
        for toss in itertools.product(*coins)
    ]
