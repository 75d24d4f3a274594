"""The baselines' settings as data, against Stable-Baselines3 itself."""

import io
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import vepm_agents
from vepm_agents import InputError
from vepm_agents.algorithms import agent_class, modules_named

OFF = {"learning_starts": 8, "buffer_size": 24, "batch_size": 4, "train_freq": 4}


@pytest.mark.parametrize("name", ["a2c", "ddpg", "dqn", "ppo", "sac", "td3"])
def test_the_defaults_are_stable_baselines3s(name, same_weights):
    env = "CartPole-v1" if name == "dqn" else "Pendulum-v1"
    small = {"n_steps": 4, "batch_size": 4} if name == "ppo" else {} if name == "a2c" else OFF
    ours = agent_class(name)("MlpPolicy", env, seed=1, **small).learn(16)
    theirs = getattr(sb3, name.upper())("MlpPolicy", env, seed=1, device="cpu", **small).learn(16)
    assert same_weights(ours, theirs)


def test_settings_as_data_mean_what_the_objects_do(same_weights):
    ours = agent_class("td3")(
        "MlpPolicy",
        "Pendulum-v1",
        seed=0,
        learning_rate="lin_3e-2",
        policy_kwargs="dict(net_arch=dict(pi=[4], qf=[5]), activation_fn=nn.LeakyReLU, "
        "optimizer_class=th.optim.AdamW, optimizer_kwargs={'betas': (0.5, 0.9)})",
        noise_type="ornstein-uhlenbeck",
        noise_std=0.5,
        normalize="{'norm_reward': False}",
        gamma=0.9,
        **OFF,
    ).learn(24)
    env = VecNormalize(DummyVecEnv([lambda: gym.make("Pendulum-v1")]), norm_reward=False, gamma=0.9)
    network = {"net_arch": {"pi": [4], "qf": [5]}, "activation_fn": torch.nn.LeakyReLU}
    optimizer = {"optimizer_class": torch.optim.AdamW, "optimizer_kwargs": {"betas": (0.5, 0.9)}}
    theirs = sb3.TD3(
        "MlpPolicy",
        env,
        LinearSchedule(0.03, 0, 1),
        seed=0,
        device="cpu",
        policy_kwargs=network | optimizer,
        action_noise=OrnsteinUhlenbeckActionNoise(np.zeros(1), np.full(1, 0.5)),
        gamma=0.9,
        **OFF,
    ).learn(24)
    assert same_weights(ours, theirs)

    obs = np.array([[0.6, 0.8, -3], [1, 0, 5]], np.float32)
    expected = theirs.predict(env.normalize_obs(obs), deterministic=True)[0]
    seen_by_a_callback = []
    callback = ConvertCallback(lambda *_: seen_by_a_callback.append(ours.predict(obs)[0]))
    ours.save(file := io.BytesIO())
    loaded = vepm_agents.load(file)
    loaded.set_env(gym.make("Pendulum-v1"))
    for actions in (ours.predict(obs)[0], loaded.predict(obs)[0]):
        np.testing.assert_array_equal(actions, expected)
    ours.learn(1, callback, reset_num_timesteps=False)
    np.testing.assert_allclose(seen_by_a_callback[0], expected, atol=0.1)
    assert np.linalg.norm(ours.env.reset()[0, :2]) == pytest.approx(1)  # a cosine and a sine


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("ppo", {"learning_rate": "linear"}, "such as 'lin_3e-4'"),
        ("ppo", {"policy_kwargs": "__import__('os').getcwd()"}, "runs no code"),
        ("ppo", {"policy_kwargs": {"net_arc": [3]}}, "net_arc"),
        ("ppo", {"policy_kwargs": {"activation_fn": "nn.Rel"}}, "activation"),
        ("ppo", {"policy_kwargs": {"optimizer_class": "Adamm"}}, "nearest is 'Adam'"),
        (
            "ppo",
            {"policy_kwargs": {"optimizer_class": "io:StringIO"}},
            "not a subclass of Optimizer",
        ),
        ("ppo", {"policy_kwargs": {"optimizer_class": "this.Adam"}}, "does not import unasked"),
        ("ppo", {"normalize": {"norm_ob": True}}, "nearest is 'norm_obs'"),
        ("ppo", {"use_sde": True}, "continuous actions"),
        ("td3", {"noise_std": 0.1}, "go together"),
        ("sac", {}, "Discrete action space is not supported.*use ppo, dqn"),
        ("stable_baselines3:PPO", {"n_step": 3}, "nearest is 'n_steps'"),
        ("stable_baselines3:PPO", {"gamma": 3}, "invalid gamma"),
        ("stable_baselines3:PPPO", {}, "no class 'PPPO'"),
    ],
)
def test_bad_settings_are_refused_by_name(name, settings, message):
    with pytest.raises(InputError, match=message):
        agent_class(name)("MlpPolicy", "CartPole-v1", **settings)
    assert "this" not in sys.modules


def test_the_modules_to_import_are_listed():
    settings = {
        "policy_kwargs": "dict(features_extractor_class=a.b.Eye, optimizer_class=th.optim.SGD)"
    }
    assert modules_named("c:D", settings | {"replay_buffer_class": "e:F"}) == ["c", "a.b", "e"]
    assert (
        modules_named("ppo", {"policy_kwargs": 3, "replay_buffer_class": "HerReplayBuffer"}) == []
    )


def test_checking_settings_needs_no_torch():
    code = """
import sys
from vepm_agents.algorithms import ALGORITHMS, modules_named, settings_class
for name in ALGORITHMS:
    modules_named(name, settings_class(name).parse({}).model_dump())
settings_class("ppo").parse({"policy_kwargs": "dict(activation_fn=nn.ELU)"})
sys.exit("torch" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
