"""Scoring discovery against features that are known to matter."""

import time
from collections.abc import Collection

import pandas as pd

from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery import relevant_features

EXACT, FALSE_FIND, SILENTLY_WRONG = "right", "kept an irrelevant feature", "wrong and conclusive"


def judged(
    log: Transitions, needed: Collection[str], allowed: Collection[str]
) -> dict[str, object]:
    """An answer is right if it has all that is `needed`, and only what is `allowed`."""
    start = time.process_time()
    found = relevant_features(log, warn=False, progress=False)
    is_right = set(needed) <= set(found.features) <= set(allowed)
    return {
        "seconds": time.process_time() - start,
        "features": " ".join(found.features),
        "conclusive": found.conclusive,
        EXACT: is_right,
        FALSE_FIND: not set(found.features) <= set(allowed),
        SILENTLY_WRONG: found.conclusive and not is_right,
    }


def tallied(data: pd.DataFrame, key: str, counted: list[str]) -> pd.DataFrame:
    """From rows of `judged`, a row for each value of `key`."""
    groups = data.groupby(key, sort=False)
    seconds = groups["seconds"].median().round(2)
    return groups[counted].sum().assign(**{"median seconds": seconds}).reset_index()
