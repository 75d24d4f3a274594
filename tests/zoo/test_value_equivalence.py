import json

import numpy as np
import pandas as pd
import pytest

from zoo import load_run
from zoo.experiments import _model_learning as ve
from zoo.experiments import ve_linear, ve_neural, ve_polytope
from zoo.lab import Lab
from zoo.recipes import FOLDER, Recipe
from zoo.runs.workers import Outcome

SEEDS = range(10)


class InThisProcess:
    def run(self, tasks, title):
        return [Outcome(task()) for task in tasks]


def lines(xs, **heights):
    """A table like `by_line`'s. A height is a number or a function of x."""
    index = pd.MultiIndex.from_product([xs, SEEDS], names=["x", "seed"])
    noise = np.random.default_rng(0).normal(0, 0.01, (len(index), len(heights)))
    rows = [[h(x) if callable(h) else h for h in heights.values()] for x, _ in index]
    return pd.DataFrame(rows + noise, index, [name.replace("_", " ") for name in heights])


def verdicts(claims):
    return [claim.verdict for claim in claims]


@pytest.mark.parametrize(
    ("suffix", "published"), [("", "tabular"), ("_linear", "linear"), ("_neural", "neural")]
)
def test_the_two_learners_differ_in_loss_and_learning_rate_only(suffix, published):
    for conf_file in None, FOLDER / "published" / f"value_equivalence_{published}.yml":
        ours, theirs = (Recipe(name + suffix, conf_file).config().flat() for name in ("ve", "mle"))
        assert {k for k in ours if ours[k] != theirs[k]} <= {"agent", "algorithm", "learning_rate"}
        assert (ours["model"], ours["n_timesteps"]) == (published, 1_000_000)


def test_a_trained_run_is_an_experiments_cell_and_catches_the_ball(vepm, same_weights):
    flags = ["--agent", "ve", "--run-dir", "run", "-n", 50_000, "--hyperparams", "rank:10"]
    assert vepm("train", *flags)[0] == 0
    assert json.loads(vepm("evaluate", "run", "--json")[1])[0]["mean_return"] > 9.5
    size = {"n_timesteps": 50_000}
    cells = [ve.Cell("", 0, "", "mle", size), ve.Cell("", 0, "", "ve", size | {"rank": 10})]
    _, (_, agent, _) = ve.fitted_agents("Catch", cells, seed=0, quick=False)
    assert same_weights(agent, load_run("run").agent)


def test_scores_are_over_the_open_states():
    optima = [ve.ExactScore(world).optimum for world in ve.FINITE_WORLDS]
    assert optima == pytest.approx([9.920399, 9.733104])


@pytest.mark.parametrize("experiment", [ve_polytope, ve_linear, ve_neural])
def test_a_quick_experiment_sets_its_scores_beside_the_published_ones(experiment, tmp_path):
    lab = Lab("ve", tmp_path, range(1), True, InThisProcess())
    experiment.run(lab)
    report = lab.write_report("").read_text()
    assert "| VE, study | MLE, study |" in report
    assert "nan" not in report
    assert (
        pd.read_csv(tmp_path / f"{experiment.__name__.split('.')[-1].replace('_', '-')}.csv")[
            "mean"
        ]
        .notna()
        .all()
    )


def test_polytope_verdicts_follow_the_data():
    def judged(**heights):
        return verdicts(ve_polytope.check_claims("Catch", lines([20, 50, 250], **heights), 10))

    assert judged(VE=9, Plain_VE=8, MLE=lambda k: k / 5, Iterated=10) == ["held"] * 3
    assert judged(VE=5, Plain_VE=4, MLE=6, Iterated=9.8) == ["not held"] * 3


def test_linear_verdicts_follow_the_data():
    def judged(converged, **heights):
        rows = lines([20, 50], **heights).melt(
            var_name="line", value_name="score", ignore_index=False
        )
        rows = rows.reset_index().assign(world="Catch", sweep="rank", converged=converged)
        return verdicts(ve_linear.check_planners("Catch", rows, rows))

    assert judged(0, VE=9, MLE=5) == ["held"] * 3
    assert judged(1, VE=5, MLE=9) == ["not held"] * 3
    scores = {
        ("usual fit", 5e-2): [9, 9.1],
        ("usual fit", 5e-5): [3, 3],
        ("long fit", 5e-5): [9, 9.1],
    }
    assert verdicts(ve_linear.check_rates(pd.DataFrame(scores))) == ["held", "not held"]


def test_neural_verdicts_follow_the_data():
    def judged(**heights):
        return verdicts(ve_neural.check_claims(lines(ve_neural.RANKS, **heights)))

    assert (
        judged(VE=lambda k: 100 - k, MLE=50, Learnt_VE=200, Long_VE=99, Long_MLE=60) == ["held"] * 6
    )
    assert judged(VE=lambda k: k, MLE=50, Learnt_VE=0, Long_VE=9, Long_MLE=9) == ["not held"] * 6
