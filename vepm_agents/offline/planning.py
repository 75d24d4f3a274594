"""From a log to a plan: discover the features, fit a model of them, plan in it, and score that."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from tqdm import tqdm

from vepm_agents.data.features import listed_names
from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery import RelevantFeatures, ThinDataWarning, relevant_features
from vepm_agents.offline.caution import KEEP, improve, policy_of
from vepm_agents.offline.intervals import score_fold, worth_of_changes, worth_of_imitation
from vepm_agents.offline.lookups import find_lookups
from vepm_agents.offline.model import FEWEST_TRIES, PartialModel
from vepm_agents.offline.plan import Plan
from vepm_agents.offline.rules import Rules
from vepm_agents.offline.steps import Steps
from vepm_agents.offline.suitability import assumptions, check_endless
from vepm_envs.arguments import check_integer, check_number

_N_FOLDS = 5
_QUIET_SECONDS = 2


def plan_from_log(
    log: Transitions,
    gamma: float = 0.99,
    seed: int | None = 0,
    *,
    features: Iterable[str] | None = None,
    warn: bool = True,
    progress: bool = True,
) -> Plan:
    """A policy that improves on the logged one where the log supports that, and what it is worth.

    The policy is fitted to the whole log. Its worth is cross-fitted: each fifth of the episodes
    scores the features and the policy that the other four fifths give.

    Args:
        log: Episodes with discrete actions.
        gamma: The discount, from 0 to 1. At 1, episodes must end.
        seed: Splits the episodes, and seeds the plan's `predict`.
        features: Plan on these, in place of those that discovery finds. They must include all
            that the logged policy followed.
        warn: Whether to issue a `ThinDataWarning` if the plan only does as the log did.
        progress: Whether a plan that takes more than a few seconds shows a bar on stderr.
    """
    gamma = check_number("gamma", gamma, 0, 1)
    seed = None if seed is None else check_integer("seed", seed, 0)
    log, doubts = assumptions(log, gamma)
    given = None if features is None else list(dict.fromkeys(listed_names(features)))
    keys, lookups = find_lookups(log) if given is None else ([], [])
    if lookups:
        log = log.without(lookups)
        doubts.append(
            f"{len(lookups)} columns were left out, as {', '.join(keys)} determined them in every "
            "row; the plan knows only the states that were logged"
        )
    steps, folds = Steps(log, gamma), []
    n_folds = min(_N_FOLDS, steps.n_units)
    fold_of_row = (np.random.default_rng(seed).permutation(steps.n_units) % n_folds)[steps.units]

    with tqdm(
        desc="planning", total=1 + n_folds, delay=_QUIET_SECONDS, leave=False, disable=not progress
    ) as bar:
        model, found = _fit(steps, np.ones(len(log), bool), given, progress)
        best = improve(model)
        check_endless(model, policy_of(best.choices, model.behaviour))
        for fold in range(n_folds):
            bar.update()
            trained, _ = _fit(steps, fold_of_row != fold, given, False)
            folds.append(score_fold(trained, improve(trained)))

    choices, worth = best.choices, worth_of_changes(steps, folds, best.expected_gain)
    # The held-out gain must be above 0 by half its margin, which is about one standard error.
    if (choices == KEEP).all() or not worth.gain.mean + worth.gain.low > 0:
        choices, worth = np.full_like(choices, KEEP), worth_of_imitation(steps, folds)
        doubts.insert(0, _why_unchanged(model))
        if warn:
            warnings.warn(doubts[0], ThinDataWarning, stacklevel=2)
    elif worth.gain.low <= 0:
        doubts.insert(0, "the gain may be chance, as its interval holds 0; log more episodes")
    doubts += _about_model(model, found)
    rules = Rules(model.regions, model.taken, choices, *best.evidence(choices))
    labels = list(log.action_labels or ())
    return Plan(model.coder, labels, rules, worth, gamma, doubts, seed, found)


def _fit(
    steps: Steps, rows: np.ndarray, given: list[str] | None, progress: bool
) -> tuple[PartialModel, RelevantFeatures | None]:
    """A model of the (N,) mask `rows`, and what discovery found in them."""
    if given is not None:
        return PartialModel(steps, given, rows), None
    log = steps.log if rows.all() else steps.log.take(rows)
    found = relevant_features(log, warn=False, progress=progress)
    # No test can show that an effect is 0, and what the policy followed would pass it to an action.
    kept = {*found.features, *found.followed}
    return PartialModel(steps, [name for name in log.names if name in kept], rows), found


def _why_unchanged(model: PartialModel) -> str:
    has_choice = model.was_tried.sum(axis=1) > 1
    if model.counts[has_choice].sum() > model.counts.sum() / 10:
        cause = "the log has too little data to show that any action is better; log more episodes"
    else:
        cause = (
            f"the log has too little data on other actions, as few states had two that were tried "
            f"{FEWEST_TRIES} times; log more steps that try different actions in the same states"
        )
    return f"the plan is the logged behaviour, unchanged: {cause}"


def _about_model(model: PartialModel, found: RelevantFeatures | None) -> Iterator[str]:
    if model.uses_clock:
        yield (
            "outcomes depend on the step within the episode, which the policy does not see; a "
            "column that counts the steps would let it do better"
        )
    yield from model.steps.log.doubts if found is None else found.doubts
