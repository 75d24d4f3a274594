"""The dependency graph that both routes to the relevant features report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DependencyGraph:
    """The features of a state that each outcome of a step depends on, given the action.

    Attributes:
        reward: The parents of the reward.
        termination: The parents of the end of the episode.
        next_features: The parents of each feature's next value, when the episode goes on.
    """

    reward: tuple[str, ...]
    termination: tuple[str, ...]
    next_features: dict[str, tuple[str, ...]]

    def edges(self) -> list[tuple[str, str]]:
        """(parent, child) pairs. A child is "reward", "termination" or a feature."""
        children = [("reward", self.reward), ("termination", self.termination)]
        return [
            (parent, child)
            for child, parents in [*children, *self.next_features.items()]
            for parent in parents
        ]
