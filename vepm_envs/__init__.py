"""Fast worlds with exact models and known relevant features. Importing this registers the ids."""

from vepm_envs.errors import InputError, NoExactModelError
from vepm_envs.exact_model import model
from vepm_envs.introspection import features
from vepm_envs.registration import register_worlds

__all__ = ["InputError", "NoExactModelError", "features", "model"]

register_worlds()
