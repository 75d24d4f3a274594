"""Learning curves over seeds: the table behind them, and the figure."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from zoo.reports.finding import AnyRun
from zoo.reports.side_files import side_file
from zoo.reports.tables import printable, write_side_csv
from zoo.runs.folder import Run
from zoo.runs.tags import world_tag
from zoo.statistics import bootstrap_each

COLUMNS = ["panel", "line", "step", "mean", "low", "high", "seeds", "optimum"]
_MOST_POINTS = 2_000
_LONGEST_LABEL = 70
_SIGNATURE = {"Software": "vepm, with Matplotlib"}


def curve(runs: Sequence[AnyRun], tag: str, panel: str, line: str) -> pd.DataFrame:
    """The mean of `tag` over `runs` and its bootstrap band, at each step: a table of `COLUMNS`."""
    seeds = _aligned(runs, tag)
    if seeds.empty:
        return pd.DataFrame(columns=COLUMNS)
    # Each row has the same count of seeds, but they need not be the same seeds.
    values = np.sort(seeds.to_numpy())[:, : seeds.iloc[0].count()]
    columns = [panel, line, seeds.index, *bootstrap_each(values).T, values.shape[1]]
    table = pd.DataFrame(dict(zip(COLUMNS, [*columns, optimum(runs[0], tag)], strict=True)))
    return table.astype({"optimum": float})


def optimum(run: AnyRun, tag: str) -> float | None:
    """The shortest path, where `tag` counts steps on a world that has one."""
    for score in run.result["scores"] if isinstance(run, Run) else ():
        if score["trained_on"] and tag in (
            "eval/steps_to_goal",
            "eval/mean_ep_length",
            "rollout/ep_len_mean",
        ):
            return score["optimal_steps"]
        if not score["trained_on"] and tag.startswith(world_tag("steps_to_goal", score["env"])):
            return score["optimal_steps"]
    return None


def draw_curves(curves: pd.DataFrame, x_label: str, y_label: str, n_columns: int = 3) -> Figure:
    """One panel and one line for each name in those columns; the optimum is dashed.

    Rows with a name in the optional column `run` are single seeds, which are drawn thin.
    """
    curves = curves if "run" in curves else curves.assign(run=None)
    panels = curves.groupby("panel", sort=False)
    n_columns = min(n_columns, panels.ngroups)
    n_rows = math.ceil(panels.ngroups / n_columns)
    width, lines = max(3.6 * n_columns, 6), list(curves["line"].unique())
    labels = [textwrap.fill(printable(str(line)), _LONGEST_LABEL) for line in lines]
    per_row = max(1, int(width * 11 / (8 + min(max(map(len, labels)), _LONGEST_LABEL))))
    legend_rows = sum(label.count("\n") + 1 for label in labels) / per_row
    figure = Figure(figsize=(width, 2.7 * n_rows + 0.7 + 0.22 * legend_rows), layout="constrained")

    handles, dashed = {}, None
    for place, (panel, in_panel) in enumerate(panels, 1):
        axes = figure.add_subplot(n_rows, n_columns, place)
        for line, points in in_panel.groupby("line", sort=False):
            handles[line] = _draw_line(axes, points, lines.index(line))
        for level in in_panel["optimum"].dropna().unique():
            dashed = axes.axhline(level, color="black", linestyle="--", linewidth=1)
        axes.set_title(str(panel), fontsize=10, parse_math=False)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        if (place - 1) % n_columns == 0:
            axes.set_ylabel(y_label, parse_math=False)
        if place > panels.ngroups - n_columns:
            axes.set_xlabel(x_label)

    legend = figure.legend(
        [handles[line] for line in lines] + ([dashed] if dashed else []),
        labels + (["optimum"] if dashed else []),
        loc="outside upper center",
        ncols=per_row,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def save_figure(
    figure: Figure, table: pd.DataFrame, path: Path, is_named: bool = True
) -> tuple[Path, Path]:
    """Write the figure in the format that `path` ends in, and `table` beside it as CSV.

    Only a path that the user has named replaces a file of theirs. Returns the two paths written.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if not is_named:
        path = side_file(path, lambda earlier: _SIGNATURE["Software"].encode() in earlier)
    figure.savefig(path, dpi=110, metadata=_SIGNATURE if path.suffix == ".png" else None)
    return path, write_side_csv(table, path.with_suffix(".csv"))


def _draw_line(axes: Axes, points: pd.DataFrame, rank: int) -> Line2D:
    color, style = f"C{rank % 10}", ("-", ":", "-.")[rank // 10 % 3]
    for _, seed in points.groupby("run"):
        axes.plot(seed["step"], seed["mean"], style, color=color, alpha=0.4, linewidth=0.6)
    mean = points[points["run"].isna()]
    axes.fill_between(mean["step"], mean["low"], mean["high"], color=color, alpha=0.18, linewidth=0)
    marker = "o" if len(mean) == 1 else ""  # One point makes no line.
    return axes.plot(mean["step"], mean["mean"], marker + style, color=color)[0]


def _aligned(runs: Sequence[AnyRun], tag: str) -> pd.DataFrame:
    """A column for each run that has `tag`, at the steps that most of them span.

    Runs log at steps of their own, such as the ends of episodes. Each is interpolated between its
    points, so that the mean does not jump as seeds come and go.
    """
    logs = [run.progress[tag] for run in runs if tag in run.progress]
    logs = [log[np.isfinite(log)].groupby(level="step").last() for log in logs]
    if not (logs := [log for log in logs if len(log)]):
        return pd.DataFrame()
    steps = np.unique(np.concatenate([log.index for log in logs]))
    spanning = sum((log.index[0] <= steps) & (steps <= log.index[-1]) for log in logs)
    steps = steps[spanning == np.max(spanning)]
    steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), _MOST_POINTS)).round().astype(int)]
    columns = [np.interp(steps, log.index, log, left=np.nan, right=np.nan) for log in logs]
    return pd.DataFrame(np.column_stack(columns), steps)
