import json
import re
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from urllib.request import urlopen
from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import FrozenLakeEnv

from vepm_agents import Transitions
from vepm_agents.tabular import DependencyGraph
from vepm_envs.errors import NoExactModelError
from vepm_envs.wrappers import keep_features
from zoo.reports.discovery.dependences import dependences, pictures
from zoo.reports.discovery.sources import open_env, whole_model

CHASE = ["squirrel_position", "hawk_position", "hawk_direction"]
SQUIRREL = ["--env", "vepm/SquirrelWorld-Det-v0"]
TAXI = ["--env", "Taxi-v4", "--split", "row:5", "column:5", "passenger:5", "destination:4"]


def kept(out):
    return re.findall(r"^(\S+) +[\d-]+  yes ", out, re.MULTILINE)


def save_log(**changes):
    """The reward is 1 where the action equals the second of three coins."""
    rng = np.random.default_rng(0)
    (obs, next_obs), actions = rng.integers(2, size=(2, 500, 3)), rng.integers(2, size=500)
    arrays = {"obs": obs, "actions": actions, "rewards": 1.0 * (obs[:, 1] == actions)}
    arrays |= {"next_obs": next_obs, "terminations": np.zeros(500, bool)} | changes
    np.savez("log.npz", **{name: array for name, array in arrays.items() if array is not None})
    return arrays


def test_from_a_model(vepm):
    status, out, _ = vepm("discover", *SQUIRREL)
    assert (status, kept(out)) == (0, CHASE)
    assert re.search(r"65,536 states, .* ms\n.* 512 states, .*128 times smaller", out)
    assert re.search(r"hawk_direction +2  yes +7\.74  termination", out)


def test_relevant_is_not_the_same_as_needed(vepm):
    out = vepm("discover", "--env", "vepm/Catch-v0")[1]
    assert kept(out) == ["paddle_column", "ball_column"]
    assert re.search("ball_row .* the reward depends on it, but", out)
    out = vepm("discover", "--env", "vepm/Catch-v0", "--transitions", 20_000)[1]
    assert kept(out) == ["paddle_column", "ball_row", "ball_column"]
    assert "seldom" not in out


def test_a_huge_world_is_searched_but_not_built(vepm):
    out = vepm("discover", *TAXI, "--distractors", 20)[1]
    assert kept(out) == ["row", "column", "passenger", "destination"]
    assert f"{500 * 4**20:,} states, too large to time" in out


def test_a_model_that_leaves_features_out_is_not_trusted():
    with pytest.raises(NoExactModelError):
        whole_model(open_env("vepm/2RDO-8x8-Hazards-v0", {}, {}, 0, 1))


def test_thin_data_is_called_thin(vepm):
    out = vepm("discover", *SQUIRREL, "--transitions", 30)[1]
    assert "Not conclusive:\n  no reward was seen" in out
    assert "states seldom repeat" in out


def test_names_stay_text(vepm):
    names = ["reward", r"$\bad{$[red]", "two\nlines\x1b[0m"]
    save_log(names=names)
    status, out, _ = vepm("discover", "--data", "log.npz", "--graph", "pictures/graph.svg")
    assert (status, kept(out)) == (0, [names[1]])
    assert r"two\nlines\x1b[0m" in out
    assert "8 states" in out
    assert Path("pictures/graph.svg").read_text().count(f"<!-- {names[1]} -->") == 2


def test_state_indices_can_be_split(vepm):
    arrays = save_log()
    save_log(**{name: arrays[name] @ [4, 2, 1] for name in ("obs", "next_obs")})
    assert kept(vepm("discover", "--data", "log.npz", "--split", "a:2", "b:2", "c:2")[1]) == ["b"]
    assert kept(vepm("discover", "--data", "log.npz")[1]) == ["feature_0"]
    assert "from 0 to 3" in vepm("discover", "--data", "log.npz", "--split", "a:2", "b:2")[2]


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": None, "next_obs": None}, "lacks rewards, next_obs"),
        ({"obs": np.array([[0, 1], [1]], object)}, "obs in log.npz is ragged"),
        ({"names": np.array([Touch()] * 3)}, "names in log.npz .* pickled"),
        ({"actions": np.zeros(499, int)}, r"actions must have shape \(500,\)"),
        ({"obs": np.full((500, 3), np.inf)}, r"obs\[0, 0\] is inf"),
        ({"names": ["a", "b"]}, "3 features, but there are 2 names"),
    ],
)
def test_a_bad_array_is_named(vepm, changes, message):
    save_log(**changes)
    status, _, err = vepm("discover", "--data", "log.npz")
    assert (status, err.count("\n"), Path("unpickled").exists()) == (2, 1, False)
    assert re.search(message, err)


def test_an_array_past_the_limit_is_refused_from_its_header(vepm):
    save_log(obs=None)
    with zipfile.ZipFile("log.npz", "a") as archive, archive.open("obs.npy", "w") as entry:
        header = {"descr": "<i8", "fortran_order": False, "shape": (10**12, 3)}
        np.lib.format.write_array_header_1_0(entry, header)
    assert "obs in log.npz is over the limit" in vepm("discover", "--data", "log.npz")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--env --data --run is required"),
        (["--data", __file__], "not an .npz file"),
        (["--data", "log.npz", "--distractors", 3], "--distractors is for --env"),
        (["--env", "CartPole-v1", "--action", "a"], "--action is for --data"),
        (TAXI[:-1], "needs a Discrete(125) observation, not Discrete(500)"),
        ([*SQUIRREL, "--gamma", 1], "gamma must be below 1"),
        ([*SQUIRREL, "--graph", "graph.txt"], "must end in .png"),
        ([*SQUIRREL, "--transitions", 10**11], "at most 100,000,000 rows"),
    ],
)
def test_bad_flags_are_refused(vepm, arguments, message):
    status, _, err = vepm("discover", *arguments)
    assert status == 2
    assert message in err


def save_table(names=("cue", "noise", "dose")):
    """The outcome is the cue, or minus the cue, by the drug."""
    rng, n = np.random.default_rng(0), 1500
    (cue, noise), drug = rng.normal(size=(2, n)), rng.choice(["<i>a", "b"], n)
    table = pd.DataFrame(dict(zip(names, (cue, noise, rng.integers(3, size=n)), strict=True)))
    table = table.assign(stay=np.arange(n) // 10, day=np.arange(n), drug=drug)
    table["outcome"] = np.where(drug == "b", cue, -cue) + 0.1 * rng.normal(size=n)
    table.sample(frac=1, random_state=0).to_csv("log.csv", index=False)
    return "--data log.csv --episode stay --time day --action drug --reward outcome".split()  # noqa: SIM905


def test_a_csv_is_read_aloud_and_can_be_corrected(vepm):
    flags = save_table()
    out = vepm("discover", *flags)[1]
    assert kept(out) == ["cue"]
    assert re.search(r"dose +categorical: 0, 1, 2\n", out)
    out = vepm("discover", *flags, "--continuous", "dose", "--ignore", "noise")[1]
    assert re.search(r"dose +continuous", out)
    assert "noise" not in out


def test_json_is_all_that_is_printed(vepm):
    _, out, err = vepm("discover", *save_table(), "--terminated", "FALSE", "--json")
    found = json.loads(out)
    assert (found["features"], found["conclusive"], found["doubts"]) == (["cue"], True, [])
    assert found["all_features"] == ["cue", "noise", "dose"]
    assert "1,500 steps in 150 episodes, of which 0 terminated" in err
    found = json.loads(vepm("discover", *SQUIRREL, "--json", "--report", "model.html")[1])
    assert (found["features"], found["conclusive"]) == (CHASE, True)


def test_the_report_needs_no_other_file_and_its_names_stay_text(vepm):
    names = ["<script>alert(1)</script> $x^{$ 体温", '"><img src=x>', "&amp;"]
    assert vepm("discover", *save_table(names), "--report", "pages/found.html")[0] == 0
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("pages/found.html").read_text(encoding="utf-8"))
    assert {*names, f"{names[0]} → outcome"} <= set(texts)
    assert not {"script", "i", "link"} & {tag for tag, _ in tags}
    graph, dependence = (urlopen(each["src"]).read() for tag, each in tags if tag == "img")
    assert names[0] in ElementTree.fromstring(graph).itertext()
    assert {"<i>a", "b", "mean outcome"} <= set(ElementTree.fromstring(dependence).itertext())


def test_a_picture_shows_an_effect_that_needs_two_features():
    (obs, next_obs), zeros = np.random.default_rng(0).integers(2, size=(2, 400, 3)), np.zeros(400)
    log = Transitions(obs, obs[:, 2], obs[:, 0] ^ obs[:, 1], next_obs, zeros, names=list("abc"))
    (caption, figure), _ = pictures(log, dependences(DependencyGraph(("a", "b"), (), {})))
    assert caption == "a → reward"
    assert [line.get_ydata().tolist() for line in figure.axes[0].lines] == [[0, 1], [1, 0]]


def test_a_continuous_env_is_played_and_its_answer_wraps_it(vepm):
    flags = "--env", "Pendulum-v1", "--distractors", 5, "--transitions", 2000, "--json"
    found = json.loads(vepm("discover", *flags)[1])
    env = keep_features("Pendulum-v1", found["features"], found["all_features"])
    assert env.observation_space == env.unwrapped.observation_space


def test_an_env_whose_table_is_wrong_is_played_in_few_copies(vepm, monkeypatch):
    built = []

    class Contrary(FrozenLakeEnv):
        def __init__(self):
            super().__init__()
            built.append(self)

        def step(self, action):
            obs, reward, *rest = super().step(action)
            return obs, reward - 1, *rest

    monkeypatch.setitem(gym.registry, "Contrary-v0", EnvSpec("Contrary-v0", Contrary))
    monkeypatch.setattr("zoo.discover._DISCRETE_STEPS", 3000)
    out = vepm("discover", "--env", "Contrary-v0")[1]
    assert out.startswith("Playing 3,000 random steps, with no exact model")
    assert kept(out) == ["state"]
    assert len(built) <= 2


def test_an_agent_that_learnt_nothing_is_said_to_first(vepm, monkeypatch):
    run = Path(__file__).parent / "saved_runs/format_1/tree_search"
    returns = {"ours": np.arange(10.0), "random": np.arange(10.0)}
    monkeypatch.setattr("zoo.runs.scoring.against_random", lambda run: returns.values())
    out = vepm("discover", "--run", run, "--report", "run.html")[1]
    assert "no better than random play" in out.splitlines()[0]
    assert "no better than random play" in Path("run.html").read_text(encoding="utf-8")
    returns["ours"] += 10
    assert "random play" not in vepm("discover", "--run", run, "--json")[1]
