"""The env steps that the neural planner takes: exploring, and validating its checkpoints."""

from collections.abc import Callable, Iterator
from itertools import batched, islice
from typing import Any

import numpy as np

from vepm_agents.data.rollout import roll_out
from vepm_agents.data.transitions import Transitions
from vepm_agents.model_learning.stopping import Poll

Act = Callable[[np.ndarray], np.ndarray]
"""From observations to actions counted from 0."""


class Episodes:
    """Plays in a `VecEnv`, and counts the steps."""

    def __init__(self, env: Any, poll: Poll) -> None:
        self._env, self._poll, self.n_steps = env, poll, 0

    def explore(self, act: Act, n_steps: int, seed: int) -> Iterator[Transitions]:
        """Batches of at least `n_steps`, without end. The model is to say what followed them."""
        size = -(-n_steps // self._env.num_envs)
        for steps in batched(self._play(act, seed), size, strict=True):
            names = "obs", "actions", "terminations"
            columns = {name: np.concatenate([getattr(s, name) for s in steps]) for name in names}
            yield Transitions.unchecked(**columns)

    def mean_return(self, act: Act, n_episodes: int, max_steps: int, seed: int) -> float:
        """Over each env's first episode, in as many rounds as make `n_episodes`."""
        n_envs = self._env.num_envs
        returns = np.zeros((-(-n_episodes // n_envs), n_envs))
        for i, totals in enumerate(returns):
            playing = np.ones(n_envs, bool)
            for step in islice(self._play(act, seed + i * n_envs), max_steps):
                totals += step.rewards * playing
                playing &= ~step.dones
                if not playing.any():
                    break
        return returns.mean().item()

    def _play(self, act: Act, seed: int) -> Iterator[Any]:
        first_action = self._env.action_space.start
        for step in roll_out(self._env, lambda obs: act(obs) + first_action, seed):
            self._poll()
            self.n_steps += len(step)
            yield step
