"""How time and memory grow when a job is made ten times as large.

    OMP_NUM_THREADS=1 python benchmarks/growth.py [WORD ...]

The baseline is 10x, in proportion to the input. Words pick the jobs whose names hold them.
"""

import io
import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from _output import print_header, print_row, rounded, times
from _timing import best_time, peak_megabytes
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from solvers import array_builder, random_mdp

import vepm_envs
from vepm_agents import QValueIteration, Transitions, TreeSearchAgent, load, tabular
from vepm_agents.discovery import relevant_features
from vepm_agents.same_step import make_same_step_envs
from vepm_envs.mdp import FactoredMDP
from vepm_envs.wrappers import vector

ROOMS, SQUIRREL = "vepm/2RDO-8x8-MixedBalls-v0", "vepm/SquirrelWorld-Stoch-v0"
GAMMA = 0.9

Job = Callable[[], Any]


def stepping(envs: gym.vector.VectorEnv) -> Job:
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    return lambda: sum(envs.step(actions)[1] for _ in range(100))


def rendering(cells: int) -> Job:
    env = gym.make(ROOMS, size=math.isqrt(cells), render_mode="rgb_array")
    env.reset(seed=0)
    return env.render


def chains(n: int) -> gym.vector.VectorEnv:
    envs = make_same_step_envs(SQUIRREL, 50, random_start=True)
    return vector.Distractors(vector.FactoredObservation(envs), n)


def lake(states: int) -> gym.Env:
    return gym.make("FrozenLake-v1", desc=generate_random_map(math.isqrt(states), 0.9, seed=0))


def catch(states: int) -> gym.Env:
    return gym.make("vepm/Catch-v0", rows=states // 100, columns=10)


def two_features(states: int) -> FactoredMDP:
    transitions, rewards, _ = random_mdp(states, 4, 5).to_arrays()
    return FactoredMDP.from_arrays(transitions, rewards, {"a": states // 10, "b": 10})


def on_mdp(function: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[int], Job]:
    return lambda states: partial(function, two_features(states), *arguments, **options)


def evaluating(states: int) -> Job:
    return partial(tabular.policy_values, two_features(states), np.zeros(states, int), GAMMA)


def discovering(transitions: int, distractors: int) -> Job:
    log = Transitions.collect(chains(distractors), transitions)
    return partial(relevant_features, log, warn=False)


def qvi(steps: int) -> QValueIteration:
    return QValueIteration("MlpPolicy", SQUIRREL, n_envs=64, seed=0).learn(steps)


def saving_and_loading(steps: int) -> Job:
    agent = qvi(steps)

    def job() -> None:
        agent.save(file := io.BytesIO())
        load(file)

    return job


def searching(cells: int = 64, batch: int = 64, budget: int = 20) -> Job:
    envs = gym.make_vec(ROOMS, batch, size=math.isqrt(cells), autoreset_mode="SameStep")
    agent = TreeSearchAgent("MlpPolicy", envs, search_budget=budget, buffer_size=4096, seed=0)
    return partial(agent.predict, envs.reset(seed=0)[0])


# A job, what grows, its usual size, and what sets up the job at a size.
JOBS: list[tuple[str, str, int, Callable[[int], Job]]] = [
    ("100 vector steps", "envs", 1024, lambda n: stepping(gym.make_vec(ROOMS, n))),
    (
        "100 vector steps",
        "cells",
        256,
        lambda n: stepping(gym.make_vec(ROOMS, 64, size=math.isqrt(n))),
    ),
    ("Vector reset", "envs", 1024, lambda n: partial(gym.make_vec(ROOMS, n).reset, seed=0)),
    ("Distractors", "features", 30, lambda n: stepping(chains(n))),
    (
        "FactoredObservation",
        "features",
        300,
        lambda n: partial(vector.FactoredObservation, chains(n)),
    ),
    ("Rendering", "cells", 256, rendering),
    ("model", "states", 1000, lambda n: partial(vepm_envs.model, catch(n))),
    ("model", "features", 30, lambda n: partial(vepm_envs.model, chains(n))),
    ("from_gym", "states", 400, lambda n: partial(FactoredMDP.from_gym, lake(n))),
    ("from_arrays", "states", 10_000, lambda n: array_builder(two_features(n))),
    ("solve", "states", 10_000, on_mdp(tabular.solve, GAMMA)),
    ("policy_values", "states", 10_000, evaluating),
    ("partial_model", "states", 10_000, on_mdp(tabular.partial_model, ["a"])),
    ("value_loss", "states", 3000, on_mdp(tabular.value_loss, ["a"], GAMMA)),
    ("sampled_model", "states", 3000, on_mdp(tabular.sampled_model, 20, seed=0)),
    ("minimal_features", "states", 1000, on_mdp(tabular.minimal_features, GAMMA)),
    (
        *("minimal_features", "features", 30),
        lambda n: partial(tabular.minimal_features, vepm_envs.model(chains(n)), GAMMA),
    ),
    ("relevant_features", "transitions", 10_000, lambda n: discovering(n, 4)),
    ("relevant_features", "features", 10, lambda n: discovering(10_000, n - 6)),
    ("qvi: learn", "steps", 3200, lambda n: partial(qvi, n)),
    ("qvi: save and load", "steps", 3200, saving_and_loading),
    ("Tree search: predict", "observations", 64, lambda n: searching(batch=n)),
    ("Tree search: predict", "budget", 20, lambda n: searching(budget=n)),
    ("Tree search: predict", "cells", 64, lambda n: searching(cells=n)),
]


def main() -> None:
    print_header("Job", "Grows in", "From", "ms", "Time at 10x", "Peak MB", "Memory at 10x")
    for name, unit, size, set_up in JOBS:
        if not any(word in name for word in sys.argv[1:] or [""]):
            continue
        (seconds, megabytes), large = (
            (best_time(job)[0], peak_megabytes(job)) for job in map(set_up, [size, 10 * size])
        )
        growth = times(large[0] / seconds), megabytes, times(large[1] / megabytes)
        print_row(name, unit, f"{size:,}", rounded(1e3 * seconds), *growth)


if __name__ == "__main__":
    main()
