"""Fast worlds with exact models and known relevant features. Importing this registers the ids."""

from vepm_envs.registration import register_worlds

register_worlds()
