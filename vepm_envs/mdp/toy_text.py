"""Reading the transition table `P` that Gymnasium's toy-text environments carry."""

import operator

import numpy as np
from scipy import sparse

from vepm_envs.errors import InputError, NoExactModelError


def read_toy_text(env: object) -> tuple[list[sparse.coo_array], np.ndarray, np.ndarray]:
    """Transitions, rewards and terminations, in the layout of `FactoredMDP.from_arrays`."""
    if isinstance(env, str):
        raise InputError(f"{env!r} is not an env; gym.make builds one from an id")
    name = type(env).__name__
    table = getattr(env, "P", None)
    if table is None:
        raise NoExactModelError(
            f"{name} has no toy-text table P[state][action] of "
            "(probability, next state, reward, terminated) outcomes"
        )
    if getattr(env, "fickle_passenger", False):
        raise NoExactModelError(f"{name}'s table P leaves out what fickle_passenger=True does")

    try:
        n_states, n_actions = len(table), len(table[0])
    except LookupError, TypeError:
        raise NoExactModelError(f"{name}'s table P has no state 0 with its actions") from None
    rewards, terminations = np.zeros((2, n_states, n_actions))
    entries: list[list[tuple[float, int, int]]] = [[] for _ in range(n_actions)]
    for state, action in np.ndindex(n_states, n_actions):
        try:
            for probability, next_state, reward, terminated in table[state][action]:
                rewards[state, action] += probability * reward
                if terminated:
                    terminations[state, action] += probability
                elif 0 <= operator.index(next_state) < n_states:
                    entries[action].append((probability, state, next_state))
                else:
                    raise InputError(f"there is no next state {next_state}")
        except (LookupError, TypeError, ValueError) as error:
            raise NoExactModelError(
                f"state {state}, action {action}: cannot read {name}'s table P: {error!r}"
            ) from error
    transitions = []
    for listed in entries:
        probabilities, *places = np.reshape(listed, (-1, 3)).T
        matrix = sparse.coo_array((probabilities, np.array(places, np.int32)), (n_states, n_states))
        matrix.eliminate_zeros()
        transitions.append(matrix)
    return transitions, rewards, terminations
