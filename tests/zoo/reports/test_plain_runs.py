"""`plot` and `compare` on what plain Stable-Baselines3 leaves behind."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.monitor import Monitor, load_results

HEADER = '#{"t_start": 1.5, "env_id": "Env-v0"}\nr,l,t\n'


def train(folder, logger=False, evaluation=False):
    envs = make_vec_env("CartPole-v1", 3, seed=0, monitor_dir=f"{folder}/monitor")
    agent, callback = A2C("MlpPolicy", envs, n_steps=50, seed=0), None
    if logger:
        agent.set_logger(configure(folder, ["csv"]))
    if evaluation:
        tested = Monitor(gym.make("CartPole-v1"), f"{folder}/eval")
        callback = EvalCallback(tested, n_eval_episodes=2, eval_freq=100, log_path=folder)
    agent.learn(600, callback, log_interval=1)
    for each in envs, agent.logger, *([callback.eval_env] if evaluation else []):
        each.close()
    return agent, callback


def monitor(path, returns, length=10):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows = (f"{value},{length},{time}\n" for time, value in enumerate(returns))
    Path(path).write_text(HEADER + "".join(rows))


def test_several_envs_monitor_files_are_one_run(compared, plotted):
    agent, _ = train("a2c")
    [row] = compared("a2c")[0].itertuples()
    episodes = load_results("a2c/monitor")
    assert (row.env, row.agent, row.seeds, row.steps) == ("CartPole-v1", "a2c", 1, sum(episodes.l))
    assert row.mean == pytest.approx(np.mean([each["r"] for each in agent.ep_info_buffer]))
    assert plotted("a2c").step.tolist() == episodes.l.cumsum().tolist()


@pytest.mark.parametrize("logger", [True, False])
def test_evaluations_come_first_and_are_not_training_episodes(compared, plotted, logger):
    agent, callback = train("a2c", logger, evaluation=True)
    [row] = compared(".")[0].itertuples()
    assert (row.steps, row.mean, row.tag) == (600, callback.last_mean_reward, "eval/mean_reward")
    assert plotted(".")["mean"].tolist() == np.mean(callback.evaluations_results, 1).tolist()
    trained = compared(".", "--tag", "rollout/ep_rew_mean")[0]["mean"].item()
    assert trained == pytest.approx(np.mean([each["r"] for each in agent.ep_info_buffer]))


@pytest.mark.parametrize(
    ("names", "rows"),
    [
        (["ppo_seed0/", "ppo_seed42/", "dqn_seed0/"], {"ppo_seed*": 2, "dqn_seed0": 1}),
        (["PPO_1/", "PPO_2/"], {"PPO_*": 2}),
        ([f"ppo/Env-v0_{run}/{env}." for run in "12" for env in "01"], {"Env-v0_*": 2}),
        (["a/0/", "a/1/", "b/0/logs/", "b/1/logs/"], {"a/*": 2, "b/*/logs": 2}),
        (["x/seed0.", "x/seed1."], {"seed*": 2}),
        (["x/ppo.", "x/dqn."], {"ppo": 1, "dqn": 1}),
        (["batch_64/", "batch_65/"], {"batch_64": 1, "batch_65": 1}),
        (["batch/64/", "batch/128/"], {"batch/64": 1, "batch/128": 1}),
        (["before/seed0/", "after/seed0/"], {"before/seed0": 1, "after/seed0": 1}),
        (["x/train/", "x/eval/", "x/test."], {"x": 1}),
        (["test_lr/", "evaluator/"], {"test_lr": 1, "evaluator": 1}),
    ],
)
def test_paths_say_which_runs_are_seeds_of_one_another(compared, names, rows):
    for name in names:
        monitor(f"logs/{name}monitor.csv", [1, 2])
    assert compared("logs")[0].set_index("agent").seeds.to_dict() == rows


def test_a_seed_that_stopped_early_is_left_out_but_not_one_with_long_episodes(compared):
    monitor("logs/seed0/monitor.csv", [1] * 100)
    monitor("logs/seed1/monitor.csv", [3] * 2, length=400)
    monitor("logs/seed2/monitor.csv", [50] * 10)
    monitor("logs/seed3/monitor.csv", [])
    assert compared("logs")[0][["seeds", "unfinished", "mean"]].values.tolist() == [[2, 2, 2]]


def test_a_log_that_starts_again_or_ends_in_half_a_row(plotted):
    Path("monitor.csv").write_text(HEADER + "1,10,5\n3,10,6\n8,10,1\n99,1")
    assert plotted(".")[["step", "mean"]].values.tolist() == [[10, 1], [20, 2], [30, 4]]
    Path("progress.csv").write_text(
        'note,rollout/ep_rew_mean,time/total_timesteps\n"a",1,50\n,2,100\n,3,50\n'
    )
    assert plotted(".")[["step", "mean"]].values.tolist() == [[50, 1], [100, 2], [150, 3]]


def test_a_plain_run_joins_ours_on_its_env(write_run, compared, plotted):
    write_run("ours", curves={"step": [9], "eval/mean_reward": [1], "rollout/ep_rew_mean": [0]})
    Path("theirs").mkdir()
    Path("theirs/progress.csv").write_text("rollout/ep_rew_mean,time/total_timesteps\n2,50\n")
    Path("theirs/config.json").write_text(json.dumps({"learning_rate": 0.1}))
    assert compared(".")[0].env.tolist() == ["Env-v0", "unknown env"]
    table, out = compared(".", "--assume-env", "Env-v0")
    assert (table.agent.tolist(), "training" in out) == (["theirs", "qvi"], True)
    assert set(plotted(".", "--assume-env", "Env-v0").panel) == {"rollout/ep_rew_mean\nEnv-v0"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("progress.csv", "time/total_timesteps;x\n1;2", "needs commas"),
        ("progress.csv", "time/total_timesteps,rollout/ep_rew_mean\n1,#REF!", "#REF!"),
        ("monitor.csv", "r,l,t\n1,1,1", "first line must be the header"),
        ("monitor.csv", HEADER + "1,x,1", "cannot read monitor.csv"),
        ("monitor.csv", HEADER + "1,1,1\nnan,1,2", "episode 2 has no finite r"),
        ("monitor.csv", HEADER + "1,5,1,0,25", "does not match length"),
        ("evaluations.npz", "text", "cannot read evaluations.npz"),
        ("notes.txt", "", "there is no run"),
    ],
)
def test_what_cannot_be_read_is_named(vepm, name, content, message):
    Path(name).write_text(content)
    status, _, err = vepm("compare", ".")
    assert (status, message in err) == (2, True)
