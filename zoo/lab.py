"""What an experiment works with: workers to run on, and a report to write to."""

import functools
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from vepm_agents.storage.archive import atomic_write
from zoo.recipes.config import RunConfig
from zoo.reports.curves import save_figure
from zoo.reports.side_files import side_file
from zoo.reports.tables import markdown_row, markdown_table, write_side_csv
from zoo.runs.batches import train_all
from zoo.runs.folder import Run
from zoo.runs.placing import place_runs
from zoo.runs.workers import Workers
from zoo.statistics import Verdict, estimate

_PREFACE = """# Results

Brackets hold 95% intervals over seeds (Student's t). A claim is *held* or *not held* when the whole
interval is on one side of the stated threshold, and *unclear* otherwise.
"""
_CLAIM_TITLES = ["Claim", "Published", "Measured", "Verdict"]


class Claim(NamedTuple):
    statement: str  # with the threshold that it is judged by
    published: str
    measured: str
    verdict: Verdict


class Lab:
    def __init__(
        self, name: str, folder: Path, seeds: range, quick: bool, workers: Workers
    ) -> None:
        self.name, self.folder, self.seeds, self.quick = name, folder, seeds, quick
        self.claims: list[Claim] = []
        self._workers = workers
        self._exhibits: list[str] = []
        folder.mkdir(parents=True, exist_ok=True)

    def train[Key: Hashable](self, configs: Mapping[Key, RunConfig]) -> dict[Key, list[Run]]:
        """Each config at every seed. Experiments in one folder reuse each other's runs."""
        placed = place_runs(list(configs.values()), self.seeds, self.folder.resolve() / "runs")
        runs = {key: [run for run, _ in placed[i :: len(configs)]] for i, key in enumerate(configs)}
        distinct = {run.folder: run for group in runs.values() for run in group}
        failures = train_all(list(distinct.values()), self._workers)
        for run, outcome in failures:
            outcome.raise_error(f"{run.folder} (one of {len(failures)})")
        return runs

    def map[Value](
        self, function: Callable[..., Value], arguments: Sequence[Sequence[Any]]
    ) -> list[Value]:
        """`function(*each)` on the workers, in order. The function must be picklable."""
        tasks = [functools.partial(function, *each) for each in arguments]
        outcomes = self._workers.run(tasks, "measuring")
        for outcome in outcomes:
            outcome.raise_error(f"a measurement of {self.name}")
        return [outcome.value for outcome in outcomes]

    def add_figure(self, name: str, figure: Figure, data: pd.DataFrame, caption: str) -> None:
        """Writes `name.png`, and the `data` that it draws as `name.csv`."""
        png, csv = save_figure(figure, data, self.folder / f"{name}.png", is_named=False)
        self._exhibits.append(f"![{name}]({png.name})\n\n{caption} Data: [{csv.name}]({csv.name}).")

    def add_table(self, name: str, table: pd.DataFrame, data: pd.DataFrame, caption: str) -> None:
        """Shows `table`, whose cells may be `Estimate`s, and writes the `data` behind it as CSV."""
        csv = write_side_csv(data, self.folder / f"{name}.csv")
        markdown = markdown_table(list(table.columns), table.itertuples(index=False))
        self._exhibits.append(f"{caption} Data: [{csv.name}]({csv.name}).\n\n{markdown}")

    def add_estimates(
        self, name: str, keys: Sequence[str], by_seed: Mapping[Any, pd.DataFrame], caption: str
    ) -> None:
        """A table with a row for each tuple of `keys` in `by_seed`, whose frames are by seed."""
        rows = [
            dict(zip(keys, key, strict=True)) | {title: estimate(values[title]) for title in values}
            for key, values in by_seed.items()
        ]
        data = pd.concat(by_seed, names=[*keys, "seed"]).reset_index()
        self.add_table(name, pd.DataFrame(rows), data, caption)

    def write_report(self, description: str) -> Path:
        """Replace this experiment's section of `report.md`, and keep all the others."""
        first, last = self.seeds[0], self.seeds[-1]
        seeds = f"Seeds {first} to {last}." if first < last else f"One run, seed {first}."
        if self.quick:
            seeds += " **A `--quick` run: it shows that the code works, and nothing else.**"
        claims = markdown_table(_CLAIM_TITLES, self.claims)
        parts = [f"## {self.name}", description.strip(), seeds, claims, *self._exhibits]

        titles = markdown_row(_CLAIM_TITLES).encode()
        path = side_file(self.folder / "report.md", lambda earlier: titles in earlier)
        earlier = path.read_text(encoding="utf-8") if path.exists() else _PREFACE
        preface, *sections = re.split(r"^(?=## )", earlier, flags=re.MULTILINE)
        headings = [section.partition("\n")[0] for section in sections]
        place = headings.index(parts[0]) if parts[0] in headings else len(sections)
        sections[place : place + 1] = ["\n\n".join(parts)]
        with atomic_write(path) as file:
            text = "\n\n".join(part.strip() for part in [preface, *sections])
            file.write(f"{text}\n".encode())
        return path
