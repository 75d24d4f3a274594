"""A model is given only if the env follows it, whatever wraps or subclasses the env."""

import functools
import pickle
import random
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.wrappers import StickyAction, TransformAction, TransformReward
from stable_baselines3.common.monitor import Monitor

import vepm_envs
from vepm_agents.same_step import make_same_step_envs
from vepm_envs import wrappers
from vepm_envs.compilation import rule
from vepm_envs.errors import NoExactModelError
from vepm_envs.mdp import FactoredMDP
from vepm_envs.worlds import catch

LAKE, SQUIRREL = "FrozenLake8x8-v1", "vepm/SquirrelWorld-Stoch-v0"
ROOMS = "vepm/2RDO-8x8-BlueBalls-v0"


class Counting(gym.Wrapper):
    """Changes nothing, but only playing it can tell."""

    steps = 0

    def step(self, action):
        self.steps += 1
        return self.env.step(action)


class NeverEnding(gym.Wrapper):
    def step(self, action):
        observation, reward, _, truncated, info = self.env.step(action)
        return observation, reward, False, truncated, info


class Seeded(gym.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=3)


def rewards(change):
    return lambda env: TransformReward(env, change)


def rarely_random(env):
    def act(action):
        return 0 if np.random.random() < 0.05 else action  # noqa: NPY002

    return TransformAction(env, act, None)


@pytest.mark.parametrize(
    ("env_id", "wrap"),
    [
        ("FrozenLake-v1", rewards(lambda r: -r)),
        *((far_goal, rewards(lambda r: 1.01 * r)) for far_goal in (LAKE, SQUIRREL, ROOMS)),
        ("Taxi-v4", rewards(lambda r: min(r, 19))),
        ("CliffWalking-v1", rewards(lambda r: max(r, -10))),
        (LAKE, lambda env: TransformAction(env, lambda a: 3 - a, None)),
        (LAKE, lambda env: TransformAction(env, lambda a: a, gym.spaces.Discrete(2))),
        ("vepm/Catch-v0", lambda env: StickyAction(env, 0.1)),
        ("vepm/FourRooms-v0", rarely_random),
        (LAKE, rarely_random),
        (LAKE, NeverEnding),
        (ROOMS, NeverEnding),
        ("Taxi-v4", Seeded),
        (SQUIRREL, Seeded),
    ],
)
def test_a_wrapper_that_changes_the_env_is_refused(env_id, wrap):
    with pytest.raises(NoExactModelError):
        vepm_envs.model(gym.wrappers.RecordEpisodeStatistics(wrap(gym.make(env_id))))


@pytest.mark.parametrize("env_id", [LAKE, "Taxi-v4", SQUIRREL, "vepm/FourRooms-v0", ROOMS])
def test_a_wrapper_that_changes_nothing_keeps_the_model(env_id):
    env = gym.make(env_id)
    wrapped, bare = vepm_envs.model(Counting(env)), vepm_envs.model(env)
    assert np.array_equal(wrapped.blocks[0].rewards, bare.blocks[0].rewards)


def test_the_refusal_names_the_wrapper_and_the_step():
    env = TransformReward(gym.make("FrozenLake-v1"), lambda r: -r)
    for ask in vepm_envs.model, FactoredMDP.from_gym:
        with pytest.raises(NoExactModelError, match=r"TransformReward: .* state 14 it paid -1"):
            ask(env)


def test_a_change_under_or_over_our_wrappers_is_found():
    double, distract = rewards(lambda r: 2 * r), functools.partial(wrappers.Distractors, n=1)
    for env in distract(double(gym.make("Taxi-v4"))), double(distract(gym.make("Taxi-v4"))):
        with pytest.raises(NoExactModelError, match="paid -"):
            vepm_envs.model(env)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("env_id", ["FrozenLake-v1", ROOMS])
def test_vector_wrappers_are_checked_too(env_id, mode):
    reset_mode = {"autoreset_mode": gym.vector.AutoresetMode(mode)}
    arguments = reset_mode if "vepm" in env_id else {"vector_kwargs": reset_mode}
    envs = gym.make_vec(env_id, 9, max_episode_steps=30, **arguments)
    vepm_envs.model(gym.wrappers.vector.TransformReward(envs, lambda r: r))
    with pytest.raises(NoExactModelError, match="paid 2"):
        vepm_envs.model(gym.wrappers.vector.TransformReward(envs, lambda r: 2 * r))


class Toll(TaxiEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - (state // 20 == 12 and action == 3), *rest


class Gripping(FrozenLakeEnv):
    """Only outcomes that the table lists, but not as often as it says."""

    def step(self, action):
        place = self.np_random.choice(3, p=[0.28, 0.44, 0.28]) % len(self.P[self.s][action])
        _, self.s, reward, ended = self.P[self.s][action][place]
        return self.s, reward, ended, False, {}


class Rich(catch.CatchEnv):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 2 * reward, *rest


@rule
def stand_still(settings, state, action, stream):
    return 0.0, False


class Frozen(catch.CatchEnv):
    world_type = type("FrozenCatch", (catch.Catch,), {"rules": (catch.reset, stand_still, None)})


@pytest.mark.parametrize("subclass", [Toll, Gripping, Rich, Frozen])
def test_a_subclass_that_changes_the_env_is_refused(subclass):
    with pytest.raises(NoExactModelError, match=subclass.__name__):
        vepm_envs.model(subclass())


def test_a_step_that_is_replaced_on_the_object_is_checked():
    env = TaxiEnv()
    step = env.step
    env.step = functools.wraps(step)(lambda action: step(0))
    with pytest.raises(NoExactModelError):
        vepm_envs.model(env)


class Bandit(gym.Env):
    """Keeps no `s`, states no start, and pays at random for one and the same ending."""

    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
    P = ([[(0.3, 1, 5, True), (0.7, 1, 0, True)]], [[(1, 1, 0, True)]])

    def __init__(self, chance):
        self.chance = chance

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, 5 * (random.random() < self.chance), True, False, {}


def test_a_users_own_table_is_taken_if_it_is_true():
    assert vepm_envs.model(Bandit(0.3)).rewards[0] == 1.5
    with pytest.raises(NoExactModelError, match="an outcome with a chance of"):
        vepm_envs.model(Bandit(0.4))
    with pytest.raises(TypeError, match="not supported between"):  # their bug, with its traceback
        vepm_envs.model(Bandit("0.3"))


def test_checking_disturbs_nothing(tmp_path):
    base, noise = gym.make("FrozenLake-v1", render_mode="rgb_array"), np.random.default_rng(0)
    monitor = Monitor(base, str(tmp_path))

    def add_nothing(reward):
        draws = noise.random(), base.np_random.random(), random.random(), np.random.random()  # noqa: NPY002
        return reward + 0 * sum(draws)

    env = Counting(TransformReward(monitor, add_nothing))
    env.reset(seed=1)
    env.step(2)
    env.render()

    def everything():
        generators = noise, base.np_random, random.getstate(), np.random.get_state()  # noqa: NPY002
        log = (tmp_path / "monitor.csv").read_text()
        return pickle.dumps([generators, base.unwrapped.s, env.steps, monitor.rewards, log])

    before = everything()
    assert vepm_envs.model(env).n_states == 16
    assert everything() == before
    env.close()


def test_an_env_that_cannot_be_copied_is_not_taken_on_trust():
    env = Counting(gym.make("Taxi-v4"))
    env.lock = threading.Lock()
    with pytest.raises(NoExactModelError, match="cannot be copied"):
        vepm_envs.model(env)
    assert vepm_envs.model(env.env).n_states == 500


def test_the_model_of_a_later_task_is_checked_against_that_task():
    tasks = [{}, {"goal": [1, 3]}]
    env = Counting(wrappers.TaskSequence(gym.make(ROOMS), tasks, 1))
    env.reset(seed=0)
    env.step(0)
    env.reset()
    assert np.array_equal(vepm_envs.model(env).rewards, env.unwrapped.model().rewards)
    assert env.env.task_index == 1


def test_an_agents_checks_on_its_env_are_not_taken_for_a_change():
    envs = make_same_step_envs("Taxi-v4", 2)
    envs.envs[0].unwrapped.lock = threading.Lock()  # so it would be refused if it were played
    assert vepm_envs.model(envs).n_states == 500
    with pytest.raises(NoExactModelError, match="fails for TransformReward: "):
        vepm_envs.model(make_same_step_envs("Taxi-v4", 2, wrappers=[rewards(abs)]))
