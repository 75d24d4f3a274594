import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from zoo import load_run

HOLDING_THE_RUN = """
import time, zoo

with zoo.load_run("run").claim():
    print("held", flush=True)
    time.sleep(600)
"""


@pytest.fixture
def flags(tiny, tmp_path):
    return ["--agent", "ves_me", *tiny, "--save-freq", "500", "--run-dir", tmp_path / "run"]


@pytest.fixture
def train_in_a_fork(vepm, flags):
    """Trains in a copy of this process that first calls `sabotage`: (exit status, stderr)."""

    def train(sabotage):
        def child():
            sabotage()
            status, _, err = vepm("train", *flags)
            errors.write_text(err)
            sys.exit(status)

        errors = Path("stderr")
        errors.touch()
        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        return process.exitcode, errors.read_text()

    return train


def die_while_saving():
    def fsync(descriptor):
        if len(list(Path("run").glob("*checkpoint.zip*"))) == 2:  # the old one and the new
            os.ftruncate(descriptor, 1000)
            os.kill(os.getpid(), signal.SIGKILL)

    os.fsync = fsync


def fill_the_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))


@pytest.fixture
def assert_finishes_unchanged(vepm, flags, finished_run, same_weights):
    def curves(run):
        return [
            (value.tag, event.step, value.simple_value)
            for path in run.folder.glob("*tfevents*")
            for event in LegacyEventFileLoader(str(path)).Load()
            for value in event.summary.value
            if not value.tag.startswith("time/")
        ]

    def check():
        status, out, _ = vepm("train", *flags)
        assert (status, "Resuming from step" in out) == (0, True)
        run = load_run("run")
        assert same_weights(run.agent, finished_run.agent)
        assert curves(run) == curves(finished_run) != []
        clock = ["time/fps", "time/time_elapsed", "time/training_seconds"]
        pd.testing.assert_frame_equal(
            *(r.progress.drop(columns=clock) for r in (run, finished_run))
        )
        assert not list(run.folder.glob("*checkpoint*"))

    return check


def test_a_kill_while_saving_loses_nothing(train_in_a_fork, assert_finishes_unchanged):
    assert train_in_a_fork(die_while_saving)[0] == -signal.SIGKILL
    assert load_run("run").progress.index.max() > 900  # well past the last whole checkpoint
    assert_finishes_unchanged()


@pytest.mark.parametrize(("step", "number"), [(0, signal.SIGINT), (700, signal.SIGTERM)])
def test_a_signal_saves_and_exits(vepm, flags, stop_at, assert_finishes_unchanged, step, number):
    stop_at(step, number)
    status, _, err = vepm("train", *flags)
    assert (status, "Repeat the command" in err) == (128 + number, True)
    assert step <= load_run("run").agent.num_timesteps < step + 50
    assert_finishes_unchanged()


def test_a_full_disk_or_a_damaged_checkpoint_is_named_and_nothing_is_lost(
    vepm, flags, train_in_a_fork, stop_at, assert_finishes_unchanged
):
    stop_at(700, signal.SIGTERM)
    vepm("train", *flags)
    checkpoint = Path("run/checkpoint.zip")
    whole = checkpoint.read_bytes()

    status, err = train_in_a_fork(fill_the_disk)
    last_line = err.splitlines()[-1]
    assert (status, last_line[:6]) == (2, "error:")
    assert "File too large" in last_line
    assert "checkpoint.zip" in last_line
    assert checkpoint.read_bytes() == whole

    checkpoint.write_bytes(whole[:-100])
    status, _, err = vepm("train", *flags)
    assert (status, "checkpoint.zip is damaged" in err) == (2, True)
    assert checkpoint.read_bytes() == whole[:-100]

    checkpoint.write_bytes(whole)
    assert_finishes_unchanged()


def test_two_processes_never_write_one_run(vepm, flags, stop_at, start):
    stop_at(100, signal.SIGTERM)
    vepm("train", *flags)
    assert start("-c", HOLDING_THE_RUN).stdout.readline() == "held\n"
    status, _, err = vepm("train", *flags)
    assert (status, "another process is training" in err) == (2, True)


@pytest.mark.parametrize("agent", ["ves", "dqn"])
def test_an_env_that_cannot_be_stored_starts_anew_and_says_so(vepm, tiny, stop_at, agent):
    command = ["train", "--agent", agent, "--env", "Acrobot-v1", "--run-dir", "run", *tiny]
    stop_at(700, signal.SIGINT)
    vepm(*command)
    status, out, _ = vepm(*command)
    assert (status, "cannot be stored, so new episodes start" in out) == (0, True)
    assert load_run("run").result["timesteps"] == 1920
