import pickle
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from vepm_envs.mdp import FactoredMDP, TableTooLargeError


def arrays(n_states=6, n_actions=2, seed=0):
    rng = np.random.default_rng(seed)
    outcomes = rng.dirichlet(np.ones(n_states + 1), (n_actions, n_states))
    return {
        "transitions": outcomes[..., :-1],
        "rewards": rng.normal(size=(n_states, n_actions)),
        "terminations": outcomes[..., -1].T,
    }


def dense(mdp):
    return np.array([matrix.toarray() for matrix in mdp.to_arrays()[0]])


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.coo_array])
def test_arrays_come_back_as_they_went_in_and_are_not_shared(convert):
    given = arrays()
    mdp = FactoredMDP.from_arrays(**given | {"transitions": [*map(convert, given["transitions"])]})
    transitions, rewards, _ = mdp.to_arrays()
    transitions[0].data[:], rewards[:] = 0, 0
    mdp = pickle.loads(pickle.dumps(mdp))
    assert_allclose(dense(mdp), given["transitions"])
    assert_allclose(mdp.rewards, given["rewards"])
    assert_allclose(mdp.terminations, given["terminations"])


def test_a_product_multiplies_chances_adds_rewards_and_ends_with_any_block():
    x, y, weather = arrays(2, seed=1), arrays(3, seed=2), np.array([[0.9, 0.1], [0.3, 0.7]])
    mdp = FactoredMDP.product(
        FactoredMDP.from_arrays(**x, features={"x": 2}, initial_distribution=[0, 1]),
        FactoredMDP.chain(weather, {"weather": 2}),
        FactoredMDP.from_arrays(**y, features={"y": 3}, initial_distribution=[1, 0, 0]),
    )
    expected = np.einsum("aij,kl,amn->aikmjln", x["transitions"], weather, y["transitions"])
    assert mdp.features == {"x": 2, "weather": 2, "y": 3}
    assert_allclose(dense(mdp), expected.reshape(2, 12, 12))
    assert_allclose(dense(mdp.flatten()), dense(mdp))
    assert_allclose(mdp.terminations.T, 1 - dense(mdp).sum(axis=2))
    assert_allclose(mdp.rewards[11], x["rewards"][1] + y["rewards"][2])
    assert np.flatnonzero(mdp.initial_distribution).tolist() == [6, 9]


def test_a_huge_product_is_free_and_its_tables_are_refused():
    mdp = FactoredMDP.product(*(FactoredMDP.chain(np.eye(10), {f"x{i}": 10}) for i in range(30)))
    assert mdp.n_states == 10**30
    for table in (mdp.to_arrays, mdp.flatten, lambda: mdp.initial_distribution):
        with pytest.raises(TableTooLargeError, match=f"{10**30:,} entries.*minimal_features"):
            table()


def test_more_states_than_python_can_print_are_refused_as_any_other():
    mdp = FactoredMDP.product(*(FactoredMDP.chain(np.eye(10), {f"x{i}": 10}) for i in range(4400)))
    assert "1.00e+4400 states" in repr(mdp)
    with pytest.raises(TableTooLargeError, match=r"1\.00e\+4400 entries"):
        _ = mdp.rewards


def test_a_product_refuses_clashes():
    two = FactoredMDP.from_arrays(**arrays())
    with pytest.raises(ValueError, match="'state' is in 2 factors"):
        two.product(two)
    with pytest.raises(ValueError, match=r"\[2, 3\]"):
        two.product(FactoredMDP.from_arrays(**arrays(n_actions=3), features={"other": 6}))


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("transitions", (1, 4, 2), np.nan, "next state 2 is nan"),
        ("transitions", (1, 4, 0), -0.5, "next state 0 is -0.5"),
        ("transitions", (1, 4, 5), np.inf, "sum to inf"),
        ("transitions", (1, 4), 0, "sum to 0"),
        ("rewards", (4, 1), np.nan, "reward is nan"),
        ("terminations", (4, 1), -0.1, "termination probability is -0.1"),
    ],
)
def test_a_bad_entry_is_refused_by_state_and_action(is_sparse, name, index, value, message):
    given = arrays()
    given[name][index] = value
    if is_sparse:
        given["transitions"] = [*map(sparse.csr_array, given["transitions"])]
    with pytest.raises(ValueError, match=rf"state 4 \(a=1, b=1\), action 1: .*{message}"):
        FactoredMDP.from_arrays(**given, features={"a": 2, "b": 3})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": np.zeros((2, 6))}, r"rewards must have shape \(6, 2\)"),
        ({"rewards": [[1, 2], [3]]}, "rewards must be a rectangular"),
        ({"transitions": np.zeros((6, 2, 6))}, r"\(A, S, S\)"),
        ({"transitions": sparse.eye_array(6)}, "not one sparse matrix"),
        ({"transitions": [sparse.eye_array(6), sparse.eye_array(5)]}, "action 1 has shape"),
        ({"transitions": [sparse.eye_array(6), None]}, "list of A sparse"),
        ({"transitions": [sparse.coo_array((10**12, 10**12))]}, "the limit is"),
        ({"features": {"a": 2, "b": 2}}, "make 4 states"),
        ({"features": {"a": 1.5, "b": 4}}, "'a' needs"),
        ({"initial_distribution": np.ones(6)}, "sums to 6"),
    ],
)
def test_a_mismatch_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        FactoredMDP.from_arrays(**arrays() | change)


@pytest.mark.parametrize("seed", range(60))
def test_any_valid_mdp_is_kept_and_any_one_fault_is_found(seed):
    rng = np.random.default_rng(seed)
    n_actions, n_states = rng.integers(1, [5, 30])
    outcomes = rng.random((n_actions, n_states, n_states + 1)) ** rng.choice([1, 200])
    outcomes *= outcomes >= outcomes.max(axis=2, keepdims=True) * rng.choice([0, 0.5, 1])
    outcomes /= outcomes.sum(axis=2, keepdims=True)
    rewards = rng.normal(size=(n_states, n_actions))
    store = [np.asfortranarray, np.ndarray.tolist, sparse.csc_array, sparse.lil_matrix][seed % 4]

    def build():
        transitions = [store(matrix) for matrix in outcomes[..., :-1]]
        return FactoredMDP.from_arrays(transitions, rewards, None, outcomes[..., -1].T)

    assert_allclose(dense(build()), outcomes[..., :-1], atol=1e-13)
    assert_allclose(build().terminations, outcomes[..., -1].T, atol=1e-13)
    action, state, outcome = rng.integers(outcomes.shape)
    outcomes[action, state, outcome] += rng.choice([np.nan, np.inf, -np.inf, -2, -1e-4, 1e-4])
    with pytest.raises(ValueError, match=f"^state {state}, action {action}: "):
        build()


def test_float32_rounding_is_taken_out():
    mdp = FactoredMDP.from_arrays(**{k: v.astype(np.float32) for k, v in arrays().items()})
    assert_allclose(dense(mdp).sum(axis=2) + mdp.terminations.T, 1, rtol=1e-14)


def test_probabilities_found_by_subtraction_are_accepted():
    transitions = np.random.default_rng(0).dirichlet(np.ones(29), (2, 30))
    transitions = np.dstack([transitions, 1 - transitions.sum(axis=2)])
    terminations = 1 - transitions[..., :-1].sum(axis=2).T
    assert transitions.min() < 0
    assert terminations.min() < 0 < terminations.max()
    mdp = FactoredMDP.from_arrays(transitions, np.zeros((30, 2)), None, terminations)
    assert dense(mdp).min() == 0
    assert mdp.blocks[0].is_inert


def test_validation_keeps_a_long_chain_sparse():
    chain = sparse.eye_array(100_000, format="csr")
    chain.data[77_777] = 0.5
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"state 77777, action 0: .* sum to 0\.5"):
        FactoredMDP.from_arrays([chain], np.zeros((100_000, 1)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "Taxi-v4", "CliffWalking-v1"])
def test_from_gym_allows_every_step_that_the_env_takes(env_id):
    env = gym.make(env_id)
    mdp = FactoredMDP.from_gym(env)
    transitions, rewards, terminations = dense(mdp), mdp.rewards, mdp.terminations
    state, _ = env.reset(seed=0)
    assert mdp.initial_distribution[state] > 0
    for action in np.random.default_rng(0).integers(mdp.n_actions, size=500).tolist():
        following, reward, ended, _, info = env.step(action)
        chance = terminations[state, action] if ended else transitions[action, state, following]
        assert chance >= info["prob"] - 1e-12
        assert info["prob"] < 1 or rewards[state, action] == reward
        state = env.reset()[0] if ended else following


def test_from_gym_refuses_what_has_no_true_table():
    with pytest.raises(ValueError, match="no toy-text table"):
        FactoredMDP.from_gym(gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="fickle_passenger"):
        FactoredMDP.from_gym(gym.make("Taxi-v4", fickle_passenger=True))
