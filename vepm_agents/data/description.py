"""How a `Transitions` was read, as text for its owner to check."""

from typing import Any

import numpy as np

from vepm_agents.data.features import Feature

_MOST_LISTED = 40


def describe(log: Any) -> str:
    log = log.in_order()
    rows = column_kinds(log)
    if (hidden := len(rows) - _MOST_LISTED) > 1:
        n_categorical = sum(feature.categorical for feature in log.features[-hidden:])
        kinds = f"{n_categorical:,} categorical, {hidden - n_categorical:,} continuous"
        rows[_MOST_LISTED:] = [(f"{hidden:,} more", kinds)]
    width = max(len(name) for name, _ in rows)
    lines = [f"{headline(log)}:", *(f"  {name:{width}}  {kind}" for name, kind in rows)]
    # A name or a label may hold a line break or a terminal's escape code.
    return "\n".join(
        "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
        for line in (*lines, *log.notes)
    )


def headline(log: Any) -> str:
    if log.episodes is None:
        return f"{len(log):,} steps, whose episodes are not known"
    n_episodes, n_ended = int(log.episodes[-1]) + 1, log.terminations.sum()
    ended = f", of which {n_ended:,} terminated" if log.endings_known else ""
    return f"{len(log):,} steps in {n_episodes:,} episode{'s' * (n_episodes > 1)}{ended}"


def column_kinds(log: Any) -> list[tuple[str, str]]:
    """The name of the action, the reward and each feature, and how it was read."""
    action = Feature("", log.action_labels).describe().replace("categorical", "discrete", 1)
    rewards = f"from {float(log.rewards.min()):.4g} to {float(log.rewards.max()):.4g}"
    rows = [(log.action_name, f"the action; {action}"), (log.reward_name, f"the reward; {rewards}")]
    for feature, share in zip(log.features, np.isnan(log.values).mean(axis=0), strict=True):
        missing = f"; {100 * share:.3g}% missing" if share else ""
        rows.append((feature.name, feature.describe() + missing))
    return rows
