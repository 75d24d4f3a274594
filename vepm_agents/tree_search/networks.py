"""The three learnt parts: the encoder, the Q estimator and the latent model."""

import copy
import itertools
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from torch import nn
from torch.nn import functional

from vepm_agents.tree_search.inputs import make_input_layer
from vepm_agents.tree_search.settings import TreeSearchSettings


class MLP(nn.Module):
    """Linear layers with ReLU between. Weights are (in, out), as the compiled search reads them."""

    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.layers: list[tuple[torch.Tensor, torch.Tensor]] = []
        for i, (n_in, n_out) in enumerate(itertools.pairwise(sizes)):
            bound = n_in**-0.5
            weight = nn.Parameter(torch.empty(n_in, n_out).uniform_(-bound, bound))
            bias = nn.Parameter(torch.empty(n_out).uniform_(-bound, bound))
            self.register_parameter(f"weight{i}", weight)
            self.register_parameter(f"bias{i}", bias)
            self.layers.append((weight, bias))

    def forward(self, x: torch.Tensor, frozen: bool = False) -> torch.Tensor:
        """(B, in) to (B, out). If `frozen`, gradients pass through but do not reach the weights."""
        for i, (weight, bias) in enumerate(self.layers):
            if frozen:
                weight, bias = weight.detach(), bias.detach()
            x = torch.addmm(bias, x.relu_() if i else x, weight)
        return x


class Encoder(nn.Module):
    """Observations (B, *shape) to latents (B, L)."""

    def __init__(self, space: spaces.Space, settings: TreeSearchSettings) -> None:
        super().__init__()
        self.inputs = make_input_layer(space, settings.encoder_size, settings.center_inputs)
        self.mlp = MLP(settings.encoder_size, settings.latent_size)

    def forward(self, obs: torch.Tensor, momentum: float = 0.0) -> torch.Tensor:
        return self.mlp(self.inputs(obs, momentum).relu())


class LatentModel(nn.Module):
    """Predicts the next latent, the reward and termination.

    It reads and writes latents in units of their running spread, which only the encoder decides.
    The reward is a fraction of the range seen so far, learnt as a classifier is: that gives its
    mean too, but where rewards are mostly nothing it predicts almost exactly nothing, and leaves
    no noise for the search's maximum to find.
    """

    latent_mean: torch.Tensor
    latent_spread: torch.Tensor
    reward_range: torch.Tensor

    def __init__(self, n_actions: int, settings: TreeSearchSettings) -> None:
        super().__init__()
        latent, hidden = settings.latent_size, settings.hidden_size
        self.n_actions = n_actions
        self.mlp = MLP(latent + n_actions, hidden, hidden, latent + 2)
        self.register_buffer("latent_mean", torch.zeros(latent))
        self.register_buffer("latent_spread", torch.ones(latent))
        self.register_buffer("reward_range", torch.zeros(2))

    def forward(
        self, latents: torch.Tensor, actions: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Next latents (B, L), and the logits of the reward and of termination (B, 2)."""
        standard = (latents - self.latent_mean) / self.latent_spread
        outputs = self.mlp(torch.cat([standard, functional.one_hot(actions, self.n_actions)], 1))
        change, logits = outputs.split([latents.shape[1], 2], dim=1)
        return torch.addcmul(latents, change, self.latent_spread), logits

    def track_latents(self, latents: torch.Tensor, momentum: float) -> None:
        mean = latents.mean(dim=0)
        self.latent_mean.lerp_(mean, momentum)
        self.latent_spread.lerp_((latents - mean).square().mean(dim=0).sqrt() + 1e-3, momentum)

    def track_rewards(self, lowest: float, highest: float) -> None:
        self.reward_range[0].clamp_(max=lowest)
        self.reward_range[1].clamp_(min=highest)

    def reward_fractions(self, rewards: torch.Tensor) -> torch.Tensor:
        lowest, highest = self.reward_range.tolist()
        return (rewards - lowest) / (highest - lowest or 1.0)


class TreeSearchPolicy(BasePolicy):
    """The networks and their optimiser. Its own `predict` is greedy on Q, with no search."""

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        settings: TreeSearchSettings,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.encoder = Encoder(observation_space, settings)
        self.q_net = MLP(settings.latent_size, settings.hidden_size, int(action_space.n))
        self.model = LatentModel(int(action_space.n), settings)
        for head in (self.q_net, self.model.mlp):
            # Random first outputs would be false values, which bootstrapping is slow to forget.
            for parameter in head.layers[-1]:
                nn.init.zeros_(parameter)
        self.target = copy.deepcopy(self.value_path()).requires_grad_(False)
        table = self.encoder.inputs.table
        groups: list[dict[str, Any]] = [
            {"params": [table], "weight_decay": settings.input_decay},
            {"params": [p for p in self.value_path().parameters() if p is not table]},
            {"params": self.model.parameters()},
        ]
        self.optimizer = torch.optim.AdamW(groups, weight_decay=0.0, fused=True)

    def set_learning_rates(self, value: float, model: float) -> None:
        for group, rate in zip(self.optimizer.param_groups, (value, value, model), strict=True):
            group["lr"] = rate

    def value_path(self) -> nn.Module:
        """Observations (B, *shape) to Q values (B, A)."""
        return nn.Sequential(self.encoder, self.q_net)

    def update_target(self) -> None:
        self.target.load_state_dict(self.value_path().state_dict())

    def save(self, path: str) -> None:
        raise NotImplementedError("a policy's own file would be a pickle: save the agent")

    def _predict(self, observation: torch.Tensor, deterministic: bool = False) -> torch.Tensor:  # type: ignore[override]
        return self.value_path()(observation).argmax(dim=1)
