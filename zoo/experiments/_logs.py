"""Simulated logs whose relevant features are known, each with one trap for discovery.

All share a task. A cart has a `position` and a `speed`; an action pushes it, and so does a `wind`
that shows in nothing else. The reward is a bump around a target, with noise.
"""

import numpy as np
from scipy.signal import lfilter

from vepm_agents.data.transitions import Transitions

RELEVANT = ["position", "speed", "wind"]
KINDS = (
    "white noise",
    "slow noise",
    "episode constants",
    "drift",
    "echo",
    "clock",
    "policy on noise",
    "continuous actions",
    "missing values",
    "heavy tails",
    "binned",
    "all at once",
)
_LENGTH, _N_NOISES = 100, 6


def simulated_log(kind: str, n_rows: int, seed: int, n_noises: int = _N_NOISES) -> Transitions:
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    shape = n_rows // _LENGTH, _LENGTH + 1

    def has(*traps: str) -> bool:
        return kind in (*traps, "all at once")

    persistence = 0.0 if kind == "white noise" else 0.98
    columns = {f"noise_{i}": _drifting(rng, shape, persistence) for i in range(n_noises)}
    pushes = (
        rng.uniform(-1, 1, shape) if kind == "continuous actions" else rng.integers(-1, 2, shape)
    )
    if has("policy on noise"):
        wanted = np.digitize(columns["noise_0"], [-0.4, 0.4]) - 1
        pushes = np.where(rng.random(shape) < 0.1, pushes, wanted)
    position, speed, wind = _cart(rng, pushes)
    noise = rng.standard_t(2.5, shape) if kind == "heavy tails" else rng.normal(size=shape)
    rewards = 2 * np.exp(-((position - 0.5) ** 2)) - 0.1 * pushes**2 + 0.3 * noise

    if has("episode constants", "binned"):
        rewards += rng.normal(0, 0.5, (shape[0], 1))
        rewards += pushes * rng.normal(0, 0.2, (shape[0], 1))  # episodes also respond differently
        columns["site"] = rng.integers(8, size=(shape[0], 1)) + np.zeros(shape)
        columns["age"] = rng.integers(20, 80, (shape[0], 1)) + np.zeros(shape)
    if has("drift"):
        rewards += 0.5 * _drifting(rng, (1, rewards.size), 0.998).reshape(shape)
        columns["season"] = _drifting(rng, (1, rewards.size), 0.998).reshape(shape)
    if has("echo"):
        columns["last_position"] = np.column_stack([position[:, 0], position[:, :-1]])
        columns["smoothed"] = lfilter([0, 0.3], [1, -0.7], np.tanh(position + speed))
    if has("clock"):
        columns["step"] = np.arange(shape[1]) + np.zeros(shape)
    columns = dict(zip(RELEVANT, (position, speed, wind), strict=True)) | columns
    values = np.stack(list(columns.values()), axis=-1)
    if kind == "binned":
        return _binned(columns, pushes, rewards)
    if has("missing values"):
        values[rng.random(values.shape) < 0.05] = np.nan
    return _as_log(values, list(columns), pushes, rewards)


def _cart(rng: np.random.Generator, pushes: np.ndarray) -> tuple[np.ndarray, ...]:
    wind = _drifting(rng, pushes.shape, 0.9)
    position, speed = rng.normal(0, 0.1, (2, *pushes.shape)) * [[[0.5]], [[1]]]
    position[:, 0] = rng.normal(size=len(pushes))
    for t in range(pushes.shape[1] - 1):
        position[:, t + 1] += 0.95 * position[:, t] + 0.3 * speed[:, t]
        force = 0.2 * pushes[:, t] + 0.15 * np.tanh(wind[:, t]) - 0.1 * np.sin(position[:, t])
        speed[:, t + 1] += 0.7 * speed[:, t] + force
    return position, speed, wind


def _drifting(rng: np.random.Generator, shape: tuple[int, ...], persistence: float) -> np.ndarray:
    shocks = rng.normal(size=shape)
    shocks[:, 1:] *= np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], shocks)


def _binned(columns: dict[str, np.ndarray], pushes: np.ndarray, rewards: np.ndarray) -> Transitions:
    """Each column as the quartile that it is in."""
    bins = [np.digitize(c, np.quantile(c, [0.25, 0.5, 0.75])) for c in columns.values()]
    return _as_log(np.stack(bins, axis=-1), list(columns), pushes, rewards)


def _as_log(
    values: np.ndarray, names: list[str], actions: np.ndarray, rewards: np.ndarray
) -> Transitions:
    """From (episodes, steps + 1, ...) arrays. It is left to discovery to recover the episodes."""
    obs, next_obs = (each.reshape(-1, len(names)) for each in (values[:, :-1], values[:, 1:]))
    ended = np.zeros(len(obs), bool)
    return Transitions(
        obs, actions[:, :-1].ravel(), rewards[:, :-1].ravel(), next_obs, ended, names=names
    )
