import os

# Two test processes share the machine; set before numpy and torch are imported.
# numba shares torch's OpenMP runtime, and would raise its thread count again.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", NUMBA_NUM_THREADS="1")

import gymnasium as gym
import numpy as np
import pytest

from zoo.runs.garbage import collect_rarely

collect_rarely()


class Counter(gym.Env):
    """Observes its step count, pays 1 at every step, and never terminates."""

    observation_space = gym.spaces.Discrete(100)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return 0, {}

    def step(self, action):
        self.count += 1
        return self.count, 1.0, False, False, {}


@pytest.fixture
def counter_id():
    gym.register("test/Counter-v0", Counter, max_episode_steps=5)
    yield "test/Counter-v0"
    del gym.registry["test/Counter-v0"]


@pytest.fixture(scope="session")
def same_weights():
    def compare(first, second):
        ours, theirs = first.policy.state_dict(), second.policy.state_dict()
        return ours.keys() == theirs.keys() and all(
            np.array_equal(ours[k], theirs[k]) for k in ours
        )

    return compare
