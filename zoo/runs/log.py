"""A run's `progress.csv` and TensorBoard events.

The rows live in the checkpoint. Resuming writes both files anew from them, so steps that were
logged after the checkpoint, and are about to be taken again, never show twice.
"""

import csv
import io
import json
import numbers
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import Image, KVWriter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from vepm_agents.storage.archive import Tree, atomic_write
from zoo.runs.folder import EVENTS_PREFIX, Run

_SECONDS_FOR_A_LOCKED_TABLE = 60


class RunLog(KVWriter):
    def __init__(self, run: Run, metrics: Sequence[str], rows: Sequence[Tree] = ()) -> None:
        """`metrics` are the tags to show beside the settings in TensorBoard's HParams tab."""
        self._run, self.rows = run, list(rows)
        self._tags: set[str] = set()
        self._n_in_table = 0
        for stale in run.folder.glob(f"{EVENTS_PREFIX}*"):
            stale.unlink()
        self._events_path = run.folder / f"{EVENTS_PREFIX}.{time.time_ns()}.vepm"

        settings = run.config.flat()
        plain = {
            k: v if isinstance(v, str | int | float) else json.dumps(v) for k, v in settings.items()
        }
        # Indented text is a Markdown code block, so users' names are shown as they are.
        text = "\n".join(f"    {name}: {json.dumps(value)}" for name, value in settings.items())
        summaries = [
            summary.text("settings", text),
            *summary.hparams(plain, dict.fromkeys(metrics)),
        ]
        now = time.time()
        self._add_events([Event(wall_time=now, file_version="brain.Event:2")])
        self._add_events([Event(wall_time=now, summary=part) for part in summaries])
        self._publish(self.rows)

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        scalars = {k: float(v) for k, v in key_values.items() if isinstance(v, numbers.Real)}
        hidden = [tag for tag in scalars if "tensorboard" in key_excluded[tag]]
        grey = (k for k, v in key_values.items() if isinstance(v, Image) and v.dataformats == "HW")
        self.rows.append(new_row(step, scalars, hidden, {k: key_values[k].image for k in grey}))
        self._publish(self.rows[-1:])

    def close(self) -> None:
        """Make the table whole, waiting a while for a program that has it open."""
        for _ in range(_SECONDS_FOR_A_LOCKED_TABLE):
            with suppress(PermissionError):
                return self._update_table()
            time.sleep(1)
        self._update_table()

    def _publish(self, new_rows: Sequence[Tree]) -> None:
        self._add_events(
            [
                Event(wall_time=row["time"], step=row["step"], summary=part)
                for row in new_rows
                for part in _summaries(row)
            ]
        )
        with suppress(PermissionError):  # Windows, while a spreadsheet has it open: catch up later
            self._update_table()

    def _update_table(self) -> None:
        """Append the rows that it lacks. Only a new column makes it be written anew."""
        path, missing = self._run.progress_path, self.rows[self._n_in_table :]
        tags = self._tags.union(*(row["scalars"] for row in missing))
        anew = tags != self._tags or not self._n_in_table or not path.exists()
        text = io.StringIO()
        table = csv.DictWriter(text, ["step", *sorted(tags)], lineterminator="\n")
        if anew:
            table.writeheader()
        table.writerows(
            {"step": r["step"], **r["scalars"]} for r in (self.rows if anew else missing)
        )
        if anew:
            with atomic_write(path) as file:
                file.write(text.getvalue().encode())
        else:
            _append(path, text.getvalue().encode())
        self._tags, self._n_in_table = tags, len(self.rows)

    def _add_events(self, events: Sequence[Event]) -> None:
        records = io.BytesIO()
        for event in events:
            RecordWriter(records).write(event.SerializeToString())
        _append(self._events_path, records.getvalue())


def new_row(
    step: int, scalars: dict[str, float], hidden: Sequence[str] = (), images: Tree | None = None
) -> Tree:
    """`hidden` scalars stay out of TensorBoard; `images` are grey, (H, W)."""
    shown = {"scalars": scalars, "hidden": list(hidden), "images": images or {}}
    return {"step": step, "time": time.time(), **shown}


def _append(path: Path, content: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(content)
    except OSError as error:  # a full disk does not name the file
        raise OSError(error.errno, error.strerror, str(path)) from error


def _summaries(row: Tree) -> Iterator[Any]:
    for tag, value in row["scalars"].items():
        if tag not in row["hidden"]:
            yield summary.scalar(tag, value)
    for tag, image in row["images"].items():
        yield summary.image(tag, image, dataformats="HW")
