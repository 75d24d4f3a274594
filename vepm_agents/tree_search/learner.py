"""One update of the networks from replay, and the schedules that it follows."""

import numpy as np
import torch

from vepm_agents.tree_search.losses import compute_losses
from vepm_agents.tree_search.networks import TreeSearchPolicy
from vepm_agents.tree_search.replay import SequenceReplay
from vepm_agents.tree_search.settings import TreeSearchSettings
from vepm_agents.tree_search.trust import MeasuredTrust
from vepm_envs.errors import InputError

_STATISTICS_MOMENTUM = 0.01
_CALIBRATION_SIZE = 1024
_LEVEL_STEP = 0.5  # the share of Q's mean error that one update removes, at first
_SELECTION_RAMP = 0.3  # the share of the schedule in which selection comes to full strength


def schedule(first: float, last: float, progress: float, until: float) -> float:
    """Linear from `first` to `last`, which is reached when `progress` is `until`."""
    return last if progress >= until else first + (last - first) * progress / until


def update(
    policy: TreeSearchPolicy,
    replay: SequenceReplay,
    trust: MeasuredTrust,
    settings: TreeSearchSettings,
    rng: np.random.Generator,
    n_updates: int,
    progress: float,
) -> dict[str, float]:
    """Make the update that follows `n_updates` others, and return what there is to log of it."""
    device = policy.model.latent_mean.device
    if n_updates == 0:
        with torch.no_grad():
            sample = replay.sample(_CALIBRATION_SIZE, 1, rng, device)
            compute_losses(policy, sample, settings.replace(unroll_steps=1), momentum=1.0)
    if n_updates % settings.updates_per_target == 0:
        policy.update_target()

    # The encoder and Q slow down first, so that the model ends by fitting a steady target.
    rate, settled = settings.learning_rate, 1 - settings.settle_fraction
    final_rate = rate * settings.final_learning_rate_fraction
    value_rate = schedule(rate, final_rate, progress, until=settled)
    policy.set_learning_rates(rate, value_rate, schedule(rate, final_rate, progress, until=1))

    run_length = settings.unroll_steps * settings.unrolls_per_run
    batch = replay.sample(settings.batch_size, run_length, rng, device)
    with_model = n_updates % settings.updates_per_model_update == 0 or settled < progress < 1
    losses = compute_losses(policy, batch, settings, _STATISTICS_MOMENTUM, with_model)
    loss = losses.total(settings)
    if not loss.isfinite():
        raise InputError(f"the loss diverged at update {n_updates}: lower learning_rate")
    policy.optimizer.zero_grad()
    loss.backward()
    policy.optimizer.step()

    if settings.center_values:
        policy.shift_values(losses.mean_error * (_LEVEL_STEP * value_rate / rate))
    strength = settings.selection_strength if settings.select_inputs else 0
    policy.selector.step(strength, ramp=schedule(0, 1, progress, until=_SELECTION_RAMP))

    logged = {f"{name}_loss": part.item() for name, part in losses.parts.items()}
    if losses.corrections is not None:
        trust.add(losses.corrections)
        logged["loss"] = loss.item()
    return logged | {"learning_rate": value_rate}
