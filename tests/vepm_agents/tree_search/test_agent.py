import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import CheckpointCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

from vepm_agents import TreeSearchAgent
from vepm_agents.tree_search.exploration import RepeatedExploration
from vepm_envs.wrappers import FactoredObservation

ROOMS = "vepm/2RDO-8x8-RandomGoal-v0"


def make(env=ROOMS, **changes):
    settings = {"n_envs": 8, "seed": 0, "learning_starts": 32, "batch_size": 16} | changes
    return TreeSearchAgent("MlpPolicy", env, **settings)


def test_the_seed_alone_decides_the_weights(same_weights):
    first = make().learn(400)
    torch.manual_seed(123)
    assert same_weights(first, make().learn(400))
    assert not same_weights(first, make(seed=1).learn(400))


def test_callbacks_that_evaluate_and_save_do_not_change_training(same_weights, tmp_path):
    callbacks = [
        EvalCallback(
            Monitor(gym.make(ROOMS)),
            n_eval_episodes=1,
            eval_freq=20,
            deterministic=False,
            verbose=0,
        ),
        CheckpointCallback(25, str(tmp_path)),
    ]
    watched = make().learn(400, callbacks)
    assert np.isfinite(callbacks[0].last_mean_reward)
    assert same_weights(watched, make().learn(400))
    assert same_weights(watched, TreeSearchAgent.load(tmp_path / "rl_model_400_steps.zip"))


def test_a_second_learn_does_not_stretch_the_schedules(same_weights):
    halves = make(schedule_steps=400).learn(200).learn(200, reset_num_timesteps=False)
    assert same_weights(halves, make().learn(400))


def test_training_acts_through_search(same_weights):
    greedy = {"exploration_initial_eps": 0.2, "steps_per_update": 8}
    searched = make(**greedy).learn(800)
    for other in ({"search_budget": 0}, {"training_search_rule": "random"}):
        assert not np.array_equal(
            searched.replay.actions, make(**greedy, **other).learn(800).replay.actions
        )
    assert same_weights(searched, make(**greedy, search_rule="best_first").learn(800))


def test_a_time_out_is_not_learnt_as_an_ending(counter_id):
    env = gym.wrappers.TransformObservation(gym.make(counter_id), lambda _: 0, None)
    settings = {"learning_rate": 1e-2, "updates_per_target": 4, "unroll_steps": 1}
    agent = make(env, gamma=0.9, steps_per_update=1, search_budget=0, **settings).learn(500)
    agent.search_budget = 20
    np.testing.assert_allclose([agent.q_values(0), agent.plan(0)], 1 / (1 - 0.9), rtol=0.02)


@pytest.mark.parametrize("buffer_size", [1000, 41])
@pytest.mark.parametrize("kind", ["id", "vec_env"])
def test_every_stored_next_observation_follows_its_observation(counter_id, buffer_size, kind):
    env = counter_id if kind == "id" else make_vec_env(lambda: gym.make(counter_id), 3)
    agent = make(env, n_envs=3, buffer_size=buffer_size, learning_starts=10**6)
    agent.learn(3 * 17).learn(3 * 23)  # the second call resets the envs in mid-episode
    batch = agent.replay.sample(2000, 4, np.random.default_rng(0), torch.device("cpu"))
    assert np.array_equal(np.diff(batch.obs, axis=0), batch.valid)
    assert batch.valid[0].all()
    assert np.unique(batch.obs[1]).tolist() == [1, 2, 3, 4, 5]
    assert not batch.terminated.any()


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: gym.make("vepm/SquirrelWorld-Stoch-v0"),
        lambda: gym.make("vepm/2RDO-16x16-BlueBalls-v0"),
        lambda: FactoredObservation(gym.make("vepm/SquirrelWorld-Det-v0")),
        lambda: gym.make("CartPole-v1"),
        lambda: gym.wrappers.TransformAction(
            gym.make("FrozenLake-v1"),
            lambda a: [0, 1, 2, 3][a - 7],
            gym.spaces.Discrete(4, start=7),
        ),
    ],
)
def test_it_updates_and_acts_in_each_kind_of_space(make_env, same_weights):
    env = make_env()
    agent = make(env).learn(100)
    assert not same_weights(agent, make(env))
    obs, _ = env.reset(seed=0)
    assert env.action_space.contains(agent.predict(obs)[0])
    assert agent.q_values(np.stack([obs] * 2)).shape == (2, env.action_space.n)
    assert agent.encode(obs).shape == (64,)
    assert np.isfinite(evaluate_policy(agent, Monitor(env), n_eval_episodes=1)[0])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"serch_budget": 5}, "'serch_budget'.*'search_budget'"),
        ({"encoder_shaping": "values"}, "'values'.*nearest is 'value'"),
        ({"gamma": 1.5}, "gamma 1.5.*nearest valid value is 1"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"buffer_size": 10**11}, "buffer_size.*GiB"),
        ({"env": "Pendulum-v1"}, "Box action space is not supported"),
    ],
)
def test_bad_arguments_are_refused_by_name(changes, message):
    with pytest.raises(ValueError, match=message):
        make(**changes)


def test_bad_input_to_a_built_agent_is_refused():
    agent = make()
    with pytest.raises(ValueError, match="VecNormalize"):
        make(VecNormalize(agent.env))
    with pytest.raises(ValueError, match="best_first"):
        agent.search_rule = "bestfirst"
    with pytest.raises(ValueError, match="outside the observation space"):
        agent.predict(np.full((8, 8, 3), 200))
    with pytest.raises(ValueError, match="shape"):
        agent.predict(np.ones((16, 16, 3)))


def test_exploratory_actions_are_held_for_heavy_tailed_times():
    exploration, rng = RepeatedExploration(20_000, 3, max_repeat=4), np.random.default_rng(0)
    first, _ = exploration.step(1.0, rng)
    odds = 1 / np.arange(1, 5)
    for held in range(1, 5):
        actions, exploring = exploration.step(0.0, rng)
        assert exploring.mean() == pytest.approx(odds[held:].sum() / odds.sum(), abs=0.015)
        assert np.array_equal(actions[exploring], first[exploring])
