"""Transitions from other libraries' stores: Minari datasets and Stable-Baselines3 buffers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from vepm_agents.data.episodes import guessed_endings
from vepm_agents.data.logged_arrays import check_log_size
from vepm_agents.data.observations import unread_parts
from vepm_envs.entries import Layout
from vepm_envs.errors import InputError


def read_minari(kind: Any, dataset: Any, names: Any) -> Any:
    """See `Transitions.from_minari`, whose class is `kind`."""
    dataset = _open_minari(dataset) if isinstance(dataset, str) else dataset
    if not hasattr(dataset, "iterate_episodes"):
        raise InputError(f"expected a Minari dataset or its id, not a {type(dataset).__name__}")
    seen, done = Layout.of(dataset.observation_space), Layout.of(dataset.action_space)
    check_log_size(dataset.total_steps, seen.size)
    episodes = []
    for number, episode in enumerate(dataset.iterate_episodes()):
        obs = episode.observations if seen.is_array else seen.flatten(episode.observations)[0]
        actions = episode.actions if done.is_array else done.flatten(episode.actions)[0]
        ids = np.full(len(episode), number)
        episodes.append((obs[:-1], actions, episode.rewards, obs[1:], episode.terminations, ids))
    if not episodes:
        raise InputError("the dataset has no episodes")
    obs, actions, rewards, next_obs, ended, ids = map(np.concatenate, zip(*episodes, strict=True))
    given = dataset.observation_space, dataset.action_space if done.is_array else None
    log = kind(obs, actions, rewards, next_obs, ended, *given, names=names, episodes=ids)
    log.doubts = unread_parts(dataset.observation_space)
    return log.in_order()


def read_replay_buffer(kind: Any, buffer: Any, names: Any) -> Any:
    """See `Transitions.from_replay_buffer`, whose class is `kind`."""
    if not hasattr(buffer, "timeouts"):
        raise InputError(
            f"expected a Stable-Baselines3 replay buffer, not a {type(buffer).__name__}"
        )
    size, space = buffer.buffer_size, buffer.observation_space
    shares_obs = buffer.optimize_memory_usage
    # Oldest first. With one array for both, the newest next obs has overwritten the oldest obs.
    start = buffer.pos + shares_obs
    slots = np.arange(start, buffer.pos + size) % size if buffer.full else np.arange(buffer.pos)
    if not len(slots):
        raise InputError("the replay buffer is empty")
    check_log_size(len(slots) * buffer.n_envs, Layout.of(space).size)

    def by_env(array: Any, shape: Any = (), at: np.ndarray = slots) -> Any:
        if isinstance(array, Mapping):
            return {key: by_env(part, space[key].shape) for key, part in array.items()}
        return array.swapaxes(0, 1)[:, at].reshape(-1, *shape)

    if shares_obs:
        next_obs = by_env(buffer.observations, space.shape, (slots + 1) % size)
    else:
        next_obs = by_env(buffer.next_observations, space.shape)
    dones = by_env(buffer.dones) != 0
    log = kind(
        by_env(buffer.observations, space.shape),
        by_env(buffer.actions, buffer.action_space.shape),
        by_env(buffer.rewards),
        next_obs,
        dones & (by_env(buffer.timeouts) == 0),
        space,
        buffer.action_space,
        names=names,
    )
    # An env is also reset at the start of each call of `learn`, which leaves no mark.
    jumps = (log.next_obs[:-1] != log.obs[1:]).reshape(len(log) - 1, log.obs[0].size).any(axis=1)
    is_last = dones | np.append(jumps, True)
    is_last[len(slots) - 1 :: len(slots)] = True
    log.episodes, notes = np.cumsum(is_last) - is_last, []
    if not buffer.handle_timeout_termination:
        ended, guess = guessed_endings(log.episodes)
        if buffer.full and not ended.all():  # the oldest episodes have lost their first steps
            ended &= ~np.isin(log.episodes, log.episodes[:: len(slots)])
        log.terminations, log.endings_known = dones & ended, False
        log.has_next = ~(dones if shares_obs else log.terminations)
        notes.append(f"The buffer does not mark time limits, so the guess is that {guess}.")
    if isinstance(buffer.action_space, spaces.Box):
        notes.append("Stable-Baselines3's agents store their actions scaled to between -1 and 1.")
    log.notes = notes
    return log.in_order()


def _open_minari(dataset_id: str) -> Any:
    try:
        import minari
        from minari.storage import get_dataset_path

        metadata = minari.dataset.minari_storage.MinariStorage.read_raw_metadata(
            get_dataset_path(dataset_id) / "data"
        )
        # Minari would build the env that the dataset names, and so import what the file says.
        if metadata.keys() >= {"observation_space", "action_space"}:
            return minari.load_dataset(dataset_id)
    except ImportError as error:
        raise InputError(f"reading {dataset_id} needs Minari and its format: {error}") from error
    except ValueError as error:
        advice = f"if it is not on this machine, run `minari download {dataset_id}`"
        raise InputError(f"cannot open the Minari dataset: {error}; {advice}") from error
    raise InputError(
        f"{dataset_id} does not store its spaces, so opening it would run its env's code: if you "
        "trust it, pass minari.load_dataset(...) to Transitions.from_minari"
    )
