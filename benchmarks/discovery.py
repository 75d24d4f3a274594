"""Checks and times both routes to the relevant features, and prints Markdown tables.

    OMP_NUM_THREADS=1 python benchmarks/discovery.py [--seeds N]

Times are CPU seconds, after compilation, and leave out collecting the transitions.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import MultiDiscrete
from gymnasium.vector import VectorEnv
from gymnasium.wrappers import TransformObservation

import vepm_envs
from vepm_agents.discovery import relevant_features
from vepm_agents.tabular import minimal_features, partial_model, solve
from vepm_envs.mdp import FactoredMDP
from vepm_envs.wrappers import vector

GAMMA = 0.95
N_TRANSITIONS = 200_000
FIRST_SEED = 1000
TAXI = {"row": 5, "column": 5, "passenger": 5, "destination": 4}


def squirrel(kind: str, n_distractors: int) -> VectorEnv:
    envs = gym.make_vec(f"vepm/SquirrelWorld-{kind}-v0", num_envs=200, random_start=True)
    return vector.Distractors(vector.FactoredObservation(envs), n=n_distractors)


def taxi(n_distractors: int) -> VectorEnv:
    sizes = tuple(TAXI.values())
    table = np.array(list(np.ndindex(sizes)))
    decode = partial(
        TransformObservation, func=table.__getitem__, observation_space=MultiDiscrete(sizes)
    )
    envs = gym.make_vec("Taxi-v4", num_envs=50, wrappers=[decode])
    return vector.Distractors(envs, n=n_distractors)


def random_play(envs: VectorEnv, n_transitions: int, seed: int) -> list[np.ndarray]:
    """Observations, actions, rewards, next observations and terminations."""
    envs.action_space.seed(seed)
    # Gymnasium seeds env i with seed + i, so neighbouring seeds would share episodes.
    obs, _ = envs.reset(seed=seed * envs.num_envs)
    steps, is_real, count = [], np.ones(envs.num_envs, bool), 0
    while count < n_transitions:
        actions = envs.action_space.sample()
        next_obs, rewards, terminated, truncated, _ = envs.step(actions)
        steps.append([column[is_real] for column in (obs, actions, rewards, next_obs, terminated)])
        count += is_real.sum()
        # The step after an episode's last is only a reset.
        obs, is_real = next_obs, ~(terminated | truncated)
    return [np.concatenate(column)[:n_transitions] for column in zip(*steps, strict=True)]


def timed(run: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start = time.process_time()
    result = run(*arguments, **keywords)
    return time.process_time() - start, result


def from_data(name: str, envs: VectorEnv, n_relevant: int, n_transitions: int, n_seeds: int) -> str:
    """A table row. In these worlds the relevant features come first."""
    names = list(vepm_envs.features(envs))
    relevant, seconds, results = names[:n_relevant], [], []
    for seed in range(FIRST_SEED, FIRST_SEED + n_seeds):
        data = random_play(envs, n_transitions, seed)
        elapsed, result = timed(relevant_features, *data, names=names, warn=False)
        seconds.append(elapsed)
        results.append(result)
    exact = sum(result.features == relevant for result in results)
    false = sum(not set(result.features) <= set(relevant) for result in results)
    silent = sum(result.conclusive and result.features != relevant for result in results)
    return (
        f"| {name} | {len(names)} | {n_transitions:,} | {exact} of {n_seeds} | {false} | {silent} "
        f"| {np.median(seconds):.2f} | {max(seconds):.2f} |"
    )


def from_model(name: str, mdp: FactoredMDP) -> str:
    finding, result = timed(minimal_features, mdp, GAMMA)
    solving, _ = timed(lambda: solve(partial_model(mdp, result.features), GAMMA))
    return (
        f"| {name} | {mdp.n_states:.1e} | {', '.join(result.features)} | {result.proven_smallest} "
        f"| {finding:.3f} | {solving:.3f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    few = max(seeds // 7, 1)
    from_model("compiling", vepm_envs.model(squirrel("Stoch", 0)))
    from_data("compiling", squirrel("Stoch", 0), 3, 1000, 1)

    print("| Model | States | Minimal features | Proven | Finding, s | Solving, s |")
    print("| --- | --- | --- | --- | --- | --- |")
    for kind, n in [("Det", 0), ("Stoch", 0), ("Stoch", 12), ("Stoch", 30), ("Stoch", 60)]:
        print(from_model(f"{kind}, {n} distractors", vepm_envs.model(squirrel(kind, n))))
    print(from_model("Stoch, flattened", vepm_envs.model(squirrel("Stoch", 0)).flatten()))
    chains = vepm_envs.model(taxi(30)).blocks[1:]
    cab = FactoredMDP.from_gym(gym.make("Taxi-v4"), TAXI)
    print(from_model("Taxi, 30 distractors", cab.product(FactoredMDP(chains))))

    print(
        "\n| Data | Features | Transitions | Exact | With a false find | Wrong without a doubt "
        "| Median, s | Slowest, s |\n| --- | --- | --- | --- | --- | --- | --- | --- |"
    )
    for name, envs, n_relevant, n_transitions, n_seeds in [
        ("Det", squirrel("Det", 0), 3, N_TRANSITIONS, seeds),
        ("Stoch", squirrel("Stoch", 0), 3, N_TRANSITIONS, seeds),
        ("Det, 30 distractors", squirrel("Det", 30), 3, N_TRANSITIONS, few),
        ("Stoch, 15 distractors", squirrel("Stoch", 15), 3, N_TRANSITIONS, few),
        ("Stoch, 30 distractors", squirrel("Stoch", 30), 3, N_TRANSITIONS, seeds),
        ("Stoch, 60 distractors", squirrel("Stoch", 60), 3, N_TRANSITIONS, few),
        ("Stoch, 30 distractors", squirrel("Stoch", 30), 3, 1000, seeds),
        ("Taxi, 30 distractors", taxi(30), 4, N_TRANSITIONS // 2, few),
        ("Taxi, 30 distractors", taxi(30), 4, 5000, seeds),
    ]:
        print(from_data(name, envs, n_relevant, n_transitions, n_seeds), flush=True)


if __name__ == "__main__":
    main()
