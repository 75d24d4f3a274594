"""Plans from logs of tasks whose truth is known: how good is the policy, and does the interval hold
its true value? ICU-Sepsis is by Choudhary, Gupta and Thomas; it is a benchmark, and no guide to
treatment. Each seed is one log. The claims are this project's own.
"""

import functools
from collections.abc import Callable
from importlib.util import find_spec
from typing import NamedTuple

import pandas as pd
from scipy import stats

from vepm_agents.offline import plan_from_log
from zoo.experiments._logged_tasks import Cart, Sepsis, Squirrel, Task
from zoo.lab import Claim, Lab
from zoo.statistics import Estimate, Verdict, above, estimate

SEEDS = 20
# Planning on dozens of features takes far longer than all the rest.
_BASELINE_EVERY = 4


class Case(NamedTuple):
    """With `all_features`, the same planner is also run without discovery."""

    task: Callable[[], Task]
    n_episodes: int
    needs: str | None = None
    all_features: bool = False


LARGE, SMALL = "ICU-Sepsis, 20,000 stays", "ICU-Sepsis, 2,000 stays"
CASES = {
    LARGE: Case(Sepsis, 20_000, "icu_sepsis"),
    SMALL: Case(Sepsis, 2000, "icu_sepsis"),
    "ICU-Sepsis as 47 measurements, 5,000 stays": Case(
        functools.partial(Sepsis, measurements=True), 5000, "icu_sepsis"
    ),
    "Squirrel's World with 30 distractors, 2,000 episodes": Case(Squirrel, 2000, all_features=True),
    "Cart with 8 noises, 200 episodes": Case(Cart, 200, all_features=True),
}


def run(lab: Lab) -> None:
    names = [name for name, case in CASES.items() if not case.needs or find_spec(case.needs)]
    jobs = [[name, seed, lab.quick] for name in names for seed in lab.seeds]
    data = pd.DataFrame(lab.map(measure, jobs))
    logs = dict(list(data.groupby("log", sort=False)))

    caption = "True values, and what the plans' intervals said of them."
    if skipped := [name for name in CASES if name not in names]:
        caption += f" Skipped, as icu-sepsis is not installed: {'; '.join(skipped)}."
    rows = [summary(name, each) for name, each in (logs | {"All": data}).items()]
    lab.add_table("offline", pd.DataFrame(rows), data, caption)
    for name, each in logs.items():
        lab.claims += check_claims(name, each)
    held = share(data["value held"])
    statement = "The interval holds the true value in at least 90% of all logs"
    lab.claims.append(Claim(statement, "not in the paper", f"{held}", above(held, 0.9)))


@functools.cache
def known_task(name: str) -> tuple[Task, float, float]:
    """With the true value of its logged policy, and the optimum."""
    task = CASES[name].task()
    return task, task.value(task.behaviour), task.optimum()


def measure(name: str, seed: int, quick: bool) -> dict[str, object]:
    case, (task, logged, optimum) = CASES[name], known_task(name)
    log = task.log(case.n_episodes // (20 if quick else 1), seed)
    plan_with = functools.partial(plan_from_log, log, task.gamma, seed, warn=False, progress=False)
    plan = plan_with()
    value = task.value_of(plan)
    has_baseline = case.all_features and seed % _BASELINE_EVERY == 0
    on_all = task.value_of(plan_with(features=log.names)) if has_baseline else None
    return {
        "log": name,
        "seed": seed,
        "logged": logged,
        "optimum": optimum,
        "true value": value,
        "on all features": on_all,
        "features": len(plan.features),
        **{f"value {end}": figure for end, figure in plan.value._asdict().items()},
        "value held": plan.value.low <= value <= plan.value.high,
        "logged value held": plan.logged_value.low <= logged <= plan.logged_value.high,
        "gain held": plan.gain.low <= value - logged <= plan.gain.high,
        "gain.low > 0": plan.gain.low > 0,
    }


def summary(name: str, logs: pd.DataFrame) -> dict[str, str]:
    row = dict.fromkeys(["log", "logged", "optimum", "true value", "on all features", "width"], "")
    if name in CASES:
        widths = logs["value high"] - logs["value low"]
        row |= {title: f"{logs[title].iloc[0]:.3f}" for title in ("logged", "optimum")}
        row |= {
            "true value": f"{estimate(logs['true value']):.3f}",
            "width": f"{widths.mean():.3f}",
        }
        if len(on_all := logs["on all features"].dropna()):
            row["on all features"] = f"{estimate(on_all):.3f}, in {len(on_all)} logs"
    counted = "value held", "logged value held", "gain held", "gain.low > 0"
    return row | {"log": name} | {title: f"{logs[title].sum()} of {len(logs)}" for title in counted}


def share(outcomes: pd.Series) -> Estimate:
    """With Wilson's interval."""
    interval = stats.binomtest(int(outcomes.sum()), len(outcomes)).proportion_ci(method="wilson")
    return Estimate(outcomes.mean(), *interval)


def check_claims(name: str, logs: pd.DataFrame) -> list[Claim]:
    gains, judged = logs["true value"] - logs["logged"], []
    if name == LARGE:
        value, sure = estimate(logs["true value"]), share(logs["gain.low > 0"])
        judged.append(("the true value is at least 0.82", f"{value:.3f}", above(value, 0.82)))
        judged.append(("`gain.low` is above 0 in most logs", f"{sure}", above(sure, 0.5)))
    elif name == SMALL:
        verdict = Verdict.HELD if gains.min() >= -0.01 else Verdict.NOT_HELD
        judged.append(("no plan is over 0.01 below the clinicians", f"{gains.min():+.4f}", verdict))
    elif CASES[name].all_features:
        closed = estimate(gains / (logs["optimum"] - logs["logged"]))
        judged.append(("half the gap to the optimum is closed", f"{closed}", above(closed, 0.5)))
    return [
        Claim(f"{name}: {statement}", "not in the paper", measured, verdict)
        for statement, measured, verdict in judged
    ]
