"""Other people's wrappers and envs in a run."""

import json
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack

from zoo import load_run
from zoo.recipes import Recipe
from zoo.runs.envs import make_env, make_vector_env
from zoo.runs.observations import stack_frames

BONUS = """
import gymnasium as gym
from pathlib import Path


class Bonus(gym.RewardWrapper):
    def __init__(self, env, table, log_file):
        super().__init__(env)
        self.bonus, self.log = float(Path(table).read_text()), Path(log_file)

    def reward(self, reward):
        self.log.write_text("stepped")
        return reward + self.bonus
"""


def config(env, **settings):
    return Recipe("ves").config({"env": env, **settings})


@pytest.mark.parametrize("env", ["CartPole-v1", "vepm/CartPole-v0"])
def test_wrappers_by_path_and_ours_apply_in_order_to_single_and_vector_envs(env):
    wrappers = [
        {"Distractors": {"n": 2}},
        {"gymnasium.wrappers.ClipReward": {"min_reward": 0.0, "max_reward": 0.25}},
        "gymnasium.wrappers.TimeAwareObservation",
        {"Distractors": {"n": 1}},
    ]
    settings = config(env, env_wrapper=wrappers)
    single, vector = make_env(settings), make_vector_env(settings, 1)
    single.reset(seed=0), vector.reset(seed=0)
    for obs, reward, *_ in (
        single.step(0),
        (part[0] for part in vector.step(np.zeros(1, int))[:2]),
    ):
        assert (len(obs), obs[-2], reward) == (
            gym.make(env).observation_space.shape[0] + 4,
            1,
            0.25,
        )


@pytest.mark.parametrize("env_id", ["CartPole-v1", "vepm/2RDO-8x8-BlueBalls-v0"])
def test_frames_are_stacked_as_stable_baselines3_does(env_id):
    ours = make_vector_env(config(env_id, frame_stack=3), 1)
    theirs = VecFrameStack(DummyVecEnv([lambda: gym.make(env_id)]), 3, "last")
    ours.reset(seed=[5]), theirs.seed(5), theirs.reset()
    for action in np.array([[0], [1], [0]]):
        mine, expected = ours.step(action)[0], theirs.step(action)[0]
    assert np.array_equal(mine, expected)
    assert ours.single_observation_space.shape == theirs.observation_space.shape


def test_a_stack_of_any_space_lies_in_its_space():
    kinds = gym.spaces
    parts = [
        kinds.Discrete(3, start=-1),
        kinds.MultiDiscrete([2, 5], start=[1, 0]),
        kinds.Box(0, 1, ()),
    ]
    parts += [kinds.MultiBinary(2), kinds.MultiBinary((2, 2)), kinds.Box(0, np.array([[1.0, 9.0]]))]
    for space in [*parts, kinds.Tuple(parts), kinds.Dict(a=parts[0], b=parts[1])]:
        env = gym.Env()
        env.observation_space, env.reset = space, lambda space=space, **_: (space.sample(), {})
        stacked = stack_frames(env, 2)
        assert stacked.reset()[0] in stacked.observation_space


def test_minigrid_shows_its_view_and_any_mission_that_varies():
    view, _ = make_env(config("MiniGrid-DoorKey-5x5-v0")).reset(seed=1)
    assert np.array_equal(view, gym.make("MiniGrid-DoorKey-5x5-v0").reset(seed=1)[0]["image"])
    env, missions = make_env(config("MiniGrid-Fetch-5x5-N2-v0")), set()
    for seed in range(30):
        obs, _ = env.reset(seed=seed)
        assert obs in env.observation_space
        missions.add((env.unwrapped.mission, obs["mission"].tobytes()))
    assert len(missions) == len(dict(missions)) == len({codes for _, codes in missions}) > 10
    flat = config("MiniGrid-DoorKey-5x5-v0", env_wrapper="minigrid.wrappers.FlatObsWrapper")
    assert make_vector_env(flat, 2).reset(seed=0)[0].shape == (2, 2835)


@pytest.mark.parametrize("agent", ["ves", "dqn"])
@pytest.mark.parametrize(
    "env", ["MiniGrid-Empty-5x5-v0", "MiniGrid-Fetch-5x5-N2-v0", "Blackjack-v1"]
)
def test_well_known_envs_train_as_they_are(vepm, agent, env):
    flags = ["-n", 64, "--eval-freq", -1, "--eval-episodes", 1, "--run-dir", "run", "-params"]
    settings = ["n_envs:2", "learning_starts:32", "n_final_episodes:2", "eval_max_steps:4"]
    assert vepm("train", "--agent", agent, "--env", env, *flags, *settings)[0] == 0
    run = load_run("run")
    env = run.make_env()
    assert run.agent.predict(env.reset(seed=0)[0])[0] in env.action_space


def test_reopening_imports_no_wrapper_and_writes_to_no_stored_path(
    vepm, corridor, on_corridor, write_module, stop_at
):
    write_module("bonus", BONUS)
    corridor(
        ("pay=1.0", "pay=1.0, out_dir=None"),
        ("self.pay = pay", "self.pay = pay; open(f'{out_dir}/made', 'w').close()"),
    )
    Path("table.txt").write_text("0.5")
    Path("out").mkdir()
    wrappers = [
        {"bonus.Bonus": {"table": "table.txt", "log_file": "out/steps"}},
        {"stable_baselines3.common.monitor.Monitor": {"filename": "out/episodes"}},
    ]
    settings = [f"env_wrapper:{wrappers}", "n_envs:1", "--env-kwargs", "out_dir:out"]
    assert vepm("train", *on_corridor, *settings, "--run-dir", "run")[0] == 0
    lengths = np.loadtxt("out/episodes.monitor.csv", delimiter=",", skiprows=2)[:, 1]
    assert 400 - 8 < lengths.sum() <= 400  # evaluation has not written over training's record
    shutil.rmtree("out")
    Path("out").mkdir()

    write_module("bonus", BONUS)
    assert "pass --gym-packages bonus" in vepm("evaluate", "run", "--gym-packages", "hall")[2]
    assert "pass --gym-packages bonus" in vepm("train", "--run-dir", "run")[2]
    assert "bonus" not in sys.modules
    _, out, _ = vepm("evaluate", "run", "--json", "--gym-packages", "hall", "bonus")
    assert json.loads(out)[0]["mean_return"] == load_run("run").result["scores"][0]["mean_return"]
    env = load_run("run").make_env()
    env.reset()
    assert env.step(0)[1] == 0.5
    assert vepm("train", "--trained-agent", "run", "-n", 20)[0] == 0
    assert list(Path("out").iterdir()) == []


def test_a_run_observes_only_the_features_found(vepm):
    found = {"features": ["angle", "spin"], "all_features": ["x", "speed", "angle", "spin"]}
    Path("found.json").write_text(json.dumps(found), encoding="utf-16")  # as PowerShell's > does
    flags = ["--env", "CartPole-v1", "-n", 32, "--features", "found.json", "--run-dir", "run"]
    assert (
        vepm("train", "--agent", "ves", *flags, "-params", "n_envs:1", "n_final_episodes:1")[0] == 0
    )
    Path("found.json").write_text('{"features": []}')
    assert "names no features" in vepm("train", "--agent", "ves", *flags)[2]
    kept, whole = (
        env.reset(seed=0)[0] for env in (load_run("run").make_env(), gym.make("CartPole-v1"))
    )
    assert np.array_equal(kept, whole[2:])


def test_running_statistics_in_a_wrapper_never_reach_a_score(vepm, corridor, on_corridor):
    command = ["train", *on_corridor, "env_wrapper:gymnasium.wrappers.NormalizeReward"]
    vepm(*command, "--run-dir", "run")
    assert load_run("run").result["scores"][0]["mean_return"] == 1
    wrapper = "env_wrapper:gymnasium.wrappers.NormalizeObservation"
    assert "normalize: true" in vepm("train", "--agent", "sac", "-params", wrapper)[2]


def test_minigrids_symbolic_view_keeps_its_bounds():
    wrapper = "minigrid.wrappers.SymbolicObsWrapper"
    env = make_env(config("MiniGrid-Empty-8x8-v0", env_wrapper=wrapper))
    assert (env.reset(seed=0)[0] <= env.observation_space.high).all()
