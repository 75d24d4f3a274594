import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vepm_agents import InputError, Transitions
from vepm_agents.data import logged_arrays, spreadsheets

ROLES = {"action": "drug", "reward": "outcome", "episode": "stay", "time": "day"}
CLEAN = """stay,day,cost,ward,smoker,drug,outcome
9,2024-01-31,1234.5,Süd,true,None,-0.5
9,2024-02-01,,Nord,false,low,0
10,2024-01-31,20,Süd,false,low,1
"""
GERMAN = """sep=;
Stay;Day;Cost;Ward;Smoker;Drug;Outcome;;
10;31.01.2024;20 €;Süd;FALSE;low;1;;
;;;;;;;;
9;01.02.2024;#N/A;Nord;FALSE;low;0;;
9;31.01.2024;1.234,50 €;Süd;TRUE;None;-0,5;;
"""
REPORT = """Ward report, January

,stay, day ,cost,ward,smoker,drug,outcome
0,9,1/31/24,"$1,234.50", Süd ,True,None,(50%)
1,9,2/1/24,-,Nord,False,low,0%
2,10,1/31/24,$20,SÜD,False,low,100%
Total,,,"$1,254.50",,,,50%
Printed on Monday
"""


def read(tmp_path, content, name="log.csv", **changes):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Transitions.read(tmp_path / name, **ROLES | changes)


def assert_is_the_clean_log(log):
    assert [f.labels for f in log.features] == [None, ("Nord", "Süd"), (False, True)]
    assert_allclose(log.values, [[1234.5, 1, 1], [np.nan, 0, 0], [20, 1, 0]])
    assert (log.action_labels, log.action_codes.tolist()) == (("None", "low"), [0, 1, 1])
    assert (log.rewards.tolist(), log.episodes.tolist()) == ([-0.5, 0, 1], [0, 0, 1])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        GERMAN.encode("cp1252"),
        REPORT,
        CLEAN.replace("\n10", f"\n{CLEAN.split()[0]}\n10"),
    ],
    ids=["clean", "windows", "unicode text", "german", "report", "joined"],
)
def test_a_file_as_spreadsheets_save_it_reads_as_the_clean_one(tmp_path, content):
    assert_is_the_clean_log(read(tmp_path, content))


def test_compressed_text_and_parquet_read_the_same(tmp_path):
    assert_is_the_clean_log(read(tmp_path, gzip.compress(CLEAN.encode()), "log.csv.gz"))
    frame = pd.read_csv(tmp_path / "log.csv.gz", keep_default_na=False, na_values="")
    table = frame.set_index(["stay", "day"]).to_parquet()
    assert_is_the_clean_log(read(tmp_path, table, "log.parquet"))
    with pytest.raises(InputError, match=r"log\.parquet is damaged"):
        read(tmp_path, table[:-20], "log.parquet")


def test_a_number_that_could_be_read_two_ways_needs_the_decimal_mark(tmp_path):
    content = "stay;day;x;drug;outcome\n1;1;0;a;1.250\n2;1;1;a;950\n"
    with pytest.raises(InputError, match=r"'outcome' is '1\.250' in line 2, .* `decimal`"):
        read(tmp_path, content)
    assert read(tmp_path, content, decimal=",").rewards.tolist() == [1250, 950]
    assert read(tmp_path, content, decimal=".").rewards.tolist() == [1.25, 950]


def test_data_that_resembles_a_header_or_a_total_is_kept(tmp_path):
    log = read(tmp_path, "x,stay,day,drug,outcome\nsum,1,1,drug,0\nsum,1,2,rest,1\n")
    assert log.action_labels == ("drug", "rest")


def test_ids_that_are_equal_as_numbers_stay_apart(tmp_path):
    log = read(tmp_path, "stay,day,x,drug,outcome\n1.1,1,0,a,0\n1.10,2,1,a,0\n")
    assert log.episodes.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN.replace("drug", "drugs"), "the nearest is 'drugs'"),
        (CLEAN.replace("1234.5", "1,234.5"), "more cells than the header"),
        (CLEAN.replace("20,", "2,0,"), "more cells than the header"),
        (CLEAN.replace("low,0", "low,good"), "'good' in line 3"),
        (bytes(range(256)), "is not text"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_a_file_past_the_limits_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(logged_arrays, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="at most 2 rows, not 3"):
        read(tmp_path, CLEAN.replace("low", '"'))
    monkeypatch.setattr(spreadsheets, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="over the limit"):
        read(tmp_path, gzip.compress(b" " * 1000), "log.csv.gz")


def test_an_npz_may_hold_d4rls_arrays_or_a_tables_columns(tmp_path):
    path, steps = tmp_path / "log.npz", np.arange(5)
    obs = np.column_stack([steps + 0.5, -steps - 0.5])
    flags = {"terminals": steps == 1, "timeouts": steps == 3}
    np.savez(path, observations=obs, actions=steps, rewards=steps, **flags)
    log = Transitions.read(path, ignore="feature_1")
    assert (log.names, log.episodes.tolist()) == (["feature_0"], [0, 0, 1, 1, 2])
    assert log.next_values[log.has_next].tolist() == [[1.5], [3.5]]

    np.savez(path, x=obs, drug=list("ababa"), outcome=steps, stay=steps // 3, day=steps)
    log = Transitions.read(path, **ROLES)
    assert (log.names, log.action_labels) == (["x[0]", "x[1]"], ("a", "b"))
    assert_array_equal(log.values, obs)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_anywhere_in_an_npz_is_refused_by_name_or_harmless(tmp_path, save):
    path, rng = tmp_path / "log.npz", np.random.default_rng(0)
    arrays = dict.fromkeys(["actions", "rewards", "terminations"], np.zeros(3))
    save(path, **arrays, obs=np.arange(3000).reshape(3, -1), next_obs=np.eye(3, 1000))
    whole, columns = path.read_bytes(), Transitions.read(path).columns
    start = whole.index(b"obs.npy")
    for place in [*range(start, start + 150), *range(len(whole) - 150, len(whole))]:
        flipped = whole[:place] + bytes([whole[place] ^ rng.integers(1, 256)]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(Transitions.read(path).columns, columns)
            except InputError as error:
                assert "log.npz" in str(error)  # noqa: PT017


def table(**columns):
    n_rows = len(next(iter(columns.values())))
    roles = {"stay": 0, "day": range(n_rows), "drug": 0, "outcome": 0, "x": 0.5}
    return pd.DataFrame(roles | columns).to_csv(index=False)


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["EU", "NA", "APAC", "", "#N/A"], ("APAC", "EU", "NA")),
        (["north", "NA", "south"], ("north", "south")),
        (["TRUE", "NA", "FALSE"], (False, True)),
        (["$10", "€10", "10%"] * 400, ("$10", "10%", "€10")),
        (["1 2", "12", "2 1"], ("1 2", "12", "2 1")),
        (["1 200", "12", "NA"], (12, 1200)),
        (["0389", "389", "NA"], ("0389", "389")),
        (["01", "2", "NA"], (1, 2)),
    ],
)
def test_different_labels_stay_apart(tmp_path, cells, labels):
    log = read(tmp_path, table(code=cells), categorical="code")
    assert log.features[-1].labels == labels


def test_na_is_a_label_among_codes_that_are_not_named_categorical(tmp_path):
    log = read(tmp_path, table(region=["EU", "NA"], drug=["NA", "KCL"], level=[1.5, "NA"]))
    assert log.action_labels == ("KCL", "NA")
    assert_array_equal(log.values[:, 1:], [[0, 1.5], [1, np.nan]])


def test_the_coder_takes_a_files_rows_as_pandas_reads_them(tmp_path):
    since = ["1970-01-03", "1970-01-01 12:00", None]
    log = read(tmp_path, table(plan=["pro", "Pro", "basic"], since=since))
    assert_array_equal(log.values[:, 1:], [[1, 2], [1, 0.5], [0, np.nan]])
    frame = pd.read_csv(tmp_path / "log.csv")
    assert_array_equal(log.coder(frame), log.values)
    assert_array_equal(Transitions.from_frame(frame, **ROLES).values[:, 2], log.values[:, 2])


def test_a_file_of_another_kind_is_refused_with_a_way_on(tmp_path):
    pd.DataFrame({"drug": [1]}).to_csv(tmp_path / "log.csv.zip")
    with pytest.raises(InputError, match="unpack it first"):
        Transitions.read(tmp_path / "log.csv.zip", **ROLES)
    with pytest.raises(InputError, match=r"is not CSV, Parquet or \.npz"):
        read(tmp_path, '{"drug": 1, "outcome": 0}', "log.jsonl")
