import json
from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).parents[1] / "saved_runs/format_1/qvi"


@pytest.fixture
def write_run(vepm):
    """Writes a run's folder without training: a stored run's files, with these changes."""
    config, result = (json.loads((STORED / f"{n}.json").read_text()) for n in ("config", "result"))

    def write(folder, seed=0, score=1.0, curves=None, optimum=None, finished=True, **settings):
        folder = Path(folder)
        folder.mkdir(parents=True)
        hyperparams = config["hyperparams"] | settings.pop("hyperparams", {})
        own = config | {"seed": seed, "env": "Env-v0", "hyperparams": hyperparams} | settings
        (folder / "config.json").write_text(json.dumps(own))
        curves = curves or {"step": [0, 100], "eval/mean_reward": [0, score]}
        pd.DataFrame(curves).to_csv(folder / "progress.csv", index=False)
        scores = [result["scores"][0] | {"mean_return": score, "optimal_steps": optimum}]
        if finished:
            (folder / "result.json").write_text(json.dumps(result | {"scores": scores}))
        return folder

    return write


@pytest.fixture
def compared(vepm):
    """The table that `compare` writes, and what it prints."""

    def compare(*arguments):
        status, out, err = vepm("compare", *arguments, "--output", "table.csv")
        assert status == 0, err
        return pd.read_csv("table.csv", dtype={"setting": "str"}).fillna({"setting": ""}), out

    return compare


@pytest.fixture
def plotted(vepm):
    """The table behind the figure that `plot` draws."""

    def plot(*arguments):
        status, _, err = vepm("plot", *arguments, "-o", "figure.svg")
        assert status == 0, err
        table = pd.read_csv("figure.csv")
        Path("figure.csv").unlink()
        return table

    return plot
