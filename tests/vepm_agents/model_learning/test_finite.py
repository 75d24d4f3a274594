"""The tabular and linear learners, against closed forms and dense linear algebra."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

import vepm_envs
from vepm_agents import MLEModelLearner, Transitions, VEModelLearner
from vepm_agents.model_learning import PoorFitWarning
from vepm_agents.model_learning.finite.aggregation import aggregate
from vepm_agents.model_learning.losses import finite_mle_loss, finite_ve_loss
from vepm_agents.tabular import policy_values

pytestmark = pytest.mark.filterwarnings("ignore::vepm_agents.model_learning.PoorFitWarning")
both_learners = pytest.mark.parametrize("learner", [VEModelLearner, MLEModelLearner])
PLANNERS = [{}, {"model": "linear"}, {"model": "linear", "planner": "double_dqn"}]
every_planner = pytest.mark.parametrize("planner", PLANNERS, ids=str)
CATCH_STATES = np.array(list(np.ndindex(5, 10, 5)))


@pytest.fixture(scope="module")
def catch():
    """Transitions, and a function that gives an agent's mean true value."""
    collector = VEModelLearner("MlpPolicy", "vepm/Catch-v0", seed=0).learn(50_000, fit=False)
    mdp = vepm_envs.model(collector.env.envs)
    return collector.transitions, lambda agent: policy_values(
        mdp, agent.predict(CATCH_STATES)[0], 0.99
    ).mean()


def random_steps(n_states=12, n=3_000):
    rng = np.random.default_rng(0)
    obs, actions = rng.integers(n_states, size=n), rng.integers(2, size=n)
    next_obs = (obs + actions + rng.integers(2, size=n)) % n_states
    return Transitions(obs, actions, np.sin(obs + 2 * actions), next_obs, rng.random(n) < 0.05)


def dense_model(agent, data):
    """(A, S, S) discounted transitions and (A, S) rewards, by a loop over the pairs."""
    left, right = agent.fitted_model
    matrices, rewards = left @ right.mT, np.zeros(left.shape[:2])
    np.testing.assert_allclose(matrices.sum(axis=2), 1)
    for action, state in np.ndindex(rewards.shape):
        here = (data.obs == state) & (data.actions == action)
        rewards[action, state] = data.rewards[here].mean()
        matrices[action, state] *= agent.gamma * (1 - data.terminations[here].mean())
    return matrices, rewards


def test_the_losses_on_a_model_worked_out_by_hand():
    # One action at rank 1: both states lead to (0.25, 0.75). In the data they swap places.
    left, right = torch.ones(1, 2, 1), torch.tensor([[[0.25], [0.75]]])
    values, targets = torch.tensor([[0.0], [4.0]]), torch.tensor([[[4.0], [0.0]]])
    shares = torch.tensor([0.9, 0.1])
    assert finite_ve_loss(left, right, values, targets, shares[None]) == pytest.approx(0.9 + 0.9)
    likelihood = finite_mle_loss(left, right, torch.tensor([0, 1]), torch.tensor([1, 0]), shares)
    assert likelihood == pytest.approx(-0.9 * np.log(0.75) - 0.1 * np.log(0.25))


def test_the_ve_loss_sums_over_values_and_the_likelihood_over_hidden_outcomes():
    # At rank 2, state 0 takes each outcome half the time and state 1 always the second. The first
    # outcome is state 0, and the second is (0.2, 0.8): so the rows are (0.6, 0.4) and (0.2, 0.8).
    left, right = torch.tensor([[[0.5, 0.5], [0, 1]]]), torch.tensor([[[1, 0.2], [0, 0.8]]])
    values, shares = torch.tensor([[10.0, 0], [0, 5]]), torch.tensor([0.25, 0.75])
    loss = finite_ve_loss(left, right, values, values[None], shares[None])  # each stays put
    assert loss == pytest.approx(0.25 * ((6 - 10) ** 2 + 2**2) + 0.75 * (2**2 + (4 - 5) ** 2))
    likelihood = finite_mle_loss(left, right, torch.arange(2), torch.arange(2), shares)
    assert likelihood == pytest.approx(-0.25 * np.log(0.6) - 0.75 * np.log(0.8))


def test_the_likeliest_model_of_rank_1_is_the_frequency_of_next_states():
    data = random_steps()
    right = MLEModelLearner.from_transitions(data, rank=1, fit_steps=200, seed=0).fitted_model.right
    for action in range(2):
        reached = data.next_obs[(data.actions == action) & ~data.terminations]
        np.testing.assert_allclose(right[action, :, 0], np.bincount(reached) / len(reached), 1e-3)


@both_learners
def test_the_plan_is_optimal_in_the_multiplied_out_model(learner):
    data = random_steps()
    agent = learner.from_transitions(data, rank=3, fit_steps=40, seed=0)
    matrices, rewards = dense_model(agent, data)
    q_values = agent.q_values(np.arange(12)).T
    assert np.linalg.matrix_rank(matrices).tolist() == [3, 3]
    np.testing.assert_allclose(q_values, rewards + matrices @ q_values.max(axis=0), atol=1e-5)


def test_lstd_solves_the_textbook_equations():
    data, states = random_steps(), np.arange(12)
    agent = VEModelLearner.from_transitions(
        data, model="linear", n_features=4, rank=3, fit_steps=200, seed=0
    )
    matrices, rewards = dense_model(agent, data)
    centroids = agent.policy.state_dict()["centroids"].numpy()
    features = np.eye(4)[np.abs(states - centroids).argmin(axis=0)]
    weighted, policy = features.T * np.bincount(data.obs), agent.predict(states)[0]
    system = weighted @ (features - matrices[policy, states] @ features)
    weights = np.linalg.solve(system, weighted @ rewards[policy, states])
    assert agent.report["planning/converged"] == 1
    np.testing.assert_allclose(agent.q_values(states).T, rewards + matrices @ features @ weights)


def test_linear_double_dqn_finds_the_models_values_and_not_the_datas():
    data, states = random_steps(), np.arange(12)
    arguments = {"model": "linear", "fit_steps": 200, "gamma": 0.8, "seed": 0}
    agent = MLEModelLearner.from_transitions(data, rank=1, **arguments)
    exact = agent.q_values(states)  # with a feature for each state, LSTD is exact
    unlimited = MLEModelLearner.from_transitions(data, rank=12, **arguments).q_values(states)
    assert np.abs(exact - unlimited).max() > 0.5
    np.testing.assert_allclose(agent.replan("double_dqn").q_values(states), exact, atol=0.1)


def test_k_means_weights_states_by_their_visits():
    coordinates, visits = np.array([[0], [1], [10], [12]]), np.array([3, 1, 1, 1])
    found = aggregate(coordinates, visits, 2, np.random.default_rng(0))
    assert found.centroids[found.clusters].ravel().tolist() == [0.25, 0.25, 11, 11]


def test_on_catch_values_need_far_less_rank_than_likelihood(catch):
    data, score = catch
    assert score(VEModelLearner.from_transitions(data, rank=10, fit_steps=200, seed=0)) > 9.5
    assert score(MLEModelLearner.from_transitions(data, rank=10, fit_steps=200, seed=0)) < 9
    iterated = VEModelLearner.from_transitions(
        data, rank=2, value_set="iterated", fit_steps=1200, n_rounds=120, seed=0
    )
    assert score(iterated) > 0.99 * 9.920399


@both_learners
def test_a_rank_above_the_state_count_is_full_rank(learner, catch):
    data, score = catch
    agent = learner.from_transitions(data, rank=10**9, fit_steps=200, seed=0)
    assert (agent.report["model/rank"], score(agent) > 9.9) == (250, True)


def test_iterated_values_stop_once_they_have_settled():
    data = Transitions([0, 1], [0, 0], [1.0, 0.0], [1, 0], [False, False])
    arguments = {"value_set": "iterated", "gamma": 0.5, "learning_rate": 0.1, "seed": 0}
    agent = VEModelLearner.from_transitions(data, **arguments)
    assert agent.report["model/rounds"] < agent.settings.n_rounds
    np.testing.assert_allclose(agent.q_values([0, 1]).ravel(), [4 / 3, 2 / 3], atol=0.02)


@both_learners
@every_planner
def test_untried_actions_and_unseen_states_get_finite_cautious_values(learner, planner):
    # State 2 is only ever arrived at, state 3 is never seen, and action 0 is never tried.
    steps = [0, 1], [1, 1], [-1.0, 0.0], [1, 2], [False, False]
    data = Transitions(*steps, spaces.Discrete(4), spaces.Discrete(2))
    agent = learner.from_transitions(
        data, gamma=0.5, dqn_steps=5_000, fit_steps=200, seed=0, **planner
    )
    q_values = agent.q_values(np.arange(4))
    assert (np.isfinite(q_values).all(), agent.report["model/untried_pairs"]) == (True, 4)
    np.testing.assert_allclose(q_values[:3], [[-2, -1.5], [-2, -1], [-2, -2]], atol=0.05)


@both_learners
@every_planner
@pytest.mark.parametrize("rewards", [[0.0, 0.0], [1.0, 2.0]])
def test_episodes_of_one_step_are_worth_their_reward(learner, planner, rewards):
    data = Transitions([0, 0], [0, 1], rewards, [0, 0], [True, True])
    agent = learner.from_transitions(data, fit_steps=3, dqn_steps=2_000, seed=0, **planner)
    np.testing.assert_allclose(agent.q_values(0), rewards, atol=1e-6)


@both_learners
def test_100_000_states_need_little_memory(learner):
    states = np.arange(100_000)
    data = Transitions(states, 0 * states, states % 2, states[::-1], states < 0)
    tracemalloc.start()
    agent = learner.from_transitions(data, rank=2, n_values=1, fit_steps=2, gamma=0.5, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # one dense matrix would take 80e9
    np.testing.assert_allclose(agent.q_values([0, 1]).ravel(), [0.5, 1.5], atol=0.1)
    with pytest.raises(ValueError, match=r"the factors would have .* lower the rank"):
        learner.from_transitions(data, rank=50_000)


def test_the_default_fit_is_long_enough_for_frozen_lake():
    agent = VEModelLearner("MlpPolicy", "FrozenLake-v1", n_envs=8, seed=0).learn(50_000)
    mdp = vepm_envs.model(gym.make("FrozenLake-v1"))
    assert policy_values(mdp, agent.predict(np.arange(16))[0], 0.99)[0] > 0.9 * 0.542  # the optimum


def maze(n_states, offset=0.0):
    """Each action shuffles the states, and one state pays: no low rank can describe that."""
    rng = np.random.default_rng(0)
    obs, actions = np.array(list(np.ndindex(n_states, 2))).T
    next_obs = np.stack([rng.permutation(n_states) for _ in range(2)])[actions, obs]
    data = Transitions(obs, actions, offset + (next_obs == 0), next_obs, obs < 0)
    values = np.zeros(n_states)
    for _ in range(300):
        values = (data.rewards + 0.9 * values[next_obs]).reshape(n_states, 2).max(axis=1)
    return data, values


@both_learners
@pytest.mark.filterwarnings("error::vepm_agents.model_learning.PoorFitWarning")
def test_the_default_rank_rises_until_the_plan_does_well_in_the_data(learner):
    data, best = maze(120)
    agent = learner.from_transitions(data, gamma=0.9, fit_steps=50, seed=0)
    assert agent.report["model/rank"] == 120
    np.testing.assert_allclose(agent.q_values(np.arange(120)).max(axis=1), best, atol=1e-4)


def test_the_default_rank_stays_low_where_that_is_enough(catch):
    agent = VEModelLearner.from_transitions(catch[0], fit_steps=200, seed=0)
    assert agent.report["model/rank"] == 20


@every_planner
@pytest.mark.parametrize("offset", [0, 1000])
def test_a_rank_that_is_too_low_is_named_with_what_it_costs(planner, offset):
    data, best = maze(120, offset)
    with pytest.warns(PoorFitWarning, match="rank 1 does not fit the data"):
        agent = MLEModelLearner.from_transitions(
            data, rank=1, gamma=0.9, fit_steps=5, dqn_steps=100, seed=0, **planner
        )
    assert agent.report["planning/best_value_in_data"] == pytest.approx(best.mean(), rel=1e-3)


@both_learners
@every_planner
def test_a_tie_never_goes_to_an_action_that_was_not_logged(learner, planner):
    # Nothing pays. State 2 is only arrived at, state 3 is never seen, and action 0 never taken.
    steps = [0, 1], [2, 1], [0.0, 0.0], [1, 2], [False, False]
    data = Transitions(*steps, spaces.Discrete(4), spaces.Discrete(3))
    agent = learner.from_transitions(data, fit_steps=3, dqn_steps=100, seed=0, **planner)
    assert agent.predict(np.arange(4))[0].tolist() == [2, 1, 1, 1]
