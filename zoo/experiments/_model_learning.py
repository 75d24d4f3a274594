"""What the value equivalence experiments share: their cells, tables, figures and comparisons."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import vepm_envs
from vepm_agents.algorithms import agent_class
from vepm_agents.model_learning import PoorFitWarning
from vepm_agents.tabular import policy_values, solve
from zoo.experiments._squirrel import over_seeds
from zoo.lab import Claim, Lab
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig
from zoo.runs.envs import make_vector_env
from zoo.statistics import above, estimate

FINITE_WORLDS = ("Catch", "FourRooms")
_QUICK = {"n_timesteps": 5_000, "fit_steps": 10, "dqn_steps": 1_000, "validation_max_steps": 20}

Columns = dict[str, dict[float, float]]


class Cell(NamedTuple):
    """A point of a `line` in a `sweep`: the agent `recipe`, with `changes`."""

    sweep: str
    x: float
    line: str
    recipe: str
    changes: Mapping[str, Any]


def fitted_agents(
    world: str, cells: Sequence[Cell], seed: int, quick: bool
) -> Iterator[tuple[list[Cell], Any, RunConfig]]:
    """Each distinct agent, with the cells that it serves. It is what `zoo.train` would give.

    The transitions are collected once, since the same seed would collect the same ones.
    """
    groups: dict[str, tuple[RunConfig, list[Cell]]] = {}
    for cell in cells:
        changes = {"env": f"vepm/{world}-v0", **cell.changes, **(_QUICK if quick else {})}
        config = Recipe(cell.recipe).config(changes, seed)
        groups.setdefault(config.group(), (config, []))[1].append(cell)
    data = None
    for config, served in groups.values():
        with closing(make_vector_env(config, config.n_envs)) as envs:
            build: Any = agent_class(config.algorithm)
            agent = build("MlpPolicy", envs, seed=seed, device="cpu", **config.hyperparams)
            data = data or agent.learn(config.n_timesteps, log_interval=None, fit=False).transitions
            with warnings.catch_warnings(action="ignore", category=PoorFitWarning):
                agent.fit(data)  # a rank that is too low is what is being measured
            yield served, agent, config


class ExactScore:
    """Scores policies in a finite world's true model, which no agent sees."""

    def __init__(self, world: str, gamma: float = 0.99) -> None:
        config = Recipe("ve").config({"env": f"vepm/{world}-v0"})
        with closing(make_vector_env(config, 1)) as envs:
            self._mdp, self._gamma = vepm_envs.model(envs), gamma
        self._obs = np.array(list(np.ndindex(*self._mdp.features.values())))
        self._is_open = self._mdp.terminations.min(axis=1) < 1  # Four Rooms' walls are not
        self.optimum = solve(self._mdp, gamma).values[self._is_open].mean().item()

    def __call__(self, agent: Any) -> float:
        """The value of the agent's policy, averaged over the states."""
        policy, _ = agent.predict(self._obs)
        return policy_values(self._mdp, policy, self._gamma)[self._is_open].mean().item()


def rows_of(world: str, seed: int, cells: Iterable[Cell], **measured: Any) -> list[dict[str, Any]]:
    return [
        {"world": world, "sweep": cell.sweep, "x": cell.x, "line": cell.line, "seed": seed}
        | measured
        for cell in cells
    ]


def by_line(data: pd.DataFrame, world: str, sweep: str, column: str = "score") -> pd.DataFrame:
    """One sweep, with a column for each line, indexed by x and seed."""
    chosen = data[(data["world"] == world) & (data["sweep"] == sweep)]
    lines = chosen.pivot(index=["x", "seed"], columns="line", values=column)
    return lines[chosen["line"].unique()]


def columns(xs: Sequence[float], published: Mapping[str, Sequence[float]]) -> Columns:
    return {name: dict(zip(xs, column, strict=True)) for name, column in published.items()}


def add_sweep_tables(
    lab: Lab,
    data: pd.DataFrame,
    world: str,
    published: Mapping[str, Columns],
    label: str = "",
    column: str = "score",
) -> None:
    """For each sweep, our means and intervals beside its `published` columns."""
    for sweep, rows in data[data["world"] == world].groupby("sweep", sort=False):
        table = pd.DataFrame(
            {sweep: f"{x:g}"}
            | {line: estimate(at_x[line]) if at_x[line].notna().all() else "" for line in at_x}
            | {
                name: f"{by_x[x]:g}" if x in by_x else ""
                for name, by_x in published.get(sweep, {}).items()
            }
            for x, at_x in by_line(rows, world, sweep, column).groupby("x")
        )
        title = ", ".join(filter(None, [world, label, sweep]))
        name = "-".join([lab.name, *title.lower().replace(",", "").split()])
        lab.add_table(name, table, rows, f"{title}: {column}.")


def mean_over(line: pd.Series, xs: Iterable[float]) -> pd.Series:
    """For each seed, the mean over `xs` of a column of `by_line`."""
    return line[line.index.isin(list(xs), level="x")].groupby("seed").mean()


def lead(
    lines: pd.DataFrame, xs: Iterable[float], ours: str = "VE", theirs: str = "MLE"
) -> pd.Series:
    return mean_over(lines[ours] - lines[theirs], xs)


def claim_of_lead(statement: str, published: str, by_seed: pd.Series) -> Claim:
    measured = estimate(by_seed)
    return Claim(f"{statement} (by over 0)", published, f"by {measured}", above(measured, 0))


def draw_sweeps(
    data: pd.DataFrame, y_label: str, optima: Mapping[str, float], rows: Sequence[str] = ("world",)
) -> tuple[Figure, pd.DataFrame]:
    """A panel for each of `rows` and each sweep, with means and 95% bands; and their table."""
    points = over_seeds(data, [*rows, "sweep", "line", "x"], "score")
    panels = points.groupby([*rows, points["sweep"] != "rank", "sweep"])  # ranks on the left
    n_columns, names = points["sweep"].nunique(), list(points["line"].unique())
    n_rows = panels.ngroups // n_columns
    figure = Figure(figsize=(4.2 * n_columns, 2.6 * n_rows + 0.6), layout="constrained")
    grid = figure.subplots(n_rows, n_columns, squeeze=False, sharey="row")
    handles = {}
    for axes, ((*titles, _, sweep), panel) in zip(grid.flat, panels, strict=True):
        for name, line in panel.sort_values("x").groupby("line"):
            color = f"C{names.index(name)}"
            [handles[name]] = axes.plot(line["x"], line["mean"], "o-", color=color, markersize=3)
            axes.fill_between(line["x"], line["low"], line["high"], color=color, alpha=0.15, lw=0)
        optimum = optima[panel["world"].iloc[0]]
        axes.axhline(optimum, color="black", linestyle="--", linewidth=1)
        axes.set(xscale="log", xlabel=sweep, ylim=(0, 1.08 * optimum))
        axes.set_title(", ".join(titles), fontsize=10)
        ticks = _spaced(sorted(panel["x"].unique()))
        axes.set_xticks(ticks, [f"{x:g}" for x in ticks])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    legend = [handles[name] for name in names], names
    figure.legend(*legend, loc="outside upper center", ncols=len(names), frameon=False)
    return figure, points


def _spaced(xs: Sequence[float]) -> list[float]:
    """Those far enough apart on a log axis for their labels to fit."""
    kept, least_ratio = [xs[0]], (xs[-1] / xs[0]) ** 0.09
    for x in xs[1:]:
        if x / kept[-1] > least_ratio:
            kept.append(x)
    return kept
