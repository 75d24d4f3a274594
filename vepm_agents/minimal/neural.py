"""Learning with networks, where the kept features span too many states to count."""

from typing import Self

import numpy as np

from vepm_agents.minimal.coding import Coding
from vepm_agents.minimal.episodes import NO_ACTION, PLANNED, Style
from vepm_agents.minimal.method import Experience
from vepm_agents.minimal.model import FeatureModel
from vepm_agents.minimal.network import BATCH
from vepm_agents.minimal.novelty import novel_plans
from vepm_agents.minimal.replay import Steps
from vepm_agents.minimal.search import Trust, imagined_returns
from vepm_agents.minimal.values import Values
from vepm_agents.storage.archive import Tree

_ROUND = 128  # env steps between rounds of updates
_MOST_OWED, _FASTEST_REPAID = 20_000, 4  # steps not yet learnt from, and rounds' worth in one
_ROUNDS_PER_MEASURE = 4
_MODEL_SHARE, _MODEL_RATE = 0.25, 3.0  # the model's updates and learning rate, over Q's
_WIDE = 48  # units, past which the model is updated less often, so that its cost grows no more
_FIRST_EPSILON, _LAST_RATE = 0.2, 0.05
_VISITED = 1024


class Neural:
    """Q values, a model of the kept features, and search in that model as far as it is trusted."""

    favourite = Style.GREEDY

    def __init__(self, experience: Experience, coding: Coding, rng: np.random.Generator) -> None:
        self._experience, width = experience, experience.settings.hidden_size
        self.model = FeatureModel(coding, experience.n_actions, width, rng)
        self._values, self._trust = (
            Values(coding.n_units, experience.n_actions, width, rng),
            Trust(),
        )
        self._learnt_to = self._next_round = self._n_rounds = self.n_updates = 0

    def recode(self, coding: Coding) -> None:
        self._values.recode(self.model.coding, coding)
        self.model.recode(coding)

    def choose_style(self, rng: np.random.Generator) -> Style:
        return Style.CURIOUS if rng.random() < self._experience.episodes.curiosity else Style.GREEDY

    def explore(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        experience, states = self._experience, self.model.coding(rows)
        epsilon = _FIRST_EPSILON * (1 - 2 * experience.progress)
        is_random = rng.random(len(rows)) < max(epsilon, experience.settings.exploration_final_eps)
        actions = self._values(states, averaged=False).argmax(axis=1)
        if is_random.any():
            actions[is_random] = rng.integers(experience.n_actions, size=is_random.sum())

        curious, plans = experience.episodes.styles == Style.CURIOUS, experience.episodes.plans
        if experience.episodes.curiosity and curious.any() and len(experience.replay):
            if (plans[curious, 0] == NO_ACTION).any():
                visited = self.model.coding(rng.choice(experience.replay.stored.rows, _VISITED))
                plans[curious] = novel_plans(self.model, states[curious], visited, rng)[:, :PLANNED]
            actions[curious] = plans[curious, 0]
            plans[:, :-1], plans[:, -1] = plans[:, 1:], NO_ACTION
        return actions

    def learn(self, step: Steps, rng: np.random.Generator) -> None:
        experience, settings = self._experience, self._experience.settings
        if experience.n_steps < self._next_round:
            return
        self._next_round, self._n_rounds = experience.n_steps + _ROUND, self._n_rounds + 1
        if self._values.is_fitted and self._n_rounds % _ROUNDS_PER_MEASURE == 0:
            fresh = experience.replay.latest(_ROUND)
            self._trust.measure(self.model, self._values, fresh, settings.gamma, rng)

        owed = min(experience.n_steps - self._learnt_to, _MOST_OWED)
        n_steps = min(owed, _FASTEST_REPAID * max(_ROUND, len(step.actions)))
        self._learnt_to = experience.n_steps - owed + n_steps
        n_updates = max(1, round(n_steps * settings.replay_ratio / BATCH))
        rate = settings.learning_rate * min(max(2 * (1 - experience.progress), _LAST_RATE), 1)
        coding = self.model.coding
        share = _MODEL_SHARE * min(1, _WIDE / max(coding.n_units, 1))
        n_model_updates = max(1, round(share * n_updates))
        self.model.fit(experience.replay.stored, n_model_updates, _MODEL_RATE * rate, rng)
        self.n_updates += n_model_updates
        # While all steps and episodes earn the same, Q could learn only noise.
        if experience.episodes.curiosity < 1 or np.ptp(experience.replay.stored.rewards):
            self._values.fit(experience.replay, coding, n_updates, settings.gamma, rate, rng)
            self.n_updates += n_updates

    def q_values(self, rows: np.ndarray) -> np.ndarray:
        return self._values(self.model.coding(rows))

    def plan(self, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        settings, n_actions = self._experience.settings, self._experience.n_actions
        states, trust = self.model.coding(rows), self._trust.weight
        q_values = self._values(states)
        if not (settings.search_budget and trust):
            return q_values
        starts = states.repeat(n_actions, axis=0), np.tile(np.arange(n_actions), len(rows))
        imagined = imagined_returns(
            self.model, self._values, *starts, settings.gamma, settings.search_budget, rng
        )
        return q_values + trust * (imagined.reshape(q_values.shape) - q_values)

    def strengths(self) -> tuple[np.ndarray, np.ndarray]:
        return self.model.coding.columns, self._values.unit_strengths()

    def measurements(self) -> dict[str, float]:
        return {"search/measured_trust": self._trust.weight, "train/n_updates": self.n_updates}

    def get_state(self) -> Tree:
        return {
            "coding": self.model.coding.get_state(),
            "model": self.model.get_state(),
            "values": self._values.get_state(),
            "trust": self._trust.moments,
            "clocks": np.array([self._learnt_to, self._next_round, self._n_rounds, self.n_updates]),
        }

    @classmethod
    def from_state(cls, experience: Experience, state: Tree) -> Self:
        coding = Coding.from_state(state["coding"], experience.replay.n_columns)
        new = cls(experience, coding, np.random.default_rng(0))
        new.model.set_state(state["model"])
        new._values.set_state(state["values"])
        new._trust.moments = state["trust"]
        new._learnt_to, new._next_round, new._n_rounds, new.n_updates = state["clocks"].tolist()
        return new
