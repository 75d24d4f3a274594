"""Which folder a run has: the one that already holds its settings and code, or else a new one.

Stored runs are recognised by what their `config.json` holds, whatever digest their name has.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig, digest
from zoo.runs.code import Code, changes, code_of, edited_since_import
from zoo.runs.folder import Run, load_run


class Placed(NamedTuple):
    run: Run
    earlier: Run | None = None
    """What the user may have meant: the run before an edit, a stopped one with other settings, or
    the run's own folder where that has no record of its code."""


def place_runs(
    configs: Sequence[RunConfig], log_folder: Path, device: str = "auto", ignore_edits: bool = False
) -> list[Placed]:
    stored = _stored_runs(log_folder, {(config.stem(), config.seed) for config in configs})
    groups = [config.group() for config in configs]
    asked = dict(zip(groups, configs, strict=True))
    codes = {group: _present_code(config) for group, config in asked.items()}
    placed = []
    for config, group in zip(configs, groups, strict=True):
        code, kin = codes[group], stored.get((config.stem(), config.seed), {})
        alike = sorted(kin.get(group, ()), key=lambda run: (run.code != code, bool(run.code)))
        if alike and (ignore_edits or not changes(alike[0].code, code)):
            own = alike[0]
            placed.append(
                Placed(
                    Run(config, own.folder, device, code), own if code and not own.code else None
                )
            )
            continue
        name = config.folder_name(code)
        if any(run.folder.name == name for runs in kin.values() for run in runs):
            name = f"{config.stem()}_{digest(config.model_dump_json() + name)}_seed{config.seed}"
        others = (run for other in kin.keys() - asked.keys() for run in kin[other])
        earlier = alike or sorted((r for r in others if r.can_resume), key=lambda r: r.folder)
        placed.append(Placed(Run(config, log_folder / name, device, code), *earlier[:1]))
    return placed


def place_in(config: RunConfig, folder: Path, device: str, ignore_edits: bool = False) -> Placed:
    """The run in a folder that the user chose, unless that holds another."""
    run = Run(config, folder, device, _present_code(config))
    run.check_folder()
    if not run.config_path.exists():
        return Placed(run)
    own = load_run(folder)
    if (edited := changes(own.code, run.code)) and not ignore_edits:
        raise InputError(
            f"{folder} was trained with other code: {', '.join(edited)} changed since. "
            "Choose another --run-dir, or add --ignore-edits to go on with this run"
        )
    return Placed(run, own if run.code and not own.code else None)


def _present_code(config: RunConfig) -> Code:
    code = code_of(config)
    if edited := edited_since_import(code):
        raise InputError(f"{edited[0]} was edited after Python imported it: restart Python")
    return code


def _stored_runs(
    log_folder: Path, wanted: set[tuple[str, int]]
) -> dict[tuple[str, int], dict[str, list[Run]]]:
    """Those of the `wanted` stems and seeds, by group. A damaged one is met when it is claimed."""
    stored: dict[tuple[str, int], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for folder in sorted(log_folder.glob("*_seed*")):
        parts = re.fullmatch(r"(.*)_[0-9a-f]{12}_seed(\d+)", folder.name)
        if parts and (parts[1], int(parts[2])) in wanted:
            with suppress(InputError):
                run = load_run(folder)
                stored[parts[1], run.config.seed][run.config.group()].append(run)
    return stored
