"""Figure 3c (Question 3) of Alver and Precup: how long does one sweep of value iteration take in
each value-equivalent model of Det Squirrel's World? As in the paper the models are flat. Beside the
sweep are whole solves, flat and with the blocks kept apart. The seeds only shuffle the order of the
timings, which run in this process, one at a time.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from vepm_agents.tabular import bellman_operator, solve
from vepm_envs.mdp import FactoredMDP
from zoo.experiments import _squirrel as squirrel
from zoo.lab import Claim, Lab
from zoo.reports.timing import seconds_per_call
from zoo.statistics import above, all_of, estimate

SEEDS = 50
CLEARLY = 1.1  # a model is faster if the other takes this many times as long
SWEEP = "one sweep, flat"


def run(lab: Lab) -> None:
    models = squirrel.models("Det", lab.quick)
    jobs = [(model, *job) for model in squirrel.EQUIVALENT for job in _jobs(models[model]).items()]
    rows = []
    for seed in lab.seeds:
        order = np.random.default_rng(seed).permutation(len(jobs))
        times = {index: 1000 * seconds_per_call(jobs[index][2]) for index in order}
        rows += [[seed, model, panel, times[i]] for i, (model, panel, _) in enumerate(jobs)]
    data = pd.DataFrame(rows, columns=["seed", "model", "panel", "milliseconds"])

    bars = squirrel.over_seeds(data, ["panel", "model"], "milliseconds")
    figure = squirrel.draw_bars(bars, "model", "milliseconds", log=True)
    lab.add_figure("planning-time", figure, bars, "Means and 95% intervals.")
    by_seed = data.pivot(index=["model", "seed"], columns="panel", values="milliseconds")
    table = pd.DataFrame(
        {"model": model, "states": models[model].n_states}
        | {panel: f"{estimate(times[panel]):.3g}" for panel in data["panel"].unique()}
        for model, times in by_seed.groupby("model")
    )
    lab.add_table("planning-time-runs", table, data, "Milliseconds.")
    lab.claims += check_claims(by_seed[SWEEP].unstack("model"))


def check_claims(times: pd.DataFrame) -> list[Claim]:
    """`times` has a row for each seed and a column for each model."""
    claims = []
    for ordering, pairs in squirrel.ORDERINGS.items():
        ratios = {f"{slow} / {fast}": estimate(times[slow] / times[fast]) for fast, slow in pairs}
        claims.append(
            Claim(
                f"Time of a sweep: {ordering} (by over {CLEARLY:g} times)",
                "yes",
                "; ".join(f"{pair} {ratio:.1f}" for pair, ratio in ratios.items()),
                all_of(above(ratio, CLEARLY) for ratio in ratios.values()),
            )
        )
    return claims


def _jobs(model: FactoredMDP) -> dict[str, Callable[[], object]]:
    flat = model.flatten()
    bellman, values = bellman_operator(flat, squirrel.GAMMA), solve(flat, squirrel.GAMMA).values
    return {
        SWEEP: lambda: bellman.greedy(bellman.backup(values)),
        "whole solve, flat": lambda: solve(flat, squirrel.GAMMA),
        "whole solve, structured": lambda: solve(model, squirrel.GAMMA),
    }
