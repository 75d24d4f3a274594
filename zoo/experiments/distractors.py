"""Other people's envs, with 96 dimensions of drifting noise added to the observation. At test time
the noise also shifts by three standard deviations. `dqn` and `ppo` are Stable-Baselines3's, and
every agent gets the steps that `any-env` gives it with no noise. The claims are this project's own.
"""

from typing import Any

import pandas as pd

from zoo.experiments import _minimal as tasks
from zoo.experiments._minimal import CLASSIC, TASKS
from zoo.lab import Claim, Lab
from zoo.runs.folder import Run
from zoo.runs.scoring import evaluate
from zoo.statistics import Verdict, above, below, estimate

SEEDS = 10
AGENTS = ("minimal", "dqn", "ppo")
SHIFT = 3.0


def run(lab: Lab) -> None:
    noise = tasks.distractors()
    runs = lab.train(
        {(e, a): tasks.config(lab, e, a, env_wrapper=noise) for e in CLASSIC for a in AGENTS}
    )
    measured = iter(lab.map(before_and_after, [[run] for group in runs.values() for run in group]))
    final = {key: pd.DataFrame([next(measured) for _ in lab.seeds], lab.seeds) for key in runs}
    caption = "The final return, from the same starts, and how many distractors act on the policy."
    lab.add_estimates("distractors-final", ["env", "agent"], final, caption)
    for env in CLASSIC:
        lab.claims += check_claims(env, final[env, "minimal"])


def before_and_after(run: Run) -> dict[str, float]:
    agent: Any = run.agent
    config, measured = run.config, {}
    for name, shift in ("as trained", 0.0), ("shifted", SHIFT):
        shifted = config.replace(env_wrapper=tasks.distractors(shift=shift))
        score = evaluate(agent, shifted, run.result["scores"][0]["episodes"], config.seed)
        measured[name] = score["mean_return"]
    n_read = tasks.N_DISTRACTORS
    if hasattr(agent, "relevance"):
        n_read = (agent.relevance().map[-n_read:] > 0).sum()
    return measured | {"distractors read": n_read}


def check_claims(env: str, returns: pd.DataFrame) -> list[Claim]:
    trained, target = estimate(returns["as trained"]), TASKS[env].target
    is_deaf = returns["distractors read"] == 0
    lost = estimate(100 * (returns["as trained"] - returns["shifted"]) / abs(trained.mean))
    return [
        Claim(statement, "not in the paper", f"{measured}", verdict)
        for statement, measured, verdict in [
            (f"`minimal` returns over {target:g} on {env}", trained, above(trained, target)),
            (
                f"`minimal` keeps none of the noise on {env}",
                f"in {is_deaf.sum()} of {len(is_deaf)} seeds",
                Verdict.HELD if is_deaf.all() else Verdict.NOT_HELD,
            ),
            (f"`minimal` loses under 5% on {env} when the noise shifts", lost, below(lost, 5)),
        ]
    ]
