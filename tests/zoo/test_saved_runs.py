"""Runs that released versions stored. They must always open whole: never regenerate them."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from vepm_agents.algorithms import ALGORITHMS, settings_class
from vepm_agents.storage.archive import read_archive
from zoo import load_run
from zoo.reports.finding import find_runs
from zoo.runs.scoring import evaluate
from zoo.runs.training import train

SAVED = Path(__file__).parent / "saved_runs"
runpy.run_path(str(SAVED / "beacon.py"))
FINISHED = [run for run in find_runs([SAVED]) if run.finished]
STOPPED = [run for run in find_runs([SAVED]) if not run.finished]


def name(run):
    return run.folder.relative_to(SAVED).as_posix()


def test_every_algorithm_has_a_finished_run_and_a_stopped_one():
    for runs in (FINISHED, STOPPED):
        assert {run.config.algorithm for run in runs} == set(ALGORITHMS)


@pytest.mark.parametrize("run", FINISHED + STOPPED, ids=name)
def test_no_setting_of_an_old_run_is_left_to_todays_default(run):
    fields = settings_class(run.config.algorithm).model_fields
    assert run.config.hyperparams.keys() == fields.keys()
    assert read_archive(run.model_path)["settings"] == run.config.hyperparams
    assert run.config.model_fields_set == type(run.config).model_fields.keys()


@pytest.mark.parametrize("path", sorted(SAVED.rglob("decisions.npz")), ids=lambda p: p.parent.name)
def test_a_saved_agent_decides_as_it_did(path):
    agent, then = load_run(path.parent).agent, dict(np.load(path))
    parts = {key.removeprefix("obs."): then[key] for key in then if key.startswith("obs.")}
    obs = parts or then["obs"]  # drawn at random from the space
    actions, _ = agent.predict(obs, deterministic=True)
    np.testing.assert_allclose(actions, then["actions"], atol=1e-5)
    if "q_values" in then:
        np.testing.assert_allclose(agent.q_values(obs), then["q_values"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("run", FINISHED, ids=name)
def test_a_finished_run_scores_what_it_recorded(run):
    config, result = run.config, run.result
    assert run.agent.num_timesteps == result["timesteps"] == run.progress.index[-1]
    score = evaluate(run.agent, config, config.n_final_episodes, [config.seed, result["timesteps"]])
    assert score["mean_return"] == pytest.approx(result["scores"][0]["mean_return"])
    assert score["mean_length"] == pytest.approx(result["scores"][0]["mean_length"], rel=0.05)


@pytest.mark.parametrize("stopped", STOPPED, ids=name)
def test_a_stopped_run_resumes(stopped, tmp_path):
    run = load_run(shutil.copytree(stopped.folder, tmp_path / "run"))
    assert f"Resuming from step {stopped.agent.num_timesteps:,}." in train(run)
    assert run.agent.num_timesteps == run.config.n_timesteps
    assert run.progress.index[: len(stopped.progress)].equals(stopped.progress.index)
