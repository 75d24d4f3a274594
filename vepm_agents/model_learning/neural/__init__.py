"""Rank-limited neural models, and Double DQN on what they predict."""
