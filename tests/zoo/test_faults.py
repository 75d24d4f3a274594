"""When a run goes wrong: whose fault it is, and what the user is told."""

import errno
import fcntl
import os
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest
import threadpoolctl

from zoo import load_run
from zoo.cli.messages import command_line
from zoo.recipes import Recipe
from zoo.runs import interruption, log
from zoo.runs.batches import train_all
from zoo.runs.bookkeeping import Bookkeeper
from zoo.runs.folder import Run
from zoo.runs.scoring import evaluate
from zoo.runs.workers import Outcome, Workers

IN_STEP, IN_INIT = "arrived = self.position == 3", "self.pay = pay"


@pytest.mark.parametrize(
    ("edit", "kind"),
    [
        ((IN_STEP, "int('x')"), ValueError),
        ((IN_INIT, "int('x')"), ValueError),
        ((IN_INIT, "len(3)"), TypeError),
        ((IN_INIT, "open('no such map')"), FileNotFoundError),
        (("import gymnasium", "import no_such_library\nimport gymnasium"), ModuleNotFoundError),
    ],
)
def test_a_bug_in_the_users_env_keeps_its_traceback(vepm, corridor, on_corridor, edit, kind):
    corridor(edit)
    with pytest.raises(kind) as caught:
        vepm("train", *on_corridor, "--env-kwargs", "pay:2")
    assert type(caught.value) is kind
    assert "hall.py" in str(caught.getrepr(style="native"))


def test_an_argument_that_the_users_env_lacks_is_one_line(vepm, corridor, on_corridor):
    status, _, err = vepm("train", *on_corridor, "--env-kwargs", "play:2")
    assert (status, err.count("\n"), "'play'" in err) == (2, 1, True)


def test_annotations_are_not_evaluated(vepm, corridor, on_corridor):
    corridor(("pay=1.0", "pay=1.0, mode: OnlyForMypy = 'a'"))
    assert vepm("train", *on_corridor, "--env-kwargs", "mode:b")[0] == 0


@pytest.mark.parametrize("agent", ["dqn", "qvi"])
@pytest.mark.parametrize("reward", ["float('nan')", "None"])
def test_a_bad_reward_stops_the_run(vepm, corridor, on_corridor, agent, reward):
    corridor(("self.pay * arrived", f"{reward} if arrived else 0.0"))
    status, _, err = vepm("train", *on_corridor, "--agent", agent, "--run-dir", "run")
    assert (status, "Hall-v0" in err, load_run("run").finished) == (2, True, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_hung_env(vepm, corridor, on_corridor, monkeypatch, number):
    monkeypatch.setattr(interruption, "PATIENCE_SECONDS", 0.05)
    corridor((IN_STEP, f"import signal, time; signal.raise_signal({int(number)}); time.sleep(60)"))
    began = time.monotonic()
    assert vepm("train", *on_corridor)[0] == 128 + number
    assert time.monotonic() - began < 50


def test_a_signal_in_a_slow_evaluation_loses_no_training(vepm, corridor, on_corridor, monkeypatch):
    def hang(agent, *arguments, **options):
        if agent.num_timesteps == 200:
            signal.raise_signal(signal.SIGTERM)
            time.sleep(60)
        return evaluate(agent, *arguments, **options)

    command = ["train", *on_corridor, "--eval-freq", 200, "--run-dir", "run"]
    with monkeypatch.context() as patch:
        patch.setattr(interruption, "PATIENCE_SECONDS", 0.05)
        patch.setattr("zoo.runs.bookkeeping.evaluate", hang)
        assert vepm(*command)[0] == 143
    assert "Resuming from step 200" in vepm(*command)[1]
    assert load_run("run").progress["eval/mean_reward"].dropna().index.tolist() == [0, 200, 400]


def test_a_signal_in_a_fit_saves_and_the_fit_is_done_later(
    vepm, corridor, on_corridor, monkeypatch
):
    def signal_first(keeper):
        signal.raise_signal(signal.SIGTERM)
        return ask(keeper)

    ask = Bookkeeper.on_fit_step
    command = ["train", *on_corridor, "fit_steps:50", "--agent", "mle", "--run-dir", "run"]
    with monkeypatch.context() as patch:
        patch.setattr(Bookkeeper, "on_fit_step", signal_first)
        assert vepm(*command)[0] == 143
    assert "Resuming from step 400" in vepm(*command)[1]
    assert load_run("run").result["scores"][0]["mean_return"] == 1


def test_a_finished_run_that_lost_its_model_is_trained_again(vepm, corridor, on_corridor):
    vepm("train", *on_corridor, "--run-dir", "run")
    Path("run/model.zip").unlink()
    assert "train it with --run-dir" in vepm("evaluate", "run")[2]
    assert "trained again" in vepm("train", "--run-dir", "run")[1]
    assert vepm("evaluate", "run")[0] == 0


def test_survival_is_not_scored_as_steps_to_a_goal(vepm, corridor, on_corridor):
    vepm("train", "--agent", "dqn", "--env", "vepm/CartPole-v0", "-n", 64, "--run-dir", "pole")
    corridor(("arrived, False, {}", "arrived, False, {'is_success': not arrived}"))
    vepm("train", *on_corridor, "--env-kwargs", "pay:-1", "--run-dir", "hall")
    for run, success in [(load_run("pole"), 0), (load_run("hall"), 1)]:
        [score] = run.result["scores"]
        assert (score["success_rate"], score["steps_to_goal"]) == (success, None)
    assert "eval/steps_to_goal" not in load_run("pole").progress


@pytest.fixture
def run_log(tmp_path):
    return log.RunLog(Run(Recipe("qvi").config(), tmp_path), [])


def test_rows_are_appended_unless_they_bring_a_new_column(run_log, tmp_path, monkeypatch):
    rewrites, write = [], log.atomic_write
    monkeypatch.setattr(log, "atomic_write", lambda path: rewrites.append(path) or write(path))
    rows = [{"b": step} | ({"a": -step} if step % 50 == 49 else {}) for step in range(200)]
    for step, row in enumerate(rows):
        run_log.write(row, dict.fromkeys(row, ()), step)
    assert len(rewrites) == 2
    written = pd.read_csv(tmp_path / "progress.csv", index_col="step").rename_axis(None)
    pd.testing.assert_frame_equal(written, pd.DataFrame(rows, dtype=float)[["a", "b"]])


def test_a_table_that_windows_has_locked_catches_up(run_log, tmp_path, monkeypatch):
    def locked(*_):
        raise PermissionError(errno.EACCES, "in use by another process")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        run_log.write({"a": 1}, {"a": ()}, 5)
    run_log.close()
    assert (tmp_path / "progress.csv").read_text() == "step,a\n5,1.0\n"


def test_a_command_is_quoted_for_the_systems_shell(monkeypatch):
    assert command_line("plot", "my runs") == "plot 'my runs'"
    monkeypatch.setattr("sys.platform", "win32")
    assert command_line("plot", r"C:\my runs", r"C:\b") == r'plot "C:\my runs" C:\b'


def test_every_library_has_one_thread_in_a_run(vepm, corridor, on_corridor, monkeypatch):
    seen = "os.environ['OMP_NUM_THREADS'], *(p['num_threads'] for p in threadpool_info())"
    imports = "import os\nfrom threadpoolctl import threadpool_info\nimport gymnasium"
    corridor(
        ("import gymnasium", imports),
        (IN_INIT, f"{IN_INIT}; assert set(map(int, [{seen}])) == {{1}}"),
    )
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with threadpoolctl.threadpool_limits(2):
        assert vepm("train", *on_corridor)[0] == 0
        assert 2 in [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    assert os.environ["OMP_NUM_THREADS"] == "2"


def test_an_agent_that_needs_no_device_ignores_it(vepm, corridor, on_corridor):
    assert vepm("train", *on_corridor, "--device", "cuda")[0] == 0


@pytest.mark.filterwarnings("ignore:flock not supported")
def test_without_flock_a_marker_left_by_another_machine_is_named(tmp_path, monkeypatch):
    def missing(*_):
        raise OSError(errno.ENOSYS, "no flock")

    monkeypatch.setattr(fcntl, "flock", missing)
    run, marker = Run(Recipe("qvi").config(), tmp_path), tmp_path / ".lock"
    with run.claim():
        left = marker.read_text().replace(os.uname().nodename, "elsewhere")
    marker.write_text(left)
    with (
        pytest.raises(ValueError, match=r"killed on another machine: if so, delete .*\.lock"),
        run.claim(),
    ):
        pass
    marker.unlink()
    with run.claim():
        assert marker.exists()


def test_a_result_that_nfs_has_not_shown_yet_is_found(finished_run, tmp_path, monkeypatch):
    def show_on_opening(folder):
        if folder == run.folder:
            shutil.copy(finished_run.result_path, folder)
        return scandir(folder)

    run, scandir = Run(finished_run.config, tmp_path), os.scandir
    monkeypatch.setattr(Workers, "run", lambda *_: [Outcome([])])
    [(_, failure)] = train_all([run], Workers())
    assert "does not share" in failure.error
    monkeypatch.setattr(os, "scandir", show_on_opening)
    assert train_all([run], Workers()) == []
