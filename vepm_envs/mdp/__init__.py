"""Finite MDPs over named features, kept as products of independent blocks."""

from vepm_envs.mdp.block import Block
from vepm_envs.mdp.factored import FactoredMDP
from vepm_envs.mdp.limits import MAX_TABLE_ENTRIES, TableTooLargeError, check_table_size

__all__ = ["MAX_TABLE_ENTRIES", "Block", "FactoredMDP", "TableTooLargeError", "check_table_size"]
