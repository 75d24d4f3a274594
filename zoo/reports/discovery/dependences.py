"""A picture of how one outcome varies with one feature, straight from the log."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from vepm_agents.data.transitions import Transitions
from vepm_agents.tabular import DependencyGraph
from zoo.reports.discovery.drawing import short_label

MOST_PICTURES = 60
_MOST_ROWS, _MOST_POINTS, _MOST_LINES, _MOST_RIVALS = 50_000, 16, 4, 8
_LEAST_PER_POINT = 3


class Dependence(NamedTuple):
    """`outcome` is "reward", "termination", or "next" for the next value of the feature `child`."""

    parent: str
    outcome: str
    child: str | None
    others: Sequence[str]  # the outcome's other parents


class _Groups(NamedTuple):
    """(N,) `codes` into `labels`, or -1 for a row that is in none. `places` are for numbers."""

    name: str
    codes: np.ndarray
    labels: list[str]
    places: np.ndarray | None


def dependences(graph: DependencyGraph) -> list[Dependence]:
    """The reward's and the termination's first, and a feature's on itself last."""
    outcomes: list[tuple[str, str | None, tuple[str, ...]]]
    outcomes = [("reward", None, graph.reward), ("termination", None, graph.termination)]
    outcomes += [("next", child, parents) for child, parents in graph.next_features.items()]
    found = [
        Dependence(parent, outcome, child, [name for name in parents if name != parent])
        for outcome, child, parents in outcomes
        for parent in parents
    ]
    # Each feature gets a picture before any gets a second, in case there are too many for all.
    turns = {each.parent: itertools.count() for each in found}
    found.sort(key=lambda each: each.parent == each.child)
    shown = sorted(found, key=lambda each: next(turns[each.parent]))[:MOST_PICTURES]
    return [each for each in found if each in shown]


def pictures(log: Transitions, shown: Sequence[Dependence]) -> Iterator[tuple[str, Figure]]:
    """Each with its caption."""
    if len(log) > _MOST_ROWS:
        log = log.take(
            np.sort(np.random.default_rng(0).choice(len(log), _MOST_ROWS, replace=False))
        )
    for each in shown:
        along = _feature_groups(log, each.parent, _MOST_POINTS)
        splits = _action_groups(log)
        splits += [_feature_groups(log, name, _MOST_LINES) for name in each.others[:_MOST_RIVALS]]
        # An effect may show only for one action, or beside one other feature.
        (label, heights), split = max(
            itertools.product(_outcomes(log, each), splits),
            key=lambda choice: _gain(choice[0][1], along, choice[1]),
        )
        what = {"reward": log.reward_name, "next": f"next {each.child}"}.get(each.outcome, "ending")
        yield f"{each.parent} → {what}", _draw(along, split, heights, label)


def _outcomes(log: Transitions, dependence: Dependence) -> list[tuple[str, np.ndarray]]:
    """The (N,) numbers that could stand for the outcome, NaN where it is unknown, with labels."""
    if dependence.child is None:
        if dependence.outcome == "reward":
            return [(f"mean {short_label(log.reward_name)}", log.rewards.astype(float))]
        return [("share of steps that end the episode", log.terminations.astype(float))]
    column, name = log.names.index(dependence.child), short_label(dependence.child, 16)
    labels, now = log.features[column].labels, log.values[:, column]
    following = np.where(log.has_next, log.next_values[:, column], np.nan).astype(float)
    gaps = 0 * following
    if labels is not None and (len(labels) <= 2 or not log.features[column].ordered):
        common = _commonest(following, _MOST_RIVALS)
        shares = [(f"next {name} is {short_label(labels[i], 14)}", following == i) for i in common]
        shares.append((f"{name} changes", following != now))
        return [(f"share where {label}", holds + gaps) for label, holds in shares]
    now, following = (_numbers(each, labels) for each in (now, following))
    if dependence.parent == dependence.child or np.nanvar(following - now) > np.nanvar(following):
        return [(f"mean next {name}", following)]
    return [(f"mean change in {name}", following - now)]


def _action_groups(log: Transitions) -> list[_Groups]:
    if log.action_labels is not None:
        labels = list(map(str, log.action_labels))
        return [_categories(log.action_name, log.action_codes, labels, _MOST_LINES)]
    parts = log.action_values.T[:_MOST_RIVALS]
    names = [log.action_name + f"[{i}]" * (len(parts) > 1) for i in range(len(parts))]
    return [_bins(name, part, _MOST_LINES - 1) for name, part in zip(names, parts, strict=True)]


def _feature_groups(log: Transitions, name: str, most: int) -> _Groups:
    column = log.names.index(name)
    feature, values = log.features[column], log.values[:, column]
    if feature.labels is None or (feature.ordered and len(feature.labels) > 2):
        return _bins(name, _numbers(values, feature.labels), most)
    return _categories(name, values, list(map(str, feature.labels)), most)


def _numbers(values: np.ndarray, labels: Sequence[float] | None) -> np.ndarray:
    return values if labels is None else np.interp(values, np.arange(len(labels)), labels)


def _commonest(codes: np.ndarray, most: int) -> np.ndarray:
    seen, counts = np.unique(codes[~np.isnan(codes)].astype(int), return_counts=True)
    return np.sort(seen[np.argsort(-counts, kind="stable")[:most]])


def _categories(name: str, values: np.ndarray, labels: list[str], most: int) -> _Groups:
    common, codes = _commonest(values, most), np.full(len(values), -1)
    for code, value in enumerate(common):
        codes[values == value] = code
    return _Groups(name, codes, [labels[value] for value in common], None)


def _bins(name: str, values: np.ndarray, most: int) -> _Groups:
    """Groups of about equal size, or one for each value if there are few."""
    known = ~np.isnan(values)
    edges = np.unique(values[known])
    if len(edges) > most:
        edges = np.unique(np.quantile(values[known], np.arange(most) / most, method="lower"))
    codes = np.where(known, np.searchsorted(edges, values, side="right") - 1, -1)
    members = [values[codes == code] for code in range(len(edges))]
    ends = [dict.fromkeys(f"{end:.3g}" for end in (each.min(), each.max())) for each in members]
    places = np.array([each.mean() for each in members])
    return _Groups(name, codes, [" to ".join(each) for each in ends], places)


def _means(heights: np.ndarray, along: _Groups, split: _Groups) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the number of rows in each cell, both (lines, points)."""
    rows = (along.codes >= 0) & (split.codes >= 0) & ~np.isnan(heights)
    shape = len(split.labels), len(along.labels)
    cells = split.codes[rows] * shape[1] + along.codes[rows]
    counts, sums = (np.bincount(cells, w, shape[0] * shape[1]) for w in (None, heights[rows]))
    return (sums / np.maximum(counts, 1)).reshape(shape), counts.reshape(shape)


def _gain(heights: np.ndarray, along: _Groups, split: _Groups) -> float:
    """How much better the lines fit than level ones would, by Akaike's criterion."""
    means, counts = _means(heights, along, split)
    levels = (means * counts).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    explained = (counts * (means - levels[:, None]) ** 2).sum()
    left = (counts * (_means(heights**2, along, split)[0] - means**2)).sum()
    gain = np.log1p(explained / max(left, 1e-6 * explained)) if explained else 0
    return float(counts.sum() * gain - 2 * np.count_nonzero(counts))


def _draw(along: _Groups, split: _Groups, heights: np.ndarray, label: str) -> Figure:
    means, counts = _means(heights, along, split)
    figure = Figure(figsize=(3.5, 3.0))
    axes = figure.add_axes((0.19, 0.2, 0.76, 0.63))
    places, is_named = along.places, along.places is None
    if places is None:
        places, is_crowded = np.arange(len(along.labels)), len(along.labels) > 4
        texts = [short_label(text, 7 if is_crowded else 11) for text in along.labels]
        axes.set_xticks(places, texts, rotation=40 * is_crowded, parse_math=False)
        axes.set_xlim(-0.5, len(places) - 0.5)
    else:
        axes.locator_params("x", nbins=5)
    lines = [
        axes.plot(places[seen], line[seen], "o:" if is_named else "o-", markersize=3.5, lw=1.2)[0]
        for line, seen in zip(means, counts >= _LEAST_PER_POINT, strict=True)
    ]
    legend = figure.legend(
        lines,
        [short_label(text, 20) for text in split.labels],
        title=short_label(split.name),
        loc="upper center",
        ncols=2,
        fontsize=8,
        title_fontsize=8,
        labelspacing=0.2,
        borderaxespad=0,
        frameon=False,
    )
    for text in (legend.get_title(), *legend.get_texts()):
        text.set_parse_math(False)
    axes.set_xlabel(short_label(along.name), fontsize=9, parse_math=False)
    axes.set_ylabel(label, fontsize=8, parse_math=False)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    return figure
