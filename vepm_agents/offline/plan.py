"""A policy that was planned from a log: acting on it, reading it and storing it."""

from typing import Any, Self

import numpy as np
lazy import pandas as pd

from vepm_agents.data.coder import Coder
from vepm_agents.estimate import Estimate
from vepm_agents.offline.caution import policy_of
from vepm_agents.offline.intervals import Worth
from vepm_agents.offline.regions import Regions, as_states
from vepm_agents.offline.rules import Rules
from vepm_agents.storage.archive import File, Tree, file_to_write, write_archive
from vepm_envs.errors import InputError
lazy from vepm_agents.discovery import RelevantFeatures
lazy from vepm_agents.offline.description import CAVEAT, headline, meaning, policy_table, worth_rows

# A value that was never logged is replaced by this many that were.
_N_STAND_INS = 64


class Plan:
    """What `plan_from_log` returns, and `vepm_agents.load` opens. Print it for a summary.

    A value is the expected discounted return of an episode that starts as the logged ones did.
    Each has a `mean`, and a 95% interval from `low` to `high`. They hold only if nothing unlogged
    drove the logged actions, which no log can show.

    Attributes:
        actions: The log's labels, in the order of `action_probabilities`.
        value: That of this policy.
        logged_value: That of the policy which wrote the log.
        gain: The first less the second.
        gamma: The discount.
        doubts: Why the plan is no better or no surer, and what would help, a sentence each.
        found: What discovery found. None if features were given, and once the plan was saved.
    """

    def __init__(
        self,
        coder: Coder,
        actions: list[Any],
        rules: Rules,
        worth: Worth,
        gamma: float,
        doubts: list[str],
        seed: int | None,
        found: RelevantFeatures | None = None,
    ) -> None:
        self.actions, self.gamma, self.doubts, self.found = actions, gamma, doubts, found
        self.value, self.logged_value, self.gain = worth
        self._coder, self._rules, self._seed = coder, rules, seed
        self._rng = np.random.default_rng(seed)
        self._logged = rules.taken / rules.taken.sum(axis=1, keepdims=True)
        self._policy = policy_of(rules.choices, self._logged)

    @property
    def features(self) -> list[str]:
        """What the policy reads: the relevant features, and any that the log's policy followed."""
        return self._coder.names

    def action_probabilities(self, obs: Any) -> np.ndarray:
        """(B, actions) for a batch, or (actions,) for one observation.

        Far from every logged state, they are those of the logged behaviour nearby. For a category
        that was never logged, or a newly missing value, they are its average over the logged ones.

        Args:
            obs: A DataFrame, or one row as a Series or a dict, whose columns are matched by name;
                or an array or an env's observation, with all the log's features in order.
        """
        values, is_batch = self._coder.batch(obs)
        states, regions = as_states(values), self._rules.regions
        places = regions.locate(states)
        is_covered = regions.covers(states, places)[:, None]
        probabilities = np.where(is_covered, self._policy[places], self._logged[places])
        is_unknown = np.isnan(values) & ~is_covered
        if (rows := np.flatnonzero(is_unknown.any(axis=1))).size:
            sizes = self._rules.taken.sum(axis=1).cumsum()
            typical = sizes.searchsorted((np.arange(_N_STAND_INS) + 0.5) / _N_STAND_INS * sizes[-1])
            filled = (
                np.where(is_unknown[rows], high, states[rows]) for high in regions.high[typical]
            )
            probabilities[rows] = sum(self._logged[regions.locate(s)] for s in filled) / len(
                typical
            )
        return probabilities if is_batch else probabilities[0]

    def predict(self, obs: Any, deterministic: bool = False) -> Any:
        """An array of labels from `actions` for a batch, or one label for one observation.

        Args:
            obs: As for `action_probabilities`, from which the actions are drawn.
            deterministic: Take the likeliest instead. Where the plan does as the log did, that is
                another policy than the one whose `value` was measured.
        """
        probabilities = self.action_probabilities(obs)
        if deterministic:
            codes = probabilities.argmax(axis=-1)
        else:
            codes = self._rng.multinomial(1, probabilities).argmax(axis=-1)
        if probabilities.ndim == 1:
            return self.actions[codes]
        # numpy would turn the numbers of an action in parts into text, if another part is text.
        has_parts = isinstance(self.actions[0], tuple) and str in map(type, self.actions[0])
        return np.array(self.actions, object if has_parts else None)[codes]

    def table(self) -> pd.DataFrame:
        """The policy, with a row for each state or range of states, which the index names.

        Its columns are `steps`, how many were logged there; `logged`, the actions that they took;
        `action`, the plan's, or None where it does as the log did; `tried`, how often the log took
        that; and `advantage`, `low` and `high`, what the model expects from taking it once in
        place of the logged actions. Those three come from the steps that chose it.
        """
        return policy_table(self._coder.features, self.actions, self._rules)

    def save(self, path: File) -> None:
        """Write a zip of JSON and arrays. It holds the table, and so some logged values."""
        saved = {
            "algorithm": "plan",
            "coder": self._coder.state(),
            "actions": self.actions,
            "rules": self._rules._asdict() | {"regions": self._rules.regions._asdict()},
            "worth": [self.value, self.logged_value, self.gain],
            "gamma": self.gamma,
            "doubts": self.doubts,
            "seed": self._seed,
        }
        write_archive(file_to_write(path), saved)

    @classmethod
    def from_saved(cls, saved: Tree, **options: Any) -> Self:
        """For `vepm_agents.load`, which has read the file."""
        if options:
            raise InputError(f"a plan has no {next(iter(options))!r} to set")
        coder, stored = Coder.from_state(saved["coder"]), saved["rules"]
        rules = Rules(**stored | {"regions": Regions(**stored["regions"])})
        rules.regions.check(len(coder.features))
        actions = [tuple(label) if isinstance(label, list) else label for label in saved["actions"]]
        worth = Worth(*(Estimate(*each) for each in saved["worth"]))
        return cls(coder, actions, rules, worth, saved["gamma"], saved["doubts"], saved["seed"])

    def __repr__(self) -> str:
        worth = worth_rows(self.value, self.logged_value, self.gain)
        lines = [headline(self.table(), self.features), meaning(self.gamma)]
        lines += [f"  {title}: {figures}" for title, figures in worth]
        return "\n".join([*lines, *(f"Doubt: {doubt}." for doubt in self.doubts), CAVEAT])
