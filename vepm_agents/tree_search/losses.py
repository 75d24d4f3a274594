"""The losses, and the one line that decides which of them shape the encoder."""

import torch
from torch.nn import functional

from vepm_agents.tree_search.networks import TreeSearchPolicy
from vepm_agents.tree_search.replay import Sequences
from vepm_agents.tree_search.settings import TreeSearchSettings


def compute_losses(
    policy: TreeSearchPolicy, batch: Sequences, settings: TreeSearchSettings, momentum: float = 0.0
) -> dict[str, torch.Tensor]:
    """The value loss and the model's losses, by name. `momentum` updates running statistics."""
    shape = batch.obs.shape[:2]
    latents = policy.encoder(batch.obs.flatten(0, 1), momentum)
    policy.model.track_latents(latents.detach(), momentum)
    q_values = policy.q_net(latents).unflatten(0, shape)
    latents = latents.unflatten(0, shape)

    # Value-only shaping: the model's gradients stop here, at the encoder's output.
    start = latents[0].detach() if settings.encoder_shaping == "value" else latents[0]

    return {
        "value": value_loss(policy, batch, q_values, settings.gamma),
        **model_losses(policy, batch, start, latents[1:].detach(), q_values[1:].detach()),
    }


def value_loss(
    policy: TreeSearchPolicy, batch: Sequences, q_values: torch.Tensor, gamma: float
) -> torch.Tensor:
    """Double DQN (van Hasselt et al.) on every step of the runs. `q_values` is (K + 1, B, A)."""
    with torch.no_grad():
        next_q = policy.target(batch.obs[1:].flatten(0, 1)).view_as(q_values[1:])
        next_values = next_q.gather(2, q_values[1:].argmax(dim=2, keepdim=True)).squeeze(2)
        targets = batch.rewards + gamma * (1 - batch.terminated) * next_values
    taken = q_values[:-1].gather(2, batch.actions.unsqueeze(2)).squeeze(2)
    return _mean((taken - targets).square(), batch.valid)


def model_losses(
    policy: TreeSearchPolicy,
    batch: Sequences,
    start: torch.Tensor,
    next_latents: torch.Tensor,
    next_q_values: torch.Tensor,
) -> dict[str, torch.Tensor]:
    """Unroll the model from `start` (B, L) on its own predictions, as MuZero does.

    The targets are `next_latents` (K, B, L) and `next_q_values` (K, B, A).
    """
    model = policy.model
    steps: list[tuple[torch.Tensor, torch.Tensor]] = []
    for actions in batch.actions:
        steps.append(model(steps[-1][0] if steps else start, actions))
    latents, logits = map(torch.stack, zip(*steps, strict=True))

    outcomes = torch.stack([model.reward_fractions(batch.rewards), batch.terminated], dim=2)
    surprise = functional.binary_cross_entropy_with_logits(logits, outcomes, reduction="none")
    latent_errors = ((latents - next_latents) / model.latent_spread).abs().mean(dim=2)
    # What the search reads from a predicted latent is its Q values, so those must match too.
    q_values = policy.q_net(latents.flatten(0, 1), frozen=True).view_as(next_q_values)
    going_on = batch.valid * (1 - batch.terminated)  # what follows an ending is never used
    return {
        "latent": _mean(latent_errors, going_on),
        "reward": _mean(surprise[..., 0], batch.valid),
        "termination": _mean(surprise[..., 1], batch.valid),
        "consistency": _mean((q_values - next_q_values).abs().mean(dim=2), going_on),
    }


def total_loss(losses: dict[str, torch.Tensor], settings: TreeSearchSettings) -> torch.Tensor:
    model_loss = losses["latent"] + losses["reward"] + losses["termination"]
    model_loss = model_loss + settings.consistency_weight * losses["consistency"]
    return losses["value"] + settings.model_loss_weight * model_loss


def _mean(losses: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (losses * (mask / mask.sum().clamp(min=1))).sum()
