"""A sequence of tasks that share their relevant features, which Alver and Precup leave to future
work. In 8x8 Two Rooms the obstacles change, then the goal moves, then both. No agent is told. So
that the others can go on learning, their learning rate falls only by half, exploration stays at
10%, and replay holds 20,000 steps. `minimal` has its usual settings.
"""

from typing import Any

import numpy as np
import pandas as pd

from zoo.experiments import _two_rooms as rooms
from zoo.lab import Claim, Lab
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig
from zoo.reports.curves import curve, draw_curves
from zoo.runs.folder import Run
from zoo.statistics import above, estimate

SEEDS = 10
AGENTS = ("reg", "ves", "ves_me", "minimal", "dqn", "ppo")
TASKS: dict[str, dict[str, Any]] = {
    "first": {},
    "new obstacles": {"colors": ["red"], "obstacle_types": ["box"], "n_obstacles": 8},
    "new goal": {"colors": ["red"], "obstacle_types": ["box"], "n_obstacles": 8, "goal": [3, 3]},
    "both new": {"colors": ["grey"], "n_obstacles": 2, "goal": [6, 1]},
}
STEPS = (64_000, 12_800, 25_600, 25_600)
EVALUATE_EVERY = 1280
RECOVERED = 0.9  # the success rate
_STEADY = {
    "final_learning_rate_fraction": 0.5,
    "exploration_fraction": 0.2,
    "exploration_final_eps": 0.1,
    "buffer_size": 20_000,
}


def run(lab: Lab) -> None:
    steps = [EVALUATE_EVERY] * len(TASKS) if lab.quick else list(STEPS)
    runs = lab.train({agent: _config(lab, agent, steps) for agent in AGENTS})
    starts = np.cumsum(steps)

    curves = pd.concat(curve(runs[agent], "eval/mean_reward", agent, agent) for agent in AGENTS)
    figure = draw_curves(curves, "env steps", "return")
    for axes in figure.axes:
        for start in starts[:-1]:
            axes.axvline(start, color="black", linestyle=":", linewidth=1)
    caption = "Greedy return on the current task, with 95% bands. The task changes at each line."
    lab.add_figure("lifelong", figure, curves, caption)

    recoveries = {
        (task, agent): pd.DataFrame([recovery(run, *span) for run in runs[agent]], lab.seeds)
        for task, *span in zip(list(TASKS)[1:], starts[:-1], starts[1:], strict=True)
        for agent in AGENTS
    }
    caption = (
        f"Recovering is succeeding in {RECOVERED:.0%} of episodes at two evaluations in a row. "
        "A run that does not recover counts as the whole task."
    )
    lab.add_estimates("lifelong-recovery", ["change", "agent"], recoveries, caption)
    unmoved = estimate(recoveries["new obstacles", "minimal"]["return right after"])
    statement = f"`minimal` goes on succeeding when the obstacles change (over {RECOVERED})"
    lab.claims.append(Claim(statement, "future work", f"{unmoved}", above(unmoved, RECOVERED)))
    cost = {
        agent: sum(recoveries[task, agent]["thousand steps to recover"] for task in list(TASKS)[1:])
        for agent in AGENTS
    }
    for other in (agent for agent in AGENTS if agent != "minimal"):
        saved = estimate(cost[other] - cost["minimal"])
        statement = f"`minimal` recovers from the three changes in fewer steps than `{other}`"
        lab.claims.append(Claim(statement, "future work", f"by {saved} thousand", above(saved, 0)))


def recovery(run: Run, start: int, end: int) -> dict[str, float]:
    """From the evaluations on one task. The first is made before any learning on it."""
    logged = run.progress["eval/mean_reward"].dropna()
    returns = logged.loc[start : end - 1]
    good = returns >= RECOVERED
    lasting = good & good.shift(-1, fill_value=False)
    step = lasting.idxmax() if lasting.any() else end
    return {
        "return before": logged.loc[: start - 1].iloc[-1],
        "return right after": returns.iloc[0],
        "thousand steps to recover": (step - start) / 1000,
        "recovered": float(lasting.any()),
    }


def _config(lab: Lab, agent: str, steps: list[int]) -> RunConfig:
    recipe = Recipe(agent)
    default = recipe.config()
    sequence = {
        "tasks": list(TASKS.values()),
        "steps_per_task": [n // default.n_envs for n in steps],
    }
    changes = dict(rooms.EAGER_DQN) if agent == "dqn" else {}
    if agent != "minimal":
        changes |= {name: value for name, value in _STEADY.items() if name in default.hyperparams}
    changes |= {"n_eval_episodes": 20, "n_final_episodes": 20} | rooms.quick_changes(lab, agent)
    run = {"n_timesteps": sum(steps), "eval_freq": EVALUATE_EVERY, "eval_envs": []}
    return recipe.config(changes | run | {"env_wrapper": [{"TaskSequence": sequence}]})
