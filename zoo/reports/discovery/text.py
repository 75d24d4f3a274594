"""Findings for the terminal, and as JSON."""

import dataclasses
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from vepm_agents.data.description import column_kinds
from zoo.reports.discovery.findings import Findings
from zoo.reports.tables import print_table, printable

_MOST_DROPPED_LISTED = 24


def print_findings(findings: Findings, savings: Sequence[str] = ()) -> None:
    print(textwrap.fill(findings.summary, 100), end="\n\n")
    listed = {*findings.kept, *(v.name for v in findings.strongest_dropped(_MOST_DROPPED_LISTED))}
    print_table(
        ["feature", "values", "kept", findings.measure, "why"],
        (
            [name, size, "yes" if kept else "no", evidence, why]
            for name, size, kept, evidence, why in findings.verdicts
            if name in listed
        ),
    )
    if n_more := len(findings.verdicts) - len(listed):
        print(f"and {n_more:,} more that are not kept")
    if savings:
        print("", *savings, sep="\n")
    if findings.doubts:
        print("\nNot conclusive:")
        for doubt in findings.doubts:
            print(
                textwrap.fill(printable(doubt), 100, initial_indent="  ", subsequent_indent="    ")
            )
    elif findings.log is not None:
        print("\nConclusive: the data raises no doubt.")


def as_json(findings: Findings) -> dict[str, Any]:
    """Plain values. `all_features` is for matching the features with an env's by position."""
    log, found, verdicts = findings.log, findings.found, findings.verdicts
    answer = {
        "features": findings.kept,
        "conclusive": not findings.doubts,
        "doubts": list(findings.doubts),
        "all_features": [f.name for f in (verdicts if log is None else log.coder.all_features)],
        "reasons": {v.name: v.why for v in verdicts if v.kept},
        "scores" if found else "loss_without": {
            v.name: v.evidence
            for v in verdicts
            if v.evidence is not None and math.isfinite(v.evidence)
        },
        "graph": dataclasses.asdict(findings.graph),
    }
    if log is None or found is None:
        return answer
    return answer | {
        "threshold": found.threshold,
        "scope": dataclasses.asdict(found.scope),
        "stand_ins": found.stand_ins,
        "followed": found.followed,
        "leaks": found.leaks,
        "transitions": len(log),
        "columns": dict(column_kinds(log)),
        "notes": list(log.notes),
    }
