"""Does `minimal` learn other people's envs with its one setting? Beside it, Stable-Baselines3's
`dqn` and `ppo` get as many steps, with RL Baselines3 Zoo's tuned settings where it has any for the
env and their defaults elsewhere. The first three envs are also disguised: their features are
shuffled and scaled by 0.001 to 1,000, and their rewards scaled. The targets are this project's own.
"""

import pandas as pd

from zoo.experiments import _minimal as tasks
from zoo.experiments._minimal import CLASSIC, TASKS
from zoo.lab import Claim, Lab
from zoo.recipes.config import RunConfig
from zoo.runs.folder import Run
from zoo.statistics import Verdict, above, estimate

SEEDS = 10
AGENTS = ("minimal", "dqn", "ppo")
REWARD_SCALES = (1000.0, 0.001)


def run(lab: Lab) -> None:
    envs = [env for env, task in TASKS.items() if task.is_installed]
    runs = lab.train({(e, agent): tasks.config(lab, e, agent) for e in envs for agent in AGENTS})
    final = {
        (env, f"{runs[env, 'minimal'][0].config.n_timesteps:,}"): pd.DataFrame(
            {agent: returns(runs[env, agent]) for agent in AGENTS}
        )
        for env in envs
    }
    lab.add_estimates("any-env", ["env", "steps"], final, "The mean return of the final policy.")
    lab.claims += [check(env, env, measured["minimal"]) for (env, _), measured in final.items()]
    for env in (env for env in TASKS if env not in envs):
        why = f"skipped: {TASKS[env].package} is not installed"
        lab.claims.append(Claim(_statement(env, env), "not in the paper", why, Verdict.UNCLEAR))
    _run_disguised(lab)


def _run_disguised(lab: Lab) -> None:
    runs = lab.train({(e, s): disguised(lab, e, s) for e in CLASSIC for s in REWARD_SCALES})
    scaled = {
        (env,): pd.DataFrame({f"rewards x {s:g}": returns(runs[env, s]) / s for s in REWARD_SCALES})
        for env in CLASSIC
    }
    caption = "`minimal` on the disguised envs, with returns in the plain env's units."
    lab.add_estimates("any-env-disguised", ["env"], scaled, caption)
    for (env,), measured in scaled.items():
        lab.claims += [check(f"{env}, disguised, {how}", env, measured[how]) for how in measured]


def disguised(lab: Lab, env: str, reward_scale: float) -> RunConfig:
    wrapper = {"zoo.experiments._disguise.Disguised": {"reward_scale": reward_scale}}
    return tasks.config(lab, env, env_wrapper=[wrapper])


def returns(runs: list[Run]) -> pd.Series:
    """By seed."""
    return pd.Series({run.config.seed: run.result["scores"][0]["mean_return"] for run in runs})


def check(name: str, env: str, by_seed: pd.Series) -> Claim:
    measured = estimate(by_seed)
    verdict = above(measured, TASKS[env].target)
    return Claim(_statement(name, env), "not in the paper", f"{measured}", verdict)


def _statement(name: str, env: str) -> str:
    return f"{name}: `minimal` returns over {TASKS[env].target:g}"
