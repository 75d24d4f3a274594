"""Figure 5 (Questions 5 and 6) of Alver and Precup: do agents trained among coloured balls still
reach the goal when the balls vanish, change colour or turn into boxes? Its agents act by random
search at budget 20; `minimal` is ours, and `dqn` is Stable-Baselines3's. An
episode that misses the goal counts as the time limit. The paper gives plots only, so "Published"
gives its reading of them.
"""

from typing import Any

import numpy as np
import pandas as pd

from zoo.experiments import _two_rooms as rooms
from zoo.lab import Claim, Lab
from zoo.reports.curves import curve, draw_curves
from zoo.runs.folder import Run
from zoo.runs.tags import world_tag
from zoo.statistics import above, all_of, below, estimate

SEEDS = 10
SIZES = (8, 16)
AGENTS = ("reg", "ves", "ves_me")
SHOWN = (*AGENTS, "minimal", "dqn")
RECOLOURED = ("RedBalls", "GreyBalls", "RedBoxes", "GreyBoxes")
WORLDS = ("BlueBalls", "NoObstacles", *RECOLOURED)
ABLATIONS: dict[str, dict[str, Any]] = {
    "as shipped": {},
    "no decay": {"input_decay": 0},
    "no decay, no centring": {"input_decay": 0, "center_inputs": False},
}


def run(lab: Lab) -> None:
    main = lab.train({(s, a): rooms.config(lab, a, s) for s in SIZES for a in SHOWN})
    ablated = lab.train(
        {
            (name, a): rooms.config(lab, a, 8, **ABLATIONS[name])
            for name in ABLATIONS
            for a in AGENTS
        }
    )

    for size in SIZES:
        runs = {agent: main[size, agent] for agent in SHOWN}
        curves = pd.concat(
            curve(runs[agent], _tag(size, world), f"{size}x{size} {world}", agent)
            for world in WORLDS
            for agent in runs
        )
        figure = draw_curves(curves, "env steps", "steps to goal")
        lab.add_figure(f"transfer-{size}x{size}", figure, curves, "Means and 95% bands.")
        steps = {agent: _final_steps(runs[agent], size) for agent in runs}
        lab.claims += check_claims(f"{size}x{size}", steps, rooms.shortest_path(runs["reg"][0]))

    final = {(f"{s}x{s}", agent): _final_steps(runs, s) for (s, agent), runs in main.items()}
    lab.add_estimates(
        "transfer-final", ["size", "agent"], final, "Steps to goal at the end of training."
    )

    final = {key: _final_steps(runs, 8) for key, runs in ablated.items()}
    shifts = iter(lab.map(latent_shift, [[run] for runs in ablated.values() for run in runs]))
    for steps_of_agent in final.values():
        steps_of_agent["latent shift"] = [next(shifts) for _ in lab.seeds]
    caption = (
        "The encoder's input layer, ablated on 8x8. The latent shift is how far removing the "
        "obstacles moves the latent, as a share of how far moving the agent does."
    )
    lab.add_estimates("transfer-ablation", ["input layer", "agent"], final, caption)


def check_claims(size: str, steps: dict[str, pd.DataFrame], optimum: float) -> list[Claim]:
    """`steps` has, for each agent, a row for each seed and a column for each world."""
    near, clearly, fails = (optimum * k for k in (rooms.NEAR_OPTIMAL, rooms.CLEARLY, rooms.FAILS))
    blue = {agent: estimate(steps[agent]["BlueBalls"]) for agent in AGENTS}
    empty = {agent: steps[agent]["NoObstacles"] for agent in AGENTS}
    recoloured = {agent: steps[agent][list(RECOLOURED)].mean(axis=1) for agent in AGENTS}

    def reg_fails(on: dict[str, pd.Series], where: str, published: str) -> Claim:
        measured = estimate(on["reg"])
        statement = f"{size}: `reg` fails on {where} (over {fails:g} steps)"
        return Claim(statement, published, f"{measured}", above(measured, fails))

    def beats(
        better: str, worse: str, on: dict[str, pd.Series], where: str, published: str
    ) -> Claim:
        saved = estimate(on[worse] - on[better])
        statement = f"{size}: `{better}` beats `{worse}` on {where} (by over {clearly:g} steps)"
        return Claim(statement, published, f"by {saved}", above(saved, clearly))

    others, transferred = "the red and grey worlds", estimate(recoloured["ves_me"])
    return [
        Claim(
            f"{size}: all three solve BlueBalls (under {near:g} steps)",
            "all do well",
            "; ".join(f"`{agent}` {blue[agent]}" for agent in AGENTS),
            all_of(below(measured, near) for measured in blue.values()),
        ),
        reg_fails(empty, "NoObstacles", "complete failure"),
        beats("ves", "reg", empty, "NoObstacles", "better"),
        beats("ves_me", "ves", empty, "NoObstacles", "better still"),
        reg_fails(recoloured, others, "failure"),
        beats("ves", "reg", recoloured, others, "signs of transfer"),
        Claim(
            f"{size}: `ves_me` solves {others} (under {near:g} steps)",
            "full transfer",
            f"{transferred}",
            below(transferred, near),
        ),
    ]


def latent_shift(run: Run) -> float:
    """The distance between one pose's latents with and without balls, over that of two poses."""
    agent: Any = run.agent
    with_balls, without = (
        agent.encode(rooms.random_walks(run, rooms.world_id(8, world), n_steps=1)[0][0])
        for world in ("BlueBalls", "NoObstacles")
    )
    by_obstacles = np.linalg.norm(with_balls - without, axis=1).mean()
    by_pose = np.linalg.norm(without - np.roll(without, 1, axis=0), axis=1).mean()
    return float(by_obstacles / by_pose)


def _tag(size: int, world: str) -> str:
    return world_tag("steps_to_goal", rooms.world_id(size, world))


def _final_steps(runs: list[Run], size: int) -> pd.DataFrame:
    steps = {world: rooms.final_values(runs, _tag(size, world)) for world in WORLDS}
    return pd.DataFrame(steps, index=[run.config.seed for run in runs])
