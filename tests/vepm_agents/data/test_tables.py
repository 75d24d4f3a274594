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


@pytest.mark.parametrize(
    "day",
    [
        ["Jan-24", "Feb-24", "Dec-23", "Dec-23", "Jan-24"],
        ["Jan-05", "Feb-09", "Jan-02", "Jan-02", "Jan-05"],
        ["23:00:00", "26:00:00", "01:00:00", "01:00:00", "23:00:00"],
        ["2 days 00:00:00", "10 days 00:00:00", "5:00:00", "5:00:00", "2 days 00:00:00"],
        pd.PeriodIndex(["2024-01", "2024-02", "2023-12", "2023-12", "2024-01"], freq="M"),
        pd.Categorical(["mid", "end", "start", "start", "mid"], ["start", "mid", "end"], True),
    ],
)
def test_months_durations_periods_and_ordered_visits_order_the_rows(day):
    assert_array_equal(read(stays(day=day)).values, read(stays()).values)


def test_a_month_with_a_number_that_may_be_its_day_or_its_year_is_refused():
    with pytest.raises(InputError, match="may end in a day or a year"):
        read(stays(day=["Jan-24", "Jun-24", "Dec-22", "Dec-22", "Jan-24"]))


def test_a_clock_that_wraps_round_is_noted():
    hours = [f"{hour % 24}:00" for hour in range(18, 30)]
    frame = pd.DataFrame({"stay": 0, "day": hours, "x": 0.5, "drug": 0, "outcome": 0})
    assert "day goes back in row 6" in str(read(frame))
    assert "goes back" not in str(read(frame[::-1]))


def test_rows_with_no_episode_are_said_to_be_one_stream():
    assert "each row follows from the one before" in str(read(stays(), episode=None, time=None))
    assert "follows from" not in str(read(stays()))


def test_empty_actions_are_blamed_before_the_reward_of_a_last_row():
    with pytest.raises(InputError, match="even one of doing nothing"):
        read(stays(drug=[None, "high", "low", "low", None]))


def many_stays(seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 9, 100)
    stay = np.repeat(np.arange(100), lengths)
    frame = pd.DataFrame({"stay": stay, "drug": rng.integers(2, size=len(stay))})
    frame["day"] = frame.groupby("stay").cumcount()
    frame["age"], frame["sex"] = rng.integers(18, 90, 100)[stay], rng.integers(2, size=100)[stay]
    is_last = frame.day + 1 == lengths[stay]
    return frame.assign(outcome=is_last * rng.choice([-1, 1], len(stay)))


def test_columns_that_were_only_known_at_the_end_raise_a_doubt():
    frame = many_stays()
    by_stay = frame.groupby("stay")
    late = {"died": by_stay.outcome.transform("min") < 0, "days": by_stay.day.transform("max") / 3}
    (doubt,) = read(frame.assign(**late)).doubts
    assert "from its first row by died, days;" in doubt
    assert not read(frame.assign(outcome=10 + 5 * frame.sex)).doubts
    assert not any(read(many_stays(seed)).doubts for seed in range(10))


def test_rows_out_of_order_with_no_time_named_raise_a_doubt():
    counted = many_stays()
    dated = counted.assign(day=pd.to_datetime(counted.day**2, unit="D").astype(str))
    shuffled = counted.sample(frac=1, random_state=0)
    for frame in (shuffled, shuffled.assign(day=4 + shuffled.day / 10), dated[::-1]):
        (doubt,) = read(frame, time=None).doubts
        assert "not that of day" in doubt
        assert not read(frame).doubts
    for frame in (counted, dated, counted.assign(day=10 - counted.day)):
        assert not read(frame, time=None).doubts


def test_a_drug_with_a_dose_of_many_values_is_a_continuous_action():
    frame = many_stays()
    frame = frame.assign(drug=frame.drug.map({0: "a", 1: "b"}), dose=frame.index / 7)
    log = read(frame, action=["drug", "dose"])
    assert log.action_labels is None
    assert_array_equal(log.actions.T, [frame.drug == "a", frame.drug == "b", frame.dose])
    few = read(frame.assign(dose=0.5), action=["drug", "dose"])
    assert few.action_labels == (("a", 0.5), ("b", 0.5))
