"""Figure 3b (Question 2) of Alver and Precup: how much value is lost in Stoch Squirrel's World by
planning in a model estimated from a few samples for each state and action? The paper's loss is the
largest over states; the mean is beside it. A third measure takes the largest over only the states
that share one cloud, wind and weather, so that every model has as many chances to be unlucky.
"""

import numpy as np
import pandas as pd

from vepm_agents.tabular import (
    lift_policy,
    planning_loss_bound,
    policy_values,
    sampled_model,
    solve,
)
from zoo.experiments import _squirrel as squirrel
from zoo.lab import Claim, Lab
from zoo.statistics import above, all_of, estimate

SEEDS = 50
SAMPLES = (3, 5, 10, 20)
MEASURES = ("largest", "mean", "largest under one sky")


def run(lab: Lab) -> None:
    data = pd.concat(lab.map(measure, [[seed, lab.quick] for seed in lab.seeds]))
    bars = squirrel.over_seeds(data, ["panel", "model", "samples"], "loss")
    figure = squirrel.draw_bars(bars, "samples", "planning loss")
    lab.add_figure("planning-loss", figure, bars, "Means and 95% intervals.")

    models = squirrel.models("Stoch", lab.quick)
    by_seed = data.pivot(index=["model", "samples", "seed"], columns="panel", values="loss")
    table = pd.DataFrame(
        {"model": model, "samples": n}
        | {name: estimate(losses[name]) for name in MEASURES}
        | {"bound": round(planning_loss_bound(models[model], n, squirrel.GAMMA))}
        for (model, n), losses in by_seed.groupby(["model", "samples"])
    )
    caption = "Losses, and Theorem 2's bound on the largest, over all policies at delta 0.05."
    lab.add_table("planning-loss-runs", table, by_seed.reset_index(), caption)

    for name, published in zip(MEASURES, ["yes", "not given", "not given"], strict=True):
        lab.claims += check_claims(name, by_seed[name].unstack("model"), published)


def measure(seed: int, quick: bool) -> pd.DataFrame:
    """One run's loss in the true world, for each model, sample size and measure."""
    models, gamma = squirrel.models("Stoch", quick), squirrel.GAMMA
    world, rng = models["m7"], np.random.default_rng(seed)
    optimal = solve(world, gamma).values
    rows = []
    for name in squirrel.EQUIVALENT:
        for n_samples in SAMPLES:
            planned = solve(sampled_model(models[name], n_samples, rng), gamma).policy
            achieved = policy_values(world, lift_policy(planned, models[name], world), gamma)
            # m4's features come first, so each column is one sky.
            losses = np.maximum(optimal - achieved, 0).reshape(models["m4"].n_states, -1)
            summaries = losses.max(), losses.mean(), losses.max(axis=0).mean()
            rows += [
                [seed, name, n_samples, *each] for each in zip(MEASURES, summaries, strict=True)
            ]
    return pd.DataFrame(rows, columns=["seed", "model", "samples", "panel", "loss"])


def check_claims(name: str, losses: pd.DataFrame, published: str) -> list[Claim]:
    """`losses` has a column for each model, and is indexed by samples and seed."""
    by_seed = losses.groupby("seed").mean()
    claims = []
    for ordering, pairs in squirrel.ORDERINGS.items():
        gaps = {pair: estimate(by_seed[pair[1]] - by_seed[pair[0]]) for pair in pairs}
        claims.append(
            Claim(
                f"Loss ({name}): {ordering}, averaged over the sample sizes (by over 0)",
                published,
                "; ".join(f"{worse} - {better} {gap:.3f}" for (better, worse), gap in gaps.items()),
                all_of(above(gap, 0) for gap in gaps.values()),
            )
        )
    return claims
