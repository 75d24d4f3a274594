"""Coding observations for a network, and learning which inputs to keep. It knows no agent."""
