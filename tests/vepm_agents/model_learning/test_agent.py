"""The learners as Stable-Baselines3 agents, and what they refuse."""

import io

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import ConvertCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from vepm_agents import MLEModelLearner, Transitions, VEModelLearner, load
from vepm_agents.storage.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore::vepm_agents.model_learning.PoorFitWarning")
BRIEF = {"rank": 3, "fit_steps": 5, "dqn_steps": 320, "validation_max_steps": 5, "n_values": 2}
MODELS = {
    "tabular": ("vepm/Catch-v0", {}),
    "linear": ("vepm/FourRooms-v0", {"planner": "double_dqn", "n_features": 5}),
    "neural": ("vepm/CartPole-v0", {"model_width": 8, "value_width": 8}),
}
every_model = pytest.mark.parametrize("model", MODELS)
STEPS = {"obs": [0, 1], "actions": [0, 1], "rewards": [0, 1], "next_obs": [1, 0]}
STEPS |= {"terminations": [0, 1]}


def make(model, learner=VEModelLearner, **changes):
    env_id, settings = MODELS[model]
    return learner("MlpPolicy", env_id, n_envs=4, seed=0, model=model, **BRIEF | settings | changes)


def frozen_lake():
    return Monitor(gym.make("FrozenLake-v1", is_slippery=False))


@every_model
def test_a_loaded_agent_acts_alike_and_can_go_on_learning(model, tmp_path, same_weights):
    agent = make(model).learn(200)
    agent.save(tmp_path / "model")
    loaded, obs = load(tmp_path / "model", agent.env), agent.transitions.obs
    assert (type(loaded), loaded.settings, loaded.report) == (
        VEModelLearner,
        agent.settings,
        agent.report,
    )
    assert np.array_equal(loaded.q_values(obs), agent.q_values(obs))
    assert np.array_equal(loaded.policy.predict(obs)[0], agent.predict(obs)[0])
    assert not same_weights(agent, loaded.learn(40, reset_num_timesteps=False))


@every_model
def test_stopping_half_way_and_resuming_gives_the_same_weights(model, same_weights):
    checkpoint, callback = io.BytesIO(), ConvertCallback(None)
    straight, resumed = make(model, refit_freq=80), make(model, refit_freq=80)
    callback._on_rollout_start = lambda: (
        straight.num_timesteps == 100 and write_archive(checkpoint, straight.training_state())
    )
    straight.learn(200, callback)
    resumed.set_training_state(read_archive(checkpoint))
    assert not same_weights(straight, resumed)
    assert same_weights(straight, resumed.learn(100, reset_num_timesteps=False))


@every_model
def test_the_learners_share_their_data_and_fitting_it_later_changes_nothing(model, same_weights):
    mle = make(model, MLEModelLearner).learn(200)
    ve = make(model).learn(200)
    np.testing.assert_equal(ve.transitions.columns, mle.transitions.columns)
    assert same_weights(ve, make(model).fit(mle.transitions))
    assert not same_weights(
        ve, make(model, MLEModelLearner, **ve.settings.model_dump(exclude={"model"})).learn(200)
    )


@pytest.mark.parametrize("learner", [VEModelLearner, MLEModelLearner])
def test_a_users_env_is_solved_under_sb3s_callbacks(learner):
    agent = learner(
        "MlpPolicy", frozen_lake(), seed=0, refit_freq=3_000, value_set="iterated", fit_steps=240
    )
    evaluation = EvalCallback(frozen_lake(), eval_freq=3_000, n_eval_episodes=1, verbose=0)
    assert evaluate_policy(agent, frozen_lake(), 1)[0] == 0
    agent.learn(3_000, evaluation)
    assert evaluation.last_mean_reward == evaluate_policy(agent, frozen_lake(), 1)[0] == 1


def test_a_callback_that_stops_the_collection_still_leaves_a_plan():
    agent = make("tabular").learn(1_000, lambda names, _: names["self"].num_timesteps < 40)
    assert (len(agent.transitions), agent.report["model/rank"]) == (40, 3)


@every_model
@pytest.mark.parametrize("last_poll", [1, 6])  # in the fit, and in the planner
def test_a_callback_stops_a_fit_and_the_next_learn_makes_it_up(model, last_poll, same_weights):
    callback, polls = ConvertCallback(None), []
    callback.on_fit_step = lambda: polls.append(0) or len(polls) < last_poll
    agent = make(model).learn(200, [callback])
    assert (len(polls), agent.report) == (last_poll, {})
    assert same_weights(agent, make(model))
    assert same_weights(agent.learn(0, reset_num_timesteps=False), make(model).learn(200))


def test_a_time_limit_is_not_an_ending(counter_id):
    data = MLEModelLearner("MlpPolicy", counter_id, n_envs=2).learn(40, fit=False).transitions
    assert np.array_equal(data.next_obs, data.obs + 1)
    assert not data.terminations.any()


def test_learning_adds_to_a_users_transitions_and_leaves_their_arrays_alone():
    arrays = {name: np.array(column, np.uint8) for name, column in STEPS.items()}
    agent = MLEModelLearner("MlpPolicy", frozen_lake(), fit_steps=1).fit(Transitions(**arrays))
    assert len(agent.learn(10).transitions) == 12
    assert {name: column.tolist() for name, column in arrays.items()} == STEPS


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("vepm/CartPole-v0", {}, "tabular model needs Discrete or MultiDiscrete .* not a Box"),
        ("CartPole-v1", {"model": "linear"}, "linear model needs .* model='neural' takes a Box"),
        ("FrozenLake-v1", {"model": "neural"}, "neural model needs Box .* not a Discrete"),
        ("Pendulum-v1", {"model": "neural"}, "Box action space"),
        ("FrozenLake-v1", {"planner": "lstd"}, "planner is value_iteration, not lstd"),
        ("FrozenLake-v1", {"model": "linear", "value_set": "iterated"}, "cannot be iterated"),
        ("FrozenLake-v1", {"rank": 0}, "invalid rank 0"),
        ("FrozenLake-v1", {"model": "linear", "rank": "auto"}, "cannot be auto"),
        (None, {}, "use from_transitions"),
    ],
)
def test_bad_spaces_and_settings_are_refused_by_name(env, settings, message):
    with pytest.raises(ValueError, match=message):
        VEModelLearner("MlpPolicy", env, n_envs=1, **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": [0, np.nan]}, r"rewards\[1\] is nan"),
        ({"actions": [0]}, r"actions must have shape \(2,\)"),
        ({"actions": [0, 0.5], "action_space": gym.spaces.Discrete(2)}, "whole numbers"),
        ({"terminations": [0, 2]}, "true or false"),
        ({"obs": []}, "at least one observation"),
        ({"observation_space": gym.spaces.Discrete(1)}, r"obs\[1\] is 1, .* in Discrete\(1\)"),
    ],
)
def test_bad_transitions_are_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        Transitions(**STEPS | change)


def test_bad_calls_are_refused_by_name():
    agent = make("tabular")
    with pytest.raises(ValueError, match="no transitions"):
        agent.fit()
    with pytest.raises(ValueError, match=r"total_timesteps .* GiB"):
        agent.learn(10**12)
    with pytest.raises(ValueError, match="not in MultiDiscrete"):
        agent.fit(Transitions(**STEPS))
    with pytest.raises(ValueError, match="is not in MultiDiscrete"):
        agent.predict([0, 10, 0])
