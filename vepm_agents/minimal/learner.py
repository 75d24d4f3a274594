"""All of `MinimalAgent`'s logic, on arrays. It needs no torch.

It plays at random for a while. From then on it revises, now and then, which features it keeps and
how it learns in them: by counting while they span few states, and otherwise with networks.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from vepm_agents.minimal.coding import Census
from vepm_agents.minimal.columns import Columns
from vepm_agents.minimal.counting import Counting, state_keys
from vepm_agents.minimal.episodes import Episodes, Style
from vepm_agents.minimal.method import Experience, Method
from vepm_agents.minimal.neural import Neural
from vepm_agents.minimal.replay import Replay, Steps
from vepm_agents.minimal.selection import Selection
from vepm_agents.minimal.settings import MinimalSettings
from vepm_agents.storage.archive import Tree

_RANDOM_STEPS, _RANDOM_SHARE = 1000, 0.25  # whichever ends first
_GROWTH, _LONGEST_WAIT = 1.5, 5000  # of the steps between revisions
_EARLY = 6000  # steps, by which states that recur have shown that they do
_LATE = 0.75  # of the schedule: too late to start networks for the sake of a few more states


class Learner:
    """Observations are (N, *shape), or the records of a Dict, and actions are (N,) indices."""

    def __init__(
        self, space: spaces.Space[Any], n_actions: int, n_envs: int, settings: MinimalSettings
    ) -> None:
        self.columns = columns = Columns(space)
        replay = Replay(settings.buffer_size, n_envs, len(columns.owners), columns.dtype)
        self.experience = Experience(settings, n_actions, replay, Episodes(n_envs))
        self._census = Census(columns.most_codes)
        self._selection = Selection(columns.owners, n_actions)
        self._is_one_category = isinstance(space, spaces.Discrete)
        self._counting: Counting | None = None
        self._neural: Neural | None = None  # it outlasts a spell of counting
        self._kept = np.zeros(len(columns.owners), bool)
        self._revised_at = self._selected_at = 0

    @property
    def method(self) -> Method | None:
        """None during the first random steps."""
        return self._counting or self._neural

    def explore(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.method is None:
            return rng.integers(self.experience.n_actions, size=len(obs))
        return self.method.explore(self.columns(obs), rng)

    def record(self, step: Steps, progress: float, rng: np.random.Generator) -> None:
        """Learn from a step of each env, which is in `columns`."""
        experience = self.experience
        experience.replay.add(step)
        experience.n_steps, experience.progress = experience.n_steps + len(step.actions), progress
        starting = experience.episodes.add(step, experience.n_steps, experience.settings.gamma)
        if (method := self.method) is not None:
            method.learn(step, rng)
        if self._is_revision_due():
            self._revise(rng)
        if self.method is not None:
            styles = experience.episodes.styles
            for env in np.flatnonzero(starting | (type(method) is not type(self.method))):
                styles[env] = self.method.choose_style(rng)

    def end_episodes(self) -> None:
        """Call when the envs are reset in mid-episode."""
        self.experience.replay.end_episodes()
        self.experience.episodes.restart(slice(None))

    def q_values(self, obs: np.ndarray) -> np.ndarray:
        """(N, A)."""
        if self.method is None:
            return np.zeros((len(obs), self.experience.n_actions))
        return self.method.q_values(self.columns(obs))

    def plan(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(N, A) after search."""
        return self.method.plan(self.columns(obs), rng) if self.method else self.q_values(obs)

    def strengths(self) -> dict[str, np.ndarray]:
        """How strongly each input acts on the values, by key. Only a dropped one has 0."""
        strengths = np.zeros(self.columns.owners[-1] + 1)
        if self.method is not None:
            columns, sizes = self.method.strengths()
            np.maximum.at(strengths, self.columns.owners[columns], np.maximum(sizes, 1e-6))
        return self.columns.maps(strengths)

    def doubts(self) -> list[str]:
        style = self.method.favourite if self.method else Style.GREEDY
        return self.experience.episodes.doubts(self.experience.n_steps, style)

    def _is_revision_due(self) -> bool:
        n_steps, last = self.experience.n_steps, self._revised_at
        if not last:
            return n_steps >= _RANDOM_STEPS or self.experience.progress >= _RANDOM_SHARE
        return n_steps >= min(_GROWTH * last, last + _LONGEST_WAIT)

    def _revise(self, rng: np.random.Generator) -> None:
        experience, n_steps = self.experience, self.experience.n_steps
        new = experience.replay.latest(n_steps - self._revised_at).flat()
        self._census.add(new.rows, new.next_rows)
        self._revised_at, kept = n_steps, self._census.varied
        if experience.settings.select_inputs:
            if n_steps >= _GROWTH * self._selected_at:
                self._selection.revise(self._census, experience.replay, rng)
                self._selected_at = n_steps
            # While nothing is linked, anything might guide exploration.
            kept = kept & self._selection.kept if (kept & self._selection.kept).any() else kept
        kept[0] |= not kept.any()

        if (kept != self._kept).any() or (self._counting is None and n_steps < _EARLY):
            self._counting = self._recounted(np.flatnonzero(kept))
        elif experience.progress < _LATE and self._has_outgrown_counts():
            self._counting = None
        self._kept = kept
        if self._counting is None:
            coding = self._census.coding(kept)
            if self._neural is None:
                self._neural = Neural(experience, coding, rng)
            else:
                self._neural.recode(coding)

    def _has_outgrown_counts(self) -> bool:
        return self._counting is not None and self._counting.model.n_states > self._most_states()

    def _most_states(self) -> float:
        """Counts are of use only where states recur. While they do, counts explore the better."""
        experience, most = self.experience, self.experience.settings.max_counted_states
        if most and self._is_one_category:  # a network would have nothing to generalise over
            return np.inf
        recurring = len(experience.replay) / 2
        return recurring if most and experience.episodes.curiosity else min(most, recurring)

    def _recounted(self, columns: np.ndarray) -> Counting | None:
        """None where there would be too many states."""
        experience, old = self.experience, self._counting
        changed_at, most = old.changed_at if old else 0, self._most_states()
        steps = experience.replay.latest(experience.n_steps - changed_at).flat()
        seen: set[bytes] = set()
        for key in state_keys(steps.rows, columns):
            seen.add(key.tobytes())
            if len(seen) > most:
                return None
        counting = Counting(experience, columns)
        counting.count(steps)
        counting.changed_at = changed_at
        return counting

    def get_state(self) -> Tree:
        """All but the replay and the episodes in progress."""
        methods = {"counting": self._counting, "neural": self._neural}
        return {
            "census": self._census.get_state(),
            "selection": self._selection.get_state(),
            "episodes": self.experience.episodes.get_state(),
            "kept": self._kept,
            "clocks": np.array([self.experience.n_steps, self._revised_at, self._selected_at]),
            "progress": self.experience.progress,
        } | {name: method.get_state() for name, method in methods.items() if method}

    def set_state(self, state: Tree) -> None:
        experience = self.experience
        self._census.set_state(state["census"])
        self._selection.set_state(state["selection"])
        experience.episodes.set_state(state["episodes"])
        experience.n_steps, self._revised_at, self._selected_at = state["clocks"].tolist()
        self._kept, experience.progress = state["kept"], float(state["progress"])
        counting, neural = state.get("counting"), state.get("neural")
        self._counting = Counting.from_state(experience, counting) if counting else None
        self._neural = Neural.from_state(experience, neural) if neural else None
        experience.episodes.styles[:] = self.method.favourite if self.method else Style.RANDOM
