"""The networks against torch, and what is learnt with them against closed forms."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn import functional

from vepm_agents.minimal.coding import Census, recoded
from vepm_agents.minimal.model import FeatureModel
from vepm_agents.minimal.network import Network
from vepm_agents.minimal.replay import Replay, Steps
from vepm_agents.minimal.search import Trust, imagined_returns
from vepm_agents.minimal.values import Values, lambda_returns


def random_network(n_inputs, n_outputs, rng):
    network = Network(n_inputs, 32, n_outputs, rng)
    network.layers[-1][:, :n_outputs] = rng.normal(size=(33, n_outputs)) / 5
    return network


def coding_of(rows, next_rows, most_codes, kept=True):
    census = Census(np.array(most_codes))
    census.add(rows, next_rows)
    return census.coding(census.varied & kept)


@pytest.mark.parametrize(("n_rows", "n_outputs"), [(1, 3), (7, 40), (256, 1)])
def test_a_network_learns_as_torchs_does(n_rows, n_outputs):
    rng = np.random.default_rng(0)
    network = random_network(5, n_outputs, rng)
    x, y = (rng.standard_normal((n_rows, n), np.float32) for n in (5, n_outputs))
    layers = [torch.tensor(layer, requires_grad=True) for layer in network.layers]
    # Ours leaves the first moment's bias in, as a warm-up, so torch's rate must undo its own.
    adam = torch.optim.Adam(layers, betas=(0.9, 0.995), eps=1e-9)

    def forward(hidden):
        for layer in layers[:-1]:
            hidden = functional.layer_norm(hidden @ layer[:-1] + layer[-1], [32]).relu()
        return (hidden @ layers[-1][:-1] + layers[-1][-1])[:, :n_outputs]

    before = network(x)
    for step in range(1, 4):
        network.descend(x, lambda outputs: outputs - y, 1e-2)
        adam.zero_grad()
        ((forward(torch.tensor(x)) - torch.tensor(y)).square().sum() / 2 / n_rows).backward()
        for layer in layers:
            layer.data *= 1 - 1e-2 * 0.01
        adam.param_groups[0]["lr"] = 1e-2 * (1 - 0.9**step)
        adam.step()
    assert np.abs(network(x) - before).max() > 0.02
    np.testing.assert_allclose(network(x), forward(torch.tensor(x)).detach(), atol=1e-3)


def test_recoding_leaves_a_networks_outputs_as_they_were():
    rng = np.random.default_rng(0)
    early, late = (
        np.c_[rng.integers(n, size=99), rng.normal(n, n, (99, 2))].astype("f") for n in (2, 4)
    )
    census = Census(np.array([9, 2, 2]))
    census.add(early, early)
    old = census.coding(np.array([True, False, True]))
    census.add(late, late)
    new = census.coding(census.varied)
    assert (old.n_units, new.n_units) == (2, 5)
    network = random_network(2, 3, rng)
    outputs = recoded(network, old, new, np.array([2, -1, 0]))(new(late))
    np.testing.assert_allclose(outputs, network(old(late))[:, ::-1] * [1, 0, 1], atol=1e-4)


def test_lambda_returns_stop_at_endings_time_limits_and_exploration():
    def column(*values):
        return np.array(values)[:, None]

    terminated, dones = column(0, 1, 0, 0, 0) > 0, column(0, 1, 1, 0, 0) > 0
    runs = Steps(None, column(1, 1, 1, 1, 0), column(1.0, 2, 3, 4, 5), None, terminated, dones)
    next_q = np.tile([0.0, 10.0], (5, 1, 1))
    # The first is 1 + 0.5 (0.2 * 10 + 0.8 * 2); the fourth is followed by an action not greedy.
    assert lambda_returns(runs, next_q, 0.5, 0.8).ravel() == pytest.approx([2.8, 2, 8, 9, 10])


def test_the_model_learns_the_chances_of_a_known_process():
    rng, n = np.random.default_rng(0), 8000
    rows = np.c_[rng.normal(size=n), rng.integers(3, size=n)].astype("f")
    actions = rng.integers(2, size=n)
    turned = rng.random(n) < 0.3
    following = np.c_[rows[:, 0] + actions + rng.normal(0, 0.2, n), (rows[:, 1] + turned) % 3]
    following = following.astype("f")
    ended = (following[:, 1] == 2) & (rng.random(n) < 0.15)
    steps = Steps(rows, actions, np.where(ended, 900.0, -100.0), following, ended, ended)
    coding = coding_of(rows, following, [2, 3])
    model = FeatureModel(coding, 2, 32, rng)
    for rate in (1e-2, 1e-3):
        model.fit(steps, 500, rate, rng)

    start = coding(np.full((n, 2), 1, "f"))
    outcome = model.step(start, np.ones(n, int), rng.standard_normal(start.shape, np.float32))
    amounts = outcome.states[:, 0] * coding.spreads[0] + coding.means[0]
    assert (amounts.mean(), amounts.std()) == pytest.approx((2, 0.2), abs=0.05)
    at_two = (outcome.states[:, 1:] == coding(np.full((1, 2), 2, "f"))[:, 1:]).all(axis=1)
    assert at_two.mean() == pytest.approx(0.3, abs=0.05)
    assert outcome.endings[at_two].mean() == pytest.approx(0.15, abs=0.05)
    assert outcome.endings[~at_two].mean() < 0.01
    assert outcome.rewards == pytest.approx(1000 * outcome.endings - 100)


def test_values_and_search_agree_with_a_closed_form_and_trust_follows_the_truth():
    """Action 1 pays 1,000 where the feature is 1. Nothing else pays, and the feature is a coin."""
    rng, gamma = np.random.default_rng(0), 0.5
    rows = rng.integers(2, size=(1001, 8, 1)).astype("f")
    replay, never = Replay(8000, 8, 1, np.float32), np.zeros(8, bool)
    for now, following in itertools.pairwise(rows):
        actions = rng.integers(2, size=8)
        replay.add(Steps(now, actions, 1000.0 * actions * now[:, 0], following, never, never))
    coding = coding_of(replay.stored.rows, replay.stored.next_rows, [2])
    values, model = Values(1, 2, 32, rng), FeatureModel(coding, 2, 32, rng)
    values.fit(replay, coding, 1600, gamma, 2e-3, rng)
    model.fit(replay.stored, 400, 5e-3, rng)

    states, actions = coding(np.array([[0], [0], [1], [1]], "f")), np.array([0, 1, 0, 1])
    exact = pytest.approx([500, 500, 500, 1500], abs=60)
    assert values(states)[range(4), actions] == exact
    assert imagined_returns(model, values, states, actions, gamma, 2000, rng) == exact

    # With Q at 0 the model foretells much that Q does not; of reversed rewards, nothing.
    blank, runs = Values(1, 2, 32, rng), replay.latest(2000)
    for steps, low, high in (runs, 0.8, 1), (runs._replace(rewards=-runs.rewards), 0, 0):
        trust = Trust()
        trust.measure(model, blank, steps, gamma, rng)
        assert low <= trust.weight <= high
