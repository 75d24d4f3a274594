"""A Stable-Baselines3 replay buffer as a `Tree`, without the rows that are still empty."""

from typing import Any

from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.her import HerReplayBuffer

from vepm_agents.baselines.attributes import Capture, Restore
from vepm_agents.storage.archive import Tree
from vepm_envs.errors import InputError

_COLUMNS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")
_FROM_SETTINGS = ("buffer_size", "n_envs", "n_steps", "gamma")


def replay_state(replay: ReplayBuffer) -> Tree:
    rows = slice(replay.size() + replay.optimize_memory_usage)  # the last next observation
    columns = {name: getattr(replay, name, None) for name in _COLUMNS}
    state: Tree = {
        name: {key: x[rows].copy() for key, x in column.items()}
        if isinstance(column, dict)
        else column[rows].copy()
        for name, column in columns.items()
        if column is not None
    }
    apart = (*_COLUMNS, *_FROM_SETTINGS, "pos", "full")
    rest = {name: value for name, value in vars(replay).items() if name not in apart}
    if isinstance(replay, HerReplayBuffer) and not replay.copy_info_dict:
        del rest["infos"]  # a million empty dicts
    return state | {
        "pos": replay.pos,
        "full": replay.full,
        "attributes": Capture().attributes(rest),
    }


def set_replay_state(replay: Any, state: Tree, end_episodes: bool) -> None:
    """`end_episodes` where the envs start anew, so that no return runs on into their episodes."""
    rows, n_envs = state["dones"].shape
    size = replay.buffer_size
    if n_envs != replay.n_envs or rows > size or (state["full"] and rows < size):
        raise InputError(
            f"this replay of {rows:,} steps of {n_envs} envs does not fit a buffer of {size:,} "
            f"steps of {replay.n_envs}"
        )
    for name in state.keys() & _COLUMNS:
        column, stored = getattr(replay, name), state[name]
        for key in column if isinstance(column, dict) else [...]:
            column[key][:rows] = stored[key]
    replay.pos, replay.full = state["pos"], state["full"]
    restore = Restore(replay.device)
    restore.attributes(replay, state["attributes"])
    if restore.lost:
        raise InputError(f"the replay buffer's {restore.lost[0]} cannot be put back")
    if end_episodes and isinstance(replay, HerReplayBuffer):
        replay.truncate_last_trajectory()
    elif end_episodes and replay.size():
        last = replay.pos - 1
        replay.timeouts[last] += 1 - replay.dones[last]
        replay.dones[last] = 1
