"""Vector envs that reset in the same step, as Stable-Baselines3 needs."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode, VectorEnv


def make_same_step_envs(env_id: str, num_envs: int, **env_kwargs: Any) -> VectorEnv:
    """`gym.make_vec`, native for vepm's worlds and a loop over copies for any other env."""
    mode = {"autoreset_mode": AutoresetMode.SAME_STEP}
    if env_id.rpartition(":")[2].startswith("vepm/"):
        return gym.make_vec(env_id, num_envs, None, None, None, **mode, **env_kwargs)
    # Other native vector envs, Gymnasium's own among them, reset on the next step only.
    return gym.make_vec(env_id, num_envs, "sync", vector_kwargs=mode, **env_kwargs)
