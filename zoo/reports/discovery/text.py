"""Findings as text."""

import textwrap
from fractions import Fraction

from vepm_envs.mdp.limits import spell_count
from zoo.reports.discovery.findings import Findings, Planning
from zoo.reports.tables import print_table, printable


def print_findings(findings: Findings) -> None:
    print(textwrap.fill(findings.summary, 100), end="\n\n")
    print_table(
        ["feature", "values", "kept", findings.measure, "why"],
        (
            [name, size, "yes" if kept else "no", evidence, why]
            for name, size, kept, evidence, why in findings.features
        ),
    )
    full, kept = findings.with_all, findings.with_kept
    print(f"\nPlanning in {findings.planned_in}:")
    print(f"  all features:  {_describe(full)}")
    gains = f"{spell_count(round(Fraction(full.states, kept.states)))} times smaller"
    if full.seconds and kept.seconds:
        gains += f", {full.seconds / kept.seconds:.3g} times as fast"
    print(f"  kept features: {_describe(kept)}" + f" ({gains})" * (2 * kept.states <= full.states))
    if findings.caveat:
        print(f"  {findings.caveat}")
    if findings.doubts:
        print("\nThe data may be too thin to tell:")
        for doubt in findings.doubts:
            print(f"  {printable(doubt)}")


def _describe(planning: Planning) -> str:
    states, seconds = planning
    timing = "too large to time" if seconds is None else f"{1000 * seconds:,.2f} ms"
    return f"{spell_count(states)} state{'s' * (states > 1)}, {timing}"
