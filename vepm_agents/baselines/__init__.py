"""Stable-Baselines3's algorithms and their subclasses, with settings as data and no pickle."""
