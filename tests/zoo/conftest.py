import functools
import importlib
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import pytest

from zoo import load_run
from zoo.__main__ import main
from zoo.runs.envs import make_vector_env
from zoo.runs.log import RunLog
from zoo.runs.workers import Outcome, Workers

TINY = [
    *("-n", "1920", "--hyperparams", "learning_starts:256", "n_envs:16", "batch_size:16"),
    *("eval_freq:1024", "n_eval_episodes:1", "n_final_episodes:2"),
]

USER_ENVS = """
import os
import signal
from pathlib import Path

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv


class Pole(CartPoleEnv):
    def __init__(self, trouble=None, marker=None):
        super().__init__()
        self.trouble, self.marker, self.steps = trouble, marker and Path(marker), 0

    def step(self, action):
        self.steps += 1
        if self.trouble and self.steps == 90 and not (self.marker and self.marker.exists()):
            if self.marker:
                self.marker.touch()
            if self.trouble == "raise":
                raise RuntimeError("the pole broke")
            os.kill(os.getpid(), getattr(signal, self.trouble))
        return super().step(action)


gym.register("Pole-v0", Pole, max_episode_steps=20)
"""


CORRIDOR = """
import gymnasium as gym


class Corridor(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return 0, {}

    def step(self, action):
        self.position = max(self.position + (1 if action else -1), 0)
        arrived = self.position == 3
        return self.position, self.pay * arrived, arrived, False, {}


gym.register("Hall-v0", Corridor, max_episode_steps=8)
"""


@pytest.fixture
def write_module(vepm, monkeypatch):
    """Writes a module in the current folder, which is then as new to Python as after a restart."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names, registered = set(), set(gym.registry)

    def forget():
        for name in names:
            sys.modules.pop(name, None)
        for env_id in [env_id for env_id in gym.registry.keys() - registered if "Hall" in env_id]:
            del gym.registry[env_id]

    def write(name, source):
        Path(f"{name}.py").write_text(source)
        names.add(name)
        forget()
        importlib.invalidate_caches()

    yield write
    forget()


@pytest.fixture
def corridor(write_module):
    """Writes `hall.py`, an env that pays for three steps right, with any (old, new) edits."""

    def write(*edits):
        source = CORRIDOR
        for old, new in edits:
            assert old in source
            source = source.replace(old, new)
        write_module("hall", source)

    write()
    return write


@pytest.fixture(scope="session")
def on_corridor():
    """Flags for a run of a tenth of a second on it. Hyperparameters may follow them."""
    return ["--agent", "qvi", "--env", "hall:Hall-v0", "-n", 400, "-params", "n_final_episodes:2"]


@pytest.fixture
def stop_at(monkeypatch):
    """Sends this process a signal when the run has logged a step."""

    def arrange(step, number):
        write = RunLog.write

        def write_then_signal(log, *arguments):
            write(log, *arguments)
            if arguments[-1] >= step:
                monkeypatch.setattr(RunLog, "write", write)
                signal.raise_signal(number)

        monkeypatch.setattr(RunLog, "write", write_then_signal)

    return arrange


@pytest.fixture(scope="session")
def tiny():
    """Flags for a run of about a second. More hyperparameters may follow them."""
    return TINY


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    assert main(["train", "--agent", "ves_me", "--run-dir", str(folder), *TINY]) == 0
    return load_run(folder)


@pytest.fixture
def vepm(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder: (exit status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run


@pytest.fixture
def cheap_experiments(monkeypatch):
    """Does the workers' tasks in this process, and ends evaluation episodes after three steps.

    Starting workers, and watching untrained agents wander, is most of a `--quick` experiment.
    """

    def run(_workers, tasks, _title):
        return [Outcome(pickle.loads(pickle.dumps(task))()) for task in tasks]

    monkeypatch.setattr(Workers, "run", run)
    brief = functools.partial(make_vector_env, max_episode_steps=3)
    monkeypatch.setattr("zoo.runs.scoring.make_vector_env", brief)


@pytest.fixture(scope="session")
def user_package(tmp_path_factory):
    """Makes `user_envs` importable, here and in child processes. It registers `Pole-v0`."""
    folder = tmp_path_factory.mktemp("package")
    (folder / "user_envs.py").write_text(USER_ENVS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", str(folder), prepend=":")
        yield ["--gym-packages", "user_envs", "--env", "Pole-v0"]


@pytest.fixture
def start():
    """Starts `python ARGUMENTS`, and ends it after the test if it is still running."""
    processes = []

    def launch(*arguments):
        command = [sys.executable, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        processes.append(subprocess.Popen(command, text=True, **pipes))
        return processes[-1]

    yield launch
    for process in reversed(processes):
        process.kill()
        process.wait()
        process.stdout.close()


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.01)
        return value

    return wait
