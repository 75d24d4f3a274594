"""`zoo.evaluate`, `zoo.enjoy` and `zoo.plot`."""

import json
import re
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from zoo.recipes import Recipe
from zoo.runs.scoring import evaluate

RED_BOXES = "vepm/2RDO-8x8-RedBoxes-v0"


class AlongTheWall:
    """Goes east to the wall, then south: a shortest path in Two Rooms."""

    num_timesteps = 0

    def __init__(self, env_id):
        env = gym.make(env_id)
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def predict(self, obs, deterministic):
        facing_the_wall = (obs[:, -2, 1] == (10, 0, 0)).all(axis=1)
        return np.where(facing_the_wall, 1, 2), None


def test_scores_of_a_known_policy():
    config, agent = Recipe("ves").config(), AlongTheWall(RED_BOXES)
    score = evaluate(agent, config, 7, seed=0, env_id=RED_BOXES)
    assert [score[k] for k in ("steps_to_goal", "optimal_steps", "mean_return")] == [8, 8, 1]

    score = evaluate(agent, config, 200, seed=0, env_id="vepm/2RDO-8x8-Hazards-v0")
    success = score["success_rate"]
    assert 0 < success < 1
    assert score["mean_length"] < 8
    assert score["steps_to_goal"] == pytest.approx(8 * success + 50 * (1 - success))


def test_an_env_with_no_time_limit_is_cut_off(vepm, tiny):
    flags = ["--agent", "ves", "--env", "CliffWalking-v1", *tiny, "eval_max_steps:7"]
    status, out, _ = vepm("train", *flags)
    assert (status, "2 episodes had no time limit" in out) == (0, True)


def test_evaluate_covers_every_combination(vepm, finished_run):
    flags = [
        "--env",
        RED_BOXES,
        "--budget",
        0,
        5,
        "--rule",
        "random",
        "best_first",
        "--episodes",
        3,
    ]
    scores = json.loads(vepm("evaluate", finished_run.folder, *flags, "--json")[1])
    assert [(s["env"], s["search_rule"], s["search_budget"], s["episodes"]) for s in scores] == [
        (RED_BOXES, rule, budget, 3) for rule in ("random", "best_first") for budget in (0, 5)
    ]
    rows = vepm("evaluate", finished_run.folder, *flags)[1].splitlines()[1:]
    assert [row.split()[3] for row in rows] == [f"{s['steps_to_goal']:.2f}" for s in scores]


@pytest.mark.parametrize("command", ["evaluate", "enjoy"])
def test_a_world_or_folder_that_does_not_fit_is_refused(vepm, finished_run, command):
    status, _, err = vepm(command, finished_run.folder, "--env", "vepm/2RDO-16x16-RedBalls-v0")
    assert (status, "does not have the observations" in err) == (2, True)
    assert "not a run" in vepm(command, ".")[2]


def test_enjoy_writes_a_gif_with_or_without_the_values(vepm, finished_run):
    command = ["enjoy", finished_run.folder, "--episodes", 1, "--env-kwargs", "max_episode_steps:4"]
    assert vepm(*command, "--gif", "plain.gif")[0] == 0
    assert vepm(*command, "--gif", "values.gif", "--show-values")[0] == 0
    with Image.open("plain.gif") as plain, Image.open("values.gif") as values:
        assert plain.n_frames == values.n_frames == 5
        assert values.width > plain.width == 256


def test_enjoy_plays_in_a_window(vepm, finished_run, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    status, out, _ = vepm("enjoy", finished_run.folder, "--episodes", 2, "--fps", 1000)
    assert (status, out.count("Episode")) == (0, 2)


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_plot_draws_the_mean_and_interval_over_seeds(vepm, finished_run, suffix, start):
    tag, values = "steps_to_goal/2RDO-8x8-RedBalls-v0", [10.0, 12.0, 17.0]
    for seed, value in enumerate(values):
        folder = Path(shutil.copytree(finished_run.folder, f"runs/{seed}"))
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"seed": seed, "agent": r"_$\x$"}))
        pd.DataFrame({"step": [5], tag: [value]}).to_csv(folder / "progress.csv", index=False)
    Path("runs/config.json").write_text("another program's")
    assert vepm("plot", "-o", f"figure.{suffix}")[0] == 0
    assert Path(f"figure.{suffix}").read_bytes().startswith(start)
    [row] = pd.read_csv("figure.csv").itertuples()
    assert (row.panel, row.line, row.mean, row.seeds, row.optimum) == (tag, r"_$\x$", 13, 3, 8)
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("progress.csv", "step;eval/mean_reward\n0;1", "progress.csv is damaged .it needs commas"),
        ("progress.csv", "step,eval/mean_reward\n0,#DIV/0!", "progress.csv is damaged"),
        ("progress.csv", "step,eval/mean_reward\n", "no values to draw"),
        ("result.json", '{"format_version": 1}', "result.json is damaged"),
        ("result.json", '{"format_version": 2}', "result.json has format version 2"),
        ("config.json", '{"format_version": 1, "agent"', "config.json is damaged"),
    ],
)
def test_a_damaged_file_of_a_run_is_named(vepm, finished_run, name, content, message):
    (Path(shutil.copytree(finished_run.folder, "runs")) / name).write_text(content)
    status, _, err = vepm("plot")
    assert status == 2
    assert re.search(message, err)
