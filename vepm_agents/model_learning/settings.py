"""The hyperparameters of `VEModelLearner` and `MLEModelLearner`."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from vepm_agents.settings import BatchSize, Count, Fraction, NonNegative, Positive, Settings, Width
from vepm_envs.errors import InputError

Planner = Literal["value_iteration", "lstd", "double_dqn"]

_PLANNERS = {
    "tabular": ("value_iteration",),
    "linear": ("lstd", "double_dqn"),
    "neural": ("double_dqn",),
}
# Where defaults differ from those in the class, which are for a tabular model and fixed values.
_DEFAULTS: dict[str, dict[str, Any]] = {
    "linear": {
        "rank": 40,
        "planner": "lstd",
        "dqn_learning_rate": 0.02,
        "dqn_batch_size": 32,
        "dqn_steps_per_update": 4,
    },
    "iterated": {"n_values": 5, "fit_steps": 4_800},
    "neural": {
        "rank": 10,
        "planner": "double_dqn",
        "n_values": 5,
        "n_rounds": 3,
        "fit_steps": 3_000,
    },
}


class ModelLearnerSettings(Settings):
    """`docs/model-learning.md` says what each one does, and which models use it."""

    default_rates: ClassVar = {"tabular": 0.025, "linear": 0.1, "neural": 0.001}

    model: Literal["tabular", "linear", "neural"] = "tabular"
    rank: Count | Literal["auto"] = "auto"
    planner: Planner = "value_iteration"
    gamma: Annotated[float, Field(ge=0, le=0.9999)] = 0.99

    value_set: Literal["fixed", "iterated"] = "fixed"
    n_values: Width = 10
    balanced_policies: bool = True
    mean_value_weight: NonNegative = 4.0
    n_rounds: Count = 480
    n_features: Width = 50
    value_width: Width = 128

    learning_rate: Positive = default_rates["tabular"]
    fit_steps: Count = 2_000
    init_scale: Annotated[float, Field(gt=0, le=100)] = 0.05
    refit_freq: Count | None = None
    model_width: Width = 256
    batch_size: BatchSize = 128

    dqn_steps: Count = 200_000
    dqn_learning_rate: Positive = 0.005
    dqn_buffer_size: Count = 200_000
    dqn_batch_size: BatchSize = 128
    dqn_steps_per_update: Count = 16
    dqn_updates_per_target: Count = 15
    dqn_exploration_eps: Fraction = 0.1

    n_checkpoints: Annotated[int, Field(ge=1, le=1_000)] = 20
    n_validation_episodes: Count = 16
    validation_max_steps: Count = 1_000
    checkpoint: Literal["best", "final"] = "best"

    @model_validator(mode="before")
    @classmethod
    def _with_the_models_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        model = str(values.get("model", "tabular"))
        defaults = _DEFAULTS.get(str(values.get("value_set")), {}) | _DEFAULTS.get(model, {})
        return defaults | {"learning_rate": cls.default_rates.get(model)} | values

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.planner not in _PLANNERS[self.model]:
            planners = " or ".join(_PLANNERS[self.model])
            raise InputError(f"a {self.model} model's planner is {planners}, not {self.planner}")
        if self.model == "linear" and self.value_set == "iterated":
            raise InputError("a linear model's value_set is its features, and cannot be iterated")
        if self.model != "tabular" and self.rank == "auto":
            raise InputError(f"a {self.model} model's rank is a number, and cannot be auto")
        return self


class MLESettings(ModelLearnerSettings):
    """The same fields, so that one command can sweep both learners. Each has its own best rate."""

    default_rates: ClassVar = {"tabular": 0.1, "linear": 0.1, "neural": 0.003}
