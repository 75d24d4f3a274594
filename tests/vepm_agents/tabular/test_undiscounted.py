import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

from vepm_agents.tabular import minimal_features, policy_values, solve, value_loss
from vepm_envs.errors import InputError
from vepm_envs.mdp import FactoredMDP


def stay_or_leave(stay_reward, leave_reward):
    return FactoredMDP.from_arrays([[[1]], [[0]]], [[stay_reward, leave_reward]], None, [[0, 1]])


def ending(mdp, chance):
    transitions, rewards, ends = mdp.to_arrays()
    going_on = [(1 - chance) * matrix for matrix in transitions]
    return FactoredMDP.from_arrays(going_on, rewards, mdp.features, ends + chance * (1 - ends))


@pytest.mark.parametrize("method", ["modified_policy_iteration", "q_value_iteration"])
@pytest.mark.parametrize(
    ("env_id", "value"), [("FrozenLake-v1", 14 / 17), ("CliffWalking-v1", -13), ("Taxi-v4", 7.93)]
)
def test_toy_text_has_its_known_values_though_some_policies_never_end(env_id, value, method):
    mdp = FactoredMDP.from_gym(gym.make(env_id))
    solution = solve(mdp, 1, method=method)
    assert mdp.initial_distribution @ solution.values == pytest.approx(value, abs=1e-9)
    assert_allclose(policy_values(mdp, solution.policy, 1), solution.values, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_a_chance_of_ending_is_the_same_as_a_discount(random_mdp, seed):
    mdp = random_mdp(seed, {"x": [20, 400][seed % 2]})
    solution, discounted = solve(ending(mdp, 0.02), 1), solve(mdp, 0.98)
    assert solution.error_bound < 1e-7
    assert_allclose(solution.q_values, discounted.q_values, rtol=0, atol=2e-7)


@pytest.mark.parametrize("seed", range(6))
def test_shortest_paths_agree_with_a_linear_program(random_mdp, seed):
    transitions, rewards, ends = random_mdp(seed, {"x": 40}).to_arrays()
    ends[:, 0] = 0.001 + 0.999 * ends[:, 0]
    transitions[0] = 0.999 * transitions[0]
    mdp = FactoredMDP.from_arrays(transitions, -np.abs(rewards), None, ends)
    backups = sparse.vstack([matrix - sparse.eye_array(40) for matrix in transitions])
    program = optimize.linprog(np.ones(40), backups, -mdp.rewards.T.ravel(), bounds=(None, None))
    assert_allclose(solve(mdp, 1).values, program.x, rtol=1e-6)


def test_a_random_walk_lasts_as_long_as_the_gamblers_ruin():
    n, ends = 5000, np.zeros((5000, 2))
    ends[0, 0] = ends[-1, 1] = 1
    moves = [sparse.eye_array(n, k=-1), sparse.eye_array(n, k=1)]
    mdp = FactoredMDP.from_arrays(moves, np.ones((n, 2)), None, ends)
    stake = np.arange(1, n + 1)
    assert_allclose(policy_values(mdp, np.full((n, 2), 0.5), 1), stake * (n + 1 - stake), rtol=1e-8)


def test_an_absorbing_state_that_pays_nothing_is_an_ending():
    mdp = FactoredMDP.from_arrays([[[0.75, 0.25], [0, 1]]], [[2], [0]])
    assert_allclose(solve(mdp, 1).values, [8, 0])


def test_a_free_loop_does_not_tie_with_the_way_out():
    solution = solve(stay_or_leave(0, 1), 1)
    assert (solution.value_at(0), solution.action_at(0)) == (1, 1)


def test_a_payment_too_late_for_any_usual_discount_is_found():
    transitions = [[[0, 0], [0, 1 - 1e-6]], [[0, 1], [0, 1 - 1e-6]]]
    mdp = FactoredMDP.from_arrays(transitions, [[1, 0], [2e-6] * 2], None, [[1, 0], [1e-6] * 2])
    assert solve(mdp, 1).value_at(0) == pytest.approx(2)


def test_blocks_that_only_end_or_only_pay_are_combined():
    timer = FactoredMDP.from_arrays([[[0.9]]], [[0]], {"timer": 1}, [[0.1]])
    wages = FactoredMDP.from_arrays([[[1]], [[1]]], [[1, 3]], {"wages": 1})
    assert solve(timer.product(wages), 1).value_at(0) == pytest.approx(30)


def test_value_loss_and_minimal_features_take_discount_one(random_mdp):
    mdp = random_mdp(1, {"x": 4, "y": 3})
    assert value_loss(ending(mdp, 0.1), ["x"], 1) == pytest.approx(value_loss(mdp, ["x"], 0.9))
    assert minimal_features(ending(mdp, 0.1), 1).features == minimal_features(mdp, 0.9).features


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: solve(stay_or_leave(1e-6, 1), 1), "a loop pays without limit"),
        (lambda: solve(stay_or_leave(0, -1), 1), "costs less than any ending"),
        (lambda: solve(stay_or_leave(-1, 0), 1, allowed=[[True, False]]), "no ending"),
        (lambda: policy_values(stay_or_leave(-1, 0), [0], 1), "no ending"),
        (lambda: policy_values(stay_or_leave(1, 0), [[1.0, 0.0]], 1), "no ending"),
        (lambda: value_loss(stay_or_leave(0, 1), ["state"], 1), "some policy goes on"),
    ],
)
def test_episodes_that_may_never_end_are_refused_by_state(call, message):
    with pytest.raises(InputError, match=rf"gamma must be below 1.*\(state=0\) .*{message}"):
        call()
