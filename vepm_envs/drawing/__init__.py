"""Pictures of the worlds. Nothing here is imported until something is rendered."""
