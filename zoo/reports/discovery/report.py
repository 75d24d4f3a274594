"""Findings as a page for someone who has not seen the data, and does not know vepm."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from vepm_agents.data.description import column_kinds, headline
from zoo.reports.discovery.dependences import dependences, pictures
from zoo.reports.discovery.drawing import graph_figure
from zoo.reports.discovery.findings import Findings
from zoo.reports.discovery.page import Section, write_page

_MOST_DROPPED_LISTED = 50
_MEANING = (
    "A feature matters if the reward or the end of an episode depends on it, or if another feature "
    "that matters does. The rest can be left out when deciding what to do."
)
_MEASURES = {
    "score": "The score is the evidence of a dependence. Each 2.3 more makes it 10 times stronger.",
    "loss without": "The loss is the value that the best plan would lose without that feature.",
}


def write_report(
    path: Path,
    findings: Findings,
    sections: Sequence[Section] = (),
    title: str = "The features that matter",
) -> None:
    """`sections` come first, before those of the findings."""
    write_page(path, title, [*sections, *_sections(findings)])


def _sections(findings: Findings) -> Iterator[Section]:
    log, graph, kept = findings.log, findings.graph, findings.kept
    n_doubts = len(findings.doubts)
    certainty = "The answer is exact." if log is None else "The data raises no doubt of this."
    if n_doubts:
        certainty = (
            f"This is not conclusive: see the {'doubts' if n_doubts > 1 else 'doubt'} below."
        )
    answer = f"{len(kept):,} of {len(findings.verdicts):,} features kept. {certainty}"
    header = ["Feature", findings.measure.capitalize(), "Why"]
    rows = [(v.name, v.evidence, v.why) for v in findings.verdicts if v.kept]
    yield Section("What was kept", [answer, _MEANING], (header, rows) if rows else None)
    if n_doubts:
        yield Section("Doubts", items=findings.doubts)
    yield Section(
        "How far this holds", [findings.summary, _MEASURES[findings.measure]], _ranges(findings)
    )

    arrows = "An arrow leads from a feature to what it affects one step later, given the action."
    yield Section("What depends on what", [arrows], figures=[("", graph_figure(findings))])
    if log is not None and (shown := dependences(graph)):
        text = (
            "Each point is a mean over the steps in a range of the feature. Lines split them by "
            "the action or by another feature, whichever shows the effect best. Other causes are "
            "not held fixed, and an effect that needs three features together may not show."
        )
        if (n_edges := len(graph.edges())) > len(shown):
            text += f" These are {len(shown)} of the {n_edges} dependences."
        yield Section("Each dependence", [text], figures=pictures(log, shown))

    if dropped := findings.strongest_dropped(_MOST_DROPPED_LISTED):
        n_more = len(findings.verdicts) - len(kept) - len(dropped)
        more = f"Another {n_more:,}, with no more evidence than these, are not listed."
        rows = [(v.name, v.evidence, v.why) for v in dropped]
        yield Section("What was dropped", [more] if n_more else [], (header, rows))
    if log is not None:
        listed = {log.action_name, log.reward_name, *kept, *(v.name for v in dropped)}
        table = ["Column", "Read as"], [row for row in column_kinds(log) if row[0] in listed]
        yield Section("The data", [f"{headline(log)}.", *log.notes], table)


def _ranges(findings: Findings) -> tuple[list[str], list[tuple[str, str]]] | None:
    if findings.found is None or not findings.kept:
        return None
    ranges = findings.found.scope.ranges

    def spelt(seen: Sequence[object]) -> str:
        if isinstance(seen, tuple):
            return f"{seen[0]:.4g} to {seen[1]:.4g}"
        return ", ".join(map(str, seen[:12])) + f", ... ({len(seen):,} values)" * (len(seen) > 12)

    return ["Feature", "Values visited"], [(name, spelt(ranges[name])) for name in findings.kept]
