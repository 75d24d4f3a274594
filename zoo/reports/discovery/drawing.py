"""What was found, as a picture. A feature's name is never read as markup."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from zoo.reports.discovery.findings import Findings
from zoo.reports.tables import printable
lazy from vepm_agents.inputs.relevance import Relevance

_MOST_DROPPED_DRAWN, _LONGEST_NAME = 8, 48
_KEPT, _DROPPED, _OUTCOME = "#bcd9f5", "#eeeeee", "#ffdfa8"


def graph_figure(findings: Findings) -> Figure:
    """Each feature now on the left, and what depends on it one step later on the right."""
    graph = findings.graph
    kept = findings.kept
    parents = {parent for parent, child in graph.edges() if parent != child}
    parents |= {*graph.reward, *graph.termination}
    dropped = [verdict.name for verdict in findings.verdicts if not verdict.kept]
    idle = [name for name in dropped if name not in parents]
    hidden = set(idle[_MOST_DROPPED_DRAWN:])
    names = [name for name in kept + dropped if name not in hidden]
    colours = {name: _KEPT if name in kept else _DROPPED for name in names}
    outcomes = [("reward", graph.reward, _OUTCOME), ("termination", graph.termination, _OUTCOME)]
    outcomes += [(name, graph.next_features.get(name, ()), colours[name]) for name in names]

    margin = 0.4 + 0.085 * max(
        len(short_label(label, _LONGEST_NAME)) for label, _, _ in outcomes
    )  # inches
    gap, height = 2.6, 0.34 * (len(outcomes) + 2)
    figure = Figure(figsize=(2 * margin + gap, height))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-margin, gap + margin), ylim=(len(outcomes) + 1, -2))
    axes.set_axis_off()

    def write(text: str, is_now: bool, row: float, colour: str = "none") -> None:
        x, side = (-0.08, "right") if is_now else (gap + 0.08, "left")
        box = {"boxstyle": "round", "facecolor": colour, "linewidth": 0}
        text = short_label(text, _LONGEST_NAME)
        axes.text(x, row, text, ha=side, va="center", bbox=box, parse_math=False)

    write("now", True, -1.1)
    write("next step", False, -1.1)
    rows = {name: row for row, name in enumerate(names, start=2)}
    for name in names:
        write(name, True, rows[name], colours[name])
    for row, (label, its_parents, colour) in enumerate(outcomes):
        write(label, False, row, colour)
        for parent in its_parents:
            is_kept = parent in kept and colour != _DROPPED
            arrow = {"arrowstyle": "->", "color": "#1f5f99" if is_kept else "#aaaaaa"}
            axes.annotate("", (gap, row), (0, rows[parent]), arrowprops=arrow)
    if hidden:
        write(f"and {len(hidden)} more", True, len(outcomes))
    return figure


def relevance_figure(relevance: Relevance) -> Figure:
    """A map for each grid, and a bar for each other input that is kept."""
    grids, kept = relevance.grids, {k: v for k, v in relevance.entries.items() if v > 0}
    n_panels = len(grids) + bool(relevance.entries)
    figure = Figure(figsize=(4.5 * n_panels, 4), layout="constrained")
    panels = figure.subplots(1, n_panels, squeeze=False)[0]
    for axes, (key, grid) in zip(panels, grids.items(), strict=False):
        figure.colorbar(draw_map(axes, grid, key), label="strength")
        axes.set(xlabel="second index", ylabel="first index")
    if relevance.entries:
        bars = panels[-1]
        bars.barh(range(len(kept)), list(kept.values()))
        bars.set_yticks(range(len(kept)), map(printable, kept), parse_math=False)
        bars.set(xlabel="strength", title=f"{len(kept)} of {len(relevance.entries)} kept")
        bars.invert_yaxis()
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def short_label(name: object, most: int = 32) -> str:
    text = printable(str(name))
    return text if len(text) <= most else f"{text[: most - 1]}…"


def draw_map(axes: Axes, strengths: np.ndarray, title: str) -> AxesImage:
    """Dropped cells are grey."""
    axes.set_title(printable(title), fontsize=10, parse_math=False)
    colours = colormaps["viridis"].with_extremes(bad=_DROPPED)
    return axes.imshow(np.ma.masked_equal(strengths, 0), cmap=colours, vmin=0, vmax=1)
