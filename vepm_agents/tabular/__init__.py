"""Exact planning in a `FactoredMDP`, partial models of it, and what they lose.

After Alver and Precup, "Minimal Value-Equivalent Partial Models for Scalable and Robust Planning in
Lifelong Reinforcement Learning", sections 3 and 4.
"""

from vepm_agents.tabular.dependencies import DependencyGraph
from vepm_agents.tabular.iteration import ConvergenceError
from vepm_agents.tabular.losses import PlanningLoss, planning_loss, value_loss
from vepm_agents.tabular.minimal import MinimalFeatures, minimal_features
from vepm_agents.tabular.projection import lift_policy, partial_model
from vepm_agents.tabular.sampling import (
    SampleComplexity,
    planning_loss_bound,
    sample_complexity,
    sampled_model,
)
from vepm_agents.tabular.solver import Solution, bellman_operator, policy_values, solve
from vepm_agents.tabular.structure import dependency_graph, sufficient_features

__all__ = [
    "ConvergenceError",
    "DependencyGraph",
    "MinimalFeatures",
    "PlanningLoss",
    "SampleComplexity",
    "Solution",
    "bellman_operator",
    "dependency_graph",
    "lift_policy",
    "minimal_features",
    "partial_model",
    "planning_loss",
    "planning_loss_bound",
    "policy_values",
    "sample_complexity",
    "sampled_model",
    "solve",
    "sufficient_features",
    "value_loss",
]
