"""The file format of models, checkpoints and runs, and its migrations. It knows no agent."""
