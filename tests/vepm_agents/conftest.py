"""Every agent in the registry, and every way of passing it an env, for the contract tests."""

import copy
import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor

from vepm_agents.algorithms import ALGORITHMS, agent_class, settings_class

# Each agent takes those that it has, so that some twenty steps make it learn something.
SMALL = {
    **{"learning_starts": 8, "buffer_size": 64, "batch_size": 4, "steps_per_update": 8},
    **{"latent_size": 8, "hidden_size": 8, "encoder_size": 8, "search_budget": 2},
    **{"rank": 2, "fit_steps": 2, "n_values": 2, "net_arch": [4], "train_freq": 4, "n_epochs": 1},
}
SMALL_BY_NAME = {"ppo": {"n_steps": 4}, "a2c": {"n_steps": 4}}


class Toy(gym.Env):
    """Shows random observations, ends after five steps, and refuses an action outside its space.

    `twist(step, results)` may change the dict of what a step returns.
    """

    metadata = {"render_modes": ["human"]}  # noqa: RUF012

    def __init__(self, observations, actions, twist=None, render_mode=None):
        self.observation_space, self.action_space = copy.deepcopy((observations, actions))
        self.twist, self.render_mode = twist, render_mode
        self.steps = self.frames = self.level = 0
        self.taken = []

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        if isinstance(self.action_space, spaces.Discrete):
            hash(action)
        self.steps += 1
        self.taken.append(action)
        results = {"obs": self.observation_space.sample(), "reward": self.np_random.random()}
        results |= {
            "terminated": self.steps % 10 == 5,
            "truncated": self.steps % 10 == 0,
            "info": {},
        }
        if self.twist:
            self.twist(self.steps, results)
        return tuple(results.values())

    def render(self):
        self.frames += 1

    def promote(self, by):
        self.level += by
        return self.level


def _by_id(make):
    gym.registry.pop("Toy-v0", None)
    gym.register("Toy-v0", lambda render_mode=None: make(), disable_env_checker=True)
    return "Toy-v0"


WAYS = {
    "id": _by_id,
    "object": lambda make: make(),
    "monitored": lambda make: Monitor(make()),
    "vector": lambda make: SyncVectorEnv([make] * 2, autoreset_mode=AutoresetMode.SAME_STEP),
    "vec_env": lambda make: make_vec_env(make, 2),
    "wrapped_vec_env": lambda make: VecMonitor(DummyVecEnv([make] * 2)),
}


class Kind:
    """One algorithm, with a `Toy` that suits it unless other spaces are given."""

    def __init__(self, name):
        self.name, self.type = name, agent_class(name)
        self.settings = fields = settings_class(name).model_fields
        self.small = {key: SMALL[key] for key in SMALL if key in fields} | SMALL_BY_NAME.get(
            name, {}
        )
        is_discrete = spaces.Discrete in self.type.action_spaces
        self.actions = spaces.Discrete(3) if is_discrete else spaces.Box(-1, 1, (2,), np.float32)

    @staticmethod
    def pass_as(way, make):
        return WAYS[way](make)

    def env(self, way="object", observations=None, actions=None, **arguments):
        observations = spaces.MultiDiscrete([3, 2]) if observations is None else observations
        actions = self.actions if actions is None else actions
        return WAYS[way](functools.partial(Toy, observations, actions, **arguments))

    def agent(self, env=None, policy="MlpPolicy", **arguments):
        env = self.env() if env is None else env
        return self.type(policy, env, **{"n_envs": 2, "seed": 0} | self.small | arguments)


@pytest.fixture(scope="session")
def kind_of():
    return Kind


@pytest.fixture(params=ALGORITHMS)
def kind(request):
    return Kind(request.param)


@pytest.fixture(params=WAYS)
def way(request):
    yield request.param
    gym.registry.pop("Toy-v0", None)
