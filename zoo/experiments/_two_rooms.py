"""What the Two Rooms experiments share: their runs, and numbers for the paper's words."""

from typing import Any

import numpy as np

from zoo.lab import Lab
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig
from zoo.runs.envs import make_vector_env
from zoo.runs.folder import Run

BUDGETS = (0, 20, 40, 80)
NEAR_OPTIMAL = 1.1  # times the shortest path
CLEARLY = 0.05  # a difference counts from this share of the shortest path
FAILS = 2.0  # times the shortest path

# Twice the updates for each step: on 8x8 it learns in the fewest steps.
EAGER_DQN = {"gradient_steps": 4, "target_update_interval": 500, "exploration_fraction": 0.3}

_QUICK = {
    "n_timesteps": 1280,
    "learning_starts": 640,
    "eval_freq": 1280,
    "n_eval_episodes": 2,
    "n_final_episodes": 2,
}


def world_id(size: int, world: str) -> str:
    return f"vepm/2RDO-{size}x{size}-{world}-v0"


def config(lab: Lab, agent: str, size: int, **changes: Any) -> RunConfig:
    """The agent's recipe, on its own training world at this size."""
    recipe = Recipe(agent)
    default = recipe.config()
    changes["env"] = default.env.replace("8x8", f"{size}x{size}")
    if size == 16 and "search_rule" in default.hyperparams:
        changes["eval_budgets"] = BUDGETS  # so that both experiments can use the same runs
    return recipe.config(changes | quick_changes(lab, agent))


def quick_changes(lab: Lab, agent: str) -> dict[str, Any]:
    known = Recipe(agent).config().flat()
    return {name: value for name, value in _QUICK.items() if lab.quick and name in known}


def shortest_path(run: Run) -> float:
    return run.result["scores"][0]["optimal_steps"]


def final_values(runs: list[Run], tag: str) -> np.ndarray:
    """Each run's last evaluation, (seeds,)."""
    return np.array([run.progress[tag].iloc[-1] for run in runs])


def random_walks(
    run: Run, env_id: str, n_steps: int, n_walks: int = 256
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Random actions from random cells, the same for every world of one size.

    Returns observations (K + 1, B, ...), actions (K, B), and where the episode goes on (K, B).
    """
    rng = np.random.default_rng(run.config.seed)
    envs = make_vector_env(run.config, n_walks, env_id, random_start=True)
    actions = rng.integers(run.agent.action_space.n, size=(n_steps, n_walks))  # type: ignore[attr-defined]
    first, _ = envs.reset(seed=rng.integers(2**31, size=n_walks).tolist())
    obs, _, terminated, *_ = zip(*map(envs.step, actions), strict=True)
    return np.stack([first, *obs]), actions, np.cumsum(terminated, axis=0) == 0
