from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

from zoo.experiments import _logged_tasks as tasks
from zoo.experiments import offline


def test_a_quick_run_reports_each_log_and_names_those_it_skipped(
    vepm, cheap_experiments, monkeypatch
):
    cases = {
        "cart": offline.Case(tasks.Cart, 1200, all_features=True),
        offline.LARGE: offline.Case(tasks.Sepsis, 20_000, needs="not_a_package"),
    }
    monkeypatch.setattr(offline, "CASES", cases)
    monkeypatch.setattr(tasks, "_N_ROLLOUTS", 200)
    assert vepm("reproduce", "offline", "--quick", "--workers", 1, "--output", "out")[0] == 0
    assert f"not installed: {offline.LARGE}" in Path("out/report.md").read_text()
    logs = pd.read_csv("out/offline.csv")
    assert (logs["true value"] > logs["logged"]).tolist() == [True, True]


def test_squirrels_logs_have_the_exact_value_of_their_policy():
    task = tasks.Squirrel()
    table = task.table(3000, seed=0)
    returns = task.gamma ** table.groupby("episode").cumcount() * table["reward"]
    assert returns.sum() / 3000 == pytest.approx(task.value(task.behaviour), abs=0.03)


@pytest.mark.skipif(not find_spec("icu_sepsis"), reason="icu-sepsis is optional")
def test_icu_sepsis_has_its_published_values():
    task = tasks.Sepsis()
    assert (task.value(task.behaviour), task.optimum()) == pytest.approx((0.78, 0.875), abs=0.005)
    assert task.table(5000, seed=0)["reward"].sum() / 5000 == pytest.approx(0.78, abs=0.02)
