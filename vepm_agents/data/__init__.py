"""Transitions: reading them from logs, collecting them from envs, and the spaces they are in."""
