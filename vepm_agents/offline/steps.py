"""A log as planning reads it: where its episodes start, and what their being cut short hides."""

import numpy as np

from vepm_agents.data.transitions import Transitions

# Of fewer episodes than this, if they are long, stretches are held out in place of whole ones.
_FEWEST_EPISODES, _LONG_EPISODE, _N_STRETCHES = 10, 100, 50


class Steps:
    """Arrays over the N rows of a log that is in order.

    Attributes:
        clock: Each row's step within its episode, from 0.
        is_cut_short: Whether the row's episode was.
        weights: 0 where the next state is unknown. The episodes that went on from the same step
            then count for more, as in the Kaplan-Meier estimator, or endings would seem too common.
        discounts: The share of each row in its episode's return. It is 0 throughout if episodes
            far outlast the discount, as the return would then ignore most of the log.
        units: The episode of each row, or its stretch if there are few. Units are independent.
    """

    def __init__(self, log: Transitions, gamma: float) -> None:
        assert log.episodes is not None
        self.log, self.gamma = log, gamma
        rows = np.arange(len(log))
        self.starts = np.flatnonzero(np.diff(log.episodes, prepend=-1))
        self.clock = rows - self.starts[log.episodes]
        self.is_cut_short = (np.bincount(log.episodes, log.terminations) == 0)[log.episodes]

        went_on = np.bincount(self.clock, ~log.terminations)[self.clock]
        followed = np.bincount(self.clock, log.has_next)[self.clock]
        self.weights = np.where(log.has_next, went_on / np.maximum(followed, 1), log.terminations)
        self.weights[(went_on > 0) & (followed == 0)] = 0
        # What one region for all states would be worth.
        leaving = self.weights @ (1 - gamma * log.has_next)
        self.average_value = self.weights @ log.rewards / leaving if leaving else 0.0

        n_episodes = len(self.starts)
        are_long = n_episodes < _FEWEST_EPISODES and len(log) >= _LONG_EPISODE * n_episodes
        self.has_whole_units = n_episodes > 1 and not are_long
        self.units = (
            log.episodes if self.has_whole_units else rows * min(_N_STRETCHES, len(log)) // len(log)
        )
        self.n_units = int(self.units[-1]) + 1
        self.discounts = gamma**self.clock
        if not self.has_whole_units or self.discounts.mean() < 0.5:
            self.discounts = np.zeros(len(log))

    def start_shares(self, chosen: np.ndarray) -> np.ndarray:
        """(episodes,) how much of each start belongs to the (N,) mask of units `chosen`."""
        if self.has_whole_units:
            return chosen[self.starts].astype(float)
        return np.full(len(self.starts), chosen.mean())

    def trends(self, later: int) -> list[np.ndarray]:
        """(N,) terms for a trend over the episode, and over its last and first few steps."""
        clock, last = self.clock + later, self.clock.max()
        left, horizons = np.maximum(last - clock, 0), np.cumsum(self.gamma ** np.arange(last + 1))
        return [horizons[left] / horizons[-1], 0.5**left, 0.5**clock]
