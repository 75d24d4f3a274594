"""The features that matter and what dropping the others saves, from a model or from a log."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vepm_agents.discovery import relevant_features
from vepm_agents.qvi.counts import CountModel
from vepm_agents.qvi.learner import greedy_plan
from vepm_agents.tabular import (
    DependencyGraph,
    MinimalFeatures,
    minimal_features,
    partial_model,
    solve,
)
from vepm_envs.mdp import FactoredMDP
from zoo.reports.discovery.logs import Log
from zoo.reports.timing import seconds_per_call

MOST_TIMED_ENTRIES = 20_000_000  # a larger flat model is not built just to be timed
_SELDOM_REPEATED = (
    "With all features states seldom repeat, so that plan, however quick, only replays the log."
)


class Feature(NamedTuple):
    name: str
    size: int
    kept: bool
    evidence: float | None
    why: str


class Planning(NamedTuple):
    """The size of a model, and the time to solve it; None if it is too large to try."""

    states: int
    seconds: float | None


@dataclass(frozen=True)
class Findings:
    """`measure` says what each feature's evidence is, and `planned_in` what was timed."""

    features: list[Feature]
    measure: str
    graph: DependencyGraph
    summary: str
    doubts: list[str]
    planned_in: str
    with_all: Planning
    with_kept: Planning
    caveat: str = ""


def from_model(mdp: FactoredMDP, gamma: float) -> Findings:
    found = minimal_features(mdp, gamma)
    features = [
        Feature(name, size, name in found.features, found.loss_without.get(name), _why(name, found))
        for name, size in mdp.features.items()
    ]
    claim = "a smallest set" if found.proven_smallest else "irreducible, but not proven smallest"
    return Findings(
        features,
        "loss without",
        found.graph,
        f"From the exact model, at discount {gamma:g}. The kept features have a value loss of "
        f"{found.value_loss:.2g}, and are {claim}.",
        [],
        "the flat model",
        _flat_planning(mdp, gamma),
        _flat_planning(partial_model(mdp, found.features), gamma),
    )


def from_log(log: Log, gamma: float, alpha: float) -> Findings:
    found = relevant_features(*log, alpha=alpha, warn=False)
    features = [
        Feature(
            name,
            len(np.unique(column)),
            name in found.features,
            found.scores[name],
            found.reasons.get(name, "nothing that matters was seen to depend on it"),
        )
        for name, column in zip(found.scores, log.obs.T, strict=True)
    ]
    kept = [column for column, feature in enumerate(features) if feature.kept]
    with_all = _count_planning(log, list(range(len(features))), gamma)
    return Findings(
        features,
        "score",
        found.graph,
        f"From {len(log.obs):,} transitions. A feature needs a score of {found.threshold:.1f} "
        "nats. What is kept is what the outcomes depend on; planning may need less.",
        found.doubts,
        "the counts of the states seen",
        with_all,
        _count_planning(log, kept, gamma),
        _SELDOM_REPEATED if 2 * with_all.states > len(log.obs) else "",
    )


def _why(name: str, found: MinimalFeatures) -> str:
    graph = found.graph
    if name not in found.sufficient:
        return "nothing that matters depends on it"
    outcomes = [("the reward", graph.reward), ("termination", graph.termination)]
    outcomes += [(f"the next {n}", graph.next_features[n]) for n in found.sufficient if n != name]
    dependant = next(
        (label for label, parents in outcomes if name in parents), "how the others move together"
    )
    but = "" if name in found.features else ", but planning without it loses nothing"
    return f"{dependant} depends on it{but}"


def _flat_planning(mdp: FactoredMDP, gamma: float) -> Planning:
    entries = mdp.n_actions * math.prod(
        max(sparse.csr_array(block.transitions).nnz // block.n_actions, block.n_states)
        for block in mdp.blocks
    )
    if entries > MOST_TIMED_ENTRIES:
        return Planning(mdp.n_states, None)
    flat = mdp.flatten()
    return Planning(mdp.n_states, seconds_per_call(lambda: solve(flat, gamma)))


def _count_planning(log: Log, columns: list[int], gamma: float) -> Planning:
    actions = np.unique(log.actions, return_inverse=True)[1]
    # With no feature there is one state, which a constant column stands for.
    obs, next_obs = (values if columns else 0 * values for values in (log.obs, log.next_obs))
    model = CountModel(columns or [0], int(actions.max()) + 1)
    model.add(obs, actions, log.rewards, next_obs, log.terminations)
    return Planning(model.n_states, seconds_per_call(lambda: greedy_plan(model, gamma)))
