"""What the experiments on `minimal` share: their tasks, so that they share their runs too."""

import importlib.util
from typing import Any, NamedTuple

from zoo.experiments import _two_rooms as rooms
from zoo.lab import Lab
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig

HAZARDS, RANDOM_GOAL = rooms.world_id(8, "Hazards"), rooms.world_id(8, "RandomGoal")
SQUIRREL = "vepm/SquirrelWorld-Stoch-v0"
N_DISTRACTORS = 96


class Task(NamedTuple):
    steps: int
    target: float  # for the mean return of the final policy
    episodes: int = 100  # in the final evaluation
    package: str = "gymnasium"

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None


TASKS = {
    "CartPole-v1": Task(10_000, 490, 20),
    "Acrobot-v1": Task(25_000, -72),
    "MountainCar-v0": Task(50_000, -103),
    "LunarLander-v3": Task(100_000, 200, 50, "Box2D"),
    "MiniGrid-DoorKey-5x5-v0": Task(50_000, 0.95),
    "MinAtar/Breakout-v1": Task(200_000, 10, package="minatar"),
    "Taxi-v4": Task(30_000, 7, 500),
    "FrozenLake-v1": Task(30_000, 0.7, 1000),
}
CLASSIC = tuple(TASKS)[:3]


def config(lab: Lab, env: str, agent: str = "minimal", **changes: Any) -> RunConfig:
    """The agent's recipe for `env`, scored half-way and at the end; `minimal` also with no search.

    One of `TASKS` gets its steps, whatever the recipe says.
    """
    recipe, changes = Recipe(agent), {"env": env, **changes}
    task = TASKS.get(env) or Task(recipe.config(changes).n_timesteps, 0, 500)
    changes |= {"n_timesteps": task.steps, "eval_freq": task.steps // 2}
    changes |= {"n_eval_episodes": min(task.episodes // 2, 50), "n_final_episodes": task.episodes}
    if agent == "minimal":
        changes["eval_budgets"] = [0]
    return recipe.config(changes | rooms.quick_changes(lab, agent))


def distractors(**arguments: float) -> list[dict[str, Any]]:
    return [{"Distractors": {"n": N_DISTRACTORS, **arguments}}]
