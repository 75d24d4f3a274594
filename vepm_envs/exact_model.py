"""The exact model of an env, seen through its wrappers.

A layer takes part by defining `own_model()`. The layers outside it are checked against its model.
"""

from vepm_envs.audit import check_model
from vepm_envs.introspection import AnyEnv, layers
lazy from vepm_envs.mdp import FactoredMDP


def model(env: AnyEnv) -> FactoredMDP:
    """The exact model, with what wrappers add. Features that the observation hides stay in it.

    Raises a NoExactModelError if there is none, or if a wrapper or a subclass contradicts it.
    """
    stack = layers(env)
    for depth, layer in enumerate(stack):
        if hasattr(layer, "own_model"):
            mdp = layer.own_model()
            check_model(mdp.blocks, stack, depth + _inherits_its_model(layer))
            return mdp
    return FactoredMDP.from_gym(env)


def _inherits_its_model(layer: AnyEnv) -> bool:
    """A class that states a model answers for its own steps, but not for those of a subclass."""
    for namespace in map(vars, (layer, *type(layer).__mro__)):
        if "own_model" in namespace:
            return False
        if "step" in namespace or "reset" in namespace:
            return True
    return False
