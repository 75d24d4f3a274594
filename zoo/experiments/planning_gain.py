"""Does search earn its cost? `minimal` trains at budget 20, and all through training is evaluated
at each budget from the same starts; budget 0 is the Q estimator alone. A gain is a run's mean
difference from budget 0 over those evaluations. CartPole and Acrobot have 32 distractors. The
claims are this project's own.
"""

import pandas as pd

from zoo.experiments import _minimal as tasks
from zoo.lab import Claim, Lab
from zoo.reports.curves import curve, draw_curves
from zoo.runs.folder import Run
from zoo.runs.tags import world_tag
from zoo.statistics import Verdict, above, below, estimate

SEEDS = 10
WORLDS = (tasks.RANDOM_GOAL, tasks.HAZARDS, tasks.SQUIRREL, *tasks.SOLVED)


def run(lab: Lab) -> None:
    runs = lab.train({world: tasks.config(lab, world) for world in WORLDS})
    curves = pd.concat(
        curve(
            runs[world], world_tag("mean_return", world, budget), _name(world), f"budget {budget}"
        )
        for world in WORLDS
        for budget in tasks.BUDGETS
    )
    figure = draw_curves(curves, "env steps", "return")
    lab.add_figure("planning-gain", figure, curves, "Means and 95% bands.")

    gains = {
        (_name(world), when): _gains(runs[world], world, evaluations)
        for world in WORLDS
        for when, evaluations in [
            ("through training", slice(None)),
            ("at the end", slice(-1, None)),
        ]
    }
    caption = "Return gained over budget 0, in percent of the final return at budget 0."
    lab.add_estimates("planning-gain-table", ["world", "when"], gains, caption)
    lab.claims += check_claims(
        {
            f"{world} {when}, {budget}": values[budget]
            for (world, when), values in gains.items()
            for budget in values
        }
    )


def check_claims(gains: dict[str, pd.Series]) -> list[Claim]:
    """The best and the worst are picked from many, so their intervals are widened to match."""
    joint = {name: estimate(values, among=len(gains)) for name, values in gains.items()}
    by_mean = sorted(joint, key=lambda name: joint[name].mean)
    worst, best = by_mean[0], by_mean[-1]
    harms = {below(each, 0) for each in joint.values()}
    harmless = Verdict.NOT_HELD if Verdict.HELD in harms else Verdict.HELD
    benefits = {above(each, 1) for each in joint.values()}
    return [
        Claim(
            "No budget is significantly worse than none",
            "not in the paper",
            f"at worst {joint[worst]} ({worst})",
            Verdict.UNCLEAR if len(gains[worst]) < 2 else harmless,
        ),
        Claim(
            "On some world search is clearly better (by over 1%)",
            "not in the paper",
            f"at best {joint[best]} ({best})",
            next(v for v in (Verdict.HELD, Verdict.UNCLEAR, Verdict.NOT_HELD) if v in benefits),
        ),
    ]


def _gains(runs: list[Run], world: str, evaluations: slice) -> pd.DataFrame:
    """A row for each seed, and a column for each budget but 0."""
    tags = {world_tag("mean_return", world, b): f"budget {b}" for b in tasks.BUDGETS}
    logs = [run.progress[list(tags)].dropna().rename(columns=tags) for run in runs]
    final = abs(pd.Series([log["budget 0"].iloc[-1] for log in logs]).mean()) or 1.0
    means = pd.DataFrame([log.iloc[evaluations].mean() for log in logs])
    means.index = [run.config.seed for run in runs]
    return means.iloc[:, 1:].sub(means["budget 0"], axis=0) * 100 / final


def _name(world: str) -> str:
    return world.removeprefix("vepm/").removesuffix("-v0")
