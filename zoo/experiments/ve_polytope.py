"""Tables 3 and 4 of the reproducibility study of Grimm et al., on Catch and on Four Rooms: under a
rank limit, does a model fitted to the values of random policies plan better than one fitted by
likelihood? A score is the true value of the plan, averaged over states. *Iterated* is ours: its
value set is the planner's own. *Plain VE* has the study's value set and starting logits.
"""

import pandas as pd

from zoo.experiments import _model_learning as ve
from zoo.experiments._model_learning import Cell
from zoo.lab import Claim, Lab
from zoo.statistics import Verdict

SEEDS = 10
RANK, SIZE = "rank", "value functions"
PUBLISHED_RANKS, SIZES = (20, 30, 40, 50, 100, 150, 200, 250), (2, 5, 10, 15, 20, 25, 30, 35, 40)
LIMITING_RANKS = (20, 30, 40, 50)  # the study's ranks that are below the states of both worlds
ITERATED_RANKS = (2, 3, 5)
PLAIN = {"balanced_policies": False, "mean_value_weight": 0, "init_scale": 1, "learning_rate": 0.1}

# On Catch. "Original" is what the study read off the plots of Grimm et al.
PUBLISHED = {
    RANK: ve.columns(
        PUBLISHED_RANKS,
        {
            "VE, study": (9.479, 9.883, 8.527, 8.914, 9.049, 9.089, 9.895, 8.053),
            "MLE, study": (4.303, 5.975, 4.929, 8.002, 9.887, 9.910, 9.910, 9.910),
            "VE, original": (8.5, 9.4, 9.6, 9.8, 9.8, 9.9, 9.9, 9.9),
            "MLE, original": (5.1, 4.3, 6.2, 9.1, 9.6, 9.9, 9.9, 9.9),
        },
    ),
    SIZE: ve.columns(
        SIZES,
        {
            "VE, study": (6.926, 7.720, 8.527, 8.876, 9.817, 9.894, 9.883, 9.879, 9.898),
            "MLE, study": (4.929,) * 9,
            # 7.9 and 8.9 are our reading of a row that is garbled in our copy of the study.
            "VE, original": (6.3, 7.9, 8.9, 9.8, 9.8, 9.8, 9.8, 9.8, 9.8),
            "MLE, original": (4.8,) * 9,
        },
    ),
}


def run(lab: Lab) -> None:
    runs = [[world, seed, lab.quick] for world in ve.FINITE_WORLDS for seed in lab.seeds]
    data = pd.concat(lab.map(measure, runs))
    optima = {world: ve.ExactScore(world).optimum for world in ve.FINITE_WORLDS}
    figure, points = ve.draw_sweeps(data, "value of the plan", optima)
    lab.add_figure("ve-polytope", figure, points, "Means and 95% bands; the optimum is dashed.")
    for world in ve.FINITE_WORLDS:
        ve.add_sweep_tables(lab, data, world, PUBLISHED if world == "Catch" else {})
        lab.claims += check_claims(world, ve.by_line(data, world, RANK), optima[world])


def cells(quick: bool) -> list[Cell]:
    ranks = (2, 20) if quick else (2, 5, 10, *PUBLISHED_RANKS)
    sizes = SIZES[:2] if quick else SIZES
    return [
        *(Cell(RANK, k, "VE", "ve", {"rank": k}) for k in ranks),
        *(Cell(RANK, k, "MLE", "mle", {"rank": k}) for k in ranks),
        *(Cell(RANK, k, "Plain VE", "ve", {"rank": k} | PLAIN) for k in ranks if 10 <= k <= 50),
        *(Cell(RANK, k, "Iterated", "ve_iterated", {"rank": k}) for k in ITERATED_RANKS),
        *(Cell(SIZE, n, "VE", "ve", {"rank": 40, "n_values": n}) for n in sizes),
        *(Cell(SIZE, n, "MLE", "mle", {"rank": 40}) for n in sizes),
    ]


def measure(world: str, seed: int, quick: bool) -> pd.DataFrame:
    score, rows = ve.ExactScore(world), []
    for served, agent, _ in ve.fitted_agents(world, cells(quick), seed, quick):
        rows += ve.rows_of(world, seed, served, score=score(agent))
    return pd.DataFrame(rows)


def check_claims(world: str, by_rank: pd.DataFrame, optimum: float) -> list[Claim]:
    """`by_rank` has a column for each line, and is indexed by rank and seed."""
    published = "yes" if world == "Catch" else "not run by the study"
    near = (by_rank["Iterated"].dropna() >= 0.99 * optimum).groupby("x")
    return [
        *(
            ve.claim_of_lead(
                f"(a) {world}: {line} beats MLE, averaged over ranks 20 to 50",
                published,
                ve.lead(by_rank, LIMITING_RANKS, line),
            )
            for line in ("VE", "Plain VE")
        ),
        Claim(
            f"{world}: Iterated is within 1% of the optimum in 9 seeds of 10, at each rank",
            "not given",
            "; ".join(f"rank {rank:g}: {hits.sum()} of {len(hits)}" for rank, hits in near),
            Verdict.HELD if (near.mean() >= 0.9).all() else Verdict.NOT_HELD,
        ),
    ]
