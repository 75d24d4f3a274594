"""Rank-limited models, fitted by value equivalence or by likelihood; start at `losses.py`.

After Grimm et al., "The Value Equivalence Principle for Model-Based Reinforcement Learning".
"""

__all__ = ["PoorFitWarning"]


class PoorFitWarning(UserWarning):
    """The plan made in a model does badly in the very transitions that the model was fitted to."""
