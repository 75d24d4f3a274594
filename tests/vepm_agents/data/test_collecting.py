import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from vepm_agents import InputError, Transitions


class Counter(gym.Env):
    """Adds each action to a count, in one array that it reuses. It ends at 5."""

    built = 0

    def __init__(self):
        Counter.built += 1
        self.observation_space = gym.spaces.Dict(
            count=gym.spaces.Box(0, 9, (1,)), word=gym.spaces.Text(3), lamp=gym.spaces.Discrete(2)
        )
        self.action_space = gym.spaces.Discrete(2, start=1)
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[:] = 0
        return self.observe(), {}

    def step(self, action):
        self.count += action
        return self.observe(), float(action), bool(self.count[0] >= 5), False, {}

    def observe(self):
        return {"count": self.count, "word": "abc", "lamp": int(self.np_random.integers(2))}


gym.register("Counting-v0", Counter, max_episode_steps=3, disable_env_checker=True)


def numeric():
    return gym.wrappers.FilterObservation(gym.make("Counting-v0"), ["count", "lamp"])


def stable_baselines():
    from stable_baselines3.common.vec_env import DummyVecEnv

    def copying():
        env = numeric()
        copy = lambda obs: {key: np.copy(part) for key, part in obs.items()}  # noqa: E731
        return gym.wrappers.TransformObservation(env, copy, env.observation_space)

    return DummyVecEnv([copying] * 3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: "Counting-v0",
        lambda: gym.vector.SyncVectorEnv([numeric] * 3),
        stable_baselines,
    ],
)
def test_each_row_is_one_true_step_of_one_episode(make):
    log = Transitions.collect(make(), 200, seed=1)
    assert (len(log), log.names, log.action_labels) == (200, ["count", "lamp"], (1, 2))
    assert_array_equal(log.next_obs[:, 0], log.obs[:, 0] + log.actions)
    assert_array_equal(log.rewards, log.actions)
    assert_array_equal(log.terminations, log.next_obs[:, 0] >= 5)
    assert_array_equal(np.diff(log.episodes, prepend=-1), log.obs[:, 0] == 0)
    assert_array_equal(Transitions.collect(make(), 200, seed=1).obs, log.obs)


def test_an_id_is_built_once_and_a_function_sees_one_observation():
    before = Counter.built
    log = Transitions.collect("Counting-v0", 50, lambda obs: 1 + obs["lamp"])
    assert Counter.built == before + 1
    assert_array_equal(log.actions, 1 + log.obs[:, 1])
    assert "word is no array of numbers" in log.doubts[0]
    with pytest.raises(InputError, match="chose 0"):
        Transitions.collect("Counting-v0", 50, lambda obs: 0)


def test_an_agent_sees_batches():
    class Agent:
        def predict(self, obs):
            return -obs[:, 2:] / 8, None

    log = Transitions.collect("Pendulum-v1", 250, Agent())
    assert (log.action_labels, log.episodes[-1], log.terminations.any()) == (None, 1, False)
    assert_array_equal(log.action_values[:, 0], -log.values[:, 2] / 8)


def test_worlds_show_their_features_and_tuples_are_flattened():
    log = Transitions.collect("vepm_envs:vepm/Catch-v0", 5000)
    row = log.names.index("ball_row")
    assert_array_equal(log.next_values[:, row], (log.values[:, row] + 1) % 10)
    sizes = [len(f.labels) for f in Transitions.collect("Blackjack-v1", 20).features]
    assert sizes == [32, 11, 2]
