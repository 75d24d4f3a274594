"""What every agent shares: its envs, the frame of `learn`, saving and loading."""

lazy from vepm_agents.base.agent import Agent, setting

__all__ = ["Agent", "setting"]
