"""`vepm compare`, its statistics, and how it and `plot` tell runs apart."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from zoo.statistics import bootstrap, bootstrap_each, interquartile_mean


@pytest.mark.parametrize("n", range(1, 12))
def test_the_interquartile_mean_is_scipys_trimmed_mean(n):
    values = np.random.default_rng(n).normal(size=n)
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25))


def test_with_many_seeds_the_interval_is_scipys():
    values = np.random.default_rng(0).exponential(size=200)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=0).confidence_interval
    assert bootstrap(values)[1:] == pytest.approx(theirs, rel=0.01)
    assert bootstrap(values[::-1]) == bootstrap(values)


@pytest.mark.parametrize("statistic", [np.mean, interquartile_mean])
@pytest.mark.parametrize("n", [5, 10])
def test_with_few_seeds_the_interval_still_holds_the_truth(n, statistic):
    _, low, high = bootstrap_each(np.random.default_rng(0).normal(size=(600, n)), statistic).T
    assert 0.9 < np.mean((low < 0) & (high > 0)) < 0.98  # plain percentiles reach 0.84 at 5 seeds


def test_rows_are_by_env_and_best_first(write_run, compared):
    scores = {0.9: [0, 1, 2, 3, 100], 0.5: [30, 31, 32, 33, 34]}
    for gamma, values in scores.items():
        for seed, score in enumerate(values):
            write_run(f"runs/{gamma}_{seed}", seed, score, hyperparams={"gamma": gamma})
    write_run("runs/other", 0, 999, env="Other-v0")
    write_run("runs/rival", 0, 25, agent="rival")
    table, out = compared()
    assert table[["env", "agent", "setting", "seeds", "mean", "iqm"]].values.tolist() == [
        ["Env-v0", "qvi", "gamma=0.5", 5, 32, 32],
        ["Env-v0", "rival", "", 1, 25, 25],
        ["Env-v0", "qvi", "gamma=0.9", 5, 21.2, 2],
        ["Other-v0", "qvi", "", 1, 999, 999],
    ]
    assert 0 <= table.mean_low[2] < 21.2 < table.mean_high[2] <= 100
    assert table.mean_low.isna().tolist() == [False, True, False, True]
    assert "One seed gives no interval" in out


def test_two_seeds_give_their_range_and_every_format_says_so(write_run, vepm):
    write_run("runs/0", 0, -1)
    write_run("runs/1", 1, -3)
    out = vepm("compare", "-o", "a/t.md", "t.tex")[1]
    for text in out, Path("a/t.md").read_text(), Path("t.tex").read_text().replace("$", ""):
        assert "-2.00 [-3.00, -1.00]" in text
        assert "only the lowest and highest" in text


def test_fewer_steps_to_the_goal_are_better(write_run, compared, vepm):
    for agent, steps in ("slow", 40), ("quick", 8):
        write_run(agent, curves={"step": [0, 9], "eval/steps_to_goal": [50, steps]}, agent=agent)
    write_run("silent", agent="silent")
    table, out = compared(".", "--tag", "eval/steps_to_goal")
    assert table[["agent", "mean"]].values.tolist() == [["quick", 8], ["slow", 40]]
    assert "no finite eval/steps_to_goal: silent" in out
    assert "nearest is 'eval/steps_to_goal'" in vepm("compare", ".", "--tag", "eval/steps")[2]


def test_unfinished_runs_are_counted_apart(write_run, compared, vepm):
    write_run("runs/1", 1, 0, finished=False)
    assert vepm("compare")[::2] == (
        2,
        f"error: no run has a final score. Left out, unfinished: {Path('runs/1')}.\n",
    )
    write_run("runs/0", 0, 5)
    assert compared()[0][["seeds", "unfinished", "mean"]].values.tolist() == [[1, 1, 5]]


def test_a_copy_of_a_seed_counts_once(write_run, compared):
    shutil.copytree(write_run("runs/0", 0, 1), "backup/0")
    write_run("runs/1", 1, 4)
    Path("runs/loop").symlink_to(Path("runs").absolute())
    table, out = compared("runs", "backup", "runs/0")
    assert table[["seeds", "mean"]].values.tolist() == [[2, 2.5]]
    assert f"copies of a seed that is counted: {Path('backup/0')}." in out


def test_linked_runs_are_found(write_run, compared):
    Path("best").mkdir()
    Path("best/one").symlink_to(write_run("runs/0").absolute())
    assert len(compared("best")[0]) == 1


@pytest.mark.parametrize(
    ("folders", "codes", "labels"),
    [
        (["before/run", "after/run"], [{}, {}], ["folder=before", "folder=after"]),
        (["runs/old", "runs/new"], [{}, {}], ["folder=old0", "folder=new0"]),
        (["a/run", "b/run"], [{}, {"m": "2"}], ["folder=a", "folder=b"]),
        (["a/run", "b/run"], [{"m": "1"}, {"m": "2"}], ["folder=a code=1", "folder=b code=2"]),
        (["runs/x", "runs/y"], [{"m": "1"}, {"m": "2"}], ["code=1", "code=2"]),
    ],
)
def test_runs_of_the_same_settings_are_never_merged(
    write_run, compared, plotted, folders, codes, labels
):
    for folder, code, score in zip(folders, codes, (1, -100), strict=True):
        for seed in 0, 1:
            write_run(f"{folder}{seed}", seed, score, code=code)
    expected = [[labels[0], 2, 1], [labels[1], 2, -100]]
    assert compared(".")[0][["setting", "seeds", "mean"]].values.tolist() == expected
    assert set(plotted(".").line) == {f"qvi {label}" for label in labels}


def test_agents_that_met_different_versions_of_an_env_say_so(write_run, compared):
    write_run("runs/a", score=3, agent="a", env_kwargs={"size": 4}, code={"env": "1", "a": "7"})
    write_run("runs/b", score=2, agent="b", env_kwargs={}, code={"env": "2"})
    assert compared()[0].setting.tolist() == ["env_kwargs.size=4 code=1", "code=2"]


def test_the_table_is_not_written_over_a_log(write_run, vepm):
    log = write_run("runs/0") / "progress.csv"
    before = log.read_text()
    assert (vepm("compare", "-o", log)[0], log.read_text()) == (2, before)
