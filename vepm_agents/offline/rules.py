"""A policy as a table, with the evidence for it."""

from typing import NamedTuple

import numpy as np

from vepm_agents.offline.regions import Regions


class Rules(NamedTuple):
    """What to do in each of K regions, and why.

    Attributes:
        taken: (K, A) how often the log took each action.
        choices: (K,) actions, or `KEEP`.
        advantages, uncertainties: (K,) those of the choices; see `Improvement`.
    """

    regions: Regions
    taken: np.ndarray
    choices: np.ndarray
    advantages: np.ndarray
    uncertainties: np.ndarray
