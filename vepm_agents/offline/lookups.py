"""Columns that were looked up from others, as when a log gives the centre of each state's cluster.

Discovery would search for what each of them depends on, at great cost, though they add nothing.
"""

import numpy as np
lazy import pandas as pd

from vepm_agents.data.transitions import Transitions

# Values recur if there are at least this many rows for each.
_ROWS_PER_VALUE = 4
# Fewer lookups than this are left to discovery, which may prefer one of them to their key.
_FEWEST_LOOKUPS = 5


def find_lookups(log: Transitions) -> tuple[list[str], list[str]]:
    """Continuous columns whose values recur together, and those that they determine."""
    recurring = {}
    for feature, column in zip(log.features, log.values.T, strict=True):
        if not feature.categorical and _recurs(codes := pd.factorize(column)[0] + 1):
            recurring[feature.name] = codes
    keys, lookups, states = [], [], np.zeros(len(log), int)
    for name in sorted(recurring, key=lambda name: -recurring[name].max()):
        joint = pd.factorize(states * (len(log) + 1) + recurring[name])[0]
        if joint.max() == states.max():
            lookups.append(name)
        elif _recurs(joint):
            keys.append(name)
            states = joint
    return (keys, lookups) if keys and len(lookups) >= _FEWEST_LOOKUPS else ([], [])


def _recurs(codes: np.ndarray) -> bool:
    return _ROWS_PER_VALUE * codes.max() <= len(codes)
