"""The hyperparameters of `TreeSearchAgent`."""

from typing import Annotated, Literal

from pydantic import Field

from vepm_agents.search import SearchRule
from vepm_agents.settings import (
    BatchSize,
    Count,
    CountOrZero,
    Fraction,
    NonNegative,
    Positive,
    Settings,
    Width,
)


class TreeSearchSettings(Settings):
    """`docs/agents.md` says what each one does."""

    encoder_shaping: Literal["value", "joint"] = "value"
    select_inputs: bool = False
    selection_strength: Annotated[float, Field(gt=0, le=1)] = 0.13

    search_budget: Annotated[int, Field(ge=0, le=10_000)] = 20
    search_rule: SearchRule = "random"
    training_search_rule: SearchRule = "best_first"
    model_trust: Fraction | Literal["auto"] = 1.0

    gamma: Fraction = 0.95
    trace_decay: Fraction = 0.0
    cut_traces: bool = True
    center_values: bool = False

    learning_rate: Positive = 2e-3
    final_learning_rate_fraction: Fraction = 0.02
    input_decay: NonNegative = 1.0
    model_loss_weight: Positive = 0.003
    consistency_weight: NonNegative = 10.0
    consistency_loss: Literal["absolute", "squared"] = "absolute"
    settle_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.1
    schedule_steps: Count | None = None

    buffer_size: Count = 100_000
    learning_starts: CountOrZero = 2_000
    batch_size: BatchSize = 64
    unroll_steps: Annotated[int, Field(ge=1, le=100)] = 3
    unrolls_per_run: Annotated[int, Field(ge=1, le=10)] = 1
    steps_per_update: Count = 32
    updates_per_target: Count = 15
    updates_per_model_update: Count = 1

    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.1
    exploration_fraction: Fraction = 0.5
    exploration_max_repeat: Annotated[int, Field(ge=1, le=10_000)] = 16

    latent_size: Width = 64
    hidden_size: Width = 128
    encoder_size: Width = 64
    center_inputs: bool = True
    convolve_pictures: bool = False
