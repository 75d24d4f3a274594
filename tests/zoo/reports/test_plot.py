"""`vepm plot`."""

import re
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")]
)
def test_the_mean_and_its_band_are_drawn(vepm, write_run, suffix, start):
    for seed, value in enumerate([10, 12, 17]):
        curves = {"step": [5], "eval/steps_to_goal": [value]}
        write_run(f"runs/{seed}", seed, curves=curves, optimum=8, agent=r"_$\x$")
    Path("runs/config.json").write_text("another program's")
    assert vepm("plot", "-o", f"figure.{suffix}")[0] == 0
    assert Path(f"figure.{suffix}").read_bytes().startswith(start)
    assert pd.read_csv("figure.csv").values.tolist() == [
        ["eval/steps_to_goal\nEnv-v0", r"_$\x$", 5, 13, 10, 17, 3, 8]
    ]


@pytest.mark.parametrize("n_seeds", [2, 6])
def test_bands_stay_within_the_possible_values_and_seeds_can_be_shown(write_run, plotted, n_seeds):
    for seed in range(n_seeds):
        write_run(f"runs/{seed}", seed, score=float(seed > 0))
    table = plotted("--show-seeds").query("step == 100")
    [band] = table[table.run.isna()].itertuples()
    assert 0 <= band.low < band.mean < band.high <= 1
    assert table.dropna(subset="run")["mean"].tolist() == [0] + [1] * (n_seeds - 1)


def test_seeds_that_log_at_their_own_steps_are_all_in_every_point(write_run, plotted):
    write_run("runs/0", 0, curves={"step": [0, 10, 30], "eval/mean_reward": [0, 10, 30]})
    write_run("runs/1", 1, curves={"step": [5, 20], "eval/mean_reward": [105, 120]})
    assert plotted()[["step", "mean", "seeds"]].values.tolist() == [
        [5, 55, 2],
        [10, 60, 2],
        [20, 70, 2],
    ]


@pytest.mark.parametrize("tag", ["eval/steps_to_goal", "steps_to_goal/CartPole-v0"])
def test_an_old_run_whose_success_is_survival_shows_its_return(write_run, plotted, tag):
    write_run("runs/old", curves={"step": [0, 9], tag: [1000] * 2, "eval/mean_reward": [9, 500]})
    assert plotted()["mean"].tolist() == [9, 500]


def test_an_agent_that_never_reaches_the_goal_shares_its_rivals_panel(write_run, plotted):
    for agent, steps in ("lost", 50), ("found", 8):
        curves = {"step": [0, 9], "eval/steps_to_goal": [50, steps], "eval/mean_reward": [0, 0]}
        write_run(f"runs/{agent}", curves=curves, agent=agent)
    assert set(plotted().panel) == {"eval/steps_to_goal\nEnv-v0"}


def test_two_envs_share_only_a_test_worlds_panel(write_run, plotted):
    for env in "A-v0", "B-v0":
        write_run(f"runs/{env}", curves={"step": [0], "mean_return/T": [1], "x": [2]}, env=env)
    assert plotted()[["panel", "line"]].values.tolist() == [
        ["mean_return/T", "qvi env=A-v0"],
        ["mean_return/T", "qvi env=B-v0"],
    ]
    assert plotted("--tag", "x").panel.tolist() == ["x\nA-v0", "x\nB-v0"]


def test_only_a_named_file_or_an_earlier_plot_is_replaced(vepm, write_run):
    write_run("runs/0")
    theirs = ["results.csv", "curves.png"]
    for name in [*theirs, "results.png"]:
        Path(name).write_text("mine")
    for _ in range(2):
        assert vepm("plot", "-o", "results.png")[1] == "Wrote results.png and results-1.csv\n"
        assert vepm("plot")[1] == "Wrote curves-1.png and curves-1.csv\n"
    assert [Path(name).read_text() for name in theirs] == ["mine", "mine"]
    assert vepm("plot", "-o", "runs/0/progress.png")[1].endswith("progress-1.csv\n")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("progress.csv", "step;eval/mean_reward\n0;1", "progress.csv is damaged .it needs commas"),
        ("progress.csv", "step,eval/mean_reward\n0,#DIV/0!", "progress.csv is damaged"),
        ("progress.csv", "step,eval/mean_reward\n", "no values to draw"),
        ("result.json", '{"format_version": 1}', "result.json is damaged"),
        ("result.json", '{"format_version": 99}', "result.json has format version 99"),
        ("config.json", '{"format_version": 1, "agent"', "config.json is damaged"),
        ("config.json", "", "config.json is damaged"),
    ],
)
def test_a_damaged_file_of_a_run_is_named(vepm, write_run, name, content, message):
    (write_run("runs") / name).write_text(content)
    status, _, err = vepm("plot")
    assert status == 2
    assert re.search(message, err)
