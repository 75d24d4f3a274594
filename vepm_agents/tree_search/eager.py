"""Acting with any torch modules. `CompiledNetworks` does the same faster for the default ones."""

import numpy as np
import torch

from vepm_agents.search.loop import Prediction, SearchResult, search
from vepm_agents.search.tree import Strategy
from vepm_agents.tree_search.networks import TreeSearchPolicy


class EagerNetworks:
    def __init__(self, policy: TreeSearchPolicy) -> None:
        self._policy = policy

    def is_current(self) -> bool:
        """Whether it still reads the policy's present weights."""
        return True

    @torch.no_grad()
    def encode(self, obs: np.ndarray) -> np.ndarray:
        """(B, *shape) to (B, L)."""
        return self._policy.encoder(obs).numpy(force=True)

    @torch.no_grad()
    def q_values(self, latents: np.ndarray) -> np.ndarray:
        """(B, L) to (B, A)."""
        return self._policy.q_net(self._tensor(latents)).numpy(force=True)

    @torch.no_grad()
    def step(self, latents: np.ndarray, actions: np.ndarray) -> Prediction:
        model = self._policy.model
        following, logits = model(self._tensor(latents), self._tensor(actions))
        parts = following, *model.outcomes(logits), self._policy.q_net(following)
        return Prediction(*(part.numpy(force=True) for part in parts))

    def search(
        self, latents: np.ndarray, q_values: np.ndarray, strategy: Strategy, draws: np.ndarray
    ) -> SearchResult:
        return search(latents, q_values, self.step, strategy, draws)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._policy.model.latent_mean.device)
