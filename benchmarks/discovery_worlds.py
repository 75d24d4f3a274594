"""Checks and times both routes to the relevant features, in worlds of whole numbers.

    OMP_NUM_THREADS=1 python benchmarks/discovery_worlds.py [--seeds N]

Times are CPU seconds, after compilation, and leave out collecting the transitions.
"""

import argparse
from functools import partial

import numpy as np
from _output import print_header, print_row
from _timing import timed
from gymnasium.vector import VectorEnv

import vepm_envs
from vepm_agents import Transitions
from vepm_agents.discovery import relevant_features
from vepm_agents.tabular import minimal_features, partial_model, solve
from vepm_envs.mdp import FactoredMDP
from zoo.reports.discovery.sources import open_env

GAMMA = 0.95
N_TRANSITIONS = 200_000
FIRST_SEED = 1000


def squirrel(kind: str, n_distractors: int) -> VectorEnv:
    return open_env(
        f"vepm/SquirrelWorld-{kind}-v0", {"random_start": True}, {}, n_distractors, N_TRANSITIONS
    )


def taxi(n_distractors: int) -> VectorEnv:
    features = {"row": 5, "column": 5, "passenger": 5, "destination": 4}
    return open_env("Taxi-v4", {}, features, n_distractors, N_TRANSITIONS)


def from_data(
    name: str, envs: VectorEnv, n_relevant: int, n_transitions: int, n_seeds: int
) -> None:
    """In these worlds the relevant features come first."""
    names = list(vepm_envs.features(envs))
    relevant, seeds = names[:n_relevant], range(FIRST_SEED, FIRST_SEED + n_seeds)
    logs = (Transitions.collect(envs, n_transitions, seed=seed) for seed in seeds)
    runs = [timed(partial(relevant_features, log, warn=False, progress=False)) for log in logs]
    seconds, results = zip(*runs, strict=True)
    print_row(
        *(name, len(names), f"{n_transitions:,}"),
        f"{sum(result.features == relevant for result in results)} of {n_seeds}",
        sum(not set(result.features) <= set(relevant) for result in results),
        sum(result.conclusive and result.features != relevant for result in results),
        np.median(seconds),
    )


def from_model(name: str, mdp: FactoredMDP) -> None:
    finding, result = timed(lambda: minimal_features(mdp, GAMMA))
    solving, _ = timed(lambda: solve(partial_model(mdp, result.features), GAMMA))
    found = ", ".join(result.features), result.proven_smallest
    print_row(name, f"{mdp.n_states:.1e}", *found, f"{finding:.3f}", f"{solving:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="a tenth of them on large logs")
    seeds = parser.parse_args().seeds
    few = max(seeds // 10, 1)
    minimal_features(vepm_envs.model(squirrel("Stoch", 0)), GAMMA)
    relevant_features(Transitions.collect(squirrel("Stoch", 0), 1000), warn=False)

    print_header("Model", "States", "Minimal features", "Proven", "Finding, s", "Solving, s")
    for kind, n in [("Det", 0), ("Stoch", 0), ("Stoch", 12), ("Stoch", 60)]:
        from_model(f"{kind}, {n} distractors", vepm_envs.model(squirrel(kind, n)))
    from_model("Stoch, flattened", vepm_envs.model(squirrel("Stoch", 0)).flatten())
    from_model("Taxi, 30 distractors", vepm_envs.model(taxi(30)))

    print_header(
        *("Data", "Features", "Transitions", "Exact"),
        *("With a false find", "Wrong without a doubt", "Median, s"),
    )
    from_data("Det", squirrel("Det", 0), 3, N_TRANSITIONS, few)
    from_data("Stoch", squirrel("Stoch", 0), 3, N_TRANSITIONS, few)
    from_data("Stoch, 30 distractors", squirrel("Stoch", 30), 3, N_TRANSITIONS, few)
    from_data("Stoch, 30 distractors", squirrel("Stoch", 30), 3, 10_000, seeds)
    from_data("Stoch, 30 distractors", squirrel("Stoch", 30), 3, 1000, seeds)
    from_data("Taxi, 30 distractors", taxi(30), 4, N_TRANSITIONS // 2, few)
    from_data("Taxi, 30 distractors", taxi(30), 4, 5000, seeds)


if __name__ == "__main__":
    main()
