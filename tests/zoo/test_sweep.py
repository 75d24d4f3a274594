import functools
import json
import os
import signal
import threading
from pathlib import Path

import pytest

from zoo import load_run
from zoo.reports.finding import find_runs
from zoo.runs.workers import Workers


def test_a_sweep_survives_a_killed_worker_and_lists_what_failed(
    vepm, tiny, user_package, tmp_path, same_weights
):
    marker = str(tmp_path / "killed once")
    troubles = [{}, {"trouble": "SIGKILL", "marker": marker}, {"trouble": "raise"}]
    grid = "env_kwargs:" + ",".join(map(json.dumps, troubles))
    flags = ["--workers", 2, "--save-freq", 10**6]  # from a checkpoint, episodes would start anew
    status, _, err = vepm("sweep", "--agent", "ves", *flags, *user_package, *tiny, grid)

    runs = {run.config.env_kwargs.get("trouble"): run for run in find_runs([Path("runs")])}
    assert Path(marker).exists()
    assert same_weights(runs[None].agent, runs["SIGKILL"].agent)
    assert [runs[trouble].finished for trouble in (None, "SIGKILL", "raise")] == [True, True, False]
    assert (status, 'user_envs.py", line' in err) == (1, True)
    assert err.splitlines()[-2:] == [
        "1 of 3 runs failed:",
        f"  {runs['raise'].folder}: RuntimeError: the pole broke",
    ]

    status, out, _ = vepm("sweep", "--agent", "ves", *user_package, *tiny)
    assert (status, "1 finished, 0 to train" in out) == (0, True)


def test_a_task_that_always_kills_its_worker_fails_alone():
    tasks = [functools.partial(os._exit, 1), functools.partial(pow, 2, 5)]
    killer, other = Workers(1).run(tasks, "test")
    assert "killed" in killer.error
    assert (other.value, other.error) == (32, None)


def test_workers_get_one_thread_and_leave_this_process_alone(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(os, "unsetenv", lambda name: pytest.fail(f"{name} was cleared"), False)
    [threads] = Workers(1).run([functools.partial(os.getenv, "OMP_NUM_THREADS")], "test")
    monkeypatch.undo()
    assert threads.value == "1"


def test_a_bug_in_a_worker_keeps_its_traceback_and_bad_input_does_not():
    tasks = [functools.partial(json.loads, "{"), functools.partial(load_run, "nowhere")]
    bug, mistake = Workers(1).run(tasks, "test")
    with pytest.raises(RuntimeError, match=r"(?s)Traceback.*decoder\.py"):
        bug.raise_error("it")
    with pytest.raises(ValueError, match=r"^it failed: nowhere is not a run[^\n]*$"):
        mistake.raise_error("it")


def test_a_worker_that_drew_a_progress_bar_leaks_no_semaphore(start):
    code = "import functools, zoo.runs.workers as w\n"
    code += "w.Workers(1).run([functools.partial(exec, {!r})], '')"
    task = "import os, tqdm; tqdm.tqdm(disable=True); os._exit(1)"
    output = start("-c", code.format(task)).communicate()[0]
    assert "1/1" in output
    assert "leaked" not in output


def test_sigterm_to_the_sweep_saves_its_workers_runs(start, tiny, tmp_path, wait_until):
    sweep = start("-m", "zoo.sweep", "--agent", "ves", "-f", tmp_path, *tiny, "-n", "10_000_000")
    [progress] = wait_until(lambda: list(tmp_path.glob("*/progress.csv")))
    wait_until(lambda: "\n2048," in progress.read_text())  # numba has compiled
    sweep.terminate()
    output = sweep.communicate()[0]
    assert (sweep.returncode, "Traceback" in output) == (128 + signal.SIGTERM, False)
    assert load_run(progress.parent).checkpoint_path.exists()


@pytest.fixture
def cluster(start, wait_until, user_package, tmp_path):
    """A Dask scheduler's address, and a function that adds a worker to it."""
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    file = tmp_path / "scheduler.json"
    start("-m", "distributed.cli.dask_scheduler", *local, "--port", 0, "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]
    worker = ["-m", "distributed.cli.dask_worker", address, *local, "--nthreads", 1, "--no-nanny"]
    return address, lambda: start(*worker, "--local-directory", tmp_path)


def test_on_dask_a_death_is_blamed_only_on_the_task_that_was_running(cluster):
    def replace_the_dead():
        while not done.is_set():
            worker = add_worker()
            while worker.poll() is None and not done.wait(0.05):
                pass

    (address, add_worker), done = cluster, threading.Event()
    killer, innocent = functools.partial(os._exit, 1), functools.partial(pow, 2, 5)
    (supervisor := threading.Thread(target=replace_the_dead)).start()
    try:
        outcomes = Workers(scheduler=address).run([killer, killer, innocent], "test")
    finally:
        done.set()
        supervisor.join()
    assert [outcome.value for outcome in outcomes] == [None, None, 32]
    assert "killed each time" in outcomes[0].error


def test_dask_gives_the_same_weights_though_a_worker_is_killed(
    vepm, tiny, cluster, finished_run, same_weights, user_package, write_module, tmp_path
):
    address, add_worker = cluster
    workers = [add_worker(), add_worker()]
    for process in workers:
        assert any("Registered to" in line for line in process.stdout)

    command = ["sweep", "--agent", "ves_me", "--scheduler", address, *tiny]
    assert vepm(*command, "--seeds", 2)[0] == 0
    first, second = find_runs([Path("runs")])
    assert same_weights(first.agent, finished_run.agent)
    assert not same_weights(first.agent, second.agent)

    write_module("beside_me", "from stable_baselines3 import A2C\nclass Mine(A2C): pass")
    own = ["--agent", "beside_me:Mine", "--env", "CartPole-v1", "-n", 10, "-f", "own"]
    assert vepm("sweep", "--scheduler", address, *own)[0] == 0

    trouble = ["--env-kwargs", "trouble:SIGKILL", f"marker:{tmp_path / 'killed'}"]
    assert vepm(*command, *user_package, *trouble)[0] == 0
    assert sorted(process.poll() or 0 for process in workers) == [-signal.SIGKILL, 0]


def test_ten_thousand_runs_get_ten_thousand_folders(vepm):
    grid = ["--hyperparams", "gamma:0.9,0.95,0.9", "eval_budgets:[0,5],[]"]
    _, out, _ = vepm("sweep", "--agent", "reg", "ves", "--seeds", "20-1269", *grid, "--dry-run")
    lines = out.splitlines()
    assert len(set(lines)) == len(lines) == 10_000
    assert (lines[0][-7:], lines[-1][-9:]) == ("_seed20", "_seed1269")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--seeds 5-2", "range such as 20-39"),
        ("--seed 3", "has no --seed: give --seeds"),
        ("--seeds 0", "count such as 10"),
        ("--seeds 999999999", "over the limit"),
        ("--seeds 60000 --agent reg", "over the limit"),
        ("--hyperparams n_timesteps:100,000", "ambiguous"),
        ("--hyperparams gamma:0.9,2", "gamma 2"),
        ("--workers 2 --scheduler tcp://127.0.0.1:1", "not allowed with"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_run(vepm, arguments, message):
    status, _, err = vepm("sweep", "--agent", "ves", *arguments.split())
    assert (status, message in err, Path("runs").exists()) == (2, True, False)
