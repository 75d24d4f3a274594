import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from zoo.experiments import compounding, transfer
from zoo.lab import Lab
from zoo.runs.workers import Workers
from zoo.statistics import Verdict, above, all_of, below, estimate

NOISE = np.linspace(0, 0.1, 10)


@pytest.mark.parametrize(
    ("samples", "verdict"),
    [
        ([5, 6, 7], "held"),
        ([-5, -6, -7], "not held"),
        ([0, 0], "not held"),
        ([-1, 9], "unclear"),
        ([9], "unclear"),
    ],
)
def test_a_verdict_needs_the_whole_interval(samples, verdict):
    assert above(estimate(samples), 0) == below(estimate(-np.array(samples)), 0) == verdict


def test_the_worst_part_decides_a_joint_verdict():
    assert all_of(Verdict) == "not held"
    assert all_of([Verdict.HELD, Verdict.UNCLEAR]) == "unclear"


def test_transfer_verdicts_follow_the_data():
    def verdicts(**elsewhere):
        steps = {
            agent: pd.DataFrame(
                {w: NOISE + (8 if w == "BlueBalls" else value) for w in transfer.WORLDS}
            )
            for agent, value in elsewhere.items()
        }
        return [claim.verdict for claim in transfer.check_claims("8x8", steps, 8)]

    assert verdicts(reg=50, ves=25, ves_me=8) == ["held"] * 7
    assert verdicts(reg=8, ves=25, ves_me=50) == ["held"] + ["not held"] * 6


def test_compounding_verdicts_follow_the_data():
    steady = pd.DataFrame(dict.fromkeys((20, 40, 80), NOISE + 20))
    worsening = pd.DataFrame({budget: NOISE + budget for budget in (20, 40, 80)})
    for tables, verdict in [((worsening, steady), "held"), ((steady, worsening), "not held")]:
        assert [c.verdict for c in compounding.check_claims("", *tables, 20)] == [verdict] * 2


def test_quick_experiments_write_one_report_with_its_figures_and_data(vepm, cheap_experiments):
    flags = ["--quick", "--seeds", 1, "--workers", 1, "--output", "out"]
    assert vepm("reproduce", "transfer", "compounding", *flags)[0] == 0
    report = Path("out/report.md").read_text()
    assert re.findall("^## (.*)", report, re.MULTILINE) == ["transfer", "compounding"]
    assert report.count("| unclear |") == 14 + 6  # one seed gives no interval
    linked = re.findall(r"\]\((.*?)\)", report)
    assert sorted(linked) == sorted(p.name for p in Path("out").glob("*.[pc][ns][gv]"))

    status, out, _ = vepm("reproduce", "compounding", *flags)
    assert (status, "0 to train" in out) == (0, True)
    assert Path("out/report.md").read_text() == report


def test_an_unknown_experiment_is_refused(vepm):
    assert "nearest is 'transfer'" in vepm("reproduce", "transfers")[2]


def test_a_report_replaces_its_own_files_and_none_of_the_users(tmp_path):
    theirs = {name: f"my {name}" for name in ("report.md", "a.png", "a.csv", "b.csv")}
    for name, text in theirs.items():
        (tmp_path / name).write_text(text)
    for value in 1, 2:
        lab, data = Lab("x", tmp_path, range(1), False, Workers(1)), pd.DataFrame({"v": [value]})
        lab.add_figure("a", Figure(), data, "A.")
        lab.add_table("b", data, data, "B.")
        report = lab.write_report("What.")
        with report.open("a") as file:
            file.write(f"## My notes\nnote {value}\n")

    assert {name: (tmp_path / name).read_text() for name in theirs} == theirs
    assert len(list(tmp_path.iterdir())) == 2 * len(theirs)
    assert re.findall(r"\]\((.*?)\)", report.read_text()) == ["a-1.png", "a-1.csv", "b-1.csv"]
    assert (tmp_path / "b-1.csv").read_text() == "v\n2\n"
    assert re.findall(r"note \d", lab.write_report("What.").read_text()) == ["note 1", "note 2"]
