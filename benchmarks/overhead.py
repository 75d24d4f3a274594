"""What `vepm train` adds to the same algorithm run directly in Stable-Baselines3.

    OMP_NUM_THREADS=1 python benchmarks/overhead.py [--full] [WORD ...]

Both sides build the env and the agent, learn and save, in one process, by CPU time. The zoo also
checks the env, logs, and writes checkpoints. Its 200 evaluation episodes, which the other side does
not play, cost the same in a run of any length, so their time is shown apart. `--full` trains for as
long as each recipe does, which takes about 20 minutes. Words pick agents.
"""

import importlib.util
import pkgutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from _output import print_header, print_row, times
from _timing import timed
from stable_baselines3.common.env_util import make_vec_env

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


def directly(algorithm: Any, env_id: str, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        agent = algorithm("MlpPolicy", make_vec_env(env_id, seed=0), seed=0, device="cpu")
        agent.learn(steps).save(Path(folder) / "model")


def in_the_zoo(agent: str, env_id: str, steps: int) -> float:
    """Returns the seconds that went on evaluation."""
    spent = []

    def timed_evaluation(*arguments: Any, **options: Any) -> Any:
        seconds, score = timed(partial(evaluate, *arguments, **options))
        spent.append(seconds)
        return score

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("zoo.runs.bookkeeping.evaluate", timed_evaluation),
    ):
        train(Run(Recipe(agent).config({"env": env_id, "n_timesteps": steps}), Path(folder)))
    return sum(spent)


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--full"] or [""]
    in_the_zoo("dqn", "CartPole-v0", 200)  # loads what both sides load on first use
    seconds = ("Directly, s", "In the zoo, s", "Of that evaluating, s")
    print_header("Agent", "Env", "Steps", *seconds, "Ratio", "Without evaluating")
    for agent, path, env_id, steps in CASES:
        if not (any(word in agent for word in words) and importlib.util.find_spec(module_of(path))):
            continue
        if "--full" in sys.argv:
            steps = Recipe(agent).config({"env": env_id}).n_timesteps
        direct, _ = timed(partial(directly, pkgutil.resolve_name(path), env_id, steps))
        ours, evaluating = timed(partial(in_the_zoo, agent, env_id, steps))
        ratios = times(ours / direct), times((ours - evaluating) / direct)
        print_row(f"`{agent}`", env_id, f"{steps:,}", direct, ours, evaluating, *ratios)


if __name__ == "__main__":
    main()
