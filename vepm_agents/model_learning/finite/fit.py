"""Fitting the factors of `LowRankTransitions` to counts, by full-batch gradient descent."""

import numpy as np
import torch
from torch import Tensor

from vepm_agents.model_learning.descent import Descent
from vepm_agents.model_learning.finite.counts import Counts
from vepm_agents.model_learning.finite.low_rank import LowRankTransitions
from vepm_agents.model_learning.losses import finite_mle_loss, finite_ve_loss
from vepm_agents.model_learning.settings import ModelLearnerSettings
from vepm_agents.model_learning.stopping import Poll
from vepm_envs.mdp import check_table_size

_HEAD_START = 15.0  # in logits


class FiniteFit:
    """Each factor is a softmax of logits, so every product is row-stochastic."""

    def __init__(
        self,
        counts: Counts,
        rank: int,
        settings: ModelLearnerSettings,
        rng: np.random.Generator,
        device: torch.device,
        poll: Poll,
    ) -> None:
        self._counts, self._device = counts, device
        n_actions, n_states = counts.visits.shape
        self._rank = min(rank, n_states)  # no matrix has more
        check_table_size("the factors", 2 * counts.visits.size * self._rank, "lower the rank")
        left, right = settings.init_scale * rng.uniform(-1, 1, (2, n_actions, n_states, self._rank))
        if self._rank == n_states:
            # Start with an outcome for each state. Descent from noise merges a few for good.
            right += _HEAD_START * np.eye(n_states)
        self._logits = [self._tensor(logits).requires_grad_() for logits in (left, right)]
        self._total = max(counts.continuations.sum(), 1)
        self.descent = Descent(self._logits, settings.learning_rate, settings.fit_steps, poll)

    def to_values(self, values: np.ndarray, n_steps: int | None = None) -> float:
        """Descend the VE loss over (S, V) `values`, and return it."""
        continuations = self._counts.continuations
        sums = (self._counts.successors @ values).reshape(*continuations.shape, values.shape[1])
        targets = sums / np.maximum(continuations, 1)[:, :, None]
        data = [self._tensor(x) for x in (values, targets, continuations / self._total)]
        return self.descent.minimise(lambda: finite_ve_loss(*self._factors(), *data), n_steps)

    def to_likelihood(self) -> float:
        """Descend the MLE loss, and return it."""
        edges = self._counts.successors.tocoo()
        check_table_size("the likelihood's terms", edges.nnz * self._rank, "lower the rank")
        first_of_action = edges.row - edges.row % edges.shape[1]
        sources, targets = (
            self._tensor(rows, torch.int64) for rows in (edges.row, first_of_action + edges.col)
        )
        weights = self._tensor(edges.data / self._total)
        return self.descent.minimise(
            lambda: finite_mle_loss(*self._factors(), sources, targets, weights)
        )

    @torch.no_grad()
    def transitions(self) -> LowRankTransitions:
        """In float64, since a planner multiplies any error in a row's sum by the horizon."""
        return LowRankTransitions(*(f.numpy(force=True) for f in self._factors(torch.float64)))

    def _factors(self, dtype: torch.dtype | None = None) -> tuple[Tensor, Tensor]:
        left, right = self._logits
        return left.softmax(2, dtype), right.softmax(1, dtype)

    def _tensor(self, array: np.ndarray, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=self._device)


def unlimited_transitions(counts: Counts) -> LowRankTransitions:
    """The frequencies themselves, at full rank. They minimise both losses, so need no descent."""
    n_actions, n_states = counts.visits.shape
    going_on, stay = counts.continuations[:, :, None], np.tile(np.eye(n_states), (n_actions, 1, 1))
    frequencies = counts.successors.toarray().reshape(stay.shape) / np.maximum(going_on, 1)
    return LowRankTransitions(np.where(going_on > 0, frequencies, stay), stay)
