"""A plan in the user's own names, for people to read."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from vepm_agents.data.features import Feature
from vepm_agents.estimate import Estimate
from vepm_agents.offline.caution import KEEP
from vepm_agents.offline.rules import Rules

CAVEAT = (
    "These figures hold only if nothing unlogged drove the logged actions. No log can show that: "
    "if whoever acted saw something that is not in a column, and it also affects the outcome, its "
    "effect is credited to the action. Try the plan on a small scale first."
)
_MOST_ACTIONS_SHOWN, _MOST_LABELS_SHOWN = 3, 4


def policy_table(features: Sequence[Feature], actions: list[Any], rules: Rules) -> pd.DataFrame:
    """See `Plan.table`."""
    regions, is_changed = rules.regions, rules.choices != KEEP
    margins = ndtri(0.975) * rules.uncertainties
    evidence = {
        "tried": np.take_along_axis(rules.taken, rules.choices[:, None], axis=1)[:, 0],
        "advantage": rules.advantages,
        "low": rules.advantages - margins,
        "high": rules.advantages + margins,
    }
    table = pd.DataFrame(
        {
            "steps": rules.taken.sum(axis=1).astype(int),
            "logged": [_shares(actions, counts) for counts in rules.taken],
            "action": pd.Series(
                [None if c == KEEP else actions[c] for c in rules.choices], dtype=object
            ),
        }
        | {name: np.where(is_changed, column, np.nan) for name, column in evidence.items()}
    ).astype({"tried": "Int64"})
    if not features:
        return table
    spans = [
        [_span(feature, *ends) for ends in zip(low, high, strict=True)]
        for feature, low, high in zip(features, regions.low.T, regions.high.T, strict=True)
    ]
    table.index = pd.MultiIndex.from_arrays(spans, names=[feature.name for feature in features])
    # The features with the fewest values change most slowly down the table.
    keys = sorted(regions.low.T, key=lambda lows: len(np.unique(lows)))
    return table.iloc[np.lexsort(keys[::-1])]


def worth_rows(value: Estimate, logged_value: Estimate, gain: Estimate) -> list[tuple[str, str]]:
    """Each value's title and figures."""
    titles = "Value of the plan", "Value of the logged behaviour", "Gain"
    return list(zip(titles, spelt([value, logged_value, gain]), strict=True))


def spelt(estimates: Sequence[Estimate]) -> list[str]:
    """With the decimals that show two digits of a typical interval."""
    width = np.median([high - low for _, low, high in estimates] or 0)
    decimals = max(0, 1 - math.floor(math.log10(width))) if width > 0 else 2
    return [format(estimate, f"z,.{decimals}f") for estimate in estimates]


def headline(table: pd.DataFrame, features: list[str]) -> str:
    changed, read = table[table["action"].notna()], ", ".join(features) or "no feature"
    if changed.empty:
        return f"The plan is the logged behaviour, unchanged. It reads {read}."
    return (
        f"The plan changes the logged behaviour in {len(changed):,} of {len(table):,} situations, "
        f"which hold {changed['steps'].sum() / table['steps'].sum():.0%} of the logged steps. "
        f"It reads {read}."
    )


def meaning(gamma: float) -> str:
    total = "total reward" if gamma == 1 else f"return (at a discount of {gamma:g})"
    return (
        f"A value is the expected {total} of an episode that starts as the logged ones did, with a "
        "95% interval from held-out steps."
    )


def _shares(actions: list[Any], counts: np.ndarray) -> str:
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    shown = [f"{actions[a]} ({counts[a] / counts.sum():.0%})" for a in order[:_MOST_ACTIONS_SHOWN]]
    return ", ".join(shown + ["..."] * (len(order) > len(shown)))


def _span(feature: Feature, low: float, high: float) -> str:
    """The values that a region holds. Minus infinity is a missing one."""
    if high == -np.inf:
        return "missing"
    if feature.labels:
        labels = list(map(str, feature.labels[int(max(low, 0)) : int(high) + 1]))
        is_short = len(labels) <= (1 if feature.ordered else _MOST_LABELS_SHOWN)
        text = ", ".join(labels) if is_short else f"{labels[0]} to {labels[-1]}"
    elif low == -np.inf:
        text = f"up to {high:.6g}"
    else:
        # Enough digits to tell the ends apart, wherever they lie.
        digits = 2 + math.ceil(math.log10(max(-low, high) / (high - low))) if high > low else 6
        ends = (
            f"{x:.0f}" if feature.whole else f"{float(f'{x:.{digits}g}'):.15g}" for x in (low, high)
        )
        text = " to ".join(dict.fromkeys(ends))
    return f"{text}, or missing" if low == -np.inf else text
