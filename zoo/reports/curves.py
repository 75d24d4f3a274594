"""Learning curves over seeds: the table behind them, and the figure."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from zoo.reports.tables import write_csv
from zoo.runs.folder import Run
from zoo.runs.tags import world_tag
from zoo.statistics import estimate

COLUMNS = ["panel", "line", "step", "mean", "low", "high", "seeds", "optimum"]


def curve(runs: Sequence[Run], tag: str, panel: str, line: str) -> pd.DataFrame:
    """The mean of `tag` over `runs` and its 95% interval, at each step: a table of `COLUMNS`."""
    logged = [run.progress[tag].dropna() for run in runs if tag in run.progress]
    by_step = pd.concat(logged).groupby(level="step") if logged else []
    optimum = _optimum(runs[0], tag)
    rows = [
        [panel, line, step, *estimate(values), len(values), optimum] for step, values in by_step
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"optimum": float})


def draw_curves(curves: pd.DataFrame, x_label: str, y_label: str, n_columns: int = 3) -> Figure:
    """One panel and one line for each name in those columns; the optimum is dashed."""
    panels = curves.groupby("panel", sort=False)
    n_columns = min(n_columns, panels.ngroups)
    n_rows = math.ceil(panels.ngroups / n_columns)
    lines = list(curves["line"].unique())
    figure = Figure(figsize=(max(3.6 * n_columns, 6), 2.7 * n_rows + 0.9), layout="constrained")
    handles = {}
    for place, (panel, in_panel) in enumerate(panels, 1):
        axes = figure.add_subplot(n_rows, n_columns, place)
        for line, points in in_panel.groupby("line", sort=False):
            rank = lines.index(line)
            color, style = f"C{rank % 10}", ("-", ":", "-.")[rank // 10 % 3]
            [handles[line]] = axes.plot(points["step"], points["mean"], style, color=color)
            axes.fill_between(
                points["step"], points["low"], points["high"], color=color, alpha=0.18, linewidth=0
            )
        for optimum in in_panel["optimum"].dropna().unique():
            dashed = axes.axhline(optimum, color="black", linestyle="--", linewidth=1)
            handles["optimum"] = dashed
        axes.set_title(str(panel), fontsize=10, parse_math=False)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if (place - 1) % n_columns == 0:
            axes.set_ylabel(y_label, parse_math=False)
        if place > panels.ngroups - n_columns:
            axes.set_xlabel(x_label)

    names = sorted(handles, key=lambda name: name == "optimum")
    per_row = max(1, int(figure.get_figwidth() * 11 / (8 + max(map(len, names)))))
    legend = figure.legend(
        [handles[name] for name in names],
        names,
        loc="outside upper center",
        ncols=per_row,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def save_figure(figure: Figure, table: pd.DataFrame, path: Path) -> None:
    """The figure in the format that `path` ends in, and `table` beside it as CSV."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    write_csv(table, path.with_suffix(".csv"))


def group_by_settings(runs: Sequence[Run]) -> Mapping[str, list[Run]]:
    """Runs that differ only in their seed, labelled by agent and by what else varies."""
    groups: dict[str, dict[int, Run]] = {}
    for run in runs:  # copies of one run are one seed, not two
        groups.setdefault(run.config.group(), {})[run.config.seed] = run
    settings = {name: next(iter(group.values())).config.flat() for name, group in groups.items()}
    labelled = {}
    for name, own in settings.items():
        siblings = [other for other in settings.values() if other["agent"] == own["agent"]]
        varied = [k for k in own if k != "seed" and any(s.get(k) != own[k] for s in siblings)]
        if "env" in varied:  # these follow from the env, and would only lengthen the label
            same_env = [other for other in siblings if other["env"] == own["env"]]
            varied = [k for k in varied if k == "env" or any(s.get(k) != own[k] for s in same_env)]
        label = " ".join([own["agent"], *(f"{key}={own[key]}" for key in varied)])
        labelled[label] = list(groups[name].values())
    return labelled


def _optimum(run: Run, tag: str) -> float | None:
    """The shortest path, where `tag` counts steps on a world that has one."""
    for score in run.result["scores"]:
        if score["trained_on"] and tag in (
            "eval/steps_to_goal",
            "eval/mean_ep_length",
            "rollout/ep_len_mean",
        ):
            return score["optimal_steps"]
        if not score["trained_on"] and tag.startswith(world_tag("steps_to_goal", score["env"])):
            return score["optimal_steps"]
    return None
