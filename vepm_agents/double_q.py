"""The target of van Hasselt et al., "Deep Reinforcement Learning with Double Q-learning".

It is compiled, so that learners in torch, in numpy and in numba can all call it.
"""

import numpy as np

from vepm_envs.compilation import allocating_kernel, rule


@rule
def double_q_target(
    reward: float, discount: float, online: np.ndarray, target: np.ndarray
) -> float:
    """The `online` network chooses the next action, and the `target` network values it.

    Each is that network's (A,) action values at the next state. `discount` is 0 at an ending.
    """
    return reward + discount * target[first_best(online)]


@allocating_kernel
def double_q_targets(
    rewards: np.ndarray, discounts: np.ndarray, online: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """The same for a batch: (B,) from (B,), (B,), (B, A) and (B, A)."""
    targets = np.empty_like(rewards)
    for b in range(len(targets)):
        targets[b] = double_q_target(rewards[b], discounts[b], online[b], target[b])
    return targets


@rule
def first_best(values: np.ndarray) -> int:
    best = 0
    for action in range(1, len(values)):
        best = action if values[action] > values[best] else best
    return best
