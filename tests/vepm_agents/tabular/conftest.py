import gymnasium as gym
import numpy as np
import pytest
from scipy import sparse

import vepm_envs
from vepm_envs.mdp import FactoredMDP


@pytest.fixture(scope="session")
def squirrel():
    return {
        kind: vepm_envs.model(gym.make(f"vepm/SquirrelWorld-{kind}-v0"))
        for kind in ("Det", "Stoch")
    }


@pytest.fixture(scope="session")
def distractors():
    """Twelve chains, which take Squirrel's World past 10^12 states."""
    transitions = 0.6 * np.eye(4) + 0.1
    return FactoredMDP.product(*(FactoredMDP.chain(transitions, {f"d{i}": 4}) for i in range(12)))


@pytest.fixture(scope="session")
def random_mdp():
    """Builds MDPs that differ by seed in storage, mixing speed and how episodes end."""

    def build(seed, features):
        rng = np.random.default_rng(seed)
        n_states, n_actions = np.prod([*features.values()]), 3
        reach, width = rng.choice([2, n_states]), rng.choice([1, 3, 60])
        states = np.arange(n_states)[:, None]
        successors = (states + rng.integers(-reach, reach, (n_actions, n_states, width))) % n_states
        transitions = np.zeros((n_actions, n_states, n_states))
        index = np.arange(n_actions)[:, None, None], states, successors
        np.add.at(transitions, index, rng.dirichlet(np.ones(width), (n_actions, n_states)))
        ends = rng.random((n_states, n_actions)) ** 20 * rng.integers(2)
        transitions *= 1 - ends.T[..., None]
        if rng.random() < 0.5:
            transitions = [*map(sparse.csr_array, transitions)]
        return FactoredMDP.from_arrays(transitions, rng.normal(size=ends.shape), features, ends)

    return build
