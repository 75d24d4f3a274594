"""Stable-Baselines3's own DQN and PPO, with checked settings and pickle-free files."""
