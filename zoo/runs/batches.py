"""Training a set of runs on workers."""

import functools
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vepm_envs.errors import InputError
from zoo.recipes.imports import import_gym_packages
from zoo.runs.code import SCRIPT, changes, code_of
from zoo.runs.folder import Run, Saving
from zoo.runs.workers import Outcome, Workers
lazy from zoo.runs.training import train

_NOT_SHARED = Outcome(error="its worker wrote to a folder that this machine does not share")


def train_all(
    runs: Sequence[Run],
    workers: Workers,
    modules: Sequence[str] = (),
    saving: Saving = Saving(),  # noqa: B008
) -> list[tuple[Run, Outcome]]:
    """Train those not yet finished, and return the ones that failed. Workers import `modules`."""
    waiting = [run for run in runs if not run.finished]
    print(f"{len(runs):,} runs: {len(runs) - len(waiting):,} finished, {len(waiting):,} to train.")
    # Workers may have another working directory.
    elsewhere = [Run(run.config, run.folder.resolve(), run.device, run.code) for run in waiting]
    tasks = [functools.partial(_train, run, modules, str(Path.cwd()), saving) for run in elsewhere]
    outcomes = workers.run(tasks, "training")
    # NFS remembers that a file was missing, until the folder that would hold it is opened.
    for folder in [*{run.folder.parent for run in waiting}, *(run.folder for run in waiting)]:
        with suppress(OSError):
            os.scandir(folder).close()
    failures = []
    for run, outcome in zip(waiting, outcomes, strict=True):
        for note in outcome.value or ():
            print(f"{run.folder}: {note}")
        if outcome.error or not run.finished:
            failures.append((run, outcome if outcome.error else _NOT_SHARED))
    return failures


def _train(run: Run, modules: Sequence[str], home: str, saving: Saving) -> list[str]:
    import_gym_packages(modules, home)
    if edited := [name for name in changes(run.code, code_of(run.config)) if name != SCRIPT]:
        raise InputError(
            f"its worker has another version of {', '.join(edited)}: repeat the command, and on a "
            "cluster restart the workers first"
        )
    return train(run, saving)
