"""Does `relevant_features` find the state of other people's envs, from random play, when 90% or 99%
of the columns are slow noise? The claims are this project's own.
"""

from importlib.util import find_spec
from typing import NamedTuple

import gymnasium as gym
import pandas as pd

from vepm_agents.data.transitions import Transitions
from vepm_envs.wrappers import Distractors
from zoo.experiments._recovery import EXACT, FALSE_FIND, judged, tallied
from zoo.lab import Claim, Lab
from zoo.statistics import Verdict

SEEDS = 10
PERSISTENCE, LEAST_RIGHT = 0.98, 0.9
QUICK_STEPS, QUICK_NOISES = 300, 5


class Case(NamedTuple):
    n_steps: int
    n_noises: int
    needed: range  # of the env's own columns
    package: str = "gymnasium"


CASES = {
    "Pendulum-v1": Case(2000, 297, range(3)),
    # Random play never takes the cart to the edge, so its position and speed do not show.
    "CartPole-v1": Case(3000, 396, range(2, 4)),
    "Hopper-v5": Case(10_000, 99, range(11), "mujoco"),
    "HalfCheetah-v5": Case(10_000, 153, range(17), "mujoco"),
}


def run(lab: Lab) -> None:
    envs = [env for env, case in CASES.items() if find_spec(case.package)]
    data = pd.DataFrame(lab.map(measure, [(e, s, lab.quick) for e in envs for s in lab.seeds]))
    table = tallied(data, "env", [EXACT, FALSE_FIND, "conclusive"])
    caption = f"Of {len(lab.seeds)} logs of each env."
    if skipped := [f"{env} needs {CASES[env].package}" for env in CASES if env not in envs]:
        caption += f" Skipped, for want of a package: {'; '.join(skipped)}."
    lab.add_table("discovery-envs", table, data, caption)
    for env, n_right in zip(table["env"], table[EXACT], strict=True):
        statement = f"{env}: it finds the state and keeps no noise, in 9 of 10 logs"
        verdict = Verdict.HELD if n_right >= LEAST_RIGHT * len(lab.seeds) else Verdict.NOT_HELD
        measured = f"{n_right} of {len(lab.seeds)}"
        lab.claims.append(Claim(statement, "not in the paper", measured, verdict))


def noisy_log(env: str, seed: int, quick: bool = False) -> tuple[Transitions, list[str], list[str]]:
    """Random play, the features that must be found, and all that are the env's own."""
    n_steps, n_noises, needed, _ = CASES[env]
    if quick:
        n_steps, n_noises = QUICK_STEPS, QUICK_NOISES
    with Distractors(gym.make(env), n_noises, persistence=PERSISTENCE) as noisy:
        log = Transitions.collect(noisy, n_steps, seed=seed)
    return log, [log.names[i] for i in needed], log.names[:-n_noises]


def measure(env: str, seed: int, quick: bool) -> dict[str, object]:
    return {"env": env, "seed": seed, **judged(*noisy_log(env, seed, quick))}
