"""Figure 4 (Question 4) of Alver and Precup: how many episodes does `qvi` need with the minimal
model m4, with the full model m7, and when it must find the features itself? It explores, and
replans after each episode. The curves show the total reward of its greedy plan in fresh episodes.
m7's long curves use a tenth of the seeds, play 100 episodes at a time and replan every 1,000.
"""

import functools
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium.vector import VectorEnv

import vepm_envs
from vepm_agents.data.rollout import roll_out
from vepm_agents.qvi.learner import Learner
from vepm_agents.qvi.settings import AUTO, QValueIterationSettings
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.tabular import solve
from vepm_envs.wrappers import vector
from zoo.experiments import _squirrel as squirrel
from zoo.lab import Claim, Lab
from zoo.reports.curves import draw_curves
from zoo.statistics import above, estimate

SEEDS = 50
MODELS = ("m4", AUTO, "m7")
CLEARLY = 0.1  # a difference counts from this share of the optimal return
NEAR_OPTIMAL = 0.8  # times the optimal return


class Protocol(NamedTuple):
    episodes: int
    n_envs: int = 1
    episodes_per_replan: int = 1
    n_tests: int = 10
    episodes_per_test: int = 100


SHORT, LONG = Protocol(1_000), Protocol(100_000, 100, 1_000, episodes_per_test=1_000)
_QUICK = Protocol(60, n_tests=2), Protocol(600, 20, 100, n_tests=2)


def run(lab: Lab) -> None:
    short, long = _QUICK if lab.quick else (SHORT, LONG)
    few_seeds = lab.seeds[: max(2, len(lab.seeds) // 10)]
    lines = [*((model, short, lab.seeds) for model in MODELS), ("m7", long, few_seeds)]
    runs = [
        [world, model, protocol, seed, lab.quick]
        for model, protocol, seeds in lines
        for world in squirrel.WORLDS
        for seed in seeds
    ]
    data = pd.concat(lab.map(learning_curve, runs), ignore_index=True)
    optima = {world: optimal_return(world, lab.quick) for world in squirrel.WORLDS}

    curves = squirrel.over_seeds(data, ["world", "length", "model", "episodes"], "return")
    curves["optimum"] = curves["world"].map(optima)
    titles = curves["world"] + curves["length"].map(", {:,} episodes".format)
    drawn = curves.assign(panel=titles, line=curves["model"], step=curves["episodes"])
    figure = draw_curves(drawn, "episodes", "total reward", n_columns=2)
    lab.add_figure("sample-efficiency", figure, curves, "Means and 95% bands.")

    final = data[data["episodes"] == data["length"]]
    table = pd.DataFrame(
        {"world": world, "episodes": length, "model": model, "return": estimate(ends["return"])}
        | {name: round(ends[name].mean()) for name in ("steps", "states")}
        | {"runs on m4's features": f"{ends['is_m4'].sum()} of {len(ends)}"}
        for (world, length, model), ends in final.groupby(["world", "length", "model"])
    )
    caption = "At the end of learning, with the mean env steps taken and states seen."
    lab.add_table("sample-efficiency-runs", table, data, caption)

    for world, tests in data.groupby("world"):
        lab.claims += check_claims(world, tests, optima[world])


def check_claims(world: str, tests: pd.DataFrame, optimum: float) -> list[Claim]:
    """`tests` has the rows of `learning_curve`, for curves of two lengths."""
    short, long = sorted(tests["length"].unique())
    areas = tests[tests["length"] == short].pivot_table("return", "seed", "model")
    clearly, near = CLEARLY * optimum, NEAR_OPTIMAL * optimum

    def beats_m7(model: str, published: str) -> Claim:
        lead = estimate(areas[model] - areas["m7"])
        statement = (
            f"{world}: {model} learns from fewer episodes than m7 "
            f"(its curve is on average over {clearly:.2f} higher)"
        )
        return Claim(statement, published, f"by {lead}", above(lead, clearly))

    def gets_there(model: str, length: int) -> Claim:
        is_last = (tests["length"] == length) & (tests["episodes"] == length)
        final = estimate(tests["return"][is_last & (tests["model"] == model)])
        statement = f"{world}: {model} nears the optimum in {length:,} episodes (over {near:.2f})"
        return Claim(statement, "not given", f"{final}", above(final, near))

    return [
        beats_m7("m4", "yes"),
        beats_m7(AUTO, "not given"),
        gets_there("m4", short),
        gets_there(AUTO, short),
        gets_there("m7", long),
    ]


def learning_curve(
    world: str, model: str, protocol: Protocol, seed: int, quick: bool, **hyperparams: Any
) -> pd.DataFrame:
    """One run of the agent's own learner, with a row for each test."""
    envs, test_envs = (
        _envs(world, n, quick) for n in (protocol.n_envs, protocol.episodes_per_test)
    )
    features, presets = vepm_envs.features(envs), envs.unwrapped.feature_presets  # type: ignore[attr-defined]
    columns = {name: list(map(list(features).index, kept)) for name, kept in presets.items()}
    settings = QValueIterationSettings(
        features=model,
        gamma=squirrel.GAMMA,
        episodes_per_replan=protocol.episodes_per_replan,
        **hyperparams,
    )
    start = columns.get(model, range(len(features)))
    learner = Learner(list(features.values()), start, envs.single_action_space.n, settings)  # type: ignore[attr-defined]

    rng, test_rng = np.random.default_rng(seed).spawn(2)
    steps = roll_out(envs, functools.partial(learner.explore, rng=rng), _seeds(envs, rng))
    rows, n_episodes, n_steps = [], 0, 0
    for due in np.linspace(0, protocol.episodes, protocol.n_tests + 1, dtype=int):
        while n_episodes < due:
            step = next(steps)
            learner.record(*step.columns, step.dones)
            n_episodes += int(np.count_nonzero(step.dones))
            n_steps += protocol.n_envs
        rows.append(
            {"world": world, "length": protocol.episodes, "model": model, "seed": seed}
            | {"episodes": due, "return": _greedy_return(learner, test_envs, test_rng)}
            | {"steps": n_steps, "states": learner.model.n_states}
            | {"is_m4": learner.model.columns.tolist() == columns["m4"]}
        )
    return pd.DataFrame(rows)


def optimal_return(world: str, quick: bool) -> float:
    """The exact total reward, within the time limit, of the policy optimal at the discount."""
    model = squirrel.models(world, quick)["m4"]
    policy, states = solve(model, squirrel.GAMMA).policy, np.arange(model.n_states)
    transitions, rewards, _ = model.to_arrays()
    totals = np.zeros(model.n_states)
    for _ in range(_envs(world, 1, quick).unwrapped.spec.max_episode_steps):  # type: ignore[union-attr, arg-type]
        totals = (rewards.T + [matrix @ totals for matrix in transitions])[policy, states]
    return float(model.initial_distribution @ totals)


def _envs(world: str, n_envs: int, quick: bool) -> VectorEnv:
    arguments = squirrel.world_arguments(quick)
    return vector.FactoredObservation(
        make_same_step_envs(squirrel.world_id(world), n_envs, **arguments)
    )


def _seeds(envs: VectorEnv, rng: np.random.Generator) -> list[int]:
    return rng.integers(2**31, size=envs.num_envs).tolist()


def _greedy_return(learner: Learner, envs: VectorEnv, rng: np.random.Generator) -> float:
    """The mean over each env's first episode."""
    steps = roll_out(envs, lambda obs: learner.q_values(obs).argmax(axis=1), _seeds(envs, rng))
    total, playing = 0.0, np.ones(envs.num_envs, bool)
    while playing.any():
        step = next(steps)
        total += step.rewards @ playing
        playing &= ~step.dones
    return total / envs.num_envs
