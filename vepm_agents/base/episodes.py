"""The books on episodes that every agent keeps, under Stable-Baselines3's usual tags."""

import numbers
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm

from vepm_agents.env_checks import success_in


def record_episodes(
    agent: BaseAlgorithm, infos: list[dict[str, Any]], dones: np.ndarray | None = None
) -> None:
    """In place of `_update_info_buffer`, which trusts any `episode` or `is_success` in an info."""
    assert agent.ep_info_buffer is not None
    assert agent.ep_success_buffer is not None
    for i in range(len(infos)) if dones is None else dones.nonzero()[0].tolist():
        episode = infos[i].get("episode")
        if isinstance(episode, Mapping) and all(_is_number(episode.get(key)) for key in "rl"):
            agent.ep_info_buffer.append(episode)
        if dones is not None and (success := success_in(infos[i])) is not None:
            agent.ep_success_buffer.append(success)


def stored_episodes(agent: BaseAlgorithm) -> list[dict[str, Any]]:
    """A `Monitor` may have added anything to them."""
    episodes = agent.ep_info_buffer or ()
    return [{key: x for key, x in episode.items() if _is_number(x)} for episode in episodes]


def dump_logs(agent: BaseAlgorithm) -> None:
    """Write what has been recorded, with Stable-Baselines3's usual tags."""
    seconds = max((time.time_ns() - agent.start_time) / 1e9, 1e-9)
    record = agent.logger.record
    if agent.ep_info_buffer:
        record("rollout/ep_rew_mean", np.mean([info["r"] for info in agent.ep_info_buffer]))
        record("rollout/ep_len_mean", np.mean([info["l"] for info in agent.ep_info_buffer]))
    if agent.ep_success_buffer:
        record("rollout/success_rate", np.mean(agent.ep_success_buffer))
    record("time/fps", int((agent.num_timesteps - agent._num_timesteps_at_start) / seconds))
    record("time/episodes", agent._episode_num, exclude="tensorboard")
    record("time/time_elapsed", int(seconds), exclude="tensorboard")
    record("time/total_timesteps", agent.num_timesteps, exclude="tensorboard")
    agent.logger.dump(step=agent.num_timesteps)


def _is_number(value: object) -> bool:
    return isinstance(value, float | int | numbers.Real)  # the first two are quicker to ask
