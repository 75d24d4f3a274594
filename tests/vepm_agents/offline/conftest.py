import numpy as np
import pandas as pd
import pytest

from vepm_agents import Transitions


@pytest.fixture(scope="session")
def play():
    """Logs a task: `step(rows, rng)` adds action, reward and ended, and gives the next features."""

    def run(start, step, n_episodes, length, seed=0):
        rng, tables = np.random.default_rng(seed), []
        seen = start(n_episodes, rng) | {"episode": np.arange(n_episodes)}
        for _ in range(length):
            rows = dict(seen)
            seen = seen | step(rows, rng)
            tables.append(rows)
            seen = {name: column[~rows["ended"]] for name, column in seen.items()}
        return pd.DataFrame({name: np.concatenate([t[name] for t in tables]) for name in tables[0]})

    return run


@pytest.fixture(scope="session")
def read():
    def as_log(table, terminated="ended"):
        return Transitions.from_frame(
            table if terminated == "ended" else table.drop(columns="ended"),
            action="action",
            reward="reward",
            episode="episode",
            terminated=terminated,
        )

    return as_log


@pytest.fixture(scope="session")
def clinic(play):
    """Each step ends a stay with chance 1/2, and pays if the patient improves.

    For the severe, the drug raises that chance from 0.2 to 0.6. For the mild it is 0.7 either way,
    and only they ever rest, which changes nothing. So the best value is 0.6 + 0.7, and the logged
    one, with the drug for a quarter of the severe, is 0.3 + 0.7.
    """

    def start(n, rng):
        return {"illness": rng.choice(["mild", "severe"], n), "noise": rng.normal(size=n)}

    def step(rows, rng):
        severe, n = rows["illness"] == "severe", len(rows["illness"])
        usual = np.where(severe | (rng.random(n) < 0.5), "wait", "rest")
        rows["action"] = np.where(rng.random(n) < 0.25, "drug", usual)
        chance = np.where(severe, 0.2 + 0.4 * (rows["action"] == "drug"), 0.7)
        rows["reward"], rows["ended"] = 1.0 * (rng.random(n) < chance), rng.random(n) < 0.5
        return {"noise": rng.normal(size=n)}

    return lambda n_episodes, seed=0: play(start, step, n_episodes, 40, seed)
