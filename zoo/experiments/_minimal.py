"""What the experiments on `minimal` share: their tasks, so that they share their runs too."""

from typing import Any

from zoo.experiments import _two_rooms as rooms
from zoo.lab import Lab
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig

BUDGETS = (0, 5, 20, 80)
HAZARDS, RANDOM_GOAL = rooms.world_id(8, "Hazards"), rooms.world_id(8, "RandomGoal")
SQUIRREL = "vepm/SquirrelWorld-Stoch-v0"
SOLVED = {"CartPole-v1": 475, "Acrobot-v1": -100}  # other people's envs, and their thresholds
N_DISTRACTORS = 32


def config(lab: Lab, env: str, agent: str = "minimal") -> RunConfig:
    """The agent's recipe for `env`, with distractors if that is not one of vepm's worlds."""
    changes: dict[str, Any] = {"env": env, "eval_budgets": BUDGETS if agent == "minimal" else ()}
    if env.startswith("vepm/"):
        changes |= {"n_eval_episodes": 100, "n_final_episodes": 500}
    else:
        changes |= {"env_wrapper": distractors(), "n_eval_episodes": 4, "n_final_episodes": 20}
    return Recipe(agent).config(changes | rooms.quick_changes(lab, agent))


def distractors(**arguments: float) -> list[dict[str, Any]]:
    return [{"Distractors": {"n": N_DISTRACTORS, **arguments}}]
