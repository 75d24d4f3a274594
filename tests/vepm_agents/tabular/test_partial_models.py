import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from vepm_agents.tabular import (
    bellman_operator,
    lift_policy,
    partial_model,
    planning_loss,
    planning_loss_bound,
    policy_values,
    sample_complexity,
    sampled_model,
    solve,
    value_loss,
)
from vepm_envs.mdp import FactoredMDP

M1 = ["squirrel_position", "cloud_position"]
M3 = [*M1, "wind_direction", "hawk_position"]


@pytest.mark.parametrize(
    ("kind", "expected"), [("Det", [8.5738, 8.5738, 7.7378]), ("Stoch", [6.7974, 6.7974, 3.7576])]
)
def test_m1_to_m3_lose_what_a_separate_implementation_found_and_m4_to_m7_nothing(
    squirrel, kind, expected
):
    mdp = squirrel[kind]
    presets = gym.make(f"vepm/SquirrelWorld-{kind}-v0").unwrapped.feature_presets
    losses = [value_loss(mdp, presets[f"m{n}"], 0.95) for n in range(1, 8)]
    assert_allclose(losses[:3], expected, atol=1e-4)
    assert max(losses[3:]) < 1e-6


@pytest.mark.parametrize("features", [M1, M3])
def test_a_lifted_policy_loses_what_value_loss_says(squirrel, features):
    mdp = squirrel["Stoch"]
    partial = partial_model(mdp, features)
    policy = lift_policy(solve(partial, 0.95).policy, partial, mdp)
    losses = solve(mdp, 0.95).values - policy_values(mdp, policy, 0.95)
    assert losses.max() == pytest.approx(value_loss(mdp, features, 0.95), abs=1e-6)


def test_a_lucky_tie_break_does_not_pass():
    # Blind to x, and sure that it is 0, the actions tie. The first is optimal, the second is not.
    mdp = FactoredMDP.from_arrays([np.eye(2)] * 2, [[1, 1], [1, 0]], {"x": 2})
    assert solve(partial_model(mdp, [], {"x": [1, 0]}), 0.9).policy == [0]
    assert value_loss(mdp, [], 0.9, {"x": [1, 0]}) == pytest.approx(10)
    assert value_loss(mdp, [], 0.9, [1, 0]) == pytest.approx(10)
    assert value_loss(mdp, [], 0.9) == 0


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weighting", ["uniform", "by feature", "by state"])
def test_a_partial_model_is_the_weighted_average(random_mdp, seed, weighting):
    mdp = random_mdp(seed, {"a": 2, "b": 3}).product(random_mdp(seed + 9, {"c": 4}))
    joint = np.random.default_rng(seed).dirichlet(np.ones(24))
    distribution, weights = {
        "uniform": (None, np.ones((2, 3, 4))),
        "by feature": ({"a": [0.2, 0.8]}, np.ones((2, 3, 4)) * [[[0.2]], [[0.8]]]),
        "by state": (joint, joint.reshape(2, 3, 4)),
    }[weighting]
    weights = weights / weights.sum(axis=(0, 2), keepdims=True)
    full = np.array([matrix.toarray() for matrix in mdp.to_arrays()[0]])
    transitions, rewards, _ = partial_model(mdp, ["b"], distribution).to_arrays()
    expected = np.einsum("ijk,aijklmn->ajm", weights, full.reshape(3, 2, 3, 4, 2, 3, 4))
    assert_allclose([matrix.toarray() for matrix in transitions], expected)
    assert_allclose(rewards, np.einsum("ijk,ijka->ja", weights, mdp.rewards.reshape(2, 3, 4, 3)))


def test_unknown_features_are_refused(squirrel):
    with pytest.raises(ValueError, match="nearest is 'weather'"):
        partial_model(squirrel["Det"], ["wether"])
    with pytest.raises(ValueError, match="list of names"):
        value_loss(squirrel["Det"], "weather", 0.9)


@pytest.mark.parametrize("n_samples", [3, 10**9])
def test_sampled_frequencies_have_the_multinomial_mean_and_variance(random_mdp, n_samples):
    chain = FactoredMDP.chain([[0.5, 0.5], [0.2, 0.8]], {"z": 2})
    mdp = random_mdp(1, {"x": 9}).product(chain, random_mdp(4, {"y": 8}))
    estimate = sampled_model(mdp, n_samples, seed=0)
    true, sampled = (np.array([m.toarray() for m in x.to_arrays()[0]]) for x in (mdp, estimate))
    assert_allclose(sampled.sum(axis=2) + estimate.terminations.T, 1)
    assert not sampled[true == 0].any()
    variance = (true * (1 - true)).sum() / n_samples
    assert ((sampled - true) ** 2).sum() == pytest.approx(variance, rel=0.15)


def test_planning_loss_falls_with_more_samples_and_fewer_features(squirrel):
    def mean_loss(n_features, n_samples):
        mdp = partial_model(squirrel["Stoch"], list(squirrel["Stoch"].features)[:n_features])
        models = (sampled_model(mdp, n_samples, seed) for seed in range(6))
        return np.mean([planning_loss(mdp, model, 0.95).largest for model in models])

    assert mean_loss(3, 10**8) < 0.01 < mean_loss(3, 20) < mean_loss(3, 3) < mean_loss(5, 3)


def test_the_bounds_match_values_worked_by_hand():
    mdp = FactoredMDP.from_arrays([np.eye(2)] * 2, [[0, 2], [1, 0]])
    # 2 * 2 / 0.25 * sqrt(log(2 * 2 * 2 * 4 / 0.05) / 16)
    assert planning_loss_bound(mdp, 8, 0.5) == pytest.approx(4 * np.log(640) ** 0.5)
    # With epsilon / 2 = 0.1: 1600 log(160) = 8120.3 samples, log(0.025) / log(0.5) = 5.3 sweeps.
    assert sample_complexity(mdp, 0.2, 0.5) == (8121, 32_484, 6)


def test_theorem_3s_samples_and_sweeps_are_enough(random_mdp):
    mdp = random_mdp(1, {"x": 20})
    needed = sample_complexity(mdp, 0.01, 0.8)
    bellman = bellman_operator(sampled_model(mdp, needed.samples_per_pair, seed=0), 0.8)
    q_values = np.zeros((20, 3))
    for _ in range(needed.sweeps):
        q_values = bellman.q_values(q_values.max(axis=1))
    assert_allclose(q_values, solve(mdp, 0.8).q_values, atol=0.01)
