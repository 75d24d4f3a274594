import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from vepm_agents import load

FLAGS = ("--data", "log.csv", "--episode", "visit", "--action", "offer", "--reward", "sale")


@pytest.fixture
def write_log(vepm):
    """Visits of one step. An offer that matches the shelf sells with chance 0.8, and others 0.2."""

    def write(shelves, n_visits=2000):
        rng = np.random.default_rng(0)
        shelf, offer = rng.integers(len(shelves), size=n_visits), rng.integers(2, size=n_visits)
        columns = {
            "visit": np.arange(n_visits),
            "steps": np.array(shelves)[shelf],
            "noise": rng.normal(size=n_visits),
            "offer": np.array(["<b>tea</b>", "coffee"])[offer],
            "sale": 1 * (rng.random(n_visits) < 0.2 + 0.6 * (offer == shelf % 2)),
        }
        pd.DataFrame(columns).to_csv("log.csv", index=False)

    return write


def test_one_command_takes_a_csv_to_a_saved_policy_and_a_report(vepm, write_log):
    write_log(["back", "front\x1b[2J"])
    files = ("--output", "out/plan", "--report", "out/plan.html")
    status, out, _ = vepm("plan", *FLAGS, "--terminated", "true", *files)
    assert (status, "\x1b" in out, "nothing unlogged drove" in out) == (0, False, True)
    back, front = (line for line in out.splitlines() if line.startswith(("back", "front")))
    assert (back.split()[-5], front.split()[-5]) == ("<b>tea</b>", "coffee")

    plan = load("out/plan.zip")
    assert plan.predict(pd.DataFrame({"steps": ["back"]})).tolist() == ["<b>tea</b>"]
    assert plan.value.low < 0.8 < plan.value.high
    page = Path("out/plan.html").read_text()
    assert page.index("The policy") < page.index("&lt;b&gt;tea") < page.index("What was kept")
    assert "<b>" not in page


def test_a_long_policy_is_printed_in_part_and_is_whole_in_json(vepm, write_log):
    write_log([f"shelf {i:02}" for i in range(50)], 6000)
    out = vepm("plan", *FLAGS)[1]
    assert sum(line.startswith("shelf") for line in out.splitlines()) == 10

    answer = json.loads(vepm("plan", *FLAGS, "--terminated", "true", "--json")[1])
    assert answer["gain"]["low"] < 0.3 < answer["gain"]["high"]
    assert [row["where"] for row in answer["policy"]] == [
        {"steps": f"shelf {i:02}"} for i in range(50)
    ]
    assert [row["action"] for row in answer["policy"]] == answer["actions"] * 25


def test_too_little_data_is_said_in_every_form(vepm, write_log):
    write_log(["back", "front"], 12)
    out = vepm("plan", *FLAGS, "--terminated", "true", "--report", "plan.html")[1]
    answer = json.loads(vepm("plan", *FLAGS, "--terminated", "true", "--json")[1])
    assert (answer["changed"], answer["policy"][0]["action"]) == (False, None)
    for text in " ".join(out.split()), Path("plan.html").read_text(), answer["doubts"][0]:
        assert "too little data" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--terminated", "false"], "say with --terminated"),
        (["--gamma", "2"], "--gamma"),
        (["--output", "log.csv"], ".zip"),
    ],
)
def test_what_is_missing_or_wrong_is_one_line(vepm, write_log, flags, message):
    write_log(["back", "front"], 50)
    status, _, error = vepm("plan", *FLAGS, *flags)
    assert (status, error.count("\n"), message in error) == (2, 1, True)
