"""The optimiser that every model and both losses share."""

from collections.abc import Callable, Iterable

import torch

from vepm_agents.model_learning.stopping import Poll
from vepm_envs.errors import InputError

_DECAY_SHARE = 0.5  # the rate falls linearly to 0 over this last share of the steps


class Descent:
    """Adam with a budget of `n_steps`, which may be spent in parts."""

    def __init__(
        self, parameters: Iterable[torch.Tensor], learning_rate: float, n_steps: int, poll: Poll
    ) -> None:
        # A softmax's gradients shrink as it sharpens. A short memory and a tiny eps keep it moving.
        self._adam = torch.optim.Adam(parameters, betas=(0.9, 0.99), eps=1e-12, fused=True)
        self._learning_rate, self._n_steps, self.poll = learning_rate, n_steps, poll
        self.steps_left = n_steps

    @torch.enable_grad()
    def minimise(self, loss: Callable[[], torch.Tensor], n_steps: int | None = None) -> float:
        """Take `n_steps`, by default all that are left, and return the last value of `loss`."""
        for _ in range(min(n_steps or self.steps_left, self.steps_left)):
            share = min(1.0, self.steps_left / (_DECAY_SHARE * self._n_steps))
            self._adam.param_groups[0]["lr"] = share * self._learning_rate
            value = loss()
            value.backward()
            self._adam.step()
            self._adam.zero_grad()
            self.steps_left -= 1
            self.poll()
        if not value.isfinite():
            raise InputError(f"the model diverged: lower learning_rate from {self._learning_rate}")
        return value.item()
