"""What the two ways of learning have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vepm_agents.minimal.episodes import Episodes, Style
from vepm_agents.minimal.replay import Replay, Steps
from vepm_agents.minimal.settings import MinimalSettings
from vepm_agents.storage.archive import Tree


@dataclass
class Experience:
    """All that the agent has gone through."""

    settings: MinimalSettings
    n_actions: int
    replay: Replay
    episodes: Episodes
    n_steps: int = 0
    progress: float = 0.0  # along the schedules, from 0 to 1 and on


class Method(Protocol):
    """Rows are (N, F), with the columns that are not kept too, and values are (N, A)."""

    favourite: Style  # the style whose values it gives

    def choose_style(self, rng: np.random.Generator) -> Style:
        """For an episode that is about to start."""

    def explore(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """An action for each env."""

    def learn(self, step: Steps, rng: np.random.Generator) -> None:
        """After each step of the envs, which is already in the replay."""

    def q_values(self, rows: np.ndarray) -> np.ndarray: ...

    def plan(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray: ...

    def strengths(self) -> tuple[np.ndarray, np.ndarray]:
        """Columns, which may repeat, and how strongly each acts on the values."""

    def measurements(self) -> dict[str, float]:
        """For the log."""

    def get_state(self) -> Tree: ...
