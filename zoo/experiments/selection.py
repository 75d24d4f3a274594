"""Does `minimal`, trained on one world, keep what matters and nothing else? It is tested on every
variant of Two Rooms, on worlds where ignoring too much is fatal, and in a race with `dqn`. An
episode that misses the goal counts as the time limit. The claims are this project's own.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import vepm_envs
from vepm_agents.tabular import policy_values, solve
from zoo.experiments import _minimal as tasks
from zoo.experiments import _two_rooms as rooms
from zoo.lab import Claim, Lab
from zoo.reports.discovery.drawing import draw_map
from zoo.runs.folder import Run
from zoo.runs.scoring import evaluate, searching_with
from zoo.runs.tags import world_tag
from zoo.statistics import Verdict, above, below, estimate

SEEDS = 10
SIZES = (8, 16)
COLOURS = ("Red", "Green", "Blue", "Purple", "Yellow", "Grey")
VARIANTS = ("NoObstacles", *(c + kind for c in COLOURS for kind in ("Balls", "Boxes")))
WITHIN = 1.02  # times the shortest path
UNSEEN = {"colors": ["red", "grey"], "obstacle_types": ["box"], "n_obstacles": 8}
SHORT_DQN = rooms.EAGER_DQN | {"n_timesteps": 48_000}
_OURS = "not in the paper"


def run(lab: Lab) -> None:
    plain = lab.train({(s, a): rooms.config(lab, a, s) for s in SIZES for a in ("minimal", "dqn")})
    harder = (tasks.HAZARDS, tasks.RANDOM_GOAL, tasks.SQUIRREL)
    runs = lab.train({env: tasks.config(lab, env) for env in harder})

    def measure(function: Any, group: list[Run]) -> pd.DataFrame:
        return pd.DataFrame(lab.map(function, [[run, lab.quick] for run in group]), lab.seeds)

    variants = {(f"{s}x{s}",): measure(on_variants, plain[s, "minimal"]) for s in SIZES}
    caption = f"Steps to goal on the worst of the {len(VARIANTS)} variants, after BlueBalls alone."
    lab.add_estimates("selection-variants", ["size"], variants, caption)
    for size, ((name,), measured) in zip(SIZES, variants.items(), strict=True):
        lab.claims += check_variants(name, measured, rooms.shortest_path(plain[size, "minimal"][0]))

    unseen = {(_name(env),): measure(on_unseen_obstacles, runs[env]) for env in harder[:2]}
    caption = "Tested among 8 red or grey boxes, in place of 4 blue balls, in the bottom room."
    lab.add_estimates("selection-harder", ["world"], unseen, caption)
    for (name,), measured in unseen.items():
        success = estimate(measured["success (%)"])
        statement = f"{name}: at least 98% success with unseen obstacles"
        lab.claims.append(Claim(statement, _OURS, f"{success}", above(success, 98)))

    squirrel = measure(on_squirrel, runs[tasks.SQUIRREL])
    caption = "Trained from the usual start. The value is exact."
    lab.add_estimates("selection-squirrel", ["world"], {("Stoch",): squirrel}, caption)
    lab.claims += check_squirrel(squirrel)

    plain |= lab.train({(8, "dqn, short"): rooms.config(lab, "dqn", 8, **SHORT_DQN)})
    races = {
        (f"{s}x{s}", a): _race(group, a != "minimal") for (s, a), group in sorted(plain.items())
    }
    caption = (
        "Training until every later evaluation is within 2% of the shortest path on all six test "
        "worlds. `minimal` is charged up to the first of those, and `dqn` only up to the one "
        "before. A run that never gets there counts in full, so its figures are lower bounds. "
        "Seconds are those of the one core that a run uses, without its evaluations."
    )
    lab.add_estimates("selection-race", ["size", "agent"], races, caption)
    for (size_name, agent), theirs in races.items():
        if agent != "minimal":
            lab.claims += check_race(size_name, agent, races[size_name, "minimal"], theirs)

    shown = {f"{s}x{s} BlueBalls": plain[s, "minimal"][0] for s in SIZES}
    _add_maps(lab, shown | {_name(env): runs[env][0] for env in harder[:2]})


def on_variants(run: Run, quick: bool) -> dict[str, float]:
    agent: Any = run.agent
    size = len(agent.relevance().map)
    scores = [
        evaluate(agent, run.config, 2 if quick else 20, run.config.seed, rooms.world_id(size, v))
        for v in VARIANTS[: 2 if quick else None]
    ]
    return {"steps": max(score["steps_to_goal"] for score in scores)} | _cells_kept(agent)


def on_unseen_obstacles(run: Run, quick: bool) -> dict[str, float]:
    score = evaluate(run.agent, run.config, 2 if quick else 1000, run.config.seed, None, UNSEEN)
    return {"success (%)": 100 * score["success_rate"]} | _cells_kept(run.agent)


def on_squirrel(run: Run, quick: bool) -> dict[str, float]:
    agent: Any = run.agent
    env = run.make_env(tasks.SQUIRREL)
    mdp, kept = vepm_envs.model(env), set(agent.relevance().features)
    relevant = set(env.get_wrapper_attr("relevant_features"))
    states = np.indices(list(mdp.features.values())).reshape(len(mdp.features), -1).T
    with searching_with(agent, 0 if quick else None, None):  # a quick run may not be counting yet
        policy = agent.predict(states, deterministic=True)[0]
    value = mdp.initial_distribution @ policy_values(mdp, policy, gamma=agent.gamma)
    optimum = mdp.initial_distribution @ solve(mdp, gamma=agent.gamma).values
    return {
        "discounted value": value,
        "share of the optimum (%)": 100 * value / optimum,
        "relevant features dropped": len(relevant - kept),
        "other features kept": len(kept - relevant),
    }


def check_variants(size: str, measured: pd.DataFrame, optimum: float) -> list[Claim]:
    steps = estimate(measured["steps"])
    return [
        Claim(
            f"{size}: within 2% of the shortest path on every variant",
            _OURS,
            f"{steps}",
            below(steps, WITHIN * optimum),
        ),
        _in_every_seed(f"{size}: no bottom-room cell is kept", measured["bottom cells kept"] == 0),
    ]


def check_squirrel(measured: pd.DataFrame) -> list[Claim]:
    wrong = measured["relevant features dropped"] + measured["other features kept"]
    share = estimate(measured["share of the optimum (%)"])
    return [
        _in_every_seed("Squirrel's World: exactly the relevant features are kept", wrong == 0),
        Claim("Squirrel's World: at least 95% of the optimum", _OURS, f"{share}", above(share, 95)),
    ]


def check_race(size: str, rival: str, ours: pd.DataFrame, dqn: pd.DataFrame) -> list[Claim]:
    claims = []
    for cost in ("thousand steps", "seconds"):
        verdict = below(estimate(ours[cost] - dqn[cost] / 2), 0)
        if verdict == Verdict.HELD and not ours["got there"].all():
            verdict = Verdict.UNCLEAR  # its true cost is unknown
        statement = f"{size}: transfer takes at most half the {cost.split()[-1]} of `{rival}`"
        ratio = f"{ours[cost].mean():.1f} against {dqn[cost].mean():.1f}"
        claims.append(Claim(statement, _OURS, ratio, verdict))
    return claims


def _in_every_seed(statement: str, is_so: pd.Series) -> Claim:
    verdict = Verdict.HELD if is_so.all() else Verdict.NOT_HELD
    return Claim(statement, _OURS, f"in {is_so.sum()} of {len(is_so)} seeds", verdict)


def _cells_kept(agent: Any) -> dict[str, float]:
    top, bottom = np.split(agent.relevance().map > 0, 2, axis=1)  # the grid is indexed [x, y]
    return {"top cells kept": top.sum(), "bottom cells kept": bottom.sum()}


def _race(runs: list[Run], round_down: bool) -> pd.DataFrame:
    rows = []
    for run in runs:
        tags = [world_tag("steps_to_goal", world) for world in run.config.eval_envs]
        worst = run.progress[tags].dropna().max(axis=1)
        from_here_on = (worst <= WITHIN * rooms.shortest_path(run))[::-1].cummin()[::-1]
        first = max(from_here_on.argmax() - round_down, 0) if from_here_on.any() else -1
        step = worst.index[first]
        seconds = run.progress.loc[step, "time/training_seconds"]
        rows.append([from_here_on.any(), step / 1000, seconds])
    columns = ["got there", "thousand steps", "seconds"]
    return pd.DataFrame(rows, [run.config.seed for run in runs], columns)


def _add_maps(lab: Lab, runs: dict[str, Run]) -> None:
    figure, rows = Figure(figsize=(2.5 * len(runs) + 0.8, 2.8), layout="constrained"), []
    for axes, (title, run) in zip(figure.subplots(1, len(runs)), runs.items(), strict=True):
        agent: Any = run.agent
        strengths = agent.relevance().map
        picture = draw_map(axes, strengths.T, title)
        axes.set(xticks=[], yticks=[])
        rows += [[title, *cell, value] for cell, value in np.ndenumerate(strengths)]
    figure.colorbar(picture, ax=figure.axes, label="strength", shrink=0.8)
    data = pd.DataFrame(rows, columns=["world", "x", "y", "strength"])
    caption = "`agent.relevance()` for the first seed. Grey cells are dropped."
    lab.add_figure("selection-maps", figure, data, caption)


def _name(env: str) -> str:
    return env.removeprefix("vepm/2RDO-").removesuffix("-v0").replace("-", " ")
