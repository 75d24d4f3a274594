"""A quick look at every feature, to choose the few that get a careful test.

Nothing here needs to be valid. A wrong guess costs only time.
"""

import math
from typing import NamedTuple

import numpy as np

from vepm_agents.discovery.fit import Fit
from vepm_agents.discovery.significance import chi_squared_nats
from vepm_agents.discovery.table import Table
from vepm_agents.discovery.timeline import Whitener
from vepm_agents.discovery.variables import MOST_BINS
from vepm_envs.compilation import kernel

_BINNED_MODIFIERS = 3
_GLANCE, _ALIKE = 2000, 0.5


class Screen(NamedTuple):
    """(F,) rough evidence for each feature, from what is news in the residuals and from them all.

    The first overlooks a weak and slow effect, and the second is fooled by slow noise.
    """

    by_news: np.ndarray
    by_levels: np.ndarray
    weights: np.ndarray  # (Q, N) those that groups of features are screened against


def screen(fit: Fit, table: Table) -> Screen:
    levels = fit.residuals / np.sqrt(fit.squares)[:, None]
    news = np.zeros_like(levels)
    for whitened, residual in zip(news, levels[:, fit.rows], strict=True):
        whitened[fit.rows] = Whitener(fit.timeline, residual).news
    n_channels, means = len(levels), slice(fit.n_means)
    modified = (news[means, None] * fit.modifiers).swapaxes(0, 1).reshape(-1, news.shape[1])
    steps = np.diff(levels[means], prepend=0)
    # Against a feature, these sum to the products of its steps and those of the residual.
    of_steps = -np.diff(steps, append=0) / np.linalg.norm(steps, axis=1, keepdims=True)
    plain = _unit(np.concatenate([levels, news, modified]))
    given = _unit(fit.masked(fit.modifiers - fit.modifiers.mean(axis=1, keepdims=True)))
    everything = np.concatenate([plain, of_steps, given], dtype=np.float32)
    sums = (table.standardised @ everything.T).astype(float)
    straight, stepped, overlap = np.split(sums, np.cumsum([len(plain), len(of_steps)]), axis=1)

    # Of a feature that the parents nearly fix, only the rest can show in the residual.
    gram = given @ given.T + 1e-6 * np.eye(len(given))
    fixed = np.vecdot(overlap, np.linalg.solve(gram, overlap.T).T) / levels.shape[1]
    straight = straight**2 / np.maximum(1 - fixed, 1e-3)[:, None]
    stepped = stepped**2 / (2 * (1 - table.persistence))[:, None]
    binned, freedom = _binned(table.bins, plain[: 2 * n_channels + _BINNED_MODIFIERS * fit.n_means])

    memory = np.vecdot(levels[:, 1:], levels[:, :-1]).clip(0, 1) * table.persistence[:, None]
    deflation = (1 - memory) / (1 + memory)
    by_levels = np.maximum(
        chi_squared_nats((straight[:, :n_channels] * deflation).max(axis=1), 1),
        chi_squared_nats((binned[:, :n_channels] * deflation).max(axis=1), freedom),
    )
    strongest = np.maximum(straight[:, n_channels:].max(axis=1), stepped.max(axis=1))
    by_news = np.maximum(
        chi_squared_nats(strongest, 1),
        chi_squared_nats(binned[:, n_channels:].max(axis=1), freedom),
    )
    of_first = 2 * n_channels + fit.n_means * np.arange(min(len(fit.modifiers), 2))
    for_groups = [0, *range(n_channels, 2 * n_channels)[:2], *of_first]
    return Screen(by_news - math.log(len(plain)), by_levels, plain[for_groups])


def look_alikes(table: Table, names: list[str]) -> dict[str, list[str]]:
    """For each of `names`, the other features that explain most of it."""
    part = table.part(_GLANCE)
    own = _unit(part.standardised[[table.positions[name] for name in names]])
    shares = _binned(part.bins, own)[0].T / own.shape[1]
    return {
        name: [
            other
            for other, alike in zip(table.features, row > _ALIKE, strict=True)
            if alike and other != name
        ]
        for name, row in zip(names, shares, strict=True)
    }


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.sqrt(np.vecdot(rows, rows))[:, None] + 1e-30)


def _binned(bins: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(F, Q) how much each of the weights differs between a feature's bins, and (F,) freedoms."""
    n_rows = bins.shape[1]
    rows = np.zeros((n_rows, -(-(len(weights) + 1) // 8) * 8), np.float32)
    rows[:, 0], rows[:, 1 : len(weights) + 1] = 1, (weights - weights.mean(axis=1, keepdims=True)).T
    sums = np.zeros((len(bins), MOST_BINS, rows.shape[1]), np.float32)
    _add_by_bin(bins, rows, sums)
    counts = sums[:, :, :1]
    # The few rows added keep one outlier in a rare bin from passing for an effect.
    spread = (sums[:, :, 1 : len(weights) + 1] ** 2 / (counts + 5)).sum(axis=1, dtype=float)
    return n_rows * spread, np.count_nonzero(counts, axis=(1, 2)) - 1


@kernel
def _add_by_bin(bins: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    for start in range(0, len(rows), 4096):  # rows that stay in the cache for all features
        for feature in range(len(bins)):
            for row in range(start, min(start + 4096, len(rows))):
                cell, added = sums[feature, bins[feature, np.uint64(row)]], rows[np.uint64(row)]
                for i in range(len(added)):
                    cell[i] += added[i]
