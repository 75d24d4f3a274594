"""Whether nearby values of a feature are alike, which decides if its states may be merged."""

import enum

import numpy as np
lazy import pandas as pd

from vepm_agents.data.features import FEW_VALUES
from vepm_agents.data.transitions import Transitions

# In standard errors: one jump counts for no more than the first, and all must reach the second.
_LARGEST_JUMP, _ROUGHNESS = 3, 5
# A steep trend makes jumps too, but they are less than this share of those between far values.
_LIKE_FAR = 0.7


class Kind(enum.Enum):
    CODE = "names, in no order"
    LEVEL = "a few numbers"
    COUNT = "a quantity in whole numbers"
    MEASURE = "any other quantity, even if rounding makes its values recur"


def kinds_of(log: Transitions, rows: np.ndarray) -> list[Kind]:
    """Of each feature, by the (N,) mask `rows`."""
    kinds = []
    for column, feature in enumerate(log.features):
        if feature.categorical:
            kinds.append(Kind.LEVEL if feature.ordered else Kind.CODE)
        elif len(np.unique(log.values[rows, column])) <= FEW_VALUES:
            kinds.append(Kind.LEVEL)
        elif _is_rough(log, rows, column):
            kinds.append(Kind.CODE)
        else:
            kinds.append(Kind.COUNT if feature.whole else Kind.MEASURE)
    if Kind.MEASURE in kinds:
        # No state recurs then, and a rough measure still keeps its order.
        is_number = [not (feature.categorical or feature.whole) for feature in log.features]
        kinds = [Kind.MEASURE if number else k for k, number in zip(kinds, is_number, strict=True)]
    return kinds


def _is_rough(log: Transitions, rows: np.ndarray, column: int) -> bool:
    """Whether what follows differs between adjacent values, as it does for a state's number."""
    values = log.values[:, column]
    outcomes = {
        "action": log.action_codes,
        "reward": log.rewards,
        "ending": log.terminations,
        "change": np.where(log.has_next, log.next_values[:, column] - values, np.nan),
    }
    table = pd.DataFrame({"value": values, "episode": log.episodes} | outcomes)[rows]
    # The rows of one episode share their luck.
    by_value = table.drop_duplicates(["value", "episode"]).groupby("value")[list(outcomes)]
    counts = by_value.count()
    freedom = (counts - 1).clip(lower=0)
    noise = (by_value.var() * freedom).sum() / freedom.sum() / counts
    means = by_value.mean()
    jumps = (means.diff() ** 2 / (noise + noise.shift())).clip(upper=_LARGEST_JUMP**2)
    # Under chance, their mean is 1. Its variance is 3 per jump, and 2 per degree of freedom.
    is_real = jumps.mean() - 1 > _ROUGHNESS * np.sqrt(3 / jumps.count() + 2 / freedom.sum())
    near, far = (means.diff(lag).abs().median() for lag in (1, len(means) // 3))
    return bool((is_real & (near > _LIKE_FAR * far)).any())
