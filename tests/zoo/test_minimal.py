"""The `minimal` recipe through the command line, and the experiments on it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from vepm_agents.minimal.settings import MinimalSettings
from zoo import load_run
from zoo.experiments import _minimal, any_env, distractors, lifelong, planning_gain, selection
from zoo.recipes import Recipe
from zoo.runs.envs import for_evaluation

BRIEF = ["-n", 1280, "--hyperparams", "eval_freq:1280", "eval_envs:[]"]
NOISE = np.linspace(0, 0.01, 10)


def test_relevance_shows_in_tensorboard_and_in_discover(vepm, cheap_experiments):
    assert vepm("train", "--agent", "minimal", "--run-dir", "run", *BRIEF)[0] == 0
    events = EventAccumulator("run").Reload()
    kept = len(load_run("run").agent.relevance().features)
    assert events.Scalars("relevance/inputs_kept")[-1].value == kept
    assert events.Images("relevance/map")[-1].step == 1280
    status, out, _ = vepm("discover", "--run", "run", "--graph", "map.png")
    assert (status, f"{kept} of 64 inputs kept" in out.splitlines()) == (0, True)
    assert Path("map.png").exists()


def test_discover_refuses_an_agent_with_nothing_to_show(vepm):
    run = Path(__file__).parent / "saved_runs/format_1/dqn"
    assert "holds a dqn agent" in vepm("discover", "--run", run)[2]


@pytest.mark.parametrize(
    ("step", "cycle", "task"),
    [(0, False, 0), (19, False, 0), (20, False, 1), (99, False, 1), (60, True, 0)],
)
def test_evaluation_follows_a_task_sequence(step, cycle, task):
    tasks = [{"n_obstacles": 1}, {"n_obstacles": 2}]
    wrapper = {"TaskSequence": {"tasks": tasks, "steps_per_task": [10, 20], "cycle": cycle}}
    config = Recipe("minimal").config({"env_wrapper": [wrapper], "n_envs": 2})
    assert for_evaluation(config, step).env_wrapper[0]["TaskSequence"]["tasks"] == [tasks[task]]
    assert for_evaluation(config, step, ["n_obstacles"]).env_wrapper[0]["TaskSequence"][
        "tasks"
    ] == [{}]


def test_recovery_needs_two_good_evaluations_in_a_row():
    class Logged:
        progress = pd.DataFrame({"eval/mean_reward": [1, 0.2, 1, 0, 1, 1, 0]}, range(0, 7000, 1000))

    assert list(lifelong.recovery(Logged, 1000, 6000).values()) == [1, 0.2, 3, 1]
    assert list(lifelong.recovery(Logged, 1000, 4000).values()) == [1, 0.2, 3, 0]


def verdicts(claims):
    return [claim.verdict for claim in claims]


def test_verdicts_follow_the_data():
    def returns(shifted):
        scores = {"as trained": NOISE - 70, "shifted": NOISE + shifted}
        return pd.DataFrame(scores | {"distractors read": int(shifted < -80)})

    assert verdicts(distractors.check_claims("Acrobot-v1", returns(-71))) == ["held"] * 3
    assert verdicts(distractors.check_claims("CartPole-v1", returns(-99))) == ["not held"] * 3
    checked = [any_env.check("", env, NOISE - 70) for env in ("Acrobot-v1", "Taxi-v4")]
    assert verdicts(checked) == ["held", "not held"]

    def race(cost, got_there=True):
        costs = dict.fromkeys(["thousand steps", "seconds"], NOISE + cost)
        return pd.DataFrame(costs | {"got there": got_there})

    assert verdicts(selection.check_race("", "", race(1), race(3))) == ["held"] * 2
    assert verdicts(selection.check_race("", "", race(2), race(3))) == ["not held"] * 2
    assert verdicts(selection.check_race("", "", race(1, False), race(3))) == ["unclear"] * 2

    def gains(gain):
        table = pd.DataFrame(dict.fromkeys(["half-way", "at the end"], NOISE + gain))
        return dict.fromkeys(_minimal.CLASSIC, table)

    assert verdicts(planning_gain.check_claims(gains(3))) == ["held"] * 3
    assert verdicts(planning_gain.check_claims(gains(-3))) == ["not held"] * 3


def test_the_recipe_has_one_setting_for_every_env():
    envs = [*_minimal.TASKS, _minimal.SQUIRREL, _minimal.HAZARDS]
    for hyperparams in (Recipe("minimal").config({"env": env}).hyperparams for env in envs):
        assert hyperparams | {"gamma": 0.99} == MinimalSettings().model_dump()


def test_the_quick_experiments_write_their_reports(vepm, cheap_experiments, monkeypatch):
    monkeypatch.setattr(lifelong, "AGENTS", ("minimal", "ppo"))
    monkeypatch.setattr(distractors, "AGENTS", ("minimal", "dqn"))
    monkeypatch.setattr(any_env, "AGENTS", ("minimal",))
    monkeypatch.setattr(planning_gain, "ENVS", ("Acrobot-v1",))
    for module in (any_env, distractors):
        monkeypatch.setattr(module, "CLASSIC", ("CartPole-v1",))
    few = {"CartPole-v1": _minimal.Task(2, 0), "Absent-v0": _minimal.Task(2, 0, package="absent")}
    monkeypatch.setattr(any_env, "TASKS", few)
    names = ["any-env", "selection", "distractors", "planning-gain", "lifelong"]
    assert vepm("reproduce", *names, "--quick", "--seeds", 1, "--output", "out")[0] == 0
    report = Path("out/report.md").read_text()
    assert re.findall("^## (.*)", report, re.MULTILINE) == names
    assert "skipped: absent is not installed" in report
    linked = re.findall(r"\]\((.*?)\)", report)
    assert sorted(linked) == sorted(p.name for p in Path("out").glob("*.[pc][ns][gv]"))
