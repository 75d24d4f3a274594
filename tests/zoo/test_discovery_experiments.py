import pandas as pd

from zoo.experiments import discovery_envs, discovery_logs
from zoo.experiments._logs import RELEVANT, simulated_log
from zoo.experiments._recovery import EXACT, FALSE_FIND, SILENTLY_WRONG, judged
from zoo.lab import Lab
from zoo.runs.workers import Workers


def test_an_answer_is_judged_against_the_truth():
    log, keys = simulated_log("white noise", 2000, seed=0), (EXACT, FALSE_FIND, SILENTLY_WRONG)
    for truth, expected in [
        (RELEVANT, [True, False, False]),
        (RELEVANT[:2], [False, True, True]),
        ([*RELEVANT, "noise_0"], [False, False, True]),
    ]:
        row = judged(log, truth, truth)
        assert [row[key] for key in keys] == expected


def test_the_worst_kind_of_log_decides_each_claim():
    counts = {FALSE_FIND: [0, 4], SILENTLY_WRONG: [3, 0], discovery_logs.SETTLED: [100, 89]}
    claims = discovery_logs.check_claims(pd.DataFrame(counts), 100)
    assert [claim.verdict for claim in claims] == ["not held", "held", "not held"]


def test_the_report_names_the_envs_that_it_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(discovery_envs, "find_spec", lambda package: package != "mujoco")
    monkeypatch.setattr(Lab, "map", lambda _, measure, cases: [measure(*case) for case in cases])
    lab = Lab("discovery", tmp_path, range(1), True, Workers(1))
    discovery_envs.run(lab)
    discovery_logs.run(lab)
    report = lab.write_report("").read_text()
    assert "Hopper-v5 needs mujoco" in report
    assert "| Pendulum-v1 |" in report
    assert "| all at once |" in report
