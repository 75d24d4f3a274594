"""Reading the transition table `P` that Gymnasium's toy-text environments carry."""

import gymnasium as gym
import numpy as np
from scipy import sparse


def read_toy_text(env: gym.Env) -> tuple[list[sparse.coo_array], np.ndarray, np.ndarray]:
    """Transitions, rewards and terminations, in the layout of `FactoredMDP.from_arrays`."""
    name = type(env.unwrapped).__name__
    table = getattr(env.unwrapped, "P", None)
    if table is None:
        raise ValueError(
            f"{name} has no toy-text table P[state][action] of "
            "(probability, next state, reward, terminated) outcomes"
        )
    if getattr(env.unwrapped, "fickle_passenger", False):
        raise ValueError(f"{name}'s table P leaves out what fickle_passenger=True does")

    n_states, n_actions = len(table), len(table[0])
    rewards, terminations = np.zeros((2, n_states, n_actions))
    transitions = [sparse.dok_array((n_states, n_states)) for _ in range(n_actions)]
    for state, action in np.ndindex(n_states, n_actions):
        try:
            for probability, next_state, reward, terminated in table[state][action]:
                rewards[state, action] += probability * reward
                if terminated:
                    terminations[state, action] += probability
                elif 0 <= next_state < n_states:
                    transitions[action][state, next_state] += probability
                else:
                    raise ValueError(f"there is no next state {next_state}")
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(
                f"state {state}, action {action}: cannot read {name}'s table P: {error!r}"
            ) from error
    return [matrix.tocoo() for matrix in transitions], rewards, terminations
