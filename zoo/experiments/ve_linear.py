"""Tables 6 and 7 of the reproducibility study of Grimm et al., on Catch and on Four Rooms: values
are linear in k-means features, and VE's value set is those features. Each model is planned in
twice, by policy iteration with LSTD and by Double DQN. A score is the true value of the plan,
averaged over states. The study gives returns of 100 steps, so its tables are set beside those.
"""

import pandas as pd

from zoo.experiments import _model_learning as ve
from zoo.experiments._model_learning import Cell
from zoo.lab import Claim, Lab
from zoo.runs.scoring import evaluate
from zoo.statistics import Verdict, above, estimate

SEEDS = 10
RANK, SIZE, RATE = "rank", "features", "learning rate"
XS = (20, 30, 40, 50, 100, 150, 200, 250)
LIMITING_RANKS = (20, 30, 40, 50)  # the study's ranks that are below the states of both worlds
ORIGINAL_RATE, STUDY_RATE = 5e-5, 5e-2
LONG_FIT, LONG_SEEDS = 100_000, 3  # the original's rate is also given this many steps
LINES = {"VE": "ve_linear", "MLE": "mle_linear"}

# Returns of Double DQN on Catch. The study gives none of the original's figures here.
PUBLISHED = {
    RANK: ve.columns(
        XS,
        {
            "VE, study": (6.34, 9.13, 10.0, 9.2, 9.93, 10.0, 9.15, 9.54),
            "MLE, study": (3.96, 6.06, 7.74, 7.85, 5.93, 9.45, 6.39, 10.0),
        },
    ),
    SIZE: ve.columns(
        XS,
        {
            "VE, study": (4.89, 10.0, 8.19, 10.0, 8.89, 9.07, 9.27, 7.83),
            "MLE, study": (4.69, 8.04, 7.16, 7.61, 8.93, 8.24, 9.53, 8.97),
        },
    ),
}


def run(lab: Lab) -> None:
    runs = [
        [world, seed, seed in lab.seeds[:LONG_SEEDS], lab.quick]
        for world in ve.FINITE_WORLDS
        for seed in lab.seeds
    ]
    data = pd.concat(lab.map(measure, runs))
    rates, sweeps = data[data["sweep"] == RATE], data[data["sweep"] != RATE]
    optima = {world: ve.ExactScore(world).optimum for world in ve.FINITE_WORLDS}
    figure, points = ve.draw_sweeps(sweeps, "value of the plan", optima, ["world", "planner"])
    lab.add_figure("ve-linear", figure, points, "Means and 95% bands; the optimum is dashed.")

    lstd, dqn = (sweeps[sweeps["planner"] == name] for name in ("LSTD", "Double DQN"))
    for world in ve.FINITE_WORLDS:
        ve.add_sweep_tables(lab, lstd, world, {}, label="LSTD")
        published = PUBLISHED if world == "Catch" else {}
        ve.add_sweep_tables(lab, dqn, world, published, label="Double DQN", column="return")
        lab.claims += check_planners(world, lstd, dqn)

    rates = rates[rates["planner"] == "LSTD"]
    table = ve.over_seeds(rates, ["x", "line"], "loss").rename(columns={"mean": "loss"})
    table = table[["x", "line", "loss"]].assign(
        x=table["x"].map("{:g}".format),
        loss=table["loss"].map("{:.4f}".format),
        score=[estimate(scores) for _, scores in rates.groupby(["x", "line"], sort=False)["score"]],
    )
    caption = "VE on Catch at rank 40 with 50 features, planned by LSTD."
    lab.add_table("ve-linear-rates", table.rename(columns={"x": RATE}), rates, caption)
    lab.claims += check_rates(rates.pivot(index="seed", columns=["line", "x"], values="score"))


def cells(world: str, is_long: bool, quick: bool) -> list[Cell]:
    xs = XS[:2] if quick else XS
    found = [
        Cell(sweep, x, line, recipe, {setting: x})
        for sweep, setting in [(RANK, "rank"), (SIZE, "n_features")]
        for line, recipe in LINES.items()
        for x in xs
    ]
    if world == "Catch":
        for rate in ORIGINAL_RATE, STUDY_RATE:
            found.append(Cell(RATE, rate, "usual fit", "ve_linear", {"learning_rate": rate}))
        if is_long:
            changes = {"learning_rate": ORIGINAL_RATE, "fit_steps": LONG_FIT}
            found.append(Cell(RATE, ORIGINAL_RATE, "long fit", "ve_linear", changes))
    return found


def measure(world: str, seed: int, is_long: bool, quick: bool) -> pd.DataFrame:
    score, rows = ve.ExactScore(world), []
    for served, agent, config in ve.fitted_agents(world, cells(world, is_long, quick), seed, quick):
        fit = {"loss": agent.report["model/loss"], "converged": agent.report["planning/converged"]}
        rows += ve.rows_of(world, seed, served, planner="LSTD", score=score(agent), **fit)
        agent.replan("double_dqn")
        played = {"return": evaluate(agent, config, 100, seed)["mean_return"]}
        rows += ve.rows_of(world, seed, served, planner="Double DQN", score=score(agent), **played)
    return pd.DataFrame(rows)


def check_planners(world: str, lstd: pd.DataFrame, dqn: pd.DataFrame) -> list[Claim]:
    """Each table has one planner's rows of `measure`."""
    on_catch = world == "Catch"
    converged = lstd["converged"][lstd["world"] == world]
    return [
        ve.claim_of_lead(
            f"(b) {world}: with Double DQN, VE beats MLE, averaged over ranks 20 to 50",
            "yes" if on_catch else "not run by the study",
            ve.lead(ve.by_line(dqn, world, RANK), LIMITING_RANKS),
        ),
        Claim(
            f"(c) {world}: LSTD is unstable even with exact expectations (in over 10% of cells)",
            "yes" if on_catch else "not run by the study",
            f"it converges in {converged.sum():.0f} of {len(converged)} cells",
            Verdict.HELD if converged.mean() < 0.9 else Verdict.NOT_HELD,
        ),
        ve.claim_of_lead(
            f"{world}: with LSTD, VE beats MLE, averaged over ranks 20 to 50",
            "not by the study",
            ve.lead(ve.by_line(lstd, world, RANK), LIMITING_RANKS),
        ),
    ]


def check_rates(scores: pd.DataFrame) -> list[Claim]:
    """`scores` has a row for each seed, and a column for each length of fit and learning rate."""
    claims = []
    for line, steps in ("usual fit", "as many"), ("long fit", f"{LONG_FIT:,}"):
        gap = estimate((scores["usual fit", STUDY_RATE] - scores[line, ORIGINAL_RATE]).dropna())
        statement = f"(e) Catch: a rate of 5e-2 beats 5e-5 with {steps} steps (by over 1)"
        claims.append(Claim(statement, "yes", f"by {gap}", above(gap, 1)))
    return claims
