"""`MinimalAgent` on small tasks whose best play is known."""

import io

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import vepm_envs
from vepm_agents import MinimalAgent, load
from vepm_agents.minimal.agent import NotLearntWarning
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import read_archive, write_archive
from vepm_envs.wrappers import Distractors, vector

ROOMS = "vepm/2RDO-8x8-BlueBalls-v0"
CHEAP = {"hidden_size": 32, "replay_ratio": 32}


class Corridor(gym.Env):
    """Start in the middle of 7 cells. Either end stops the episode, and one of them pays."""

    action_space = spaces.Discrete(2)

    def __init__(self, space=None, show=int):
        self.observation_space, self.show, self.goal = space or spaces.Discrete(7), show, 6

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 3
        return self.show(self.cell), {}

    def step(self, action):
        self.cell += 2 * action - 1
        return self.show(self.cell), float(self.cell == self.goal), self.cell in (0, 6), False, {}


class Ramp(gym.Env):
    """A point that slides back, and is paid at 1: random play never gets that far."""

    observation_space, action_space = spaces.Box(0, 2, (1,)), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.steps = 0.0, 0
        return np.zeros(1, "f"), {}

    def step(self, action):
        move = (0.05 if action == 2 else -0.1) * self.np_random.uniform(0.8, 1.2)
        self.x, self.steps = abs(self.x + move), self.steps + 1
        return np.array([self.x], "f"), float(self.x > 1), self.x > 1, self.steps == 50, {}


def four(make):
    return SyncVectorEnv([make] * 4, autoreset_mode=AutoresetMode.SAME_STEP)


def score(agent, env, n_episodes=10):
    env.reset(seed=0)
    return evaluate_policy(agent, Monitor(env), n_episodes)[0]


def test_it_balances_a_pole_among_noise_whatever_the_scales():
    def make():
        env = Distractors(gym.make("CartPole-v1", max_episode_steps=200), n=40)
        scales, space = np.logspace(-3, 3, 44, dtype="f"), spaces.Box(-np.inf, np.inf, (44,))
        env = gym.wrappers.TransformObservation(env, lambda obs: (obs * scales)[::-1], space)
        return gym.wrappers.TransformReward(env, lambda reward: reward / 1000)

    agent = MinimalAgent("MlpPolicy", four(make), seed=0).learn(5_000)
    assert agent.relevance().features == ["[40]", "[41]", "[42]", "[43]"]
    assert 1000 * score(agent, make(), 3) > 150  # random play lasts 22 steps
    assert agent.doubts == []

    obs = agent.env.reset()
    assert not np.array_equal(agent.plan(obs), agent.q_values(obs))
    np.testing.assert_allclose(agent.plan(obs)[2], agent.plan(obs[2]), rtol=1e-5)
    agent.search_budget = 0
    assert np.array_equal(agent.plan(obs), agent.q_values(obs))


def test_exploring_in_the_model_finds_what_random_play_does_not():
    agent = MinimalAgent("MlpPolicy", four(Ramp), seed=0, **CHEAP).learn(6_000)
    random_play = agent.policy.learner.experience.replay.stored.rewards[:1000]
    assert (random_play.sum(), score(agent, Ramp())) == (0, 1)


def test_it_drops_the_other_room_and_its_values_are_exact():
    agent = MinimalAgent("MlpPolicy", ROOMS, seed=0, gamma=0.95).learn(4_000)
    top, bottom = np.split(agent.relevance().map > 0, 2, axis=1)
    assert (top.sum(), bottom.sum()) == (18, 0)
    unseen = gym.make("vepm/2RDO-8x8-RedBoxes-v0").reset(seed=0)[0]
    assert agent.q_values(unseen).max() == pytest.approx(0.95**7)  # the shortest path has 8 steps


def test_it_keeps_what_no_action_moves_if_the_ending_depends_on_it():
    envs = vector.FactoredObservation(make_same_step_envs("vepm/SquirrelWorld-Stoch-v0", 4))
    relevant = vepm_envs.introspection.layers(envs)[-1].relevant_features
    agent = MinimalAgent("MlpPolicy", envs, seed=0).learn(4_000)
    assert agent.relevance().features == list(relevant)


def test_it_does_not_circle_where_states_look_alike():
    pytest.importorskip("minigrid")
    from minigrid.wrappers import ImgObsWrapper

    def make():
        return ImgObsWrapper(gym.make("MiniGrid-LavaGapS5-v0"))

    agent = MinimalAgent("MlpPolicy", four(make), seed=0).learn(8_000)
    assert score(agent, make(), 20) > 0.9  # the greedy plan of the counts gets about 0.25


def test_it_finds_a_reward_that_has_moved_unseen():
    envs = four(Corridor)
    agent = MinimalAgent("MlpPolicy", envs, seed=0).learn(4_000)
    assert agent.predict(3, deterministic=True)[0] == 1
    envs.set_attr("goal", 0)
    agent.learn(500, reset_num_timesteps=False)
    assert agent.q_values(3) == pytest.approx([0.99**2, 0.99**4], abs=0.02)


def test_it_learns_from_pictures_in_a_dict():
    def show(cell):
        picture = np.zeros((36, 56, 3), np.uint8)
        picture[8:16, 8 * cell : 8 * cell + 8] = 200
        return {"camera": picture, "lamp": 1}

    space = spaces.Dict(camera=spaces.Box(0, 255, (36, 56, 3), np.uint8), lamp=spaces.Discrete(2))
    agent = MinimalAgent("MultiInputPolicy", four(lambda: Corridor(space, show)), seed=0).learn(600)
    assert agent.q_values(show(3)).max() == pytest.approx(0.99**2)
    assert agent.relevance().features == [f"camera[1, {cell}]" for cell in range(7)]


@pytest.mark.parametrize(
    ("reward", "words"), [(lambda _: 0.0, "earned the same"), (None, "no clearly higher")]
)
def test_it_says_when_it_has_not_learnt(reward, words):
    rng = np.random.default_rng(0)
    envs = four(
        lambda: gym.wrappers.TransformReward(Corridor(), reward or (lambda _: rng.normal()))
    )
    with pytest.warns(NotLearntWarning, match=words):
        agent = MinimalAgent("MlpPolicy", envs, seed=0).learn(2_000)
    assert words in str(agent.relevance()).splitlines()[0]


@pytest.mark.parametrize("world", [ROOMS, "vepm/CartPole-v0", "vepm/2RDO-8x8-Hazards-v0"])
def test_it_resumes_exactly_though_it_was_asked_to_act(world):
    def new():
        return MinimalAgent("MlpPolicy", world, seed=0, schedule_steps=2_400, **CHEAP)

    whole, first, second, file = new().learn(2_400), new().learn(1_300), new(), io.BytesIO()
    first.predict(first._last_obs)
    write_archive(file, first.training_state())
    second.set_training_state(read_archive(file))
    second.learn(1_100, reset_num_timesteps=False)
    np.testing.assert_equal(second.training_state()["replay"], whole.training_state()["replay"])
    np.testing.assert_equal(second.model_state()["weights"], whole.model_state()["weights"])


@pytest.mark.parametrize("world", [ROOMS, "vepm/CartPole-v0"])
def test_a_loaded_agent_plans_alike_and_goes_on_in_other_envs(world, tmp_path):
    agent = MinimalAgent("MlpPolicy", world, seed=0, **CHEAP).learn(2_000)
    agent.save(tmp_path / "agent")
    loaded, obs = MinimalAgent.load(tmp_path / "agent"), agent.env.reset()
    assert np.array_equal(loaded.plan(obs), agent.plan(obs))
    kept = agent.relevance().features
    assert load(tmp_path / "agent", gym.make(world)).learn(900).relevance().features == kept
