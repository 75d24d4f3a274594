"""Stable-Baselines3's habits: with every agent, each works or is refused by name."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import (
    BaseCallback,
    CheckpointCallback,
    EvalCallback,
    StopTrainingOnMaxEpisodes,
)
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

import vepm_agents
from vepm_agents import InputError, QValueIteration, TreeSearchAgent
from vepm_agents.baselines.agents import DQN, PPO
from vepm_agents.same_step import make_same_step_envs

pytestmark = pytest.mark.filterwarnings("ignore:Training and eval env", "ignore:Evaluation env")


class Watch(BaseCallback):
    def __init__(self):
        super().__init__()
        self.events, self.marks = [], []

    def _on_training_start(self):
        self.events.append("start")

    def _on_step(self):
        assert self.locals.keys() >= {"new_obs", "actions", "rewards", "dones", "infos"}
        self.marks.append(self.locals["infos"][0]["mark"])
        return True

    def _on_training_end(self):
        self.events.append("end")


def test_callbacks_watch_evaluate_save_and_stop(kind, way, tmp_path):
    agent = kind.agent(kind.env(way, twist=lambda step, out: out["info"].update(mark=step)))
    watch, evaluation = Watch(), EvalCallback(Monitor(kind.env()), None, None, 1, 6, verbose=0)
    saving = CheckpointCallback(6, tmp_path, save_replay_buffer=True)
    agent.learn(1000, [watch, evaluation, saving, StopTrainingOnMaxEpisodes(2)])

    assert (watch.events, watch.marks) == (["start", "end"], list(range(1, 11)))
    assert agent.num_timesteps == 10 * agent.n_envs
    assert 0 < evaluation.last_mean_reward < 5
    assert agent.ep_info_buffer[0]["l"] == 5
    steps = 6 * agent.n_envs
    assert vepm_agents.load(tmp_path / f"rl_model_{steps}_steps").num_timesteps == steps
    assert agent.learn(8, reset_num_timesteps=False).num_timesteps >= 10 * agent.n_envs + 8


def test_the_env_can_be_reached_and_replaced(kind, way):
    agent = kind.agent(kind.env(way))
    env, n = agent.get_env(), agent.n_envs
    assert env.env_method("promote", by=2, indices=0) == [2]
    assert env.get_attr("level") == [2, 0][:n]
    env.set_attr("level", 7)
    assert env.get_attr("level") == [7] * n
    assert (env.has_attr("promote"), env.has_attr("demote")) == (True, False)

    agent.set_env(kind.env(way, twist=lambda _, out: out.update(reward=2)))
    assert agent.learn(12 * n).ep_info_buffer[-1]["r"] == 10
    with pytest.raises(InputError, match="Observation spaces do not match"):
        agent.set_env(kind.env(way, spaces.MultiDiscrete([3, 3])))
    with pytest.raises(InputError, match=f"steps {n} envs"):
        agent.set_env(kind.env("vector" if n == 1 else "object"))


def test_an_assigned_env_or_settings_meet_the_usual_rules(kind):
    agent = kind.agent().learn(8)
    agent.env = kind.env(twist=lambda _, out: out.update(reward=np.nan))
    with pytest.raises(InputError, match="reward nan"):
        agent.learn(8)
    try:
        agent.settings = agent.settings.replace(gamma=0.5)
        assert agent.gamma == 0.5
    except InputError as error:
        assert "gamma cannot be changed" in str(error)  # noqa: PT017
    if "buffer_size" in kind.settings:
        with pytest.raises(InputError, match="buffer_size cannot be changed"):
            agent.settings = agent.settings.replace(buffer_size=99)
    with pytest.raises(InputError, match="env"):
        kind.type("MlpPolicy", None)


@pytest.mark.parametrize("way", ["object", "vector", "vec_env"])
def test_evaluate_policy_renders_the_agents_own_env(kind, way):
    agent = kind.agent(kind.env(way, render_mode="human"))
    evaluate_policy(agent, agent.get_env(), agent.n_envs, render=True)
    assert agent.get_env().get_attr("frames") == [5] * agent.n_envs


def test_a_native_vector_env_can_be_read_and_says_what_it_cannot_do():
    env = QValueIteration("MlpPolicy", "vepm/Catch-v0", n_envs=2).get_env()
    assert env.get_attr("states")[1].shape[0] == 2
    assert env.env_method("truncate_on_next_step") == [None, None]
    with pytest.raises(InputError, match="all together"):
        env.env_method("truncate_on_next_step", indices=0)
    with pytest.raises(InputError, match="pass it when making the env"):
        env.set_attr("rows", 3)


def another(value):
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, int) else value / 2 or 0.5


def test_an_assignment_is_stored_or_refused(kind, tmp_path):
    agent, taken = kind.agent(), {}
    for name, value in agent.settings:
        if isinstance(value, int | float):
            try:
                setattr(agent, name, another(value))
                taken[name] = another(value)
            except InputError as error:
                assert name in str(error)  # noqa: PT017
                assert getattr(agent.settings, name) == value
    agent.save(tmp_path / "model")
    stored = dict(vepm_agents.load(tmp_path / "model").settings)
    assert {name: stored[name] for name in taken} == taken
    with pytest.raises(InputError, match="invalid gamma"):
        agent.gamma = 2


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("tree_search", {"exploration_initial_eps": 0.0, "exploration_final_eps": 0.0}),
        ("tree_search", {"gamma": 0.5, "learning_rate": 0.1}),
        ("dqn", {"gamma": 0.5, "learning_rate": "lin_0.1", "train_freq": 2}),
        ("dqn", {"exploration_final_eps": 0.9, "final_learning_rate_fraction": 0.5}),
        ("ppo", {"gamma": 0.5, "gae_lambda": 0.1, "clip_range": 1e-6, "ent_coef": 1.0}),
        ("a2c", {"gamma": 0.5}),
        ("sac", {"tau": 0.5, "batch_size": 3}),
    ],
)
def test_an_assignment_trains_as_the_argument_does(kind_of, name, changes, same_weights):
    kind = kind_of(name)
    fixed = {"dqn": {"n_steps": 2}, "a2c": {"normalize": True}}.get(name, {})
    assigned = kind.agent(**fixed)
    for setting, value in changes.items():
        setattr(assigned, setting, value)
    assigned.learn(32)
    assert same_weights(assigned, kind.agent(**fixed, **changes).learn(32))
    assert not same_weights(assigned, kind.agent(**fixed).learn(32))


def test_load_takes_stable_baselines3s_arguments_and_names(kind, tmp_path, same_weights):
    agent = kind.agent().learn(24)
    agent.save(tmp_path / "lr0.001.zip")
    path = tmp_path / "lr0.001"
    loaded = kind.type.load(
        path,
        kind.env("vec_env"),
        "cpu",
        custom_objects={"gamma": 0.5},
        force_reset=True,
        print_system_info=False,
    )
    assert (same_weights(agent, loaded), loaded.gamma, loaded.n_envs) == (True, 0.5, 2)
    assert loaded.learn(8, reset_num_timesteps=False).num_timesteps == 32

    with pytest.raises(InputError, match=r"force_reset=False.*training_state"):
        kind.type.load(path, kind.env(), force_reset=False)

    other = kind.agent(seed=1)
    with pytest.raises(InputError, match=r"load makes a new agent.*set_parameters"):
        other.load(path)
    other.set_parameters(path)
    assert same_weights(agent, other)
    with pytest.raises(InputError, match=r"is for MultiDiscrete\(\[3 2\]\), not"):
        kind.agent(kind.env(observations=spaces.MultiDiscrete([3, 3]))).set_parameters(path)
    with pytest.raises(InputError, match="no env to learn from"):
        vepm_agents.load(path).learn(1)


def test_vec_normalize_has_one_rule_however_it_comes(kind_of):
    kind, box = kind_of("tree_search"), spaces.Box(-1, 1, (2,))
    agent = kind.agent(VecNormalize(kind.env("vec_env", box), norm_obs=False)).learn(16)
    for way_in in (kind.agent, agent.set_env):
        with pytest.raises(InputError, match="VecNormalize"):
            way_in(VecNormalize(kind.env("vec_env", box)))


def test_a_baseline_in_the_users_own_vec_normalize_is_evaluated_under_its_statistics(
    kind_of, tmp_path
):
    kind, box = kind_of("ppo"), spaces.Box(5, 6, (2,))
    train, test = (VecNormalize(kind.env("vec_env", box)) for _ in range(2))
    test.training = False
    kind.agent(train).learn(8, EvalCallback(test, n_eval_episodes=1, eval_freq=4, verbose=0))
    assert np.array_equal(test.obs_rms.mean, train.obs_rms.mean)
    train.save(tmp_path / "statistics")
    assert b"vepm" not in (tmp_path / "statistics").read_bytes()


@pytest.mark.parametrize("agent_type", [QValueIteration, TreeSearchAgent, DQN, PPO])
def test_a_predicted_action_steps(agent_type):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    action, _ = agent_type("MlpPolicy", "FrozenLake-v1", n_envs=4).predict(env.reset()[0])
    assert env.step(action)[0] == [0, 4, 1, 0][action]


def test_an_env_without_the_agents_wrapper_is_told_its_name():
    agent = QValueIteration("MlpPolicy", "vepm/Catch-v0")
    with pytest.raises(InputError, match="FactoredObservation"):
        agent.learn(10, EvalCallback(gym.make("vepm/Catch-v0"), eval_freq=1))
    assert not agent.fits(make_same_step_envs("vepm/Catch-v0", 1))


def test_auto_is_the_cpu_even_beside_a_gpu(kind, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert kind.agent(seed=None).device.type == "cpu"
    if not kind.type.uses_device:
        assert kind.agent(device="cuda").device.type == "cpu"
