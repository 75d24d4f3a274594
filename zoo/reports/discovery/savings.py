"""What dropping the other features saves: the states, and the time to plan in them."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vepm_agents.data.transitions import Transitions
from vepm_agents.tabular import partial_model, solve
from vepm_envs.mdp import FactoredMDP
from vepm_envs.mdp.limits import spell_count
from zoo.reports.timing import seconds_per_call
lazy from vepm_agents.qvi.counts import CountModel
lazy from vepm_agents.qvi.learner import greedy_plan

MOST_TIMED_ENTRIES = 20_000_000  # a larger model is not built just to be timed
_SELDOM_REPEATED = (
    "With all features states seldom repeat, so that plan, however quick, only replays the log."
)


class Planning(NamedTuple):
    """The size of a model, and the time to solve it; None if it is too large to try."""

    states: int
    seconds: float | None

    def __str__(self) -> str:
        timing = "too large to time" if self.seconds is None else f"{1000 * self.seconds:,.2f} ms"
        return f"{spell_count(self.states)} state{'s' * (self.states > 1)}, {timing}"


def in_model(mdp: FactoredMDP, kept: list[str], gamma: float) -> list[str]:
    """Lines of text."""
    plans = (_flat_planning(each, gamma) for each in (mdp, partial_model(mdp, kept)))
    return _compare("the flat model", *plans)


def in_log(log: Transitions, kept: list[str], gamma: float) -> list[str]:
    """Lines of text; none unless the log's states can be counted."""
    is_finite = log.action_labels and all(feature.categorical for feature in log.features)
    if not is_finite or log.values.size > MOST_TIMED_ENTRIES or np.isnan(log.values).any():
        return []
    full, partial = (_count_planning(log.select(names), gamma) for names in (log.names, kept))
    caveat = [f"  {_SELDOM_REPEATED}"] * (2 * full.states > len(log))
    return _compare("the counts of the states seen", full, partial) + caveat


def _compare(planned_in: str, full: Planning, kept: Planning) -> list[str]:
    gains = f"{spell_count(round(Fraction(full.states, kept.states)))} times smaller"
    if full.seconds and kept.seconds:
        gains += f", {full.seconds / kept.seconds:.3g} times as fast"
    return [
        f"Planning in {planned_in}:",
        f"  all features:  {full}",
        f"  kept features: {kept}" + f" ({gains})" * (2 * kept.states <= full.states),
    ]


def _flat_planning(mdp: FactoredMDP, gamma: float) -> Planning:
    entries = mdp.n_actions * math.prod(
        max(sparse.csr_array(block.transitions).nnz // block.n_actions, block.n_states)
        for block in mdp.blocks
    )
    if entries > MOST_TIMED_ENTRIES:
        return Planning(mdp.n_states, None)
    flat = mdp.flatten()
    return Planning(mdp.n_states, seconds_per_call(lambda: solve(flat, gamma)))


def _count_planning(log: Transitions, gamma: float) -> Planning:
    # With no feature there is one state, which a constant column stands for.
    obs, next_obs = (
        np.nan_to_num(values).astype(np.int64) if log.names else np.zeros((len(log), 1), np.int64)
        for values in (log.values, log.next_values)
    )
    model = CountModel(range(obs.shape[1]), len(log.action_labels or ()))
    model.add(obs, log.action_codes, log.rewards, next_obs, ~log.has_next)
    return Planning(model.n_states, seconds_per_call(lambda: greedy_plan(model, gamma)))
