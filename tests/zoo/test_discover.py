import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from zoo.reports.discovery.logs import read_log
from zoo.reports.discovery.sources import open_envs, random_play, whole_model

CHASE = ["squirrel_position", "hawk_position", "hawk_direction"]
SQUIRREL = ["--env", "vepm/SquirrelWorld-Det-v0"]
TAXI = ["--env", "Taxi-v4", "--split", "row:5", "column:5", "passenger:5", "destination:4"]


def kept(out):
    return re.findall(r"^(\S+) +\d+  yes ", out, re.MULTILINE)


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
    assert whole_model(open_envs("vepm/2RDO-8x8-Hazards-v0", {}, {}, 0)) is None


def test_thin_data_is_called_thin(vepm):
    out = vepm("discover", *SQUIRREL, "--transitions", 30)[1]
    assert "too thin to tell:\n  no reward was seen" in out
    assert "states seldom repeat" in out


def test_random_play_keeps_an_episodes_last_observation(counter_id):
    log = random_play(open_envs(counter_id, {}, {}, 0), 620, seed=0)
    assert (log.obs.shape, log.obs.max(), log.terminations.any()) == ((620, 1), 4, False)
    assert (log.next_obs == log.obs + 1).all()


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
        ({"obs": np.full((500, 3), 0.5)}, r"obs\[0, 0\] is 0.5"),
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
        (["--env", "CartPole-v1"], "no discrete features"),
        (TAXI[:-1], "needs a Discrete(125) observation, not Discrete(500)"),
        ([*SQUIRREL, "--gamma", 1], "gamma must be below 1"),
        ([*SQUIRREL, "--graph", "graph.txt"], "must end in .png"),
        ([*SQUIRREL, "--transitions", 10**11], "--transitions 100000000000 needs more than"),
    ],
)
def test_bad_flags_are_refused(vepm, arguments, message):
    status, _, err = vepm("discover", *arguments)
    assert status == 2
    assert message in err


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_damage_anywhere_in_a_log_is_refused_by_name_or_harmless(tmp_path, save):
    path, rng = tmp_path / "log.npz", np.random.default_rng(0)
    arrays = dict.fromkeys(["actions", "rewards", "terminations"], np.zeros(3))
    save(path, **arrays, obs=np.arange(3000).reshape(3, -1), next_obs=np.eye(3))
    whole, log = path.read_bytes(), read_log(path, {})
    start = whole.index(b"obs.npy")
    for place in [*range(start, start + 150), *range(len(whole) - 150, len(whole))]:
        flipped = whole[:place] + bytes([whole[place] ^ rng.integers(1, 256)]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(read_log(path, {}), log)
            except ValueError as error:
                assert "log.npz" in str(error)  # noqa: PT017
