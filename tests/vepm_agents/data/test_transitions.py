import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from vepm_agents import InputError, Transitions
from vepm_agents.data.coder import Coder

NAN = np.nan


def walks(n_envs, n_steps, continuous, seed=0):
    """(steps, envs, ...) arrays of random walks, and the true episode of each step."""
    rng = np.random.default_rng(seed)

    def draw():
        return rng.normal(size=(n_envs, 2)) if continuous else rng.integers(1, 40, size=(n_envs, 2))

    obs, episode, steps = draw(), np.arange(n_envs), []
    for _ in range(n_steps):
        next_obs, (ended, cut) = draw(), rng.random((2, n_envs)) < 0.05
        steps.append((obs, rng.integers(2, size=n_envs), episode + 0.0, next_obs, ended, episode))
        obs = np.where((ended | cut)[:, None], draw(), next_obs)
        episode = episode + n_envs * (ended | cut)
    return [np.concatenate(column) for column in zip(*steps, strict=True)]


def assert_true_episodes(log):
    """`walks` pays each step the number of its episode."""
    assert_array_equal(np.diff(log.episodes) != 0, np.diff(log.rewards) != 0)
    assert log.episodes[-1] + 1 == len(set(log.rewards))


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("n_envs", [1, 7])
def test_episodes_are_recovered_from_interleaved_envs(n_envs, continuous):
    *arrays, _ = walks(n_envs, 200, continuous)
    assert_true_episodes(Transitions(*arrays).in_order())


def test_shuffled_rows_are_put_in_order_only_if_their_states_never_recur():
    order = np.random.default_rng(0).permutation(3000)
    log = Transitions(*(column[order] for column in walks(3, 1000, True)[:5])).in_order()
    assert_true_episodes(log)
    same = np.diff(log.episodes) == 0
    assert_array_equal(log.next_obs[:-1][same], log.obs[1:][same])
    log = Transitions(*(column[order] for column in walks(3, 1000, False)[:5])).in_order()
    assert log.episodes is None


def test_the_unused_part_of_a_buffer_is_dropped():
    arrays = [np.concatenate([c, *[np.zeros_like(c)] * 3]) for c in walks(2, 100, True)[:5]]
    log = Transitions(*arrays).in_order()
    assert len(log) == 200
    assert "600 rows of zeros" in log.describe()


def test_ordinary_frames_keep_their_labels_and_are_matched_by_them():
    obs = pd.DataFrame(
        {
            "count": pd.array([3, None, 7], "Int64"),
            "on": [True, False, True],
            "colour": ["red", "blue", None],
            "level": [0.5, 1.5, 2.5],
        }
    )
    next_obs = obs.shift(-1)[["level", "colour", "count", "on"]]
    log = Transitions(obs, ["up", "down", "up"], [0, 1, 2], next_obs, [0, 0, 1], names=obs.columns)
    assert log.names == ["count", "on", "colour", "level"]
    assert [f.labels for f in log.features] == [(3, 7), (False, True), ("blue", "red"), None]
    assert_array_equal(log.values, [[0, 1, 1, 0.5], [NAN, 0, 0, 1.5], [1, 1, NAN, 2.5]])
    assert_array_equal(log.next_values[:2], log.values[1:])
    assert log.has_next.tolist() == [True, True, False]
    assert (log.action_labels, log.action_codes.tolist()) == (("down", "up"), [1, 0, 1])

    stored = Coder.from_state(json.loads(json.dumps(log.coder.select(["level", "colour"]).state())))
    assert_array_equal(stored(obs[["colour", "level"]]), log.values[:, [3, 2]])
    for row in (obs.iloc[0], obs.iloc[0].to_dict(), [3, True, "red", 0.5]):
        values, is_batch = stored.batch(row)
        assert (values.tolist(), is_batch) == ([[0.5, 1]], False)
    assert_array_equal(stored({"level": 1, "colour": "green"}), [[1, NAN]])
    with pytest.raises(InputError, match="'colour'"):
        stored(obs[["level"]])


def test_large_numbers_lose_no_digits():
    obs = 10**9 + np.array([[0, 0], [1, 5], [2, 9]])
    assert Transitions(obs, [0] * 3, [0] * 3, obs, [0] * 3).values.T.tolist() == [[0, 1, 2]] * 2
    log = Transitions(obs + 0.5, [0] * 3, [0] * 3, obs + 0.5, [0] * 3)
    assert_array_equal(log.values, obs + 0.5)


@pytest.mark.parametrize(
    ("actions", "labels"),
    [
        ([10, 50] * 8, (10, 50)),
        ([0.5, 1.5] * 8, (0.5, 1.5)),
        ([[0, 1], [1, 1]] * 8, ((0, 1), (1, 1))),
        (np.linspace(0, 1, 16), None),
        (np.linspace(0, 1, 32).reshape(16, 2), None),
    ],
)
def test_actions_are_labels_or_points(actions, labels):
    zeros = np.zeros(16)
    log = Transitions(zeros, actions, zeros, zeros, zeros)
    assert log.action_labels == labels
    taken = log.action_values if labels is None else np.array(labels)[log.action_codes]
    assert_array_equal(taken.ravel(), np.ravel(actions))


def test_a_dict_observation_is_flattened_under_its_keys():
    space = gym.spaces.Dict(door=gym.spaces.Discrete(3, start=1), pos=gym.spaces.Box(0, 1, (2,)))
    rows = [{"door": 3, "pos": [0.25, 0.5]}, {"door": 1, "pos": [0.75, 0.125]}]
    log = Transitions(rows, [0, 1], [0, 0], rows[::-1], [0, 0], space)
    assert log.names == ["door", "pos[0]", "pos[1]"]
    assert log.values.tolist() == [[2, 0.25, 0.5], [0, 0.75, 0.125]]
    assert log.coder(rows[1]).tolist() == [[0, 0.75, 0.125]]
    assert log.select(["pos[1]"]).take([1]).next_values.tolist() == [[0.5]]
