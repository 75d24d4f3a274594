import io

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import vepm_envs
from vepm_agents import QValueIteration, load
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import read_archive, write_archive
from vepm_agents.tabular import policy_values, solve
from vepm_envs.wrappers import FactoredObservation, StateIndexObservation, vector

DET, STOCH = "vepm/SquirrelWorld-Det-v0", "vepm/SquirrelWorld-Stoch-v0"
CHASE = ["squirrel_position", "hawk_position", "hawk_direction"]


def qvi(env=STOCH, n_envs=16, **settings):
    return QValueIteration("MlpPolicy", env, n_envs=n_envs, seed=0, **settings)


class Still(gym.Env):
    """One state, which pays 1 for action 6. Neither space starts at 0."""

    observation_space = gym.spaces.Discrete(1, start=-3)
    action_space = gym.spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        return -3, {}

    def step(self, action):
        return -3, float(action == 6), False, False, {}


def test_a_time_out_is_not_an_ending():
    agent = qvi(gym.wrappers.TimeLimit(Still(), 5), gamma=0.9).learn(50)
    np.testing.assert_allclose(agent.q_values(-3), [9, 10], atol=1e-6)
    assert agent.predict(-3)[0] == 6


def test_the_reset_observation_never_replaces_the_last(counter_id):
    tables = qvi(counter_id, n_envs=3).learn(90).policy.learner.get_state()
    sources, _, targets = tables["edges"]
    counts = tables["keys"][:, 0]
    assert counts.tolist() == [0, 1, 2, 3, 4, 5]
    assert (counts[targets - 1] == counts[sources - 1] + 1).all()


@pytest.mark.parametrize("features", ["m4", "auto"])
def test_it_finds_the_nut_that_random_play_does_not(features):
    agent = qvi(DET, features=features).learn(16_000)
    assert agent.features == CHASE
    env = Monitor(FactoredObservation(gym.make(DET)))
    assert evaluate_policy(agent, env, n_eval_episodes=10)[0] == 10


def test_auto_copes_with_more_states_than_an_integer_can_index():
    envs = vector.Distractors(vector.FactoredObservation(make_same_step_envs(STOCH, 16)), n=30)
    assert qvi(envs, features="auto").learn(4_000).features == CHASE


def test_it_is_not_put_off_by_bad_luck_on_slippery_ice():
    agent, mdp = qvi("FrozenLake-v1", gamma=0.99), vepm_envs.model(gym.make("FrozenLake-v1"))
    policy, _ = agent.learn(20_000).predict(np.arange(16), deterministic=True)
    assert policy_values(mdp, policy, 0.99)[0] > 0.95 * solve(mdp, 0.99).values[0]


def test_features_are_read_from_a_state_index():
    agent = qvi(StateIndexObservation(gym.make(DET)), features="m4").learn(300)
    assert agent.features == CHASE
    rows = agent.policy.learner.model.find(agent.policy.read(np.arange(65_536)))
    assert rows.any()
    assert (rows.reshape(512, 128) == rows[::128, None]).all()


@pytest.mark.filterwarnings("ignore:Training and eval env")
@pytest.mark.parametrize("features", ["m7", "auto"])
def test_resuming_and_evaluating_change_nothing(features, same_weights):
    straight = qvi(features=features).learn(3200)
    test_env = Monitor(FactoredObservation(gym.make(STOCH)))
    callback = EvalCallback(test_env, n_eval_episodes=1, eval_freq=20, deterministic=False)
    file, resumed = io.BytesIO(), qvi(features=features)
    write_archive(file, qvi(features=features).learn(1200, callback).training_state())
    resumed.set_training_state(read_archive(file))
    assert same_weights(resumed.learn(2000, reset_num_timesteps=False), straight)


def test_a_saved_agent_needs_no_env(tmp_path, same_weights):
    agent = qvi("vepm/Catch-v0", features=["ball_column", "paddle_column"]).learn(1600)
    agent.save(tmp_path / "model")
    loaded, obs = load(tmp_path / "model"), np.array(list(np.ndindex(5, 10, 5)))
    assert (type(loaded), loaded.features) == (QValueIteration, ["ball_column", "paddle_column"])
    assert np.array_equal(loaded.q_values(obs), agent.q_values(obs))
    assert np.array_equal(loaded.policy.predict(obs)[0], agent.predict(obs, deterministic=True)[0])
    assert (
        0 < load(tmp_path / "model", gamma=0).q_values(obs).max() <= 1 < agent.q_values(obs).max()
    )

    blank = qvi("vepm/Catch-v0", features=["ball_column", "paddle_column"])
    blank.set_parameters(str(tmp_path / "model"))
    assert same_weights(blank, agent)
    with pytest.raises(ValueError, match="cannot be changed"):
        load(tmp_path / "model", features="auto")
    with pytest.raises(ValueError, match="no env"):
        loaded.learn(1)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: qvi(features="m8"), "unknown feature or preset 'm8'"),
        (lambda: qvi(features=["hawk"]), "unknown feature 'hawk'"),
        (lambda: qvi(features=[]), "a list of names"),
        (lambda: qvi(gamma=1), "nearest valid value is 0.9999"),
        (lambda: qvi(features="auto", discovery_steps=10**11), "discovery_steps .* limit"),
        (lambda: qvi(gym.make(DET)), "FactoredObservation"),
        (lambda: qvi("CartPole-v1"), "Box of CartPole-v1.*use minimal"),
        (lambda: qvi("FrozenLake-v1").predict(np.array([3, 16])), "16 is not in Discrete"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
