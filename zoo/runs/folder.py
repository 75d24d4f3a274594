"""A run: a frozen config and the folder that holds what came of it."""

import functools
import importlib.metadata
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import gymnasium as gym
lazy import pandas as pd
lazy from stable_baselines3.common.policies import BasePolicy

from vepm_agents.class_names import module_of
from vepm_agents.storage.archive import atomic_write
from vepm_agents.storage.migrations import FORMAT_VERSION, Kind, upgraded
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import find_class
from zoo.runs import envs
from zoo.runs.garbage import triton_only_for_a_gpu
from zoo.runs.stored_paths import guarded, texts_of
lazy from vepm_agents import load
lazy from vepm_agents.base.storable import StorableAgent

_PACKAGES = ("vepm", "gymnasium", "numba", "numpy", "stable-baselines3", "torch")
EVENTS_PREFIX = "events.out.tfevents"


class Saving(NamedTuple):
    freq: int | None = None  # env steps between checkpoints; by default they go by the clock
    keep_checkpoint: bool = False


class Run:
    """One agent trained on one env with one seed, and its folder. `load_run` opens one.

    Attributes:
        config: Every setting of the run.
        folder: Where its files are.
        code: A digest for each module of the user's own that it was trained with.
        best: Whether `agent` is the model that scored best, in place of the last.
    """

    def __init__(
        self,
        config: RunConfig,
        folder: Path,
        device: str = "auto",
        code: Mapping[str, str] = {},
        best: bool = False,
    ) -> None:
        if not re.fullmatch(r"cuda:\d+", device):
            check_choice("device", device, ["auto", "cpu", "cuda"])
        self.config, self.folder, self.device = config, folder, device
        self.code, self.best = dict(code), best
        self.config_path = folder / "config.json"
        self.model_path = folder / "model.zip"
        self.best_model_path = folder / "best_model.zip"
        self.checkpoint_path = folder / "checkpoint.zip"
        self.progress_path = folder / "progress.csv"
        self.result_path = folder / "result.json"

    @property
    def finished(self) -> bool:
        """Whether it was trained to its end, and so has a `result`."""
        return self.result_path.exists()

    @property
    def can_resume(self) -> bool:
        """Whether it was stopped, and has a checkpoint to go on from."""
        return self.checkpoint_path.exists() and not self.finished

    @functools.cached_property
    def identity(self) -> str:
        """A name shared by the runs whose settings and code differ only in the seed."""
        return self.config.group(self.code)

    @property
    def agent_path(self) -> Path:
        """The file that `agent` is loaded from."""
        path = self.best_model_path if self.best else self.model_path
        if path.exists():
            return path
        way_on = "open its last model instead" if self.best else "train it with --run-dir"
        raise InputError(f"{self.folder} has no {path.name}: {way_on}")

    @functools.cached_property
    def agent(self) -> StorableAgent:
        """The final agent, or an unfinished run's latest."""
        path, options = self.agent_path, own_policy(self.config)
        with triton_only_for_a_gpu():
            return guarded(texts_of(self.config), load)(path, device=self.device, **options)

    @property
    def result(self) -> dict[str, Any]:
        """The final `timesteps`, `seconds` and `scores`; the first score is on its own env."""
        result = _read_json(self.result_path, "result")
        if missing := {"timesteps", "seconds", "scores"} - result.keys():
            raise InputError(f"{self.result_path} is damaged: it has no {min(missing)}")
        return result

    @functools.cached_property
    def progress(self) -> pd.DataFrame:
        """All that was logged, one column a tag, indexed by env steps."""
        try:
            table = pd.read_csv(self.progress_path, index_col=False)
            if "step" not in table:
                raise InputError("it needs commas between its columns, and one named step")
            # As one block of numbers, on which pandas is several times faster.
            table = pd.DataFrame(table.to_numpy(float), columns=table.columns).dropna(how="all")
            return table.set_axis(pd.Index(table.pop("step").astype(int)))
        except ValueError as error:
            raise InputError(f"{self.progress_path} is damaged ({error})") from error

    def make_env(self, env_id: str | None = None, **env_kwargs: Any) -> gym.Env:
        """The run's own env, or another with the run's wrappers but not its env arguments."""
        return envs.make_env(self.config, env_id, texts_of(self.config), **env_kwargs)

    def check_folder(self) -> None:
        """Raise an InputError if the folder holds anything but this run."""
        outputs = [self.model_path, self.best_model_path, self.checkpoint_path]
        outputs += [self.progress_path, self.result_path]
        # Looked for first: a process that is starting this run writes the config before these.
        found = [*filter(Path.exists, outputs), *self.folder.glob(f"{EVENTS_PREFIX}*")]
        if self.config_path.exists():
            differences = load_run(self.folder).config.differences(self.config)
            for name, (stored, asked) in differences.items():
                raise InputError(
                    f"{self.folder} holds another run: its {name} is {stored!r}, not {asked!r}. "
                    + (
                        "To train it further, give it to --trained-agent"
                        if self.finished
                        else "To go on with it as it is, give train --run-dir and no settings"
                    )
                )
        elif found:
            raise InputError(
                f"{self.folder} is not a run, and training would replace {found[0].name}"
            )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """The sole right to write the folder, which lapses if the process dies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        marker = self.folder / ".lock"
        try:
            lock = filelock.FileLock(marker).acquire(timeout=1)
        except filelock.Timeout:
            message = f"another process is training {self.folder}"
            if marker.stat().st_size:  # where there is no flock, the file itself is the lock
                message += f", or was killed on another machine: if so, delete {marker}"
            raise InputError(message) from None
        with lock:
            self.check_folder()
            for left_by_a_kill in self.folder.glob(".*.partial"):
                left_by_a_kill.unlink()
            if not self.config_path.exists() or load_run(self.folder).code != self.code:
                versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
                settings = self.config.model_dump(mode="json")
                _write_json(self.config_path, {**settings, "code": self.code, "versions": versions})
            yield

    def finish(self, result: dict[str, Any]) -> None:
        """Store the result, which marks the run finished."""
        _write_json(self.result_path, result)


def own_policy(config: RunConfig) -> dict[str, Any]:
    """The `policy` argument, where that is a class of the user's, which no model file holds."""
    return {"policy": find_class(config.policy, BasePolicy)} if module_of(config.policy) else {}


def load_run(folder: str | os.PathLike[str], device: str = "auto", *, best: bool = False) -> Run:
    """Open a run's folder. Import the modules of your own env, wrappers or agent first.

    Args:
        folder: The folder that holds its `config.json`.
        device: Where the agent is loaded: "cpu", "cuda" or "cuda:N". "auto" is the CPU.
        best: Load the model that scored best in training, in place of the last.
    """
    path = Path(folder) / "config.json"
    if not path.is_file():
        raise InputError(f"{folder} is not a run: it has no config.json")
    stored = _read_json(path, "config")
    stored.pop("versions", None)
    if not isinstance(code := stored.pop("code", {}), dict):
        raise InputError(f"{path} is damaged: its code is {code!r}")
    try:
        config = RunConfig.parse(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Run(config, path.parent, device, code, best)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic_write(path) as file:
        text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2)
        file.write(f"{text}\n".encode())


def _read_json(path: Path, kind: Kind) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
        version = content.pop("format_version")
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged or was not written by vepm ({error})") from error
    return upgraded(kind, content, version, path)
