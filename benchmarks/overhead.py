"""What `vepm train` adds to the same algorithm run directly in Stable-Baselines3.

    OMP_NUM_THREADS=1 python benchmarks/overhead.py [WORD ...]

Both sides build the env and the agent, learn and save, in one process, by CPU time. The zoo also
logs, checks the env, writes checkpoints, and plays its 200 evaluation episodes. Words pick agents.
"""

import importlib.util
import pkgutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from _output import print_header, print_row, times
from _timing import timed
from stable_baselines3.common.env_util import make_vec_env

from zoo.recipes import Recipe
from zoo.runs.folder import Run
from zoo.runs.training import train

# The zoo's agent, the class itself, an env on which both use the class's defaults, and the steps.
CASES = [
    ("ppo", "stable_baselines3:PPO", "Pendulum-v1", 20_480),
    ("dqn", "stable_baselines3:DQN", "CartPole-v0", 20_000),
    ("a2c", "stable_baselines3:A2C", "Pendulum-v1", 15_000),
    ("sac", "stable_baselines3:SAC", "Pendulum-v1", 1_000),
    ("sb3_contrib:QRDQN", "sb3_contrib:QRDQN", "CartPole-v0", 6_000),
]


def directly(algorithm: Any, env_id: str, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        agent = algorithm("MlpPolicy", make_vec_env(env_id, seed=0), seed=0, device="cpu")
        agent.learn(steps).save(Path(folder) / "model")


def in_the_zoo(agent: str, env_id: str, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        train(Run(Recipe(agent).config({"env": env_id, "n_timesteps": steps}), Path(folder)))


def main() -> None:
    in_the_zoo("dqn", "CartPole-v0", 200)  # loads what both sides load on first use
    print_header("Agent", "Env", "Steps", "Directly, s", "In the zoo, s", "Ratio")
    for agent, path, env_id, steps in CASES:
        is_chosen = any(word in agent for word in sys.argv[1:] or [""])
        if is_chosen and importlib.util.find_spec(path.partition(":")[0]):
            direct, _ = timed(partial(directly, pkgutil.resolve_name(path), env_id, steps))
            ours, _ = timed(partial(in_the_zoo, agent, env_id, steps))
            print_row(f"`{agent}`", env_id, f"{steps:,}", direct, ours, times(ours / direct))


if __name__ == "__main__":
    main()
