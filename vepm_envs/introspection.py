"""The layers of an env, and its features. A layer takes part by defining `own_features()`."""

import gymnasium as gym
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv, VectorWrapper

from vepm_envs.errors import InputError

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


def layers(env: AnyEnv) -> list[AnyEnv]:
    """`env` and all that it wraps, outermost first; in Gymnasium's vector envs, the first copy."""
    inner = _inner(env)
    return [env] if inner is None else [env, *layers(inner)]


def observation_space_of_one(env: AnyEnv) -> gym.Space:
    if not hasattr(env, "observation_space"):
        raise InputError(f"{env!r} is not an env; gym.make builds one from an id")
    return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space


def _inner(env: AnyEnv) -> AnyEnv | None:
    if isinstance(env, gym.Wrapper | VectorWrapper):
        return env.env
    if isinstance(env, SyncVectorEnv):
        return env.envs[0]
    if isinstance(env, AsyncVectorEnv):
        return env.env_fns[0]()
    return None
