"""The losses, and the one line that decides which of them shape the encoder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from vepm_agents.double_q import double_q_targets
from vepm_agents.tree_search.networks import TreeSearchPolicy
from vepm_agents.tree_search.replay import Sequences
from vepm_agents.tree_search.settings import TreeSearchSettings


class Losses(NamedTuple):
    parts: dict[str, torch.Tensor]  # by name; those on values are in units of the largest reward
    mean_error: torch.Tensor  # of Q, which `center_values` keeps out of the loss
    corrections: torch.Tensor | None  # (2, B): to Q, by one step of the model and by one real step

    def total(self, settings: TreeSearchSettings) -> torch.Tensor:
        parts = self.parts
        if self.corrections is None:
            return parts["value"]
        model_loss = parts["latent"] + parts["reward"] + parts["termination"]
        model_loss = model_loss + settings.consistency_weight * parts["consistency"]
        return parts["value"] + settings.model_loss_weight * model_loss


def compute_losses(
    policy: TreeSearchPolicy,
    batch: Sequences,
    settings: TreeSearchSettings,
    momentum: float = 0.0,
    with_model: bool = True,
) -> Losses:
    """`momentum` updates the running statistics."""
    shape = batch.obs.shape[:2]
    latents = policy.encoder(_merge_steps(batch.obs), momentum)
    q_values = policy.q_net(latents).unflatten(0, shape)
    value, mean_error = value_loss(policy, batch, q_values, settings)
    if not with_model:
        return Losses({"value": value}, mean_error, None)
    policy.model.track_latents(latents.detach(), momentum)
    latents = latents.unflatten(0, shape)

    # Value-only shaping: the model's gradients stop here, at the encoder's output.
    starts = latents.detach() if settings.encoder_shaping == "value" else latents

    parts, corrections = model_losses(policy, batch, starts, q_values.detach(), settings)
    return Losses({"value": value, **parts}, mean_error, corrections)


def value_loss(
    policy: TreeSearchPolicy, batch: Sequences, q_values: torch.Tensor, settings: TreeSearchSettings
) -> tuple[torch.Tensor, torch.Tensor]:
    """The loss on every step of the runs, and the mean error. `q_values` is (K + 1, B, A)."""
    taken = _at(q_values[:-1], batch.actions)
    errors = value_targets(policy, batch, q_values[1:], settings) - taken
    mean_error = _mean(errors.detach(), batch.valid)
    if settings.center_values:
        # Until the data tell one step from another, Adam would only amplify rounding errors.
        varied = taken.diff().any() | batch.rewards[0].diff().any() | batch.terminated[0].any()
        # Each place in the run has its own mean, as later ones look less far ahead.
        means = (errors.detach() * batch.valid).sum(dim=1) / batch.valid.sum(dim=1).clamp(min=1)
        errors = (errors - means[:, None]) * varied
    return _mean((errors / policy.model.reward_scale()).square(), batch.valid), mean_error


@torch.no_grad()
def value_targets(
    policy: TreeSearchPolicy, batch: Sequences, next_q: torch.Tensor, settings: TreeSearchSettings
) -> torch.Tensor:
    """Double DQN's, (K, B), given the online network's values `next_q` (K, B, A).

    With a `trace_decay`, a target looks on down the run: Watkins's Q(lambda), which stops at an
    action that is not greedy, or without `cut_traces` Peng and Williams's, which does not.
    """
    target_q = policy.target(_merge_steps(batch.obs[1:])).view_as(next_q)
    if settings.center_values and settings.gamma < 1:
        # A level that adapts at once would follow the maximum's bias far past any possible return.
        target_q.clamp_(*policy.model.reward_range / (1 - settings.gamma))
    rewards, discounts = batch.rewards, settings.gamma * (1 - batch.terminated)
    steps = (_merge_steps(x.numpy(force=True)) for x in (rewards, discounts, next_q, target_q))
    targets = torch.from_numpy(double_q_targets(*steps)).to(rewards.device).view_as(rewards)
    if settings.trace_decay:
        traces = settings.trace_decay * batch.valid[1:]
        if settings.cut_traces:
            traces *= batch.actions[1:] == next_q[:-1].argmax(dim=2)
        for k in reversed(range(len(traces))):
            targets[k].lerp_(torch.addcmul(rewards[k], discounts[k], targets[k + 1]), traces[k])
    return targets


def model_losses(
    policy: TreeSearchPolicy,
    batch: Sequences,
    latents: torch.Tensor,
    q_values: torch.Tensor,
    settings: TreeSearchSettings,
) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
    """Unroll the model on its own predictions, as MuZero does, along each piece of each run.

    `latents` (K + 1, B, L) and `q_values` (K + 1, B, A) are the encoder's. Returns the losses, and
    `Losses.corrections`.
    """

    def pieces(steps: torch.Tensor) -> torch.Tensor:
        """(K, B, ...) to (unroll_steps, pieces, ...)."""
        return steps.unflatten(0, (-1, settings.unroll_steps)).transpose(0, 1).flatten(1, 2)

    model, (actions, rewards, terminated, valid) = policy.model, map(pieces, batch[1:])
    start, start_q = (x[: -1 : settings.unroll_steps].flatten(0, 1) for x in (latents, q_values))
    next_latents, next_q = pieces(latents[1:].detach()), pieces(q_values[1:])
    steps: list[tuple[torch.Tensor, torch.Tensor]] = []
    for step_actions in actions:
        steps.append(model(steps[-1][0] if steps else start, step_actions))
    predicted, logits = map(torch.stack, zip(*steps, strict=True))

    outcomes = torch.stack([model.reward_fractions(rewards), terminated], dim=2)
    surprise = functional.binary_cross_entropy_with_logits(logits, outcomes, reduction="none")
    latent_errors = ((predicted - next_latents) / model.latent_spread).abs().mean(dim=2)
    going_on = valid * (1 - terminated)  # what follows an ending is never used

    # What the search reads from a predicted latent is its Q values, so those must match too.
    with _frozen(policy.q_net):
        predicted_q = policy.q_net(predicted.flatten(0, 1)).view_as(next_q)
    if settings.consistency_loss == "absolute":
        consistency = _mean((predicted_q - next_q).abs().mean(dim=2), going_on)
    else:  # where chance decides what follows, this gives the expected value and not the median
        errors = (predicted_q - next_q).square().mean(dim=2)
        errors = errors + (predicted_q.amax(dim=2) - next_q.amax(dim=2)).square()
        consistency = (_mean(errors, going_on) + (1e-6 * model.reward_scale()) ** 2).sqrt()

    with torch.no_grad():
        reward, termination = model.outcomes(logits[0])
        imagined = reward + settings.gamma * (1 - termination) * predicted_q[0].amax(dim=1)
        real = rewards[0] + settings.gamma * going_on[0] * next_q[0].amax(dim=1)
        corrections = (torch.stack([imagined, real]) - _at(start_q, actions[0])) * valid[0]
    losses = {
        "latent": _mean(latent_errors, going_on),
        "reward": _mean(surprise[..., 0], valid),
        "termination": _mean(surprise[..., 1], valid),
        "consistency": consistency / model.reward_scale(),
    }
    return losses, corrections


@contextmanager
def _frozen(net: nn.Module) -> Iterator[None]:
    """Gradients pass through what `net` computes meanwhile, but do not reach its weights."""
    learnt = [parameter for parameter in net.parameters() if parameter.requires_grad]
    for parameter in learnt:
        parameter.requires_grad_(False)
    try:
        yield
    finally:
        for parameter in learnt:
            parameter.requires_grad_(True)


def _merge_steps(steps: np.ndarray) -> np.ndarray:
    return steps.reshape(-1, *steps.shape[2:])


def _at(q_values: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    return q_values.gather(-1, actions.unsqueeze(-1)).squeeze(-1)


def _mean(losses: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (losses * (mask / mask.sum().clamp(min=1))).sum()
