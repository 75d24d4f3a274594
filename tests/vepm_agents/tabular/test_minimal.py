from itertools import combinations

import gymnasium as gym
import numpy as np
import pytest

import vepm_envs
from vepm_agents.tabular import minimal_features, sufficient_features, value_loss
from vepm_envs.mdp import FactoredMDP

CHASE = ["squirrel_position", "hawk_position", "hawk_direction"]


@pytest.mark.parametrize("kind", ["Det", "Stoch"])
def test_squirrels_world_in_blocks_flat_and_with_a_trillion_states(squirrel, distractors, kind):
    for mdp in (squirrel[kind], squirrel[kind].flatten(), distractors.product(squirrel[kind])):
        result = minimal_features(mdp, 0.95)
        assert result.features == result.sufficient == CHASE
        assert result.proven_smallest
        assert result.value_loss < 1e-6 < 3 < min(result.loss_without.values())
        assert result.graph.reward == ("squirrel_position",)
        assert result.graph.next_features["cloud_position"] == ("cloud_position", "wind_direction")
        assert ("hawk_direction", "termination") in result.graph.edges()


def test_catch_needs_fewer_features_than_its_reward_depends_on():
    result = minimal_features(vepm_envs.model(gym.make("vepm/Catch-v0")), 0.99)
    assert result.features == ["paddle_column", "ball_column"]
    assert "ball_row" in result.graph.reward


def test_taxi_with_distractors(distractors):
    features = {"row": 5, "column": 5, "passenger": 5, "destination": 4}
    taxi = FactoredMDP.from_gym(gym.make("Taxi-v4"), features)
    assert minimal_features(taxi.product(distractors), 0.95).features == list(features)


@pytest.mark.parametrize("penalty", [1e6, 1e9, 1e15])
def test_an_action_forbidden_by_a_huge_penalty_changes_nothing(penalty):
    lake = FactoredMDP.from_gym(gym.make("FrozenLake8x8-v1"), {"row": 8, "column": 8})
    transitions, rewards, ends = lake.to_arrays()
    rewards, ends = np.c_[rewards, np.full(64, -penalty)], np.c_[ends, ends[:, 0]]
    mdp = FactoredMDP.from_arrays([*transitions, transitions[0]], rewards, lake.features, ends)
    result, expected = minimal_features(mdp, 0.95), minimal_features(lake, 0.95)
    assert result.features == list(result.graph.reward) == ["row", "column"]
    assert result.loss_without == pytest.approx(expected.loss_without, abs=1e-9)
    assert value_loss(mdp, ["row"], 0.95) == pytest.approx(expected.loss_without["column"])


def test_a_feature_that_only_correlates_two_others_is_kept():
    x, y, z = np.indices((2, 2, 2)).reshape(3, -1)
    transitions = 0.25 * ((x ^ y) == z[:, None])
    mdp = FactoredMDP.from_arrays([transitions], (x ^ y)[:, None], {"x": 2, "y": 2, "z": 2})
    assert sufficient_features(mdp) == ["x", "y", "z"]


def tasks(seed):
    """One-step tasks with many ties, in which several different sets can be equivalent."""
    rng = np.random.default_rng(seed)
    rewards = np.ones((16, 3))
    rewards[rng.integers(16, size=5), rng.integers(3, size=5)] = rng.choice([0, 3], 5)
    features = dict.fromkeys("abcd", 2)
    return FactoredMDP.from_arrays(np.zeros((3, 16, 16)), rewards, features, np.ones((16, 3)))


def test_the_answer_is_as_small_as_a_search_of_all_subsets_finds_unless_it_says_otherwise():
    subsets = [names for size in range(5) for names in combinations("abcd", size)]
    n_unproven = 0
    for mdp in map(tasks, range(60)):
        smallest = next(len(names) for names in subsets if value_loss(mdp, names, 0.9) < 1e-6)
        result, hasty = minimal_features(mdp, 0.9), minimal_features(mdp, 0.9, max_subsets=0)
        assert result.proven_smallest
        assert len(result.features) == smallest
        assert value_loss(mdp, result.features, 0.9) < 1e-6
        assert all(loss > 1e-6 for loss in hasty.loss_without.values())
        assert len(hasty.features) == smallest or not hasty.proven_smallest
        n_unproven += len(hasty.features) > smallest
    assert n_unproven > 0
