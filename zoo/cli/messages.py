"""What `train` and `sweep` tell the user about their runs."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from zoo.reports.scores import print_scores
from zoo.reports.tables import printable
from zoo.runs.code import changes
from zoo.runs.folder import Run
from zoo.runs.placing import Placed
from zoo.runs.workers import Outcome

_MOST_NOTES = _MOST_DIFFERENCES = 3


def command_line(*words: object) -> str:
    """As this system's shell needs it typed."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([str(word) for word in words])


def print_earlier_runs(placed: Sequence[Placed], modules: Sequence[str]) -> None:
    """Name the stored runs that the user may have meant."""
    notes = [_note(run, earlier, modules) for run, earlier in placed if earlier]
    for note in notes[:_MOST_NOTES]:
        print(printable(note), flush=True)
    if len(notes) > _MOST_NOTES:
        print(f"The like holds for {len(notes) - _MOST_NOTES:,} more runs.")


def _note(run: Run, earlier: Run, modules: Sequence[str]) -> str:
    if earlier.folder == run.folder:
        return (
            f"{run.folder} has no record of your code, and is taken to be of its present version."
        )
    differences = list(earlier.config.differences(run.config).items())
    if not differences:
        edited = ", ".join(changes(earlier.code, run.code))
        return (
            f"Your code has changed since {earlier.folder} ({edited}), so this is another run. "
            "--ignore-edits goes on with that one."
        )
    shown = [f"{name} {then}, not {now}" for name, (then, now) in differences[:_MOST_DIFFERENCES]]
    packages = ["--gym-packages", *modules] if modules else []
    return (
        f"A stopped run has other settings ({'; '.join(shown)}), so this is another run. To go on "
        f"with that one: {command_line('vepm', 'train', '--run-dir', earlier.folder, *packages)}"
    )


def print_summary(run: Run, log_folder: Path) -> None:
    config, result = run.config, run.result
    print(
        f"\n{config.agent}, seed {config.seed}: {result['timesteps']:,} steps in "
        f"{result['seconds']:.0f} s. Means of {result['scores'][0]['episodes']} episodes:\n"
    )
    print_scores(result["scores"])
    print(f"\nRun:    {run.folder}")
    print(f"Curves: {command_line(_tensorboard(), '--logdir', log_folder)}")


def _tensorboard() -> str:
    """The command as it works in this shell, whether or not the virtualenv is active."""
    beside_python = shutil.which("tensorboard", path=Path(sys.executable).parent)
    is_on_path = beside_python in (None, shutil.which("tensorboard"))
    return "tensorboard" if is_on_path else str(beside_python)


def print_failures(failures: Sequence[tuple[Run, Outcome]], n_runs: int) -> None:
    """Each bug's traceback once, and then a line for each run."""
    for trace in dict.fromkeys(outcome.traceback for _, outcome in failures if outcome.traceback):
        print(trace, file=sys.stderr)
    print(f"{len(failures):,} of {n_runs:,} runs failed:", file=sys.stderr)
    for run, outcome in failures:
        print(f"  {run.folder}: {outcome.error}", file=sys.stderr)
