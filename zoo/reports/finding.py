"""Finding the runs below the paths that a user names: vepm's, and plain Stable-Baselines3's."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError
from zoo.reports.plain_runs import PlainRun, is_log, plain_runs
from zoo.runs.folder import Run, load_run

type AnyRun = Run | PlainRun


def find_runs(paths: Iterable[Path], default_env: str | None = None) -> list[AnyRun]:
    """Each run once, however many of the paths lead to it.

    `default_env` is the env of the plain runs whose logs name none.
    """
    ours: dict[Path, Path] = {}
    logs: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no run in {path}: it does not exist")
        files = [path] if path.is_file() else list(_files_below(path))
        folders = set(filter(_holds_our_run, {file.parent for file in files}))
        plain = [file for file in files if is_log(file) and folders.isdisjoint(file.parents)]
        if not (folders or plain):
            raise InputError(
                f"there is no run in {path}: neither vepm's config.json, nor Stable-Baselines3's "
                "progress.csv, *monitor.csv or evaluations.npz"
            )
        ours |= {folder.resolve(): folder for folder in sorted(folders)}
        logs |= {file.resolve(): file for file in plain}
    return [*map(load_run, ours.values()), *plain_runs(logs.values(), default_env)]


def check_tags(tags: Iterable[str], runs: Sequence[AnyRun]) -> None:
    """Refuse a tag that no run has logged. A run that has only just begun may have no log."""
    for tag in tags:
        logs = [run.progress for run in runs if isinstance(run, PlainRun) or run.finished]
        if logs:
            check_choice("tag", tag, sorted(set().union(*logs)))


def _files_below(top: Path) -> Iterator[Path]:
    """Through links too, as people gather runs by linking them."""
    seen = set()
    for folder, folders, files in top.walk(follow_symlinks=True):
        if folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (folder / name for name in sorted(files) if not name.startswith("."))


def _holds_our_run(folder: Path) -> bool:
    """Other programs write a config.json too. A damaged one of ours is known by its neighbour."""
    config, progress = folder / "config.json", folder / "progress.csv"
    if not config.is_file():
        return False
    if b'"format_version"' in config.read_bytes():
        return True
    return progress.is_file() and progress.read_bytes().startswith(b"step,")
