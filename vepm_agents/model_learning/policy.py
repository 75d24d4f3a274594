"""A learner behind Stable-Baselines3's policy interface."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy

from vepm_agents.model_learning.finite.learner import FiniteLearner
from vepm_agents.model_learning.neural.learner import NeuralLearner
from vepm_agents.model_learning.settings import ModelLearnerSettings


class PlannedPolicy(BasePolicy):
    """Greedy on the learner's action values. Its `state_dict` is the model and the plan."""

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

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        q_values = self.learner.q_values(observation.numpy(force=True))
        return torch.as_tensor(q_values.argmax(axis=1) + self.action_space.start)  # type: ignore[attr-defined]

    def state_dict(self) -> dict[str, torch.Tensor]:  # type: ignore[override]
        arrays = self.learner.get_state()
        return {name: torch.from_numpy(np.array(array)) for name, array in arrays.items()}

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True) -> None:  # type: ignore[override]
        if state_dict.keys() != self.learner.get_state().keys():
            raise RuntimeError("they are for another kind of model")
        self.learner.set_state({name: x.numpy(force=True) for name, x in state_dict.items()})
