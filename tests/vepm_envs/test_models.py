"""Exact models against values from a separate implementation, and against the worlds."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import vepm_envs
from vepm_envs.errors import NoExactModelError
from vepm_envs.mdp import FactoredMDP, TableTooLargeError
from vepm_envs.wrappers import vector


def model_of(world, **arguments):
    return vepm_envs.model(gym.make(f"vepm/{world}-v0", **arguments))


def optimal_values(mdp, gamma, actions=slice(None)):
    transitions, rewards, _ = mdp.to_arrays()
    values = np.zeros(mdp.n_states)
    while True:
        backups = rewards + gamma * np.stack([matrix @ values for matrix in transitions], axis=1)
        values, previous = backups[:, actions].max(axis=1), values
        if abs(values - previous).max() < 1e-10:
            return values


@pytest.mark.parametrize(
    ("world", "expected"),
    [
        ("SquirrelWorld-Det", [3.520576, 3.972143, 7.350919, 0]),
        ("SquirrelWorld-Stoch", [1.611586, 2.027705, 4.946423, 0.078731]),
    ],
)
def test_squirrel_values(world, expected):
    full = model_of(world)
    assert full.n_states == 65_536
    assert [block.is_inert for block in full.blocks] == [False, True, True]
    assert len(pickle.dumps(full)) < 150_000
    mdp = FactoredMDP(full.blocks[:1])
    values, always_right = optimal_values(mdp, 0.95), optimal_values(mdp, 0.95, actions=[1])
    table, start = values.reshape(16, 16, 2), mdp.initial_distribution
    found = [start @ values, table[0, 0, 1], table[8, 3, 0], start @ always_right]
    assert found == pytest.approx(expected, abs=1e-6)
    assert not table[15].any()


def return_within_limit(mdp, policy, steps=100):
    """The expected undiscounted return of (S, A) action probabilities."""
    transitions, rewards, _ = mdp.to_arrays()
    values = np.zeros(mdp.n_states)
    for _ in range(steps):
        backups = rewards + np.stack([matrix @ values for matrix in transitions], axis=1)
        values = (policy * backups).sum(axis=1)
    return mdp.initial_distribution @ values


@pytest.mark.parametrize(
    ("world", "gamma", "expected"),
    [("SquirrelWorld-Det", 0.95, 10), ("SquirrelWorld-Stoch", 0.95, 5.27), ("Catch", 0.99, 10)],
)
def test_the_optimal_policys_return_in_the_model_and_in_play(world, gamma, expected):
    mdp = FactoredMDP(model_of(world).blocks[:1])
    transitions, rewards, _ = mdp.to_arrays()
    values = optimal_values(mdp, gamma)
    policy = np.argmax(rewards.T + [gamma * matrix @ values for matrix in transitions], axis=0)
    assert return_within_limit(mdp, np.eye(3)[policy]) == pytest.approx(expected, abs=0.01)

    envs = vector.StateIndexObservation(gym.make_vec(f"vepm/{world}-v0", 4000), list(mdp.features))
    states, returns, running = envs.reset(seed=0)[0], np.zeros(4000), np.ones(4000, bool)
    while running.any():
        states, paid, terminated, truncated, _ = envs.step(policy[states])
        returns += paid * running
        running &= ~(terminated | truncated)
    assert returns.mean() == pytest.approx(expected, abs=4 * stats.sem(returns))


def test_wind_cloud_and_weather():
    _, sky, weather = model_of("SquirrelWorld-Stoch").blocks
    moves = sky.transitions.toarray().reshape(16, 4, 16, 4)
    assert moves[15, 0b11, 0].tolist() == [1 / 16, 3 / 16, 3 / 16, 9 / 16]
    assert moves[0, 0b00, 15].sum() == moves[4, 0b01, 4].sum() == moves[4, 0b10, 4].sum() == 1
    assert weather.transitions.toarray() == pytest.approx(np.array([[0.9, 0.1], [0.1, 0.9]]))


def test_catch_value():
    assert optimal_values(model_of("Catch"), 0.99).mean() == pytest.approx(9.920399, abs=1e-6)


def test_four_rooms_value():
    mdp = model_of("FourRooms")
    assert np.count_nonzero(mdp.initial_distribution) == 67
    assert mdp.initial_distribution @ optimal_values(mdp, 0.99) == pytest.approx(9.733104, abs=1e-6)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"size": 9, "goal": (1, 3)},
        {"random_start": True},
        {"random_goal": True},
        {"random_start": True, "random_goal": True},
    ],
)
def test_shortest_paths_agree_with_planning(arguments):
    env = gym.make("vepm/2RDO-8x8-BlueBalls-v0", **arguments)
    mdp = vepm_envs.model(env)
    starts = mdp.initial_distribution > 0
    steps = 1 + np.log(optimal_values(mdp, 0.9)[starts]) / np.log(0.9)
    assert env.unwrapped.optimal_steps == pytest.approx(steps.mean())


def test_the_largest_room_knows_its_shortest_paths_and_refuses_its_model_at_once():
    env = gym.make("vepm/2RDO-8x8-RandomGoal-v0", size=256)
    # Two cells of a line of n are (n^2 - 1) / 3n apart on average; 1.5 turns are usual.
    distance = sum((n**2 - 1) / (3 * n) for n in (254, 127))
    assert env.unwrapped.optimal_steps == pytest.approx(distance + 1.5, abs=0.01)
    for large in env, gym.make("vepm/2RDO-8x8-BlueBalls-v0", size=64):
        with pytest.raises(TableTooLargeError, match="make the world smaller"):
            vepm_envs.model(large)


def test_where_there_is_no_exact_model():
    with pytest.raises(NoExactModelError, match="with hazards"):
        model_of("2RDO-8x8-Hazards")
    with pytest.raises(NoExactModelError, match="continuous"):
        model_of("CartPole")


def assert_counts_fit(counts, expected):
    """A chi-squared test on the rows that are visited enough, and no impossible outcome in any."""
    assert not counts[expected == 0].any()
    expected_in_rows = np.where(expected > 0, expected, np.inf).min(axis=1)
    rows = (expected_in_rows >= 2) & (expected_in_rows < np.inf)
    assert rows.any()
    counts, expected = counts[rows], expected[rows]
    possible = expected > 0
    statistic = ((counts - expected)[possible] ** 2 / expected[possible]).sum()
    assert statistic <= stats.chi2.isf(1e-4, max(possible.sum() - len(counts), 1))


@pytest.mark.parametrize(
    ("world", "arguments", "n_distractors"),
    [
        ("SquirrelWorld-Det", {"random_start": True, "width": 4, "bushes": [1]}, 0),
        ("SquirrelWorld-Stoch", {"width": 4, "bushes": [0, 1], "hawk_speed": 1}, 0),
        ("Catch", {}, 0),
        ("Catch", {"rows": 3, "columns": 2}, 2),
        ("FourRooms", {}, 0),
        ("2RDO-8x8-RandomGoal", {"size": 6}, 0),
    ],
)
def test_samples_match_the_model(world, arguments, n_distractors):
    envs = gym.make_vec(f"vepm/{world}-v0", 1000, autoreset_mode="SameStep", **arguments)
    envs = vector.FactoredObservation(envs, list(vepm_envs.model(envs).features))
    envs = vector.Distractors(envs, n_distractors, persistence=0.5, shift=0.4, n_values=3)
    mdp, envs = vepm_envs.model(envs), vector.StateIndexObservation(envs)
    transitions, rewards, terminations = mdp.to_arrays()
    n_states, ending = mdp.n_states, mdp.n_states
    counts = np.zeros((mdp.n_actions, n_states, n_states + 1))
    starts, paid = np.zeros(n_states), np.zeros((mdp.n_actions, n_states))

    states, _ = envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(mdp.n_actions, size=(1000, 1000)):
        following, reward, terminated, truncated, info = envs.step(actions)
        reached = np.where(truncated, info.get("final_obs", 0), following)
        np.add.at(counts, (actions, states, np.where(terminated, ending, reached)), 1)
        np.add.at(paid, (actions, states), reward)
        np.add.at(starts, following[terminated | truncated], 1)
        states = following

    visits = counts.sum(axis=2)
    table = np.dstack([[matrix.toarray() for matrix in transitions], terminations.T])
    assert_counts_fit(np.vstack(counts), np.vstack(visits[..., None] * table))
    assert_counts_fit(starts[None], starts.sum() * mdp.initial_distribution[None])
    expected_pay = visits * rewards.T
    assert (abs(paid - expected_pay) <= 5 * np.sqrt(rewards.max() * expected_pay)).all()
