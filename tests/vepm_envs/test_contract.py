"""What every registered id promises."""

import copy
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from numpy.testing import assert_equal
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from vepm_envs.world import World

IDS = [env_id for env_id in gym.registry if env_id.startswith("vepm/")]
WORLDS = ["SquirrelWorld-Stoch", "2RDO-8x8-Hazards", "Catch", "FourRooms", "CartPole"]
MODES = [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP]
SB3_GRID_ADVICE = "image|unconventional shape|CnnPolicy"

every_id = pytest.mark.parametrize("env_id", IDS)
ONE_ID_A_WORLD = [f"vepm/{world}-v0" for world in WORLDS]
every_world = pytest.mark.parametrize("env_id", ONE_ID_A_WORLD)


def play(env, steps=30):
    trajectory = []
    for action in np.random.default_rng(0).integers(3, size=steps):
        trajectory.append(env.step(action))
        if any(trajectory[-1][2:4]):
            trajectory.append(env.reset())
    return trajectory


def test_the_ids():
    assert len(IDS) == 5 + 2 * 16
    limits = {"2RDO-8x8": 50, "2RDO-16x16": 100, "CartPole": 1000, "": 100}
    for env_id in IDS:
        limit = next(limit for name, limit in limits.items() if name in env_id)
        assert gym.spec(env_id).max_episode_steps == limit


@every_id
def test_checkers_have_nothing_to_say(env_id, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(World, "render_fps", 1000)
    env = gym.make(env_id)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        warnings.filterwarnings("ignore", f".*({SB3_GRID_ADVICE})")
        sb3_check_env(env)


@every_id
def test_seeds_specs_and_copies_reproduce_a_trajectory(env_id):
    env = gym.make(env_id)
    rebuilt = gym.make(env.spec)
    assert_equal(env.reset(seed=1), rebuilt.reset(seed=1))
    assert_equal(play(env, 3), play(rebuilt, 3))
    copies = pickle.loads(pickle.dumps(env)), copy.deepcopy(env)
    expected = play(env, 120)
    for other in copies:
        assert_equal(play(other, 120), expected)
    assert all(step[0] in env.observation_space for step in expected)


@every_id
@pytest.mark.parametrize("mode", MODES)
def test_native_vector_env_equals_gymnasiums(env_id, mode):
    native = gym.make_vec(env_id, 2, autoreset_mode=mode, max_episode_steps=9)
    kinds = ["sync", "async"] if env_id in ONE_ID_A_WORLD else ["sync"]  # processes are slow
    others = [
        gym.make_vec(env_id, 2, kind, {"autoreset_mode": mode}, max_episode_steps=9)
        for kind in kinds
    ]
    first, _ = native.reset(seed=5)
    for other in others:
        assert native.observation_space == other.observation_space
        assert_equal(other.reset(seed=5)[0], first)
    for actions in np.random.default_rng(0).integers(3, size=(40, 2)):
        *ours, info = native.step(actions)
        for other in others:
            *theirs, their_info = other.step(actions)
            assert_equal(ours, theirs)
            assert_equal(info.get("_final_obs"), their_info.get("_final_obs"))
            for i in np.flatnonzero(ours[2] | ours[3]):
                assert_equal(ending(info, i), ending(their_info, i))
    for other in others:
        other.close()


def ending(info, i):
    last = info.get("final_info", info)
    return (
        info["final_obs"][i] if "final_obs" in info else None,
        (last["is_success"][i], last["_is_success"][i]) if "is_success" in last else None,
    )


@every_id
def test_a_trajectory_does_not_depend_on_its_batch(env_id):
    alone, crowded = gym.make_vec(env_id, 1), gym.make_vec(env_id, 5)
    assert_equal(alone.reset(seed=[7])[0][0], crowded.reset(seed=[1, 2, 3, 7, 4])[0][3])
    for actions in np.random.default_rng(0).integers(3, size=(120, 5)):
        ours, theirs = alone.step(actions[3:4])[:4], crowded.step(actions)[:4]
        assert_equal([part[0] for part in ours], [part[3] for part in theirs])


@every_world
def test_seeds_matter_and_an_assigned_generator_is_used(env_id):
    env = gym.make(env_id)
    starts = {env.reset(seed=seed)[0].tobytes() for seed in range(8)}
    assert len(starts) > 4
    env.unwrapped.np_random = np.random.default_rng(3)
    assert_equal(env.reset()[0], gym.make(env_id).reset(seed=3)[0])


@pytest.mark.parametrize("env_id", ONE_ID_A_WORLD[:-1])
def test_an_observation_determines_the_state(env_id):
    envs = gym.make_vec(env_id, 256)
    envs.reset(seed=0)
    seen = {}
    for actions in np.random.default_rng(0).integers(3, size=(40, 256)):
        for observation, state in zip(envs.step(actions)[0], envs.states.tolist(), strict=True):
            assert seen.setdefault(observation.tobytes(), state) == state


@every_world
def test_bad_actions_are_refused_and_change_nothing(env_id):
    env, envs = gym.make(env_id).unwrapped, gym.make_vec(env_id, 2)
    for unstarted, action in (env, 0), (envs, [0, 0]):
        with pytest.raises(gym.error.ResetNeeded):
            unstarted.step(action)
    env.reset(seed=0)
    envs.reset(seed=0)
    for action in -1, 4, 1.0, "left", None:
        with pytest.raises(ValueError, match="action"):
            env.step(action)
        with pytest.raises(ValueError, match="action"):
            envs.step([0, action])
    with pytest.raises(ValueError, match=r"shape \(2,\)"):
        envs.step([0, 0, 0])
    assert_equal(envs.step(np.ones(2, np.uint8))[0][0], env.step(np.array(1))[0])


@every_world
def test_rendering_follows_the_state(env_id):
    for mode in set(gym.make(env_id).metadata["render_modes"]) - {"human"}:
        env, envs = gym.make(env_id, render_mode=mode), gym.make_vec(env_id, 2, render_mode=mode)
        env.reset(seed=0)
        envs.reset(seed=0)
        first, second = envs.render()
        assert_equal(env.render(), first)
        assert not np.array_equal(first, second)


@every_world
def test_stock_ppo_updates_on_the_env_as_it_comes(env_id):
    agent = PPO("MlpPolicy", gym.make(env_id), n_steps=32, batch_size=32, n_epochs=1, seed=0)
    before = agent.policy.parameters_to_vector()
    after = agent.learn(32).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (before != after).any()
    # Stable-Baselines3 transposes and rescales what it takes for an image.
    assert agent.observation_space == gym.make(env_id).observation_space


def test_stock_ppo_learns_a_small_catch():
    env = gym.make("vepm/Catch-v0", rows=3, columns=3)
    agent = PPO("MlpPolicy", env, 3e-3, n_steps=256, batch_size=256, gamma=0.5, seed=0).learn(4096)
    observation, caught = env.reset(seed=0)[0], 0
    for _ in range(90):
        observation, reward, *_ = env.step(agent.predict(observation, deterministic=True)[0])
        caught += reward
    assert caught >= 27  # Of 30 balls; chance catches 10.


def test_importing_the_package_loads_nothing_heavy():
    heavy = {"numba", "minigrid", "pygame", "scipy", "torch", "PIL"}
    code = f"import sys, vepm_envs; sys.exit(sorted({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)
