"""Agents and planners with Stable-Baselines3's interface.

The names below load on first use, so that the planners and the settings need no torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vepm_agents.model_learning.agent import MLEModelLearner, VEModelLearner
    from vepm_agents.model_learning.transitions import Transitions
    from vepm_agents.qvi.agent import QValueIteration
    from vepm_agents.storage import load
    from vepm_agents.tree_search.agent import TreeSearchAgent

__all__ = [
    "MLEModelLearner",
    "QValueIteration",
    "Transitions",
    "TreeSearchAgent",
    "VEModelLearner",
    "load",
]

_HOMES = {
    "MLEModelLearner": "vepm_agents.model_learning.agent",
    "QValueIteration": "vepm_agents.qvi.agent",
    "Transitions": "vepm_agents.model_learning.transitions",
    "TreeSearchAgent": "vepm_agents.tree_search.agent",
    "VEModelLearner": "vepm_agents.model_learning.agent",
    "load": "vepm_agents.storage",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
