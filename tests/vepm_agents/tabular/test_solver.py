import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from quantecon.markov import DiscreteDP
from scipy import sparse

import vepm_envs
from vepm_agents.tabular import ConvergenceError, bellman_operator, policy_values, solve
from vepm_envs.mdp import FactoredMDP, TableTooLargeError

METHODS = ["modified_policy_iteration", "policy_iteration", "q_value_iteration"]


def dense(mdp):
    return np.array([matrix.toarray() for matrix in mdp.to_arrays()[0]])


def linear_solve(mdp, policy, gamma):
    states = np.arange(mdp.n_states)
    system = np.eye(mdp.n_states) - gamma * dense(mdp)[policy, states]
    return np.linalg.solve(system, mdp.rewards[states, policy])


def quantecon_values(mdp, gamma, allowed=True):
    """Terminations lead to one more state, which absorbs."""
    transitions = np.pad(dense(mdp), ((0, 0), (0, 1), (0, 1)))
    transitions[..., -1] = np.maximum(1 - transitions.sum(axis=2), 0)
    rewards = np.where(allowed, mdp.rewards, -np.inf)
    problem = DiscreteDP(np.pad(rewards, ((0, 1), (0, 0))), transitions.swapaxes(0, 1), gamma)
    return problem.solve("policy_iteration", max_iter=50).v[:-1]


def check_solution(mdp, gamma, method):
    solution, expected = solve(mdp, gamma, method=method), quantecon_values(mdp, gamma)
    bound = solution.error_bound + 1e-11
    assert bound < 1e-6
    assert_allclose(solution.values, expected, rtol=0, atol=bound)
    q_values = mdp.rewards + gamma * (dense(mdp) @ expected).T
    assert_allclose(solution.q_values, q_values, rtol=0, atol=bound)
    assert_allclose(linear_solve(mdp, solution.policy, gamma), expected, rtol=0, atol=2 * bound)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(24))
def test_random_mdps_agree_with_quantecon_and_a_linear_solve(random_mdp, seed, method):
    mdp = random_mdp(seed, {"x": [1, 12, 150][seed % 3]})
    check_solution(mdp, [0.99, 0.9, 0.99, 0.0][seed % 4], method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_products_in_which_several_blocks_matter(random_mdp, seed, method):
    chain = FactoredMDP.chain([[0.5, 0.5], [0.2, 0.8]], {"inert": 2})
    mdp = random_mdp(seed, {"x": 5}).product(chain, random_mdp(seed + 50, {"y": 7}))
    check_solution(mdp, 0.97, method)


@pytest.mark.parametrize("env_id", ["FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"])
def test_toy_text_agrees_with_quantecon(env_id):
    check_solution(FactoredMDP.from_gym(gym.make(env_id)), 0.99, METHODS[0])


@pytest.mark.parametrize("seed", range(12))
def test_a_discount_near_one_still_converges(random_mdp, seed):
    mdp = random_mdp(seed, {"x": 80})
    solution = solve(mdp, 0.99999, max_iterations=500)
    assert_allclose(solution.values, quantecon_values(mdp, 0.99999), rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("method", METHODS[:2])
def test_ties_within_rounding_do_not_make_the_policy_cycle(method):
    for rng in map(np.random.default_rng, range(15)):
        successors = (np.arange(200) + rng.integers(-3, 4, (2, 200))) % 200
        ends = (rng.random((200, 2)) < 0.05) * 1.0
        transitions = np.eye(200)[successors] * (1 - ends.T[..., None])
        mdp = FactoredMDP.from_arrays(transitions, np.ones((200, 2)), None, ends)
        solution = solve(mdp, 0.9999, method=method, max_iterations=600)
        assert_allclose(solution.values, linear_solve(mdp, solution.policy, 0.9999), atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_a_loose_bound_is_still_true(random_mdp, seed):
    mdp = random_mdp(seed, {"x": 150})
    solution = solve(mdp, 0.99, tolerance=0.5, method=METHODS[seed % 2 * 2])
    error = np.abs(solution.values - quantecon_values(mdp, 0.99)).max()
    assert error <= solution.error_bound + 1e-11 <= 0.5


def test_a_long_corridor_matches_its_closed_form_in_a_few_backups():
    n, ends = 100_000, np.zeros((100_000, 2))
    ends[-1, 1] = ends[0, 0] = 1
    moves = [sparse.eye_array(n, k=-1), sparse.eye_array(n, k=1)]
    solution = solve(FactoredMDP.from_arrays(moves, ends * [0, 1], None, ends), 0.9999)
    assert_allclose(solution.values, 0.9999 ** np.arange(n)[::-1], atol=1e-7)
    assert solution.iterations < 10


def test_tiny_rewards_keep_their_relative_accuracy(random_mdp):
    mdp = random_mdp(3, {"x": 150})
    transitions, rewards, ends = mdp.to_arrays()
    tiny = FactoredMDP.from_arrays(transitions, 1e-12 * rewards, None, ends)
    assert_allclose(1e12 * solve(tiny, 0.9).values, quantecon_values(mdp, 0.9), atol=1e-5)


def test_the_solver_never_stops_silently(squirrel):
    with pytest.raises(ConvergenceError, match=r"in 3 iterations.*error bound"):
        solve(squirrel["Stoch"], 0.99, method="q_value_iteration", max_iterations=3)
    with pytest.raises(ConvergenceError, match="float64 cannot certify"):
        solve(squirrel["Stoch"], 0.99, tolerance=1e-20)


def test_a_warm_start_saves_work_and_a_bad_one_does_no_harm(squirrel):
    cold = solve(squirrel["Stoch"], 0.95)
    assert solve(squirrel["Stoch"], 0.95, initial_values=cold.values).iterations == 1
    noise = np.random.default_rng(0).normal(0, 1000, 65_536)
    misled = solve(squirrel["Stoch"], 0.95, initial_values=noise)
    assert_allclose(misled.values, cold.values, atol=1e-6)


def test_a_sweep_is_the_same_with_and_without_structure(random_mdp):
    mdp = random_mdp(0, {"x": 5}).product(random_mdp(1, {"y": 4}))
    values = np.arange(20)
    expected = mdp.rewards + 0.9 * (dense(mdp) @ values).T
    for model in (mdp, mdp.flatten()):
        assert_allclose(bellman_operator(model, 0.9).q_values(values), expected)


@pytest.mark.parametrize("seed", range(8))
def test_policy_values_match_a_linear_solve(random_mdp, seed):
    mdp = random_mdp(seed, {"x": 30})
    if seed % 2:
        mdp = mdp.product(FactoredMDP.chain([[0.5, 0.5], [0.2, 0.8]], {"inert": 2}))
    policy = np.random.default_rng(seed).integers(3, size=mdp.n_states)
    assert_allclose(policy_values(mdp, policy, 0.99), linear_solve(mdp, policy, 0.99), atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_forbidden_actions_agree_with_quantecon(random_mdp, seed):
    mdp = random_mdp(seed, {"x": 30})
    if seed % 2:
        mdp = mdp.product(FactoredMDP.chain([[0.5, 0.5], [0.2, 0.8]], {"inert": 2}))
    draws = np.random.default_rng(seed).random((mdp.n_states, 3))
    allowed = draws >= np.minimum(draws.max(axis=1, keepdims=True), 0.5)
    solution = solve(mdp, 0.95, allowed=allowed, method=METHODS[seed % 3])
    assert_allclose(solution.values, quantecon_values(mdp, 0.95, allowed), atol=1e-6)
    assert (np.isfinite(solution.q_values) == allowed).all()
    assert allowed[np.arange(mdp.n_states), solution.policy].all()


@pytest.mark.parametrize("seed", range(8))
def test_a_stochastic_policy_matches_a_linear_solve(random_mdp, seed):
    mdp = random_mdp(seed, {"x": 30})
    if seed % 2:
        mdp = mdp.product(FactoredMDP.chain([[0.5, 0.5], [0.2, 0.8]], {"inert": 2}))
    policy = np.random.default_rng(seed).dirichlet(np.ones(3), mdp.n_states)
    system = np.eye(mdp.n_states) - 0.99 * np.einsum("sa,ast->st", policy, dense(mdp))
    expected = np.linalg.solve(system, (policy * mdp.rewards).sum(axis=1))
    assert_allclose(policy_values(mdp, policy, 0.99), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("kind", "mean", "at_start", "going_right"),
    [("Det", 3.520576, 3.972143, 0), ("Stoch", 1.611586, 2.027705, 0.078731)],
)
def test_squirrels_world_matches_a_separate_implementation(
    squirrel, distractors, kind, mean, at_start, going_right
):
    mdp = squirrel[kind]
    start = mdp.initial_distribution
    assert start @ solve(mdp, 0.95).values == pytest.approx(mean, abs=1e-6)
    always_right = policy_values(mdp, np.ones(mdp.n_states, int), 0.95)
    assert start @ always_right == pytest.approx(going_right, abs=1e-6)

    vast = solve(mdp.product(distractors), 0.95)
    by_name = {"squirrel_position": 0, "hawk_position": 0, "hawk_direction": 1}
    for state in (by_name, [0, 0, 1] + [1] * 15, 128 * 4**12 + 5):
        assert vast.value_at(state) == pytest.approx(at_start, abs=1e-6)
    assert vast.action_at(by_name | {"squirrel_position": 14}) == 1
    with pytest.raises(TableTooLargeError, match=r"1,099,511,627,776 states.*value_at"):
        _ = vast.values


def test_an_mdp_in_which_nothing_matters_has_value_zero(distractors):
    assert solve(distractors, 0.9).value_at([0] * 12) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda mdp: solve(mdp, 1), "gamma must be below 1"),
        (lambda mdp: solve(mdp, 1.01), "gamma must be a number from 0 to 1"),
        (lambda mdp: solve(mdp, 0.9, allowed=np.ones((3, 250), bool)), r"shape \(250, 3\)"),
        (lambda mdp: solve(mdp, 0.9, allowed=np.eye(250, 3) > 0), "no action in state 3"),
        (lambda mdp: policy_values(mdp, np.full((250, 3), 0.3), 0.9), r"policy\[0\].*sum to 1"),
        (lambda mdp: solve(mdp, np.nan), "gamma"),
        (lambda mdp: solve(mdp, 0.9, method="value_iteration"), "nearest is 'q_value_iteration'"),
        (lambda mdp: solve(mdp, 0.9, initial_values=np.full(250, np.nan)), "finite"),
        (lambda mdp: solve(mdp, 0.9).value_at([0, 0, 5]), "ball_column"),
        (lambda mdp: solve(mdp, 0.9).value_at({"ball_row": 0}), "paddle_column"),
        (lambda mdp: solve(mdp, 0.9).value_at(-1), "no state -1"),
        (lambda mdp: policy_values(mdp, np.full(250, 3), 0.9), "from 0 to 2"),
        (lambda mdp: policy_values(mdp, np.zeros(250), 0.9), "integer action"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(vepm_envs.model(gym.make("vepm/Catch-v0")))
