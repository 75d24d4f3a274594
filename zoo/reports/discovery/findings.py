"""The features that matter and why, from a model or from a log, ready to be shown."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vepm_agents.data.transitions import Transitions
from vepm_agents.tabular import DependencyGraph, MinimalFeatures, minimal_features
from vepm_envs.mdp import FactoredMDP
lazy from vepm_agents.discovery import RelevantFeatures


class Verdict(NamedTuple):
    """`size` is the number of values of a categorical feature."""

    name: str
    size: int | None
    kept: bool
    evidence: float | None
    why: str


@dataclass(frozen=True)
class Findings:
    """`measure` says what each feature's evidence is. Those from a model have no `log`."""

    verdicts: list[Verdict]
    measure: str
    graph: DependencyGraph
    summary: str
    doubts: Sequence[str] = ()
    log: Transitions | None = None
    found: RelevantFeatures | None = None

    @property
    def kept(self) -> list[str]:
        return [verdict.name for verdict in self.verdicts if verdict.kept]

    def strongest_dropped(self, most: int) -> list[Verdict]:
        """In the order of the columns."""
        dropped = [verdict for verdict in self.verdicts if not verdict.kept]
        notable = {v.name for v in heapq.nlargest(most, dropped, lambda v: v.evidence or 0)}
        return [v for v in dropped if v.name in notable or v.why not in (_UNSEEN, _UNNEEDED)]


_UNSEEN = "nothing that matters was seen to depend on it"
_UNNEEDED = "nothing that matters depends on it"


def from_model(mdp: FactoredMDP, gamma: float) -> Findings:
    found = minimal_features(mdp, gamma)
    verdicts = [
        Verdict(name, size, name in found.features, found.loss_without.get(name), _why(name, found))
        for name, size in mdp.features.items()
    ]
    claim = "a smallest set" if found.proven_smallest else "irreducible, but not proven smallest"
    summary = (
        f"From the exact model, at discount {gamma:g}. The kept features have a value loss of "
        f"{found.value_loss:.2g}, and are {claim}."
    )
    return Findings(verdicts, "loss without", found.graph, summary)


def from_found(log: Transitions, found: RelevantFeatures) -> Findings:
    """`found` is what `relevant_features` answered for `log`."""
    log = log.in_order()
    why = dict.fromkeys(found.followed, f"the logged policy followed it, but {_UNSEEN}")
    why |= {
        twin: f"it could stand in for {name}"
        for name, twins in found.stand_ins.items()
        for twin in twins
    }
    why |= dict.fromkeys(found.leaks, "left out: it gives away the action's outcome")
    why |= found.reasons
    verdicts = [
        Verdict(
            name,
            None if labels is None else len(labels),
            name in found.features,
            found.scores.get(name),
            why.get(name, _UNSEEN),
        )
        for name, labels, _ in log.features
    ]
    summary = (
        f"From {len(log):,} transitions. A feature needs a score of {found.threshold:.1f} nats. "
        f"What is kept is what the outcomes depend on; planning may need less. {found.scope}"
    )
    return Findings(verdicts, "score", found.graph, summary, found.doubts, log, found)


def _why(name: str, found: MinimalFeatures) -> str:
    graph = found.graph
    if name not in found.sufficient:
        return _UNNEEDED
    outcomes = [("the reward", graph.reward), ("termination", graph.termination)]
    outcomes += [(f"the next {n}", graph.next_features[n]) for n in found.sufficient if n != name]
    dependant = next(
        (label for label, parents in outcomes if name in parents), "how the others move together"
    )
    but = "" if name in found.features else ", but planning without it loses nothing"
    return f"{dependant} depends on it{but}"
