"""Vector envs that reset in the same step, as Stable-Baselines3 needs."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv

from vepm_agents.env_checks import checked
from vepm_envs.arguments import check_integer


def make_same_step_envs(
    env_id: str,
    num_envs: int,
    *,
    wrappers: Sequence[Callable[[gym.Env], Any]] = (),
    **env_kwargs: Any,
) -> VectorEnv:
    """`gym.make_vec`: native for vepm's worlds, and a loop over checked copies for any other env,
    or where `wrappers` for each copy are given."""
    num_envs = check_integer("num_envs", num_envs, 1, 2**22)
    mode = {"autoreset_mode": AutoresetMode.SAME_STEP}
    if env_id.rpartition(":")[2].startswith("vepm/") and not wrappers:
        return gym.make_vec(env_id, num_envs, None, None, None, **mode, **env_kwargs)
    # Other native vector envs, Gymnasium's own among them, reset on the next step only.
    env_kwargs = {"disable_env_checker": True} | env_kwargs  # it warns of what `checked` refuses
    return checked(gym.make_vec(env_id, num_envs, "sync", mode, list(wrappers), **env_kwargs))
