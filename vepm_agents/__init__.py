"""Agents and planners with Stable-Baselines3's interface.

The names below load on first use, so that the planners and the settings need no torch.
"""

lazy from vepm_agents.algorithms import load
lazy from vepm_agents.data.transitions import Transitions
lazy from vepm_agents.minimal.agent import MinimalAgent
lazy from vepm_agents.model_learning.agent import MLEModelLearner, VEModelLearner
lazy from vepm_agents.qvi.agent import QValueIteration
lazy from vepm_agents.tree_search.agent import TreeSearchAgent
lazy from vepm_envs.errors import InputError

__all__ = [
    "InputError",
    "MLEModelLearner",
    "MinimalAgent",
    "QValueIteration",
    "Transitions",
    "TreeSearchAgent",
    "VEModelLearner",
    "load",
]
