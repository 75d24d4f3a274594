"""Runs of plain Stable-Baselines3, known only by the logs that they leave.

Those are the CSV logger's `progress.csv`, `Monitor`'s files and `EvalCallback`'s `evaluations.npz`.
They hold no settings and no seed, so the paths must say which runs are seeds of one another.
"""

import functools
import json
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
lazy import pandas as pd

from vepm_envs.errors import InputError

_PROGRESS, _EVALUATIONS, _MONITOR = "progress.csv", "evaluations.npz", "monitor.csv"
_STEP = "time/total_timesteps"
_WINDOW = 100  # episodes, as in Stable-Baselines3's own rollout/ tags
_SCORES = ("eval/mean_reward", "rollout/ep_rew_mean")
_NUMERIC_TAGS = ("eval/", "rollout/", "time/", "train/")
_EPISODE = ["r", "l", "t"]

_OF_EVALUATION = re.compile(r"(?<![a-z])(eval(uations?)?|test)(?![a-z])", re.IGNORECASE)
_OF_TRAINING = re.compile(r"(train(ing)?|env|rank|worker|monitor)?[_-]?\d*", re.IGNORECASE)
_SEED = re.compile(r"(?<![a-z])((?:seed|run)[_=-]?)\d+(?![\d-]*\.\d|-\d)", re.IGNORECASE)
_ALGORITHMS = "a2c|ars|crossq|ddpg|dqn|maskableppo|ppo|qrdqn|recurrentppo|sac|td3|tqc|trpo"
# Stable-Baselines3 numbers the repeats of an algorithm, and its zoo those of an env.
_REPEAT = re.compile(rf"((?:{_ALGORITHMS}|.*-v\d+)[_-])\d+", re.IGNORECASE)


@dataclass
class PlainRun:
    """`folder` names the run. It is no real folder if several runs' Monitor files share one."""

    folder: Path
    files: list[Path]
    default_env: str | None = None

    @property
    def family(self) -> Path:
        """`folder` with `*` for the number of its seed: seeds of one another have the same."""
        path = self.folder.absolute()
        for level in path, path.parent, path.parent.parent:
            if (starred := _starred(level)) != level.name:
                return level.with_name(starred) / path.relative_to(level)
        return path

    @functools.cached_property
    def env(self) -> str | None:
        """The id in the Monitor files' headers, if they have one."""
        ids = {str(header.get("env_id")) for header, _ in self._monitors} - {"None"}
        return " + ".join(sorted(ids)) or self.default_env

    @functools.cached_property
    def progress(self) -> pd.DataFrame:
        """As `Run.progress`. The other files supply the tags that `progress.csv` lacks."""
        readers = {_PROGRESS: _read_progress, _EVALUATIONS: _read_evaluations}
        tables = [read(path) for name, read in readers.items() for path in self._named(name)[:1]]
        tables.append(_rollouts([episodes for _, episodes in self._monitors]))
        columns = {tag: table[tag] for table in reversed(tables) for tag in table}
        return pd.DataFrame(columns).dropna(axis=1, how="all").sort_index().rename_axis("step")

    @property
    def most_steps(self) -> int:
        """How far it may have got: the episode that each env was still playing is in no log."""
        steps = self.progress.index
        unlogged = sum(max(episodes["l"], default=0) for _, episodes in self._monitors)
        longest_gap = np.diff(steps, prepend=0).max(initial=0)
        return int(max(steps, default=0) + max(unlogged, longest_gap))

    @property
    def score_tag(self) -> str:
        """Evaluations if there were any, and otherwise the latest training episodes."""
        return next((tag for tag in _SCORES if tag in self.progress), _SCORES[-1])

    @functools.cached_property
    def _monitors(self) -> list[tuple[dict[str, Any], pd.DataFrame]]:
        return list(map(_read_monitor, self._named(_MONITOR)))

    def _named(self, ending: str) -> list[Path]:
        return [path for path in self.files if path.name.endswith(ending)]


def is_log(path: Path) -> bool:
    return path.name.endswith((_PROGRESS, _EVALUATIONS, _MONITOR))


def plain_runs(logs: Iterable[Path], default_env: str | None) -> list[PlainRun]:
    """Sort files into runs, leaving out the Monitor files of envs that were used to evaluate."""
    by_name: dict[Path, list[Path]] = defaultdict(list)
    for path in logs:
        folder = path.parent
        prefix = re.sub(rf"[._-]?({_PROGRESS}|{_EVALUATIONS}|{_MONITOR})$", "", path.name)
        names = [prefix]
        while _is_part_of_a_run(folder.name):
            names.append(folder.name)
            folder = folder.parent
        if _is_monitor(path) and any(map(_OF_EVALUATION.search, names)):
            continue
        by_name[folder if _OF_TRAINING.fullmatch(prefix) else folder / prefix].append(path)

    # Monitor files under one name of their own belong to the folder's run, if that has no others.
    n_names = Counter(name.parent for name in by_name)
    for name in [name for name in by_name if n_names[name.parent] == 1 and not name.is_dir()]:
        beside = by_name.get(name.parent)
        if beside and not any(map(_is_monitor, beside)) and all(map(_is_monitor, by_name[name])):
            beside += by_name.pop(name)
    return [PlainRun(name, files, default_env) for name, files in by_name.items()]


def _is_monitor(path: Path) -> bool:
    return path.name.endswith(_MONITOR)


def _is_part_of_a_run(folder_name: str) -> bool:
    parts = r"(monitors?|train(ing)?|eval(uations?)?|test)([_-]?(logs?|env|monitor))?"
    return bool(re.fullmatch(parts, folder_name, re.IGNORECASE))


def _starred(path: Path) -> str:
    if path.name.isdecimal():  # 0, 1 and 2 count repeats, but 64 and 128 are values of a setting.
        neighbours = (path.with_name(str(int(path.name) + step)) for step in (-1, 1))
        return "*" if any(map(Path.exists, neighbours)) else path.name
    if repeat := _REPEAT.fullmatch(path.name):
        return repeat[1] + "*"
    return _SEED.sub(r"\1*", path.name)


def _read_progress(path: Path) -> pd.DataFrame:
    if not path.stat().st_size:  # The logger has not written yet.
        return pd.DataFrame()
    with _reading(path, "progress.csv"):
        table = _read_table(path, [_STEP])
        # A callback may log text, but not under these tags.
        table = table.astype({tag: float for tag in table if tag.startswith(_NUMERIC_TAGS)})
        table = table.select_dtypes("number").dropna(subset=_STEP)
        # An evaluation has a row of its own, which may be at a rollout's step.
        return table.groupby(_running_on(table[_STEP]).astype(int)).last()


def _read_evaluations(path: Path) -> pd.DataFrame:
    tags = {
        "results": "eval/mean_reward",
        "ep_lengths": "eval/mean_ep_length",
        "successes": "eval/success_rate",
    }
    with _reading(path, "evaluations.npz"), np.load(path, allow_pickle=False) as arrays:
        means = {tag: arrays[name].mean(axis=1) for name, tag in tags.items() if name in arrays}
        steps = _running_on(pd.Series(arrays["timesteps"])).astype(int)
        return pd.DataFrame(means).groupby(steps).last()


def _read_monitor(path: Path) -> tuple[dict[str, Any], pd.DataFrame]:
    """The header, and each episode's return `r`, length `l` and time of ending `t`."""
    with _reading(path, "Monitor file"), path.open(encoding="utf-8-sig") as file:
        if not (first := file.readline()).startswith("#{"):
            raise InputError('its first line must be the header, #{"t_start": ...}')
        header = json.loads(first[1:].rstrip().rstrip(","))
        table = _read_table(file, _EPISODE).filter([*_EPISODE, "is_success"]).astype(float)
        if table["t"].tail(1).isna().any():  # A run that was killed leaves half a row.
            table = table[:-1]
        if len(bad := np.argwhere(~np.isfinite(table[_EPISODE]))):
            row, column = bad[0]
            raise InputError(f"episode {row + 1} has no finite {_EPISODE[column]}")
        return header, table.assign(t=_running_on(table["t"]) + header["t_start"])


def _read_table(source: Path | IO[str], needed: list[str]) -> pd.DataFrame:
    # pandas only warns of rows that are longer than the header, and cuts them.
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        table = pd.read_csv(source, index_col=False, skipinitialspace=True, low_memory=False)
    table = table.rename(columns=str.strip).dropna(how="all")
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"it needs commas between its columns, and one named {missing[0]}")
    return table


def _rollouts(monitors: list[pd.DataFrame]) -> pd.DataFrame:
    """The moving means over the episodes of all of a run's envs, in the order that they ended."""
    if not monitors:
        return pd.DataFrame()
    episodes = pd.concat(monitors, ignore_index=True).sort_values("t", kind="stable")
    tags = {"r": "ep_rew_mean", "l": "ep_len_mean", "is_success": "success_rate"}
    means = episodes.drop(columns="t").rolling(_WINDOW, min_periods=1).mean()
    steps = episodes["l"].cumsum().astype(int)
    return means.rename(columns=tags).add_prefix("rollout/").groupby(steps).last()


def _running_on(counter: pd.Series) -> pd.Series:
    """A count that never falls: a second `learn` starts its steps and its clock from 0."""
    before = counter.shift(fill_value=0)
    return counter + before.where(counter < before, 0).cumsum()


@contextmanager
def _reading(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (
        BadZipFile,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
        pd.errors.ParserWarning,
    ) as error:
        raise InputError(f"cannot read {path} as Stable-Baselines3's {kind}: {error}") from error
