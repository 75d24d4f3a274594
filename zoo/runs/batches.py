"""Training a set of runs on workers."""

import functools
from collections.abc import Sequence

from zoo.runs.envs import import_gym_packages
from zoo.runs.folder import Run
from zoo.runs.workers import Workers
lazy from zoo.runs.training import train


def train_all(
    runs: Sequence[Run],
    workers: Workers,
    gym_packages: Sequence[str] = (),
    save_freq: int | None = None,
) -> list[tuple[Run, str]]:
    """Train those not yet finished, and return the ones that failed, each with its cause."""
    waiting = [run for run in runs if not run.finished]
    print(f"{len(runs):,} runs: {len(runs) - len(waiting):,} finished, {len(waiting):,} to train.")
    tasks = [
        # Workers may have another working directory.
        functools.partial(
            _train, Run(r.config, r.folder.resolve(), r.device), gym_packages, save_freq
        )
        for r in waiting
    ]
    failures = []
    for run, outcome in zip(waiting, workers.run(tasks, "training"), strict=True):
        for note in outcome.value or ():
            print(f"{run.folder}: {note}")
        if outcome.error is not None:
            failures.append((run, outcome.error))
        elif not run.finished:
            failures.append((run, "its worker wrote to a folder that this machine does not share"))
    return failures


def _train(run: Run, gym_packages: Sequence[str], save_freq: int | None) -> list[str]:
    import_gym_packages(gym_packages)
    return train(run, save_freq)
