"""Which folder a run has: the one that already holds its settings and code, or else a new one.

Stored runs are recognised by what their `config.json` holds, whatever digest their name has.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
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
    configs: Sequence[RunConfig],
    seeds: Sequence[int],
    log_folder: Path,
    device: str = "auto",
    ignore_edits: bool = False,
) -> list[Placed]:
    """Each config at each seed, seeds outermost."""
    stored = _stored_runs(log_folder, {config.stem() for config in configs}, set(seeds))
    asked = {config.group() for config in configs}

    def at_each_seed(config: RunConfig) -> Iterator[Placed]:
        code = _present_code(config)
        stem, group, identity = config.stem(), config.group(), config.group(code)
        for seed in seeds:
            kin, seeded = stored.get((stem, seed), {}), config.model_copy(update={"seed": seed})
            alike = sorted(kin.get(group, ()), key=lambda run: (run.code != code, bool(run.code)))
            if alike and (ignore_edits or not changes(alike[0].code, code)):
                yield _as_stored(Run(seeded, alike[0].folder, device, code), alike[0])
                continue
            name = f"{identity}_seed{seed}"
            # Defaults are no part of a name, so a run with an earlier default may have this one.
            if any(run.folder.name == name for runs in kin.values() for run in runs):
                name = (
                    f"{stem}_{digest(json.dumps([config.flat() | {'seed': 0}, code]))}_seed{seed}"
                )
            stopped = [run for other in kin if other not in asked for run in kin[other]]
            earlier = alike or [run for run in stopped if run.can_resume]
            yield Placed(Run(seeded, log_folder / name, device, code), *earlier[:1])

    return [each for at_seed in zip(*map(at_each_seed, configs), strict=True) for each in at_seed]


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
    return _as_stored(run, own)


def _as_stored(run: Run, stored: Run) -> Placed:
    return Placed(run, stored if run.code and not stored.code else None)


def _present_code(config: RunConfig) -> Code:
    code = code_of(config)
    if edited := edited_since_import(code):
        raise InputError(f"{edited[0]} was edited after Python imported it: restart Python")
    return code


def _stored_runs(
    log_folder: Path, stems: set[str], seeds: set[int]
) -> dict[tuple[str, int], dict[str, list[Run]]]:
    """Those of these stems and seeds, by group. A damaged one is met when it is claimed."""
    stored: dict[tuple[str, int], dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for folder in sorted(log_folder.glob("*_seed*")):
        parts = re.fullmatch(r"(.*)_[0-9a-f]{12}_seed(\d+)", folder.name)
        if parts and parts[1] in stems and int(parts[2]) in seeds:
            with suppress(InputError):
                run = load_run(folder)
                stored[parts[1], run.config.seed][run.config.group()].append(run)
    return stored
