"""Rank-limited models, fitted by value equivalence or by likelihood; start at `losses.py`.

After Grimm et al., "The Value Equivalence Principle for Model-Based Reinforcement Learning".
"""
