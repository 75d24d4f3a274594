"""How the latest episodes were played and what they earned, and what follows from that."""

from enum import IntEnum

import numpy as np

from vepm_agents.minimal.replay import Steps
from vepm_agents.storage.archive import Tree

PLANNED, NO_ACTION = 16, -1
_LONGEST = 1000  # steps; a longer episode counts as several
_MOST_KEPT, _MOST_RANDOM, _FEWEST_FIRST = 1000, 200, 10
_UNUSUAL_TO_SETTLE = _RECENT = 10  # episodes
_CLEARLY, _COLLAPSE = 2.0, 6.0  # standard errors


class Style(IntEnum):
    RANDOM = 0  # before there is any model
    CURIOUS = 1  # in search of what is not known
    GREEDY = 2
    CAUTIOUS = 3  # greedy, but expecting the worst outcome seen


def lead(ours: np.ndarray, theirs: np.ndarray) -> float:
    """How many standard errors the mean of `ours` is above that of `theirs`; 0 for too few."""
    if min(len(ours), len(theirs)) < 2:
        return 0.0
    error = np.sqrt(ours.var(ddof=1) / len(ours) + theirs.var(ddof=1) / len(theirs))
    rounding = 1e-6 * max(np.abs(ours).max(), np.abs(theirs).max())
    return float((ours.mean() - theirs.mean()) / (max(error, rounding) or 1))


def has_collapsed(returns: np.ndarray) -> bool:
    """Whether the last few are far below those before, by the spread of either."""
    before, recent = returns[:-_RECENT], returns[-_RECENT:]
    if len(before) < 2 * _RECENT or lead(before, recent) < _COLLAPSE:
        return False
    # Some failures in a row are no news where failures were common, however alike they are.
    return bool(before.mean() - recent.mean() > _COLLAPSE * before.std() / np.sqrt(_RECENT))


class Episodes:
    """Returns are discounted, so that reaching a goal sooner shows.

    Attributes:
        styles: (n_envs,) of the episodes in progress. The learner sets them.
        plans: (n_envs, PLANNED) the actions that each means to take next, or `NO_ACTION`.
        curiosity: From 1, while every episode has earned the same, to 0 once ten have not.
    """

    def __init__(self, n_envs: int) -> None:
        self.styles = np.full(n_envs, Style.RANDOM)
        self.plans = np.full((n_envs, PLANNED), NO_ACTION)
        self._returns, self._lengths = np.zeros((2, n_envs))
        self._past = np.zeros((0, 4))  # the step at which each ended, its style, length and return
        self._first = np.zeros(0)  # the returns of the first episodes
        self.curiosity = 1.0

    def add(self, step: Steps, n_steps: int, gamma: float) -> np.ndarray:
        """Count a step of each env, and return a mask of those whose episodes it ended."""
        self._returns += gamma**self._lengths * step.rewards
        self._lengths += 1
        ended = step.dones | (self._lengths >= _LONGEST)
        if ended.any():
            fields = np.full(len(ended), n_steps), self.styles, self._lengths, self._returns
            self._past = np.concatenate([self._past[-_MOST_KEPT:], np.stack(fields, axis=1)[ended]])
            room = np.where(self.styles == Style.RANDOM, _MOST_RANDOM, _FEWEST_FIRST)
            self._first = np.append(self._first, self._returns[ended & (len(self._first) < room)])
            self.restart(ended)
            if self.curiosity:
                counts = np.unique(self._past[:, 3], return_counts=True)[1]
                unusual = int(counts.sum() - counts.max())
                self.curiosity = max(0.0, min(self.curiosity, 1 - unusual / _UNUSUAL_TO_SETTLE))
        return ended

    def restart(self, envs: np.ndarray | slice) -> None:
        self._returns[envs] = self._lengths[envs] = 0
        self.plans[envs] = NO_ACTION

    def since(self, step: float, *styles: Style) -> tuple[np.ndarray, np.ndarray]:
        """The lengths and returns of the episodes of these styles that ended after `step`."""
        chosen = (self._past[:, 0] > step) & (self._past[:, 1, None] == styles).any(axis=1)
        return self._past[chosen, 2], self._past[chosen, 3]

    def doubts(self, n_steps: int, style: Style) -> list[str]:
        """Why playing in `style` may not have learnt the task."""
        returns = self.since(n_steps / 2, style)[1][-_MOST_RANDOM:]
        if len(self._past) >= _FEWEST_FIRST and self.curiosity == 1:
            return ["the agent has not learnt: every episode so far has earned the same"]
        if min(len(returns), len(self._first)) < 2:
            return ["the agent may not have learnt: too few episodes have ended to tell"]
        if lead(returns, self._first) < _CLEARLY:
            return [
                "the agent has not learnt: its latest episodes earned no clearly higher return "
                "than its first, in which it played at random or explored"
            ]
        return []

    def get_state(self) -> Tree:
        return {"past": self._past, "first": self._first, "curiosity": self.curiosity}

    def set_state(self, state: Tree) -> None:
        self._past, self._first = state["past"].reshape(-1, 4), state["first"]
        self.curiosity = float(state["curiosity"])

    def get_progress(self) -> np.ndarray:
        """Of the episodes being played."""
        return np.vstack([self.styles, self._returns, self._lengths, self.plans.T])

    def set_progress(self, progress: np.ndarray) -> None:
        self.styles[:], self._returns[:], self._lengths[:] = progress[:3]
        self.plans[:] = progress[3:].T
