"""Times `learn`, `predict`, `save` and `load` of each algorithm, on a small and a large Catch.

    OMP_NUM_THREADS=1 python benchmarks/agents.py [RECIPE ...]

The baseline is Stable-Baselines3's DQN as it comes. Times are CPU time, after compilation. Each
agent learns as its recipe says, so they do unequal work for a step.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from _output import print_header, print_row, rounded
from _timing import best_time, timed

from vepm_agents.algorithms import agent_class
from zoo.recipes import Recipe
from zoo.runs.envs import make_vector_env

WORLD, SIZES = "vepm/Catch-v0", [{"rows": 8, "columns": 4}, {"rows": 20, "columns": 8}]
RECIPES = ["dqn", "minimal", "mle", "ppo", "qvi", "ve", "ves"]
STEPS, BATCH = 5120, 1024


def from_recipe(name: str, size: dict[str, int]) -> Any:
    config = Recipe(name).config({"env": WORLD, "env_kwargs": size})
    envs = make_vector_env(config, config.n_envs)
    build: Any = agent_class(config.algorithm)
    return build("MlpPolicy", envs, seed=0, **config.hyperparams)


def stock_dqn(size: dict[str, int]) -> Any:
    return sb3.DQN("MlpPolicy", gym.make(WORLD, **size), seed=0)


def measure(name: str, build: Callable[[dict[str, int]], Any], steps: int, path: Path) -> None:
    build(SIZES[0]).learn(steps // 2)  # compiles
    for size in SIZES:
        agent = build(size)
        learning, _ = timed(partial(agent.learn, steps))
        batch = np.concatenate([agent.env.reset() for _ in range(BATCH // agent.n_envs)])
        jobs = [
            partial(agent.predict, batch[0], deterministic=True),
            partial(agent.predict, batch, deterministic=True),
            partial(agent.save, path),
            partial(type(agent).load, path),
        ]
        print_row(
            name,
            "{rows} x {columns}".format(**size),
            rounded(agent.num_timesteps / learning),
            *(rounded(1e3 * best_time(job)[0]) for job in jobs),
            rounded(path.stat().st_size / 1e3),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", help=f"default: {' '.join(RECIPES)}")
    recipes = parser.parse_args().recipes or RECIPES
    print_header(
        *("Agent", "Catch", "`learn`, steps/s", "`predict` 1, ms", f"`predict` {BATCH:,}, ms"),
        *("`save`, ms", "`load`, ms", "File, kB"),
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.zip"
        measure("*Stock DQN*", stock_dqn, STEPS // 5, path)
        for name in recipes:
            measure(f"`{name}`", partial(from_recipe, name), STEPS, path)


if __name__ == "__main__":
    main()
