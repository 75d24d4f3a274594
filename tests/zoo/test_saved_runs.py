"""Runs that released versions stored. They must always open whole: never regenerate them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from vepm_agents.algorithms import ALGORITHMS
from zoo import load_run
from zoo.runs.folder import find_runs
from zoo.runs.scoring import evaluate
from zoo.runs.training import train

SAVED = Path(__file__).parent / "saved_runs"
FINISHED = [run for run in find_runs([SAVED]) if run.finished]
STOPPED = [run for run in find_runs([SAVED]) if not run.finished]


def name(run):
    return run.folder.relative_to(SAVED).as_posix()


def test_every_algorithm_has_one():
    assert {run.config.algorithm for run in FINISHED} == set(ALGORITHMS)
    assert STOPPED


@pytest.mark.parametrize("run", FINISHED, ids=name)
def test_a_finished_run_scores_what_it_recorded(run):
    config, result = run.config, run.result
    assert run.agent.num_timesteps == result["timesteps"] == run.progress.index[-1]
    score = evaluate(run.agent, config, config.n_final_episodes, [config.seed, result["timesteps"]])
    assert score["mean_return"] == pytest.approx(result["scores"][0]["mean_return"])
    assert score["mean_length"] == pytest.approx(result["scores"][0]["mean_length"], rel=0.05)
    with np.load(run.folder / "decisions.npz") as then:  # on random observations, when it was saved
        assert np.array_equal(
            run.agent.predict(then["obs"], deterministic=True)[0], then["actions"]
        )


@pytest.mark.parametrize("stopped", STOPPED, ids=name)
def test_a_stopped_run_resumes(stopped, tmp_path):
    run = load_run(shutil.copytree(stopped.folder, tmp_path / "run"))
    assert train(run) == [f"Resuming from step {stopped.agent.num_timesteps:,}."]
    assert run.agent.num_timesteps == run.config.n_timesteps
    assert run.progress.index[: len(stopped.progress)].equals(stopped.progress.index)
