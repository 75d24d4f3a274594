"""Times one cell of each value equivalence experiment, and prints a Markdown table.

    OMP_NUM_THREADS=1 python benchmarks/model_learning.py

A cell is all the work for one number: collecting 10^6 transitions, fitting, planning and scoring.
Times are CPU seconds, after imports and compilation. The study's code is not run here: its column
holds what that code was measured to need on one core of an AMD EPYC.
"""

from functools import partial
from typing import Any

from _output import print_header, print_row
from _timing import timed

from zoo.experiments._model_learning import Cell, ExactScore, fitted_agents
from zoo.runs.scoring import evaluate

TABULAR, NEURAL = "about 25 minutes", "about 7 hours"
LARGE = {"env_kwargs": {"rows": 100, "columns": 32}, "rank": 5}  # 102,400 states
CELLS = [
    ("Catch", "ve", {"rank": 10}, TABULAR),
    ("Catch", "mle", {"rank": 10}, TABULAR),
    ("Catch", "ve", {"rank": 250}, TABULAR),
    ("Catch", "mle", {"rank": 250}, TABULAR),
    ("Catch", "ve_iterated", {"rank": 5}, ""),
    ("FourRooms", "ve_iterated", {"rank": 5}, ""),
    ("Catch", "ve_linear", {"planner": "lstd"}, ""),
    ("Catch", "ve_linear", {"planner": "double_dqn"}, ""),
    ("CartPole", "ve_neural", {"rank": 10}, NEURAL),
    ("CartPole", "mle_neural", {"rank": 10}, NEURAL),
]


def run_cell(world: str, recipe: str, changes: dict[str, Any], quick: bool = False) -> float:
    """The plan's exact value in a finite world, and its mean return in CartPole."""
    [(_, agent, config)] = fitted_agents(world, [Cell("", 0, "", recipe, changes)], 0, quick)
    if world == "CartPole":
        return evaluate(agent, config, 100, 0)["mean_return"]
    return ExactScore(world)(agent)


def states_modelled(recipe: str) -> float:
    [(_, agent, _)] = fitted_agents("Catch", [Cell("", 0, "", recipe, LARGE)], 0, False)
    return agent.report["model/states"]


def main() -> None:
    print_header("World", "Agent", "Setting", "Score, seed 0", "Seconds", "The study's code")
    for world, recipe, changes, study in CELLS:
        run_cell(world, recipe, changes, quick=True)
        seconds, score = timed(partial(run_cell, world, recipe, changes))
        setting = ", ".join(f"{name} {value}" for name, value in changes.items())
        print_row(world, f"`{recipe}`", setting, f"{score:.2f}", f"{seconds:.2f}", study)

    print_header("Catch with 100 rows and 32 columns, rank 5", "States seen", "Seconds to a plan")
    for recipe in "ve", "mle":
        seconds, n_states = timed(partial(states_modelled, recipe))
        print_row(f"`{recipe}`", f"{n_states:,.0f}", f"{seconds:.1f}")


if __name__ == "__main__":
    main()
