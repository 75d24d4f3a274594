"""The three learnt parts: the encoder, the Q estimator and the latent model."""

import copy
import itertools
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from torch import nn
from torch.nn import functional

from vepm_agents.data.spaces import as_array
from vepm_agents.inputs.layers import (
    Coding,
    DictInputs,
    ExtractedInputs,
    InputLayer,
    layers_by_key,
    make_input_layer,
)
from vepm_agents.inputs.selection import Selector
from vepm_agents.tree_search.settings import TreeSearchSettings

_EPSILON = 1e-8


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

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """(B, in) to (B, out)."""
        for i, (weight, bias) in enumerate(self.layers):
            x = torch.addmm(bias, x.relu_() if i else x, weight)
        return x


class Encoder(nn.Module):
    """Observations (B, *shape) to latents (B, L)."""

    def __init__(self, inputs: InputLayer | DictInputs, settings: TreeSearchSettings) -> None:
        super().__init__()
        self.inputs, self.mlp = inputs, MLP(settings.encoder_size, settings.latent_size)

    def forward(self, obs: np.ndarray, momentum: float = 0.0) -> torch.Tensor:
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

    def __init__(self, mlp: nn.Module, n_actions: int, latent: int) -> None:
        super().__init__()
        self.mlp, self.n_actions = mlp, n_actions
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

    def outcomes(self, logits: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The expected reward (B,) and the chance of termination (B,)."""
        fractions, terminations = logits.sigmoid().unbind(dim=1)
        return torch.lerp(self.reward_range[0], self.reward_range[1], fractions), terminations

    def reward_scale(self) -> float:
        """The largest reward seen, of either sign."""
        return max(map(abs, self.reward_range.tolist())) or 1.0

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
    """The networks and their optimiser. Its own `predict` is greedy on Q, with no search.

    For networks of your own, override the `make_*` methods in a subclass.
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Discrete,
        settings: TreeSearchSettings,
    ) -> None:
        super().__init__(observation_space, action_space)
        self.settings, n_actions, size = settings, int(action_space.n), settings.latent_size
        self.encoder = Encoder(self._make_inputs(), settings)
        self.q_net = self.make_q_net(size, n_actions)
        self.model = LatentModel(self.make_dynamics(size + n_actions, size + 2), n_actions, size)
        q_head, model_head = (list(net.parameters())[-2:] for net in (self.q_net, self.model.mlp))
        for parameter in q_head + model_head:
            # Random first outputs would be false values, which bootstrapping is slow to forget.
            nn.init.zeros_(parameter)
        self.target = copy.deepcopy(self.value_path()).requires_grad_(False)
        self._output_biases = q_head[-1], list(self.target.parameters())[-1]

        tables = [layer.table for layer in layers_by_key(self.encoder.inputs).values()]
        apart = {id(parameter) for parameter in tables + q_head}
        groups: list[dict[str, Any]] = [
            {"params": tables, "weight_decay": settings.input_decay},
            {"params": [p for p in self.value_path().parameters() if id(p) not in apart]},
            {"params": q_head},
            {"params": self.model.parameters()},
        ]
        self.optimizer = torch.optim.AdamW(groups, eps=_EPSILON, weight_decay=0.0, fused=True)
        self.selector = Selector(self.encoder.inputs, self.optimizer)
        self.eval()  # dropout and batch statistics would make acting depend on chance and the batch

    def make_extractor(self, space: spaces.Space) -> nn.Module | None:
        """A Stable-Baselines3 features extractor for the whole observation, if any."""
        return None

    def make_q_net(self, n_inputs: int, n_outputs: int) -> nn.Module:
        """From (B, n_inputs) to (B, n_outputs), ending in a linear layer with a bias."""
        return MLP(n_inputs, self.settings.hidden_size, n_outputs)

    def make_dynamics(self, n_inputs: int, n_outputs: int) -> nn.Module:
        """The inside of `LatentModel`, under the same rules as `make_q_net`."""
        return MLP(n_inputs, self.settings.hidden_size, self.settings.hidden_size, n_outputs)

    def set_learning_rates(self, first: float, value: float, model: float) -> None:
        """Q's last layer steps in units of the largest reward, so Q stays in the rewards' own."""
        scale, groups = self.model.reward_scale(), self.optimizer.param_groups
        for group, rate in zip(groups, (value, value, value * scale, model), strict=True):
            group["lr"] = rate
        groups[0]["initial_lr"] = first
        groups[2]["eps"] = _EPSILON / scale

    @torch.no_grad()
    def shift_values(self, amount: torch.Tensor) -> None:
        """Add `amount` to every Q value, and to the target network's too."""
        for bias in self._output_biases:
            bias.add_(amount)

    def value_path(self) -> nn.Sequential:
        """Observations (B, *shape) to Q values (B, A)."""
        return nn.Sequential(self.encoder, self.q_net)

    def update_target(self) -> None:
        self.target.load_state_dict(self.value_path().state_dict())

    def save(self, path: str) -> None:
        raise NotImplementedError("a policy's own file would be a pickle: save the agent")

    def _make_inputs(self) -> InputLayer | DictInputs:
        space, settings = self.observation_space, self.settings
        coding = Coding(
            width=settings.encoder_size,
            selectable=settings.select_inputs,
            center=settings.center_inputs,
            convolve=settings.convolve_pictures,
        )
        if (extractor := self.make_extractor(space)) is not None:
            return ExtractedInputs(space, extractor.eval(), coding)
        return make_input_layer(space, coding)

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        if isinstance(observation, dict):
            parts = {key: part.numpy(force=True) for key, part in observation.items()}
            obs = as_array(parts, len(next(iter(parts.values()))))
        else:
            obs = observation.numpy(force=True)
        return self.value_path()(obs).argmax(dim=1)
