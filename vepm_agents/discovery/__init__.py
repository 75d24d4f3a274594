"""Finding the features that matter from logged transitions, with no model."""

from vepm_agents.discovery.relevance import RelevantFeatures, ThinDataWarning, relevant_features

__all__ = ["RelevantFeatures", "ThinDataWarning", "relevant_features"]
