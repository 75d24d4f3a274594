"""Tables 9 and 10 of the reproducibility study of Grimm et al.: rank-limited networks on CartPole,
with Double DQN learning from their predictions. A score is the mean return, in 100 fresh episodes,
of the checkpoint that did best in validation; *final* is that of the last checkpoint. *Learnt VE*
is ours: it is refitted to the value networks of its own earlier plans. *Long VE* and *Long MLE* are
its controls, with as many steps of fitting.
"""

import io
from typing import Any

import pandas as pd

from vepm_agents import load
from zoo.experiments import _model_learning as ve
from zoo.experiments._model_learning import Cell
from zoo.lab import Claim, Lab
from zoo.runs.scoring import evaluate

SEEDS = 3
WORLD, RANK, WIDTH = "CartPole", "rank", "value width"
RANKS, WIDTHS = (2, 4, 6, 8, 10, 12, 14, 16, 20), (32, 64, 128, 256, 500, 1000)
LOW_RANKS, LEARNT_RANKS = (2, 4, 6), (2, 3, 4)
MIDDLE_RANKS, HIGH_RANKS = (8, 10), (16, 20)
LINES = {"VE": "ve_neural", "MLE": "mle_neural"}
LOW_RANK_LINES: dict[str, tuple[str, dict[str, Any]]] = {
    "Learnt VE": ("ve_neural", {"value_set": "iterated"}),
    "Long VE": ("ve_neural", {"fit_steps": 9_000}),
    "Long MLE": ("mle_neural", {"fit_steps": 9_000}),
}

# "Original" is what the study read off the plots of Grimm et al. The cells that are left out are
# not legible in our copy of the study.
PUBLISHED = {
    RANK: ve.columns(
        (2, 4, 6, 8, 10, 16, 20),
        {
            "VE, study": (152.9, 524.2, 981.0, 994.3, 994.8, 842.7, 671.1),
            "MLE, study": (112.3, 224.7, 726.6, 927.1, 959.8, 974.2, 993.8),
            "VE, original": (180, 780, 800, 790, 800, 690, 800),
            "MLE, original": (60, 100, 400, 690, 740, 780, 800),
        },
    ),
    WIDTH: ve.columns(
        (128, 256, 500, 1000),
        {
            "VE, study": (994.8, 418.8, 980.9, 945.3),
            "MLE, study": (959.8, 994.1, 628.7, 562.6),
            "VE, original": (710, 700, 600, 650),
            "MLE, original": (800, 890, 830, 810),
        },
    ),
}


def run(lab: Lab) -> None:
    data = pd.concat(lab.map(measure, [[seed, lab.quick] for seed in lab.seeds]))
    best, final = (data[data["checkpoint"] == name] for name in ("best", "final"))
    figure, points = ve.draw_sweeps(best, "return of the best checkpoint", {WORLD: 1_000})
    lab.add_figure("ve-neural", figure, points, "Means and 95% bands; no return exceeds 1,000.")
    ve.add_sweep_tables(lab, best, WORLD, PUBLISHED, label="best")
    ve.add_sweep_tables(lab, final, WORLD, {}, label="final")
    lab.claims += check_claims(ve.by_line(best, WORLD, RANK))


def cells(quick: bool) -> list[Cell]:
    ranks = (2, 8, 16) if quick else sorted({*RANKS, *LEARNT_RANKS})
    widths, learnt_ranks = (WIDTHS[:1], LEARNT_RANKS[:1]) if quick else (WIDTHS, LEARNT_RANKS)
    found = []
    for line, recipe in LINES.items():
        found += [Cell(RANK, k, line, recipe, {"rank": k}) for k in ranks]
        found += [Cell(WIDTH, w, line, recipe, {"rank": 10, "value_width": w}) for w in widths]
    for line, (recipe, changes) in LOW_RANK_LINES.items():
        found += [Cell(RANK, k, line, recipe, {"rank": k} | changes) for k in learnt_ranks]
    return found


def measure(seed: int, quick: bool) -> pd.DataFrame:
    rows = []
    for served, agent, config in ve.fitted_agents(WORLD, cells(quick), seed, quick):
        agent.save(saved := io.BytesIO())
        for checkpoint in "best", "final":
            played = evaluate(load(saved, device="cpu", checkpoint=checkpoint), config, 100, seed)
            rows += ve.rows_of(
                WORLD, seed, served, checkpoint=checkpoint, score=played["mean_return"]
            )
    return pd.DataFrame(rows)


def check_claims(by_rank: pd.DataFrame) -> list[Claim]:
    """`by_rank` has a column for each line, and is indexed by rank and seed."""
    middle, high = (ve.mean_over(by_rank["VE"], ranks) for ranks in (MIDDLE_RANKS, HIGH_RANKS))
    return [
        ve.claim_of_lead(
            "(d) VE beats MLE, averaged over ranks 2, 4 and 6", "yes", ve.lead(by_rank, LOW_RANKS)
        ),
        ve.claim_of_lead(
            "(d) VE is worse at ranks 16 and 20 than at 8 and 10", "yes", middle - high
        ),
        *(
            ve.claim_of_lead(
                f"Learnt VE beats {other}, averaged over ranks 2, 3 and 4",
                "not given",
                ve.lead(by_rank, LEARNT_RANKS, "Learnt VE", other),
            )
            for other in [*LINES, "Long VE", "Long MLE"]
        ),
    ]
