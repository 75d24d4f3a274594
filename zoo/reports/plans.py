"""A plan for the terminal, as JSON, and as the first sections of discovery's page."""

import textwrap
from pathlib import Path
from typing import Any

import pandas as pd

from vepm_agents.data.transitions import Transitions
from vepm_agents.offline import Estimate, Plan
from vepm_agents.offline.description import CAVEAT, headline, meaning, spelt, worth_rows
from zoo.reports.tables import print_table, printable
lazy from zoo.reports.discovery.findings import from_found
lazy from zoo.reports.discovery.page import Section
lazy from zoo.reports.discovery.report import write_report

# A longer policy is shown by its largest changes.
_MOST_PRINTED, _CHANGES_PRINTED, _MOST_ON_PAGE = 40, 10, 200
_KEY = (
    "Tried is how often the log took the plan's action there. The advantage is what the model "
    "expects from taking it once, in place of the logged actions. It comes from the steps that "
    "chose the action, so trust the gain above any one row."
)


def print_plan(plan: Plan) -> None:
    _print_wrapped(headline(plan.table(), plan.features))
    caption, header, rows = _policy(plan, _MOST_PRINTED, _CHANGES_PRINTED)
    if rows:
        print_table(header, rows)
        print()
        _print_wrapped(caption)
    print_table(["", "mean [95% interval]"], worth_rows(plan.value, plan.logged_value, plan.gain))
    print()
    for text in (meaning(plan.gamma), *(f"Doubt: {doubt}." for doubt in plan.doubts), CAVEAT):
        _print_wrapped(text)


def plan_as_json(plan: Plan) -> dict[str, Any]:
    """Plain values, with a row of `policy` for each row of the plan's table."""
    table = plan.table()
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    return {
        "features": plan.features,
        "actions": plan.actions,
        "gamma": plan.gamma,
        **{name: getattr(plan, name)._asdict() for name in ("value", "logged_value", "gain")},
        "changed": bool(table["action"].notna().any()),
        "doubts": plan.doubts,
        "caveat": CAVEAT,
        "policy": [
            {"where": dict(zip(plan.features, where, strict=True))} | row
            for where, row in zip(_situations(plan, table), rows, strict=True)
        ],
    }


def write_plan_report(path: Path, plan: Plan, log: Transitions) -> None:
    assert plan.found is not None
    found = plan.found
    opening = [headline(plan.table(), plan.features), meaning(plan.gamma)]
    if followed := [name for name in plan.features if name not in found.features]:
        opening.append(
            f"Nothing was seen to depend on {', '.join(followed)}. The plan keeps what the logged "
            "actions followed all the same, or a weak effect of it would be credited to them."
        )
    caption, header, rows = _policy(plan, _MOST_ON_PAGE, _MOST_ON_PAGE)
    doubts = [doubt for doubt in plan.doubts if doubt not in found.doubts]
    sections = [
        Section(
            "What the plan is worth",
            opening,
            (["", "Mean [95% interval]"], worth_rows(plan.value, plan.logged_value, plan.gain)),
        ),
        Section("Before you rely on it", [CAVEAT], items=doubts),
        Section("The policy", [caption], (header, rows) if rows else None),
    ]
    write_report(path, from_found(log.select(found.scores), found), sections, "A plan from a log")


def _policy(plan: Plan, most: int, n_changes: int) -> tuple[str, list[str], list[list[Any]]]:
    """A caption, a header and rows."""
    table = plan.table()
    has_changes = table["action"].notna().any()
    caption = _KEY if has_changes else "Actions are drawn as often as the log took them."
    if len(table) > most:
        gains = (table["steps"] * table["advantage"]).reset_index(drop=True)
        table = table.iloc[gains.dropna().nlargest(n_changes).index]
        if has_changes:
            caption = f"These are the {len(table)} changes that gain most. {caption}"
        caption += " --json lists every situation."
    changes = table[["advantage", "low", "high"]].dropna().itertuples(index=False)
    evidence = iter(spelt([Estimate(*change) for change in changes]))
    rows = [
        [*where, row.steps, row.logged]
        + (
            ["as logged", None, ""]
            if row.action is None
            else [str(row.action), row.tried, next(evidence)]
        )
        for where, row in zip(_situations(plan, table), table.itertuples(), strict=True)
    ]
    return caption, [*plan.features, "steps", "logged", "plan", "tried", "advantage"], rows


def _situations(plan: Plan, table: pd.DataFrame) -> list[tuple[str, ...]]:
    return list(table.index) if plan.features else [()] * len(table)


def _print_wrapped(text: str) -> None:
    print(textwrap.fill(printable(text), 100, break_on_hyphens=False), end="\n\n")
