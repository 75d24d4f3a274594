"""Figure 6 (Question 7) of Alver and Precup: does a larger search budget hurt, as model errors
compound? Agents train at budget 20, and are evaluated on 16x16 BlueBalls at each budget, by random
search; budget 0 is the Q estimator alone. Each is trained twice on as many transitions: with its
model unrolled over three steps, as shipped, and on single steps, as in the paper's Algorithm 2.
"""

from typing import Any

import numpy as np
import pandas as pd

from zoo.experiments import _two_rooms as rooms
from zoo.lab import Claim, Lab
from zoo.reports.curves import COLUMNS, curve, draw_curves
from zoo.runs.folder import Run
from zoo.runs.tags import world_tag
from zoo.statistics import Estimate, above, all_of, below, estimate

SEEDS = 10
AGENTS = ("reg", "ves_me")
TRAININGS = ("unrolled", "one-step")
WORLD = rooms.world_id(16, "BlueBalls")
DEPTH = 16
ERRORS = ("latent error (share of its spread)", "Q value error")


def run(lab: Lab) -> None:
    configs = {}
    for agent in AGENTS:
        configs[agent, "unrolled"] = shipped = rooms.config(lab, agent, 16)
        settings: Any = shipped.hyperparams
        transitions = settings["batch_size"] * settings["unroll_steps"]
        configs[agent, "one-step"] = rooms.config(
            lab, agent, 16, unroll_steps=1, batch_size=transitions
        )
    runs = lab.train(configs)
    tags = {budget: world_tag("steps_to_goal", WORLD, budget) for budget in rooms.BUDGETS}

    curves = pd.concat(
        curve(runs[agent, training], tag, f"{agent}, {training}", f"budget {budget}")
        for training in TRAININGS
        for agent in AGENTS
        for budget, tag in tags.items()
    )
    figure = draw_curves(curves, "env steps", "steps to goal", n_columns=3)
    lab.add_figure("compounding", figure, curves, "Means and 95% bands.")

    steps = {
        key: pd.DataFrame({b: rooms.final_values(group, tags[b]) for b in tags}, index=lab.seeds)
        for key, group in runs.items()
    }
    final = {key: values.add_prefix("budget ") for key, values in steps.items()}
    caption = "Steps to goal at the end of training."
    lab.add_estimates("compounding-final", ["agent", "model"], final, caption)
    optimum = rooms.shortest_path(runs["reg", "unrolled"][0])
    for training in TRAININGS:
        lab.claims += check_claims(
            training, steps["reg", training], steps["ves_me", training], optimum
        )

    _report_model_errors(lab, runs)


def check_claims(
    training: str, reg: pd.DataFrame, ves_me: pd.DataFrame, optimum: float
) -> list[Claim]:
    """Each table has a row for each seed and a column for each budget."""
    near, clearly = optimum * rooms.NEAR_OPTIMAL, optimum * rooms.CLEARLY
    lost = estimate(reg[80] - reg[20])
    by_budget = [estimate(ves_me[budget]) for budget in (20, 40, 80)]
    return [
        Claim(
            f"{training}: `reg` worsens from budget 20 to 80 (by over {clearly:g} step)",
            "a large drop",
            f"by {lost}",
            above(lost, clearly),
        ),
        Claim(
            f"{training}: `ves_me` is near optimal at budgets 20 to 80 (under {near:g} steps)",
            "close to optimal",
            "; ".join(f"{measured}" for measured in by_budget),
            all_of(below(measured, near) for measured in by_budget),
        ),
    ]


def model_errors(run: Run) -> np.ndarray:
    """(2, DEPTH): how far imagined latents and Q values are from those of the real observations."""
    agent: Any = run.agent
    obs, actions, going_on = rooms.random_walks(run, WORLD, DEPTH)
    imagined = agent.imagine(obs[0], actions)
    latents = np.stack([agent.encode(batch) for batch in obs[1:]])
    q_values = np.stack([agent.q_values(batch) for batch in obs[1:]])
    spread = np.linalg.norm(latents - latents.mean(axis=(0, 1)), axis=2).mean()
    errors = [
        np.linalg.norm(imagined.latents - latents, axis=2) / spread,
        np.abs(imagined.q_values - q_values).mean(axis=2),
    ]
    return np.mean(errors, axis=2, where=going_on)


def _report_model_errors(lab: Lab, runs: dict[tuple[str, str], list[Run]]) -> None:
    measured = lab.map(model_errors, [[run] for group in runs.values() for run in group])
    errors = dict(zip(runs, np.reshape(measured, (len(runs), -1, len(ERRORS), DEPTH)), strict=True))
    rows = [
        [name, ", ".join(key), depth + 1, *estimate(values[:, kind, depth]), len(values), np.nan]
        for kind, name in enumerate(ERRORS)
        for key, values in errors.items()
        for depth in range(DEPTH)
    ]
    curves = pd.DataFrame(rows, columns=COLUMNS)
    caption = "The model's mean error along random actions from random cells, with 95% bands."
    lab.add_figure("compounding-error", draw_curves(curves, "depth", "mean error"), curves, caption)
    for agent in AGENTS:
        # Errors that blow up are heavy-tailed, so seeds are compared by ratio.
        unrolled, one_step = (errors[agent, training][:, 1, -1] + 1e-12 for training in TRAININGS)
        log_ratio = estimate(np.log(one_step / unrolled))
        lab.claims.append(
            Claim(
                f"`{agent}`: one-step training has the larger Q value error at depth {DEPTH}",
                "not in the paper",
                f"{Estimate(*np.exp(log_ratio))} times the unrolled model's",
                above(log_ratio, 0),
            )
        )
