import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from vepm_agents import InputError, Transitions

ROLES = {"action": "drug", "reward": "outcome", "episode": "stay", "time": "day"}


def stays(**changes):
    columns = {
        "stay": ["b", "a", "b", "a", "a"],
        "day": [2, 3, 1, 1, 2],
        "fever": [37.5, 38.5, 39.5, None, 40.5],
        "ward": ["x", "y", "x", "y", "x"],
        "drug": ["none", "high", "low", "low", "none"],
        "outcome": [1, -1, 0, 0, 0],
    }
    return pd.DataFrame(columns | changes)


def read(frame, **changes):
    return Transitions.from_frame(frame, **ROLES | changes)


@pytest.mark.parametrize(
    "day",
    [
        [2, 3, 1, 1, 2],
        ["10", "11", "9", "9", "10"],
        pd.to_datetime(["2024-02-01", "2024-02-02", "2024-01-31", "2024-01-31", "2024-02-01"]),
        ["01/02/2024", "02/02/2024", "31/01/2024", "31/01/2024", "01/02/2024"],
        ["2/1/24", "2/2/24", "1/31/24", "1/31/24", "2/1/24"],
        ["10:00", "11:30", "9:00", "9:00", "10:00"],
    ],
)
def test_the_next_row_of_an_episode_in_time_holds_the_next_features(day):
    log = read(stays(day=day), terminated=False)
    assert log.names == ["fever", "ward"]
    assert_array_equal(log.values, [[np.nan, 1], [40.5, 0], [38.5, 1], [39.5, 0], [37.5, 0]])
    assert log.has_next.tolist() == [True, True, False, True, False]
    assert log.next_values[log.has_next].tolist() == [[40.5, 0], [38.5, 1], [37.5, 0]]
    assert log.episodes.tolist() == [0, 0, 0, 1, 1]
    assert log.rewards.tolist() == [0, 0, -1, 0, 1]
    assert [log.action_labels[code] for code in log.action_codes[:3]] == ["low", "none", "high"]
    assert "continuous; 20% missing" in log.describe()


@pytest.mark.parametrize(
    ("terminated", "ended"),
    [
        (True, [2, 4]),
        (False, []),
        ([0, 1, 0, 0, 0], [2]),
        (["TRUE", "no", "FALSE", None, "no"], [4]),
        ([False, True, False, True, True], [2]),
    ],
)
def test_terminations_fall_on_last_rows(terminated, ended):
    is_column = isinstance(terminated, list)
    frame = stays(died=terminated) if is_column else stays()
    log = read(frame, terminated="died" if is_column else terminated)
    assert (np.flatnonzero(log.terminations).tolist(), log.endings_known) == (ended, True)


def test_episodes_that_share_the_greatest_length_are_guessed_to_be_cut():
    frame = pd.DataFrame({"stay": [0, 0, 1, 2, 2], "x": 1.5, "drug": 0, "outcome": 0})
    log = read(frame, time=None)
    assert (np.flatnonzero(log.terminations).tolist(), log.endings_known) == ([2], False)


def test_a_last_row_without_an_action_only_gives_the_last_features():
    frame = stays(drug=[None, None, 1, 2, 1], outcome=[None, 0, 5, 6, 7])
    log = read(frame, terminated=False)
    assert (log.rewards.tolist(), log.action_labels) == ([6, 7, 5], (1, 2))
    assert log.has_next.all()
    assert log.next_values[:, 0].tolist() == [40.5, 38.5, 37.5]


def test_the_user_can_correct_how_a_column_is_read():
    n = np.arange(100)
    frame = pd.DataFrame({"code": n % 50, "size": n % 3, "note": [f"n{i}" for i in n]})
    frame = frame.assign(drug=n % 5, outcome=0, stay=n // 10, day=n, vector=list(np.eye(100, 2)))
    log = read(frame)
    assert log.names == ["code", "size", "vector[0]", "vector[1]"]
    assert [f.categorical for f in log.features[:2]] == [False, True]
    assert "seldom repeats: note" in log.describe()
    log = read(frame, categorical="code", continuous=["size", "drug"], ignore="vector")
    assert [f.categorical for f in log.features] == [True, False]
    assert log.action_labels is None


@pytest.mark.parametrize(
    ("frame", "changes", "message"),
    [
        (stays(), {"reward": "Outcom"}, "the nearest is 'outcome'"),
        (stays(), {"time": "stay"}, "two roles"),
        (stays(), {"features": ["outcome"]}, "no feature"),
        (stays(day=[1, 3, 1, 1, 2]), {}, "row 0 and row 2 have the same 'day'"),
        (
            stays(day=["1/2/24", "3/1/24", "2/1/24", "1/1/24", "2/1/24"]),
            {},
            "day or the month",
        ),
        (stays(day=["soon"] * 5), {}, "'soon' in row 0"),
        (stays(stay=["a", None, "b", "a", "a"]), {}, "'stay' is empty in row 1"),
        (stays(outcome=[1, -1, None, 0, 0]), {}, "'outcome' is empty in row 2"),
        (stays(outcome=[1, -1, "good", 0, 0]), {}, "'good' in row 2"),
        (stays(drug=[1, 1, 1, None, 1]), {}, "'drug' is empty in row 3"),
        (stays(drug=[None, 1, 1, 1, 1]), {}, "no action"),
        (stays(fever=[1, 2, np.inf, 3, 4]), {}, "'fever' is inf in row 2"),
        (stays(died=[0, 0, 0, 1, 0]), {"terminated": "died"}, "row 3, but its episode goes on"),
        (stays().rename(columns={"ward": "fever"}), {}, "2 columns are named 'fever'"),
        (stays().iloc[:0], {}, "no rows"),
    ],
)
def test_a_fault_is_named_with_its_row(frame, changes, message):
    with pytest.raises(InputError, match=message):
        read(frame, **changes)


def test_dates_are_continuous_and_count_in_days():
    log = read(stays(born=pd.to_datetime(["1970-01-03"] * 5)), features="born")
    assert (log.features[0].categorical, log.values[0, 0]) == (False, 2)


def test_a_stray_word_among_measurements_is_refused():
    frame = pd.DataFrame({"level": [*np.linspace(0, 1, 99), "<5"], "drug": 0, "outcome": 0})
    with pytest.raises(InputError, match="'<5' in row 99"):
        read(frame, episode=None, time=None)
