"""A learner behind Stable-Baselines3's policy interface."""

from collections.abc import Mapping
from typing import Any

import torch
from gymnasium import spaces

from vepm_agents.base.array_policy import ArrayPolicy
from vepm_agents.model_learning.finite.learner import FiniteLearner
from vepm_agents.model_learning.neural.learner import NeuralLearner
from vepm_agents.model_learning.settings import ModelLearnerSettings


class PlannedPolicy(ArrayPolicy[FiniteLearner | NeuralLearner]):
    """Its `state_dict` is the model and the plan."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Discrete,
        settings: ModelLearnerSettings,
        device: torch.device,
    ) -> None:
        super().__init__(observation_space, action_space)
        kind = NeuralLearner if settings.model == "neural" else FiniteLearner
        self.learner = kind(observation_space, int(action_space.n), settings, device)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:  # type: ignore[override]
        if state_dict.keys() != self.learner.get_state().keys():
            raise RuntimeError("they are for another kind of model")
        super().load_state_dict(state_dict)
