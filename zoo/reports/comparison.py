"""The table of final scores: one row for each group of seeds, best first on each env."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from zoo.reports import tables
from zoo.reports.finding import AnyRun
from zoo.reports.groups import Group, group_runs, left_out
from zoo.reports.plain_runs import PlainRun
from zoo.statistics import ENOUGH_SEEDS, Estimate, bootstrap, interquartile_mean

_LOWER_IS_BETTER = ("steps_to_goal", "loss", "error", "seconds", "elapsed")
_TRAINING = "rollout/ep_rew_mean"


class Row(NamedTuple):
    group: Group
    seeds: int
    steps: int
    mean: Estimate
    iqm: Estimate
    tag: str


class Comparison:
    """The last value of `tag` in each run; by default its final return."""

    def __init__(self, runs: Sequence[AnyRun], tag: str | None = None) -> None:
        groups, self.notes = group_runs(runs)
        self.rows: list[Row] = []
        self._tag, unscored = tag, []
        for group in groups:
            own_tag = tag or _return_tag(group)
            finals = [(run, _final(run, own_tag, tag is None)) for run in group.runs]
            unscored += [run for run, final in finals if final is None]
            if scored := [final for _, final in finals if final is not None]:
                steps, values = zip(*scored, strict=True)
                estimates = bootstrap(values), bootstrap(values, interquartile_mean)
                self.rows.append(Row(group, len(values), min(steps), *estimates, own_tag))
        sign = 1 if tag and any(word in tag for word in _LOWER_IS_BETTER) else -1
        self.rows.sort(key=lambda row: (row.group.env, sign * row.mean.mean, sign * row.iqm.mean))
        self.notes += left_out(f"no finite {tag or 'score'}", unscored) + self._cautions()

    def print(self) -> None:
        if self.rows:
            print(self._caption())
            tables.print_table(*self._shown())
        for note in self.notes:
            print(note)

    def write(self, path: Path) -> None:
        """In the format that `path` ends in: `.csv`, `.md` or `.tex`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix.lower() == ".csv":
            return tables.write_csv(self._numbers(), path)
        write = tables.write_markdown if path.suffix.lower() == ".md" else tables.write_latex
        write(*self._shown(), [self._caption(), *self.notes], path)

    def _caption(self) -> str:
        return (
            f"Final {tables.printable(self._tag or 'return')}: mean and interquartile mean (IQM) "
            "over seeds, with 95% bootstrap intervals."
        )

    def _cautions(self) -> list[str]:
        counts, cautions = {row.seeds for row in self.rows}, []
        if 1 in counts:
            cautions.append("One seed gives no interval, and its place may be luck.")
        if counts & set(range(2, ENOUGH_SEEDS)):
            cautions.append(
                f"With under {ENOUGH_SEEDS} seeds the brackets hold only the lowest and highest "
                "score, which fall short of a 95% interval."
            )
        return cautions

    def _shown(self) -> tuple[list[str], list[list[Any]]]:
        """Titles and rows, without the columns that would say nothing."""
        rows = self.rows
        largest = {row.group.env: 0.0 for row in rows}
        for row in rows:
            largest[row.group.env] = max(largest[row.group.env], abs(row.mean.mean))
        specs = [_number_format(largest[row.group.env]) for row in rows]
        columns: dict[str, list[Any]] = {
            "env": [row.group.env for row in rows],
            "agent": [row.group.agent for row in rows],
            "setting": [row.group.setting for row in rows],
            "steps": [tables.Numbers(f"{row.steps:,}") for row in rows],
            "seeds": [row.seeds for row in rows],
            "unfinished": [len(row.group.unfinished) for row in rows],
            "mean": [tables.Numbers(format(r.mean, s)) for r, s in zip(rows, specs, strict=True)],
            "IQM": [tables.Numbers(format(r.iqm, s)) for r, s in zip(rows, specs, strict=True)],
        }
        if not self._tag and any(row.tag == _TRAINING for row in rows):
            columns["episodes"] = ["training" if r.tag == _TRAINING else "evaluation" for r in rows]
        columns = {title: cells for title, cells in columns.items() if any(cells)}
        return list(columns), list(map(list, zip(*columns.values(), strict=True)))

    def _numbers(self) -> pd.DataFrame:
        titles = ["env", "agent", "setting", "steps", "seeds", "unfinished"]
        titles += [name + end for name in ("mean", "iqm") for end in ("", "_low", "_high")]
        rows = [
            [g.env, g.agent, g.setting, steps, seeds, len(g.unfinished), *mean, *iqm, tag]
            for g, seeds, steps, mean, iqm, tag in self.rows
        ]
        return pd.DataFrame(rows, columns=[*titles, "tag"])


def _return_tag(group: Group) -> str:
    """Seeds are scored alike: by their training episodes, unless all were evaluated."""
    tags = {run.score_tag for run in group.runs if isinstance(run, PlainRun)}
    return _TRAINING if _TRAINING in tags else "eval/mean_reward"


def _final(run: AnyRun, tag: str, is_return: bool) -> tuple[int, float] | None:
    """The step of the last measurement, and its value."""
    if is_return and not isinstance(run, PlainRun):
        step, value = run.result["timesteps"], run.result["scores"][0]["mean_return"]
    elif tag in run.progress and len(logged := run.progress[tag].dropna()):
        step, value = logged.index[-1], logged.iloc[-1]
    else:
        return None
    return (int(step), float(value)) if math.isfinite(value) else None


def _number_format(largest: float) -> str:
    """At least three digits of the largest number."""
    return f".{max(1, 2 - math.floor(math.log10(largest or 1)))}f"
