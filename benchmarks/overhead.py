"""What `vepm train` adds to the same algorithm run directly in Stable-Baselines3.

    OMP_NUM_THREADS=1 python benchmarks/overhead.py [--full] [WORD ...]

Both sides build the env and the agent, learn and save, in one process, by CPU time. "Like for like"
is against Stable-Baselines3 doing the same job: `evaluate_policy` plays as many episodes as the zoo
did, side by side, at the same steps. "Bare" is against that run less its evaluations. The zoo also
checks the env, logs, and writes checkpoints and the best model. `--full` trains for as long as each
recipe does, which takes about 20 minutes. Words pick agents.
"""

import importlib.util
import pkgutil
import sys
import tempfile
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from _output import print_header, print_row, times
from _timing import timed
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from vepm_agents.class_names import module_of
from zoo.recipes import Recipe
from zoo.runs.folder import Run
from zoo.runs.scoring import evaluate
from zoo.runs.training import train

# The zoo's agent, the class itself, an env on which both use the class's defaults, and the steps.
CASES = [
    ("ppo", "stable_baselines3:PPO", "Pendulum-v1", 30_720),
    ("dqn", "stable_baselines3:DQN", "CartPole-v0", 15_000),
    ("sac", "stable_baselines3:SAC", "Pendulum-v1", 700),
    ("sb3_contrib:QRDQN", "sb3_contrib:QRDQN", "CartPole-v0", 4_000),
]


def in_the_zoo(agent: str, env_id: str, steps: int) -> list[tuple[int, int]]:
    """Returns the step and the count of episodes of each evaluation."""
    exams = []

    def noting(agent: Any, config: Any, n_episodes: int, *arguments: Any, **options: Any) -> Any:
        exams.append((agent.num_timesteps, n_episodes))
        return evaluate(agent, config, n_episodes, *arguments, **options)

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("zoo.runs.bookkeeping.evaluate", noting),
    ):
        train(Run(Recipe(agent).config({"env": env_id, "n_timesteps": steps}), Path(folder)))
    return exams


def directly(algorithm: Any, env_id: str, steps: int, exams: list[tuple[int, int]]) -> float:
    """Returns the seconds that went on evaluation."""
    agent = algorithm("MlpPolicy", make_vec_env(env_id, seed=0), seed=0, device="cpu")
    waiting, spent = deque(exams), []

    def evaluate_if_due(*_: Any) -> bool:
        while waiting and waiting[0][0] <= agent.num_timesteps:
            spent.append(timed(partial(play, waiting.popleft()[1]))[0])
        return True

    def play(n_episodes: int) -> None:
        evaluate_policy(agent, make_vec_env(env_id, n_episodes, seed=1), n_episodes)

    with tempfile.TemporaryDirectory() as folder:
        agent.learn(steps, evaluate_if_due).save(Path(folder) / "model")
    return sum(spent)


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--full"] or [""]
    in_the_zoo("dqn", "CartPole-v0", 200)  # loads what both sides load on first use
    seconds = ("Bare, s", "Evaluated, s", "In the zoo, s")
    print_header("Agent", "Env", "Steps", "Episodes", *seconds, "Like for like", "Against bare")
    for agent, path, env_id, steps in CASES:
        if not (any(word in agent for word in words) and importlib.util.find_spec(module_of(path))):
            continue
        if "--full" in sys.argv:
            steps = Recipe(agent).config({"env": env_id}).n_timesteps
        algorithm = pkgutil.resolve_name(path)
        ours, exams = timed(partial(in_the_zoo, agent, env_id, steps))
        theirs, evaluating = timed(partial(directly, algorithm, env_id, steps, exams))
        bare, counts = theirs - evaluating, (f"{steps:,}", str(sum(n for _, n in exams)))
        ratios = times(ours / theirs), times(ours / bare)
        print_row(f"`{agent}`", env_id, *counts, bare, theirs, ours, *ratios)


if __name__ == "__main__":
    main()
