"""The losses on one run of two steps, in networks simple enough to follow by hand."""

from math import log

import numpy as np
import pytest
import torch
from gymnasium import spaces

from vepm_agents.tree_search.losses import Losses, model_losses, value_loss, value_targets
from vepm_agents.tree_search.networks import TreeSearchPolicy
from vepm_agents.tree_search.replay import Sequences
from vepm_agents.tree_search.settings import TreeSearchSettings

LATENTS = torch.tensor([0.0, 1.0, 7.0]).reshape(3, 1, 1)
Q_VALUES = torch.tensor([[[0.5, 0.0]], [[1.0, 3.0]], [[9.0, 2.0]]])


class Linear(TreeSearchPolicy):
    def make_q_net(self, n_inputs, n_outputs):
        return torch.nn.Linear(n_inputs, n_outputs)

    make_dynamics = make_q_net


def problem(ends=False, **changes):
    """Q is (z, 2z) at latent z. Each step of the model adds 2, which is one spread, to z.

    It puts the reward 3/4 of the way from 0 to 4, and the chance of an ending at 1/5. The real
    run takes actions 0 and 1, which pay 4 and 1. The target network says (6, 2) everywhere.
    """
    settings = TreeSearchSettings(latent_size=1, unroll_steps=2, gamma=0.5, **changes)
    policy = Linear(spaces.Discrete(2), spaces.Discrete(2), settings).requires_grad_(False)
    policy.q_net.weight[:] = torch.tensor([[1.0], [2.0]])
    policy.target[1].bias[:] = torch.tensor([6.0, 2.0])
    policy.model.mlp.bias[:] = torch.tensor([1, log(3), -log(4)])
    policy.model.latent_spread[:] = 2
    policy.model.track_rewards(0, 4)
    columns = [0, 1], [4.0, 1.0], [0.0, float(ends)], [1.0, 1.0]
    run = Sequences(np.zeros((3, 1), int), *(torch.tensor(column)[:, None] for column in columns))
    return policy, run, settings


def losses_of(**changes):
    policy, run, settings = problem(**changes)
    losses, corrections = model_losses(policy, run, LATENTS, Q_VALUES, settings)
    return {name: loss.item() for name, loss in losses.items()}, corrections


def test_the_model_losses():
    losses, corrections = losses_of()
    # Unrolled on its own predictions it reaches 2 and 4, with Q values (2, 4) and (4, 8).
    assert losses == pytest.approx(
        {
            "latent": (abs(2 - 1) / 2 + abs(4 - 7) / 2) / 2,
            "reward": (-log(3 / 4) - (log(3 / 4) / 4 + log(1 / 4) * 3 / 4)) / 2,
            "termination": -log(4 / 5),
            "consistency": ((1 + 1) / 2 + (5 + 6) / 2) / 2 / 4,  # in units of the largest reward
        }
    )
    imagined, real = 3 + 0.5 * 0.8 * 4, 4 + 0.5 * 3
    assert corrections.flatten().tolist() == pytest.approx([imagined - 0.5, real - 0.5])


def test_an_ending_counts_for_termination_and_what_follows_it_for_nothing():
    losses, _ = losses_of(ends=True)
    assert losses["termination"] == pytest.approx(-(log(4 / 5) + log(1 / 5)) / 2)
    assert (losses["latent"], losses["consistency"]) == pytest.approx((1 / 2, 1 / 4))


def test_squared_consistency_also_matches_the_best_value():
    first, second = (1 + 1) / 2 + (4 - 3) ** 2, (25 + 36) / 2 + (8 - 9) ** 2
    losses, _ = losses_of(consistency_loss="squared")
    assert losses["consistency"] == pytest.approx(((first + second) / 2) ** 0.5 / 4)


def test_the_online_network_chooses_the_next_action_and_the_target_network_values_it():
    policy, run, settings = problem()
    targets = value_targets(policy, run, Q_VALUES[1:], settings)
    assert targets.flatten().tolist() == [4 + 0.5 * 2, 1 + 0.5 * 6]
    loss, mean_error = value_loss(policy, run, Q_VALUES, settings)  # errors: 5 - 0.5 and 4 - 3
    assert (loss, mean_error) == pytest.approx((((4.5 / 4) ** 2 + (1 / 4) ** 2) / 2, 2.75))


def test_the_total_weighs_the_parts():
    parts = {"value": 1, "latent": 2, "reward": 3, "termination": 4, "consistency": 5}
    settings = TreeSearchSettings(model_loss_weight=0.5, consistency_weight=10)
    assert Losses(parts, 0, corrections=0).total(settings) == 1 + 0.5 * (2 + 3 + 4 + 50)
