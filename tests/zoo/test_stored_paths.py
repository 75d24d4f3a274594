"""A run's arguments that are, or only seem to be, paths."""

import json
import signal
from pathlib import Path

import pytest

from vepm_envs.errors import InputError
from zoo import load_run

PAYING = """
import gymnasium as gym
from pathlib import Path


class Paying(gym.RewardWrapper):
    def __init__(self, env, table):
        super().__init__(env)
        self.factor = float(Path(table).read_text())

    def reward(self, reward):
        return reward * self.factor
"""
TAGGED = ("pay=1.0", "pay=1.0, tag=None"), ("self.pay = pay", "self.pay, self.tag = pay, tag")


@pytest.mark.parametrize(
    ("after", "write"),
    [
        ("= pay, tag", "; open(tag, 'w').close()"),
        ("self.position = 0", "; open(f'logs/my{self.tag}.csv', 'a').write('x')"),
        ("self.position == 3", "; __import__('os').makedirs(self.tag, exist_ok=True)"),
    ],
)
def test_no_write_follows_from_a_stored_text_whatever_its_name(
    vepm, corridor, on_corridor, stop_at, after, write
):
    def files():
        paths = [*Path().glob("out*"), *Path("logs").iterdir()]
        return {path: path.stat().st_mtime_ns for path in paths}

    corridor(*TAGGED, (after, after + write))
    Path("logs").mkdir()
    stop_at(100, signal.SIGINT)
    assert vepm("train", *on_corridor, "--env-kwargs", "tag:out", "--run-dir", "run")[0] == 130
    before = files()
    for command in ("evaluate run", "enjoy run --no-render", "train --run-dir run"):
        status, _, err = vepm(*command.split())
        assert (status, "'out' led to a write" in err) == (2, True)
    with pytest.raises(InputError, match="led to a write"):
        (env := load_run("run").make_env()).reset(), env.step(0)
    assert before == files() != {}
    assert vepm("evaluate", "run", "--episodes", 1, "--env-kwargs", "tag:out")[0] == 0


def test_a_word_that_is_no_path_reaches_the_env_as_it_is(vepm, corridor, on_corridor):
    corridor(("pay=1.0", "profile=None"), ("= pay", "= 5.0 if profile == 'run' else 1.0"))
    vepm("train", *on_corridor, "--env-kwargs", "profile:run", "--run-dir", "run")
    assert json.loads(vepm("evaluate", "run", "--json")[1])[0]["mean_return"] == 5
    assert vepm("train", "-i", "run", "-n", 8, "--run-dir", "run2")[0] == 0
    assert load_run("run2").result["scores"][0]["mean_return"] == 5


def test_a_path_typed_beside_a_stored_run_is_written(vepm, corridor, on_corridor):
    corridor(*TAGGED, ("= pay, tag", "= pay, tag; tag and open(tag, 'w').close()"))
    vepm("train", *on_corridor, "--run-dir", "run")
    assert vepm("train", "-i", "run", "-n", 8, "--env-kwargs", "tag:new.csv")[0] == 0
    assert Path("new.csv").exists()


def test_evaluation_reads_a_wrappers_file_as_it_is_now(vepm, corridor, on_corridor, write_module):
    write_module("paying", PAYING)
    wrapper = "env_wrapper:{paying.Paying: {table: table.txt}}"
    for factor in (2, 3):
        Path("table.txt").write_text(str(factor))
        vepm("train", *on_corridor, wrapper, "--run-dir", factor)
        assert load_run(str(factor)).result["scores"][0]["mean_return"] == factor
