import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from vepm_agents.tabular import planning_loss as tabular_planning_loss
from vepm_agents.tabular import sampled_model
from zoo.experiments import _squirrel, planning_loss, planning_time, sample_efficiency, value_loss

NOISE = np.linspace(0, 0.01, 5)
NAMES = ["value-loss", "planning-loss", "planning-time", "sample-efficiency"]


def verdicts(claims):
    return [claim.verdict for claim in claims]


def test_quick_experiments_write_their_figures_and_claims(vepm, cheap_experiments):
    assert vepm("reproduce", *NAMES, "--quick", "--output", "out")[0] == 0
    report = Path("out/report.md").read_text()
    assert re.findall("^## (.*)", report, re.MULTILINE) == NAMES
    assert len(re.findall(r"\| (held|not held|unclear) \|", report)) == 6 + 6 + 2 + 10
    assert sorted(path.stem for path in Path("out").glob("*.png")) == sorted(NAMES)
    final = pd.read_csv("out/sample-efficiency.csv").query("world == 'Det' and episodes == 60")
    assert final.set_index("model")["mean"].round().to_dict() == {"m4": 10, "auto": 10, "m7": 0}


def test_the_optimal_returns_match_a_separate_implementation():
    optima = [sample_efficiency.optimal_return(world, quick=False) for world in ("Det", "Stoch")]
    assert optima == pytest.approx([10, 5.27], abs=0.005)


def test_m4s_loss_in_the_world_is_its_loss_in_m4():
    m4 = _squirrel.models("Stoch", quick=True)["m4"]
    largest, mean = tabular_planning_loss(m4, sampled_model(m4, 3, seed=7), _squirrel.GAMMA)
    measured = planning_loss.measure(7, quick=True).query("model == 'm4' and samples == 3")
    assert largest > 0
    assert measured["loss"].tolist() == pytest.approx([largest, mean, largest], abs=1e-6)


def test_value_loss_verdicts_follow_the_data():
    losses = {f"m{i}": 5.0 * (i < 4) for i in range(1, 8)}
    assert verdicts(value_loss.check_claims("", losses)) == ["held"] * 2
    assert verdicts(value_loss.check_claims("", losses | {"m2": 0, "m6": 1e-5})) == ["not held"] * 2


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ((1, 2, 3, 4), ["held", "held"]),
        ((1, 2, 5, 4), ["held", "not held"]),
        ((3, 2, 2, 4), ["not held", "held"]),
    ],
)
def test_ordering_verdicts_follow_the_data(costs, expected):
    table = pd.DataFrame(np.outer(1 + NOISE, costs), columns=_squirrel.EQUIVALENT)
    assert verdicts(planning_time.check_claims(table)) == expected
    assert verdicts(planning_loss.check_claims("", table.rename_axis("seed"), "")) == expected


def test_sample_efficiency_verdicts_follow_the_data():
    def judge(m4, auto, m7, m7_long):
        lines = [("m4", 10, m4), ("auto", 10, auto), ("m7", 10, m7), ("m7", 99, m7_long)]
        rows = [
            [model, length, length * is_end, seed, (final + noise) * is_end]
            for model, length, final in lines
            for is_end in (0, 1)
            for seed, noise in enumerate(NOISE)
        ]
        tests = pd.DataFrame(rows, columns=["model", "length", "episodes", "seed", "return"])
        return [v == "held" for v in verdicts(sample_efficiency.check_claims("", tests, 10))]

    assert judge(9, 9, 0, 9) == [True] * 5
    assert judge(9, 1, 0, 5) == [True, False, True, False, False]
    assert judge(5, 9, 9, 9) == [False, False, False, True, True]
