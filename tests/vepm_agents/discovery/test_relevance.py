import numpy as np
import pytest

from vepm_agents import Transitions
from vepm_agents.discovery import ThinDataWarning, relevant_features
from vepm_agents.discovery.betting import Game
from vepm_agents.discovery.codes import Codes
from zoo.reports.discovery.sources import open_env

CHASE = ["squirrel_position", "hawk_position", "hawk_direction"]
TAXI = {"row": 5, "column": 5, "passenger": 5, "destination": 4}


def play(env_id, n_transitions, n_distractors=0, split=None, **settings):
    env = open_env(env_id, settings, split or {}, n_distractors, n_transitions)
    log = Transitions.collect(env, n_transitions)
    return *log.columns, log.names


def discover(*arguments, **settings):
    return relevant_features(*play(*arguments, **settings))


def synthetic(rule, n_rows=20_000, n_features=12, seed=0, **options):
    """Independent coin tosses. `rule` returns the rewards, and may edit both observations."""
    rng = np.random.default_rng(seed)
    obs, next_obs = rng.integers(2, size=(2, n_rows, n_features))
    actions = rng.integers(2, size=n_rows)
    rewards = rule(obs.T, actions, next_obs.T, rng)
    result = relevant_features(
        obs, actions, rewards, next_obs, np.zeros(n_rows, bool), warn=False, **options
    )
    return [int(name.removeprefix("feature_")) for name in result.features]


@pytest.mark.parametrize("n_distractors", [0, 30])
@pytest.mark.parametrize("kind", ["Det", "Stoch"])
def test_squirrels_world(kind, n_distractors):
    result = discover(f"vepm/SquirrelWorld-{kind}-v0", 200_000, n_distractors, random_start=True)
    assert result.features == CHASE
    assert result.conclusive
    assert [name for name, score in result.scores.items() if score >= result.threshold] == CHASE
    assert result.graph.reward == ("squirrel_position",)
    assert list(result.reasons) == CHASE


def test_catch_keeps_the_row_that_the_minimal_set_does_without():
    result = discover("vepm/Catch-v0", 50_000, n_distractors=5)
    assert result.features == ["paddle_column", "ball_row", "ball_column"]


def test_taxi_with_distractors_is_found_and_too_little_of_it_is_doubted():
    *data, names = play("Taxi-v4", 100_000, 10, TAXI)
    assert relevant_features(*data, names).features == list(TAXI)
    with pytest.warns(ThinDataWarning):
        assert not relevant_features(*(column[:4000] for column in data)).conclusive


def test_play_that_never_finds_the_nut_is_doubted():
    with pytest.warns(ThinDataWarning, match="no reward was seen"):
        discover("vepm/SquirrelWorld-Stoch-v0", 20_000)


def test_ancestors_are_kept_and_what_is_controllable_or_downstream_is_not():
    def rule(x, actions, following, rng):
        following[0], following[1], following[3], following[4] = x[1], x[2], actions, x[0]
        return x[0] * actions

    assert synthetic(rule) == [0, 1, 2]


@pytest.mark.parametrize("noise", [0, 2])
def test_features_that_matter_only_together(noise):
    def rule(x, actions, following, rng):
        return (x[3] ^ x[7]) + rng.normal(0, noise, len(actions))

    assert synthetic(rule, n_features=30) == [3, 7]


def test_larger_groups_on_request():
    assert synthetic(lambda x, *_: x[1] ^ x[2] ^ x[9], max_group_size=3) == [1, 2, 9]


def test_a_feature_that_only_correlates_two_others():
    def rule(x, actions, following, rng):
        following[1] = following[0] ^ x[5]
        return x[0] + 2 * x[1]

    assert synthetic(rule) == [0, 1, 5]


def test_a_small_term_in_a_large_reward():
    assert synthetic(lambda x, *_: 1000.0 ** np.arange(-2, 3) @ x[:5]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("usual", [0, 5, 100])
def test_a_feature_that_sets_only_the_size_of_a_sparse_reward(usual):
    def rule(x, actions, following, rng):
        pays = rng.random(len(actions)) < 0.05
        return np.where(pays, 1 + 3 * x[2] + rng.random(len(actions)) + 2 * x[4], usual)

    assert synthetic(rule) == [2, 4]


@pytest.mark.parametrize("jackpot", [1000, -1000])
def test_a_rare_jackpot_among_noisy_rewards(jackpot):
    def rule(x, actions, following, rng):
        return rng.normal(size=len(actions)) + jackpot * x[2] * (rng.random(len(actions)) < 0.01)

    assert synthetic(rule) == [2]


@pytest.mark.parametrize("key", ["reward", "termination"])
def test_a_log_sorted_by_outcome(key):
    rng = np.random.default_rng(0)
    obs, next_obs = rng.integers(3, size=(2, 20_000, 6))
    rewards = obs[:, 0] + (rng.random(20_000) < 0.3)
    ended = rng.random(20_000) < 0.05 * (1 + obs[:, 1])
    order = np.argsort(rewards if key == "reward" else ended, kind="stable")
    log = (column[order] for column in (obs, np.zeros(20_000), rewards, next_obs, ended))
    assert relevant_features(*log).features == ["feature_0", "feature_1"]


@pytest.mark.parametrize("drift", [0.1, 0.4])
def test_a_reward_that_drifts_over_the_log_is_not_blamed_on_features(drift):
    def rule(x, actions, following, rng):
        return x[0] + (rng.random(len(actions)) < np.linspace(0.3, 0.3 + drift, len(actions)))

    assert synthetic(rule) == [0]


@pytest.mark.parametrize(
    ("world", "settings", "n_relevant"),
    [("SquirrelWorld-Stoch", {"random_start": True}, 3), ("FourRooms", {}, 2)],
)
def test_copied_rows_are_not_evidence(world, settings, n_relevant):
    *data, names = play(f"vepm/{world}-v0", 5000, 2, **settings)
    for rows in np.repeat(np.arange(5000), 2), np.random.default_rng(0).integers(5000, size=15_000):
        log = [column[rows] for column in data]
        with pytest.warns(ThinDataWarning, match="rows that look copied"):
            assert relevant_features(*log, names).features == names[:n_relevant]


def test_returning_to_a_state_is_evidence():
    rng = np.random.default_rng(0)
    obs, next_obs = rng.integers(20, size=(2, 10_000, 2))
    rewards = 10 * (obs[:, 0] % 2) + rng.integers(2, size=(20, 20))[*obs.T]
    found = relevant_features(obs, np.zeros(10_000), rewards, next_obs, np.zeros(10_000))
    assert found.features == ["feature_0", "feature_1"]


def test_a_near_copy_of_a_relevant_feature_is_dropped():
    def rule(x, actions, following, rng):
        x[0] = x[2] ^ (rng.random(len(actions)) < 0.01)
        following[1] ^= (following[1] ^ x[2]) & (rng.random(len(actions)) < 0.1)
        return x[1] + 2 * x[2]

    assert all(synthetic(rule, n_features=4, seed=seed) == [1, 2] for seed in range(20))


@pytest.mark.parametrize("continuous", [False, True])
def test_false_finds_are_rarer_than_alpha(continuous):
    def rule(x, actions, following, rng):
        if continuous:
            return x[0] + (rng.random(len(actions)) < 0.5) * rng.standard_cauchy(len(actions))
        return x[0] + (rng.random(len(actions)) < 0.02)

    found = [synthetic(rule, n_rows=1000, seed=seed, alpha=0.1) for seed in range(60)]
    assert all(0 in features for features in found)
    assert sum(features != [0] for features in found) <= 6


def test_the_evidence_averages_exactly_one_over_all_orders_of_the_outcomes():
    outcomes = np.array(list(np.ndindex((3,) * 6)))
    outcomes = outcomes[(np.sort(outcomes) == [0, 0, 0, 1, 1, 2]).all(axis=1)]
    context, candidate = Codes.of(np.zeros(6, int)), Codes.of(np.array([0, 1, 0, 0, 1, 2]))
    tests = (Game(np.arange(6), context, Codes.of(row)) for row in outcomes)
    evidence = np.exp([test.log_evidence(candidate) for test in tests])
    assert evidence.mean() == pytest.approx(1)
    assert evidence.std() > 0.05


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": None}, "pass a Transitions, or all of"),
        ({"rewards": [0, np.nan]}, r"rewards\[1\] is nan"),
        ({"alpha": 0}, "alpha"),
        (
            {"obs": np.eye(2, 2000), "next_obs": np.eye(2, 2000), "max_group_size": 2},
            "lower max_group_size",
        ),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"obs": np.eye(2), "next_obs": np.eye(2)}
    arguments |= dict.fromkeys(["actions", "rewards", "terminations"], (0, 1))
    with pytest.raises(ValueError, match=message):
        relevant_features(**arguments | change)
