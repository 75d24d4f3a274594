"""Finding the features that matter from logged transitions, with no model."""

from vepm_agents.discovery.relevance import relevant_features
from vepm_agents.discovery.result import RelevantFeatures, Scope, ThinDataWarning

__all__ = ["RelevantFeatures", "Scope", "ThinDataWarning", "relevant_features"]
