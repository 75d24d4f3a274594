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
from typing import Any

from stable_baselines3.common.logger import Image, KVWriter
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from vepm_agents.storage.archive import Tree, atomic_write
from zoo.runs.folder import EVENTS_PREFIX, Run


class RunLog(KVWriter):
    def __init__(self, run: Run, metrics: Sequence[str], rows: Sequence[Tree] = ()) -> None:
        """`metrics` are the tags to show beside the settings in TensorBoard's HParams tab."""
        self._run, self.rows = run, list(rows)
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
        self._append([Event(wall_time=now, file_version="brain.Event:2")])
        self._append([Event(wall_time=now, summary=part) for part in summaries])
        self._publish(self.rows)

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        scalars = {k: float(v) for k, v in key_values.items() if isinstance(v, numbers.Real)}
        hidden = [tag for tag in scalars if "tensorboard" in key_excluded[tag]]
        images = {k: v.image for k, v in key_values.items() if isinstance(v, Image)}  # grey, (H, W)
        row = {"step": step, "time": time.time(), "scalars": scalars, "hidden": hidden}
        self.rows.append(row | {"images": images})
        self._publish(self.rows[-1:])

    def close(self) -> None:
        """No file stays open between writes."""

    def _publish(self, new_rows: Sequence[Tree]) -> None:
        self._append(
            [
                Event(wall_time=row["time"], step=row["step"], summary=part)
                for row in new_rows
                for part in _summaries(row)
            ]
        )
        tags = sorted({tag for row in self.rows for tag in row["scalars"]})
        text = io.StringIO()
        table = csv.DictWriter(text, ["step", *tags], lineterminator="\n")
        table.writeheader()
        table.writerows({"step": row["step"], **row["scalars"]} for row in self.rows)
        with atomic_write(self._run.progress_path) as file:
            file.write(text.getvalue().encode())

    def _append(self, events: Sequence[Event]) -> None:
        try:
            with self._events_path.open("ab") as file:
                for event in events:
                    RecordWriter(file).write(event.SerializeToString())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._events_path)) from error


def _summaries(row: Tree) -> Iterator[Any]:
    for tag, value in row["scalars"].items():
        if tag not in row["hidden"]:
            yield summary.scalar(tag, value)
    for tag, image in row.get("images", {}).items():
        yield summary.image(tag, image, dataformats="HW")
