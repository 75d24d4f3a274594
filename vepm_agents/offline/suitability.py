"""What a log must be for a plan to follow from it."""

import copy

import numpy as np
from scipy.special import stdtr

from vepm_agents.data.transitions import Transitions
from vepm_agents.offline.model import PartialModel
from vepm_envs.errors import InputError

_HOW_TO_SAY = (
    "say with --terminated (terminated= in Python): true if each episode's last row ends it, false "
    "if all were cut short, or a column that marks the endings"
)
# More episodes than this share at the greatest length suggest a time limit.
_MOST_AT_LIMIT = 0.05
_ALPHA = 1e-4
# A plan whose episodes average this many times the longest logged one may never end them.
_ENDLESS = 10


def assumptions(log: Transitions, gamma: float) -> tuple[Transitions, list[str]]:
    """The log in order, and what had to be assumed of it; or an InputError."""
    if not isinstance(log, Transitions):
        raise InputError(
            f"log must be a Transitions, not a {type(log).__name__}; Transitions.from_frame makes "
            "one of a table, and Transitions.read of a file"
        )
    if log.action_labels is None:
        raise InputError(
            f"a plan needs discrete actions, and {log.action_name!r} is continuous: round it to a "
            "few levels, or name it as categorical"
        )
    log = log.in_order()
    if log.episodes is None:
        raise InputError(
            "a plan needs to know where episodes start, and these rows do not join up: give "
            "Transitions their episodes="
        )
    if len(log) < 2:
        raise InputError("a plan needs more than one step")
    doubts = []
    if not log.endings_known:
        if not log.has_next.any():  # steps that stand alone, which only an ending can explain
            log = copy.copy(log)
            log.terminations = np.ones(len(log), bool)
        elif not _plainly_ended(log, gamma):
            raise InputError(
                f"it is unclear whether episodes ended or were cut short; {_HOW_TO_SAY}"
            )
        doubts.append(f"episodes were taken to end where their rows do; if not, {_HOW_TO_SAY}")
    if gamma == 1 and not log.terminations.any():
        raise InputError("gamma must be below 1, as no episode of the log ended")
    is_known = log.terminations | log.has_next
    if not is_known.any():
        raise InputError(f"every episode was cut short after one step; to end them, {_HOW_TO_SAY}")
    if log.rewards.any() and not log.rewards[is_known].any():
        raise InputError(f"rewards come only as episodes are cut short; to end them, {_HOW_TO_SAY}")
    return log, doubts


def check_endless(model: PartialModel, policy: np.ndarray) -> None:
    """Refuse a discount of 1 if a (K, A) `policy` gains by not ending its episodes."""
    steps = model.steps
    if steps.gamma == 1:
        visits = model.values(policy).visits(np.ones(len(steps.starts)))
        length = (steps.weights * model.ratios(policy)) @ visits / len(steps.starts)
        if length > _ENDLESS * (steps.clock.max() + 1):
            raise InputError(
                "gamma must be below 1, as the best policy in this log may never end an episode"
            )


def _plainly_ended(log: Transitions, gamma: float) -> bool:
    """Whether lengths show no limit, and last steps pay differently or returns are totals."""
    assert log.episodes is not None
    lengths = np.bincount(log.episodes)
    if np.sum(lengths == lengths.max()) > max(1, _MOST_AT_LIMIT * len(lengths)) or len(lengths) < 2:
        return False
    last, others = log.rewards[~log.has_next], log.rewards[log.has_next]
    gap, noise = abs(last.mean() - others.mean()), log.rewards.std() / np.sqrt(len(last))
    return gamma == 1 or (gap > 0 and 2 * stdtr(len(last) - 1, -gap / noise) < _ALPHA)
