"""Sorting runs into groups that differ only in their seed, and naming each group."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vepm_agents.class_names import module_of
from zoo.reports.finding import AnyRun
from zoo.reports.plain_runs import PlainRun
from zoo.reports.tables import printable
from zoo.runs.folder import Run

_UNKNOWN_ENV = "unknown env"
_NEARLY_ALL = 0.9
_MOST_NAMED = 3


@dataclass(eq=False)
class Group:
    """No two groups have the same `agent`, `env` and `setting`."""

    agent: str
    env: str
    runs: list[AnyRun]
    unfinished: list[AnyRun] = field(default_factory=list)
    varied: dict[str, Any] = field(default_factory=dict)

    @property
    def setting(self) -> str:
        return " ".join(f"{name}={_as_typed(value)}" for name, value in self.varied.items())


def group_runs(runs: Sequence[AnyRun]) -> tuple[list[Group], list[str]]:
    """The groups that have a finished run, and notes on the runs that are not counted."""
    ours, copies = _our_groups([run for run in runs if isinstance(run, Run)])
    groups = ours + _plain_groups([run for run in runs if isinstance(run, PlainRun)])
    unfinished = [run for group in groups for run in group.unfinished]
    notes = [
        *left_out("unfinished", unfinished),
        *left_out("copies of a seed that is counted", copies),
    ]
    return sorted((group for group in groups if group.runs), key=_natural_order), notes


def left_out(why: str, runs: Sequence[AnyRun]) -> list[str]:
    """A note that names `runs`, or none if there are none."""
    names = [printable(str(run.folder)) for run in runs[:_MOST_NAMED]]
    more = f" and {len(runs) - len(names):,} more" if len(runs) > len(names) else ""
    return [f"Left out, {why}: {', '.join(names)}{more}."] if runs else []


def _our_groups(runs: Sequence[Run]) -> tuple[list[Group], list[Run]]:
    members, copies = {}, []
    for same_settings in _piles(runs, lambda run: run.identity):
        for part in _same_experiments(same_settings):
            seeds = _piles(sorted(part, key=lambda run: not run.finished), _seed)
            copies += [run for _, *others in seeds for run in others if run.finished]
            finished: list[AnyRun] = [run for run, *_ in seeds if run.finished]
            unfinished: list[AnyRun] = [run for run in part if not run.finished]
            members[Group(part[0].config.agent, part[0].config.env, finished, unfinished)] = part
    _name_what_varies({group: part for group, part in members.items() if group.runs})
    return list(members), copies


def _same_experiments(runs: list[Run]) -> list[list[Run]]:
    """`runs` have the same settings. If one seed gave two results, something else differed."""
    if not _disagree(runs):
        return [runs]
    parts = _piles(runs, lambda run: run.folder.absolute().parent)
    if not any(map(_disagree, parts)):
        return parts
    # Such as before_0, before_1, after_0 and after_1.
    parts = _piles(runs, lambda run: str(run.folder.absolute()).rstrip("0123456789"))
    return [[run] for run in runs] if any(map(_disagree, parts)) else parts


def _disagree(runs: list[Run]) -> bool:
    def is_copy(run: Run, of: Run) -> bool:
        untimed = [each.progress.filter(regex="^(?!time/)") for each in (run, of)]
        return run.result["scores"] == of.result["scores"] and untimed[0].equals(untimed[1])

    seeds = _piles([run for run in runs if run.finished], _seed)
    return not all(is_copy(run, first) for first, *others in seeds for run in others)


def _name_what_varies(members: Mapping[Group, list[Run]]) -> None:
    for peers in _piles(members, lambda group: group.env):
        runs = {group: members[group][0] for group in peers}
        chosen = {group: _unnested(run.config.essentials()) for group, run in runs.items()}
        of_the_task = {
            name
            for name in _differing(list(chosen.values()))
            if name.startswith(_settings_of_the_task(runs.values()))
        }
        for siblings in _piles(peers, lambda group: group.agent):
            varied = (of_the_task | _differing([chosen[group] for group in siblings])) - {"seed"}
            for group in siblings:
                every = _unnested(runs[group].config.flat())
                group.varied = {name: value for name, value in every.items() if name in varied}
        for alike in _piles(peers, lambda group: (group.agent, group.setting)):
            _name_code({group: runs[group].code for group in alike}, runs.values())
            if len(alike) > 1:
                _name_folders({group: [run.folder for run in members[group]] for group in alike})


def _settings_of_the_task(runs: Iterable[Run]) -> tuple[str, ...]:
    """Those that are named even between agents, since they can change what a score means.

    vepm's own wrappers, which have no module in their names, are part of many agents' recipes.
    """
    wrappers = [name for run in runs for each in run.config.env_wrapper for name in each]
    has_others = any(module_of(name) for name in wrappers)
    return ("env_kwargs.", "eval_env_kwargs.", *["env_wrapper"] * has_others)


def _name_code(codes: Mapping[Group, Mapping[str, str]], peers: Iterable[Run]) -> None:
    """Name each version of any of the user's modules that was edited between runs on this env."""
    versions = Counter(module for module, _ in {part for run in peers for part in run.code.items()})
    for group, code in codes.items():
        edited = [digest for module, digest in sorted(code.items()) if versions[module] > 1]
        if edited:
            group.varied["code"] = "+".join(str(digest)[:6] for digest in edited)


def _name_folders(folders: Mapping[Group, list[Path]]) -> None:
    """Tell groups of the same settings apart by where they are, which the user will recognise."""
    parents = [_common([path.absolute().parent for path in paths]) for paths in folders.values()]
    if len(set(parents)) < len(parents):
        if len({group.setting for group in folders}) == len(folders):
            return
        parents = [paths[0].absolute() for paths in folders.values()]
    for group, name in zip(folders, _short_names(parents), strict=True):
        group.varied = {"folder": name, **group.varied}


def _plain_groups(runs: Sequence[PlainRun]) -> list[Group]:
    families = _piles(runs, lambda run: (run.family, run.env))
    paths = [run.family if others else run.folder.absolute() for run, *others in families]
    groups = []
    for name, family in zip(_short_names(paths), families, strict=True):
        # Nothing marks such a run as finished, but one that stopped well before the others is not.
        longest = max(max(run.progress.index, default=1) for run in family)
        group = Group(name, family[0].env or _UNKNOWN_ENV, [])
        for run in family:
            is_finished = run.most_steps >= _NEARLY_ALL * longest
            (group.runs if is_finished else group.unfinished).append(run)
        groups.append(group)
    return groups


def _short_names(paths: Sequence[Path]) -> list[str]:
    """Absolute paths without the folders that they share, but with a word left in each."""
    for top in [_common(paths), *_common(paths).parents] if paths else ():
        names = [path.relative_to(top).as_posix() for path in paths]
        if all(name.strip("*./0123456789") for name in names):
            return names
    return list(map(str, paths))


def _common(paths: Sequence[Path]) -> Path:
    return Path(os.path.commonpath(paths))


def _unnested(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """With the settings inside a mapping named as `env_kwargs.size`."""
    named: dict[str, Any] = {}
    for name, value in settings.items():
        is_nested = isinstance(value, dict)
        named |= _unnested(value, f"{prefix}{name}.") if is_nested else {prefix + name: value}
    return named


def _differing(mappings: Sequence[Mapping[str, Any]]) -> set[str]:
    first, absent = mappings[0], object()
    names = set().union(*mappings)
    return {n for n in names if any(m.get(n, absent) != first.get(n, absent) for m in mappings)}


def _natural_order(group: Group) -> tuple[Any, ...]:
    """By name, with 64 before 128. Folders would give the order of their hashes."""
    values = group.varied.values()
    ordered = [(0, v) if isinstance(v, int | float) else (1, _as_typed(v)) for v in values]
    return group.env, group.agent, ordered


def _as_typed(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _seed(run: Run) -> int:
    return run.config.seed


def _piles[Item](items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    """The items that have the same key, in the order of their first items."""
    piles = defaultdict(list)
    for item in items:
        piles[key(item)].append(item)
    return list(piles.values())
