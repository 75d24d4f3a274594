"""What discovery answers."""

from dataclasses import dataclass, field
from typing import Any

from vepm_agents.tabular.dependencies import DependencyGraph
lazy from vepm_envs.wrappers import keep_features


class ThinDataWarning(UserWarning):
    """The data may be too thin to show every relevant feature."""


@dataclass(frozen=True)
class Scope:
    """How far an answer holds. As text, it is one sentence.

    Attributes:
        effect: A dropped feature may explain up to about this share of the variance that the kept
            ones leave in an outcome.
        group_size: Features that matter only in a larger group than this were not looked for.
        ranges: For every feature, the (lowest, highest) value visited, or a list of the categories.
    """

    effect: float
    group_size: int
    ranges: dict[str, tuple[float, float] | list[Any]] = field(repr=False)

    def __str__(self) -> str:
        groups = "single features" if self.group_size == 1 else f"groups of up to {self.group_size}"
        share = f"{100 * self.effect:.2g}%" if self.effect < 0.99 else "all"
        effects = f"effects that explain over {share} of what is left of an outcome"
        return (
            f"This holds for {effects if self.effect else 'effects of any size'}, for {groups}, "
            "and within the range of states that the log visited."
        )


@dataclass(frozen=True)
class RelevantFeatures:
    """The answer of `relevant_features`, with its evidence. Names are in the order of the columns.

    Attributes:
        features: The relevant features.
        scores: For every feature, the strongest log evidence, in nats, that the reward, the
            termination or another relevant feature depends on it.
        threshold: The score that a feature needs.
        reasons: For each relevant feature, why it is kept, in words.
        graph: The parents of the reward, the termination and each relevant feature.
        doubts: Why the answer may be wrong, and what data would settle it, a sentence each.
        scope: The size of effect, the size of group and the states that the answer holds for.
        stand_ins: For a relevant feature, the dropped ones that could take its place.
        followed: The features that the logged policy was seen to follow, kept or not.
        leaks: The columns that were left out, because they give away the action's outcome.
        observed: Every feature of the log's observations, also those that were not searched.
    """

    features: list[str]
    scores: dict[str, float]
    threshold: float
    reasons: dict[str, str]
    graph: DependencyGraph
    doubts: list[str]
    scope: Scope
    stand_ins: dict[str, list[str]]
    followed: list[str]
    leaks: list[str]
    observed: list[str] = field(repr=False)

    @property
    def conclusive(self) -> bool:
        """Whether there is no doubt of the answer, within its `scope`."""
        return not self.doubts

    def wrap(self, env: Any) -> Any:
        """An env, a vector env or an id, wrapped so that it observes only the relevant features."""
        return keep_features(env, self.features, among=self.observed)
