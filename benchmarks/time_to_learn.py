"""Times `minimal` and Stable-Baselines3's tuned DQN to the same score, side by side.

    python benchmarks/time_to_learn.py [ENV ...] [--seeds N]

The score to reach is the lower of `minimal`'s target and DQN's final one. Each agent is evaluated
on 20 episodes at 20 points of its run, and charged the CPU time of its training: `minimal` up to
the first point at which it has the score, and DQN only up to the point before. DQN needs about a
minute on CartPole, and up to five on the others.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from _output import print_header, print_row

from zoo.experiments._minimal import TASKS
from zoo.recipes import Recipe
from zoo.runs.folder import Run
from zoo.runs.training import train

ENVS, POINTS, EPISODES = list(TASKS)[:4], 20, 20
SCORE, SECONDS = "eval/mean_reward", "time/training_seconds"


def learning_curve(agent: str, env: str, seed: int, **changes: Any) -> pd.DataFrame:
    recipe, changes = Recipe(agent), {"env": env, **changes}
    changes["eval_freq"] = recipe.config(changes).n_timesteps // POINTS
    changes |= {"n_eval_episodes": EPISODES, "n_final_episodes": EPISODES}
    with tempfile.TemporaryDirectory() as folder:
        run = Run(recipe.config(changes, seed), Path(folder) / "run")
        train(run)
        return run.progress[[SCORE, SECONDS]].dropna()


def seconds_to(score: float, curve: pd.DataFrame, round_down: bool) -> float:
    reached = np.flatnonzero(curve[SCORE] >= score)
    return curve[SECONDS].iloc[max(reached[0] - round_down, 0)] if len(reached) else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", choices=ENVS, help=f"default: {ENVS[0]}")
    parser.add_argument("--seeds", type=int, default=1)
    args = parser.parse_args()
    learning_curve("minimal", ENVS[0], 0, n_timesteps=2_000)  # compiles
    print_header("Env", "Seed", "Score", "`minimal`, s", "DQN, s", "DQN's time over ours")
    for env in args.envs or ENVS[:1]:
        for seed in range(args.seeds):
            ours = learning_curve("minimal", env, seed, n_timesteps=TASKS[env].steps)
            theirs = learning_curve("dqn", env, seed)
            score = min(TASKS[env].target, theirs[SCORE].iloc[-1])
            ours_s, theirs_s = seconds_to(score, ours, False), seconds_to(score, theirs, True)
            times = [f"{value:.3g}" for value in (ours_s, theirs_s, theirs_s / ours_s)]
            print_row(env, str(seed), f"{score:.1f}", *times)


if __name__ == "__main__":
    main()
