"""Exploring in a `FeatureModel`: actions that lead far from wherever the agent has been."""

import numpy as np

from vepm_agents.minimal.model import FeatureModel

_N_PLANS, _HORIZON, _STRIDE = 16, 32, 4


def novel_plans(
    model: FeatureModel, states: np.ndarray, visited: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(B, 32) actions: for each of `states` (B, U), the best of some random plans.

    A plan scores its imagined states' distances from the nearest of `visited` (N, U). Each holds
    its actions for a typical time of its own, from 1 step to 16.
    """
    size = len(states) * _N_PLANS
    switches = rng.random((_HORIZON, size)) < 0.5 ** rng.integers(5, size=size)
    held_since = np.maximum.accumulate(switches * np.arange(_HORIZON)[:, None], axis=0)
    plans = np.take_along_axis(rng.integers(model.n_actions, size=switches.shape), held_since, 0)

    states, alive, novelty = states.repeat(_N_PLANS, axis=0), np.ones(size), np.zeros(size)
    lengths = np.square(visited).sum(axis=1)
    for k, actions in enumerate(plans, start=1):
        noise = rng.standard_normal(states.shape, np.float32)
        states, _, endings = model.step(states, actions, noise)
        if k % _STRIDE == 0:
            squares = (lengths - 2 * states @ visited.T).min(axis=1) + np.square(states).sum(axis=1)
            novelty += alive * np.sqrt(np.abs(squares))
        alive *= 1 - endings
    best = novelty.reshape(-1, _N_PLANS).argmax(axis=1) + np.arange(0, size, _N_PLANS)
    return plans[:, best].T
