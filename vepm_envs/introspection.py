"""The features and the exact model of an env, seen through its wrappers.

A layer takes part by defining `own_features()` or `own_model()`. The layers outside it are
checked against its model.
"""

import gymnasium as gym
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from vepm_envs.audit import check_model
from vepm_envs.errors import InputError
lazy from vepm_envs.mdp import FactoredMDP

AnyEnv = gym.Env | VectorEnv


def features(env: AnyEnv) -> dict[str, int]:
    """The name and number of values of each feature that the observation shows, in order.

    Other people's envs get `{"state": n}` if Discrete, and `feature_0`, ... if MultiDiscrete.
    """
    if hasattr(env, "own_features"):
        return env.own_features()
    space, inner = observation_space_of_one(env), _inner(env)
    is_discrete = isinstance(space, Discrete | MultiDiscrete)
    if inner is not None and (not is_discrete or observation_space_of_one(inner) == space):
        return features(inner)
    if isinstance(space, Discrete):
        return {"state": int(space.n)}
    if isinstance(space, MultiDiscrete):
        return {f"feature_{i}": int(size) for i, size in enumerate(space.nvec.flat)}
    raise InputError(f"{env} has no discrete features: its observation is a {type(space).__name__}")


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


def layers(env: AnyEnv) -> list[AnyEnv]:
    """`env` and all that it wraps, outermost first; in Gymnasium's vector envs, the first copy."""
    inner = _inner(env)
    return [env] if inner is None else [env, *layers(inner)]


def observation_space_of_one(env: AnyEnv) -> gym.Space:
    if not hasattr(env, "observation_space"):
        raise InputError(f"{env!r} is not an env; gym.make builds one from an id")
    return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space


def _inherits_its_model(layer: AnyEnv) -> bool:
    """A class that states a model answers for its own steps, but not for those of a subclass."""
    for namespace in map(vars, (layer, *type(layer).__mro__)):
        if "own_model" in namespace:
            return False
        if "step" in namespace or "reset" in namespace:
            return True
    return False


def _inner(env: AnyEnv) -> AnyEnv | None:
    if isinstance(env, gym.Wrapper | VectorWrapper):
        return env.env
    if isinstance(env, SyncVectorEnv):
        return env.envs[0]
    if isinstance(env, AsyncVectorEnv):
        return env.env_fns[0]()
    return None
