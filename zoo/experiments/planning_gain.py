"""Does search earn its cost? The same weights of `minimal` play from the same starts with search,
and with Q alone. These are the envs on which it uses networks: where it counts, Q is already the
exact plan. The claims are this project's own.
"""

import pandas as pd

from zoo.experiments import _minimal as tasks
from zoo.lab import Claim, Lab
from zoo.runs.folder import Run
from zoo.runs.tags import world_tag
from zoo.statistics import Verdict, above, below, estimate

SEEDS = 10
ENVS = (*tasks.CLASSIC, "LunarLander-v3", "MinAtar/Breakout-v1", tasks.HAZARDS)
_OURS = "not in the paper"


def run(lab: Lab) -> None:
    envs = [env for env in ENVS if env not in tasks.TASKS or tasks.TASKS[env].is_installed]
    runs = lab.train({env: tasks.config(lab, env) for env in envs})
    measured = {env: gains(runs[env]) for env in envs}
    caption = "The return that search adds to Q's, and the trust in the model at the end."
    if skipped := [env for env in ENVS if env not in envs]:
        caption += f" Skipped, as not installed: {', '.join(skipped)}."
    lab.add_estimates("planning-gain", ["env"], {(e,): measured[e] for e in envs}, caption)
    lab.claims += check_claims(measured)


def gains(runs: list[Run]) -> pd.DataFrame:
    """A row for each seed."""
    rows = {}
    for run in runs:
        alone = run.progress[world_tag("mean_return", run.config.env, 0)]
        gain = (run.progress["eval/mean_reward"] - alone).dropna()
        trust = run.progress.get("search/measured_trust", pd.Series([0.0])).iloc[-1]
        rows[run.config.seed] = gain.loc[run.config.n_timesteps / 2 :].iloc[0], gain.iloc[-1], trust
    return pd.DataFrame.from_dict(rows, "index", columns=["half-way", "at the end", "trust"])


def check_claims(gains: dict[str, pd.DataFrame]) -> list[Claim]:
    early, late = (
        {e: estimate(gains[e][when]) for e in gains} for when in ("half-way", "at the end")
    )
    helped = [env for env in gains if above(early[env], 0) == Verdict.HELD]
    harmed = [e for e in gains if Verdict.HELD in (below(early[e], 0), below(late[e], 0))]
    return [
        Claim(
            "Half-way, search beats Q alone on at least three envs",
            _OURS,
            ", ".join(helped) or "on none",
            Verdict.HELD if len(helped) >= 3 else Verdict.NOT_HELD,
        ),
        Claim(
            "At the end, search beats Q alone on Acrobot",
            _OURS,
            f"by {late['Acrobot-v1']}",
            above(late["Acrobot-v1"], 0),
        ),
        Claim(
            "On no env is search clearly worse than Q alone",
            _OURS,
            ", ".join(harmed) or "on none",
            Verdict.NOT_HELD if harmed else Verdict.HELD,
        ),
    ]
