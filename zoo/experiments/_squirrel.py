"""What the Squirrel's World experiments share: the worlds, their partial models, and a figure."""

from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import pandas as pd
from matplotlib.figure import Figure

import vepm_envs
from vepm_agents.tabular import partial_model
from vepm_envs.mdp import FactoredMDP
from zoo.statistics import Estimate, estimate

GAMMA = 0.95
WORLDS = ("Det", "Stoch")
EQUIVALENT = ("m4", "m5", "m6", "m7")
# Each of the paper's two orderings, as pairs of a model and one that it should beat.
ORDERINGS = {
    "m4 beats m5, m6 and m7": [("m4", "m5"), ("m4", "m6"), ("m4", "m7")],
    "m5 and m6 beat m7": [("m5", "m7"), ("m6", "m7")],
}


def world_id(world: str) -> str:
    return f"vepm/SquirrelWorld-{world}-v0"


def world_arguments(quick: bool) -> dict[str, Any]:
    return {"width": 6, "bushes": (1, 2), "hawk_speed": 2} if quick else {}


def models(world: str, quick: bool) -> dict[str, FactoredMDP]:
    """The partial models of the paper's Table 1, by name. m7 is the whole world."""
    env: Any = gym.make(world_id(world), **world_arguments(quick))
    mdp = vepm_envs.model(env)
    return {name: partial_model(mdp, kept) for name, kept in env.unwrapped.feature_presets.items()}


def over_seeds(data: pd.DataFrame, keys: Iterable[str], column: str) -> pd.DataFrame:
    """For each combination of `keys`, the `mean`, `low` and `high` of `column`."""
    keys = list(keys)
    rows = [[*key, *estimate(values)] for key, values in data.groupby(keys, sort=False)[column]]
    return pd.DataFrame(rows, columns=[*keys, *Estimate._fields])


def draw_bars(bars: pd.DataFrame, x: str, y_label: str, log: bool = False) -> Figure:
    """A panel for each `panel`, with a bar for each `model` at each `x`, from `over_seeds`."""
    panels = bars.groupby("panel", sort=False)
    figure = Figure(figsize=(3.4 * panels.ngroups + 0.4, 3.1), layout="constrained")
    row = figure.subplots(1, panels.ngroups, squeeze=False, sharey=log)[0]
    for axes, (panel, in_panel) in zip(row, panels, strict=True):
        places = list(in_panel[x].unique())
        by_model = in_panel.groupby("model")
        n_abreast = 1 if x == "model" else by_model.ngroups
        width = 0.8 / n_abreast
        for rank, (model, points) in enumerate(by_model):
            centres = points[x].map(places.index) + (rank % n_abreast + 0.5) * width - 0.4
            # A model has the same colour in every figure, and m4 has the first.
            style = {"color": f"C{(int(model[1:]) - 4) % 7}", "label": model, "log": log}
            margins = (points["high"] - points["mean"]).fillna(0)
            yerr = margins if margins.any() else None
            drawn = axes.bar(centres, points["mean"], width, yerr=yerr, **style)
            if n_abreast == 1:
                axes.bar_label(drawn, fmt="%.3g", fontsize=8)
        axes.set_xticks(range(len(places)), places)
        axes.set_xlabel(x)
        axes.set_title(str(panel), fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    row[0].set_ylabel(y_label)
    if x != "model":
        row[0].legend(frameon=False)
    return figure
