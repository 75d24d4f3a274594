"""The hyperparameters of `MinimalAgent`."""

from typing import Annotated

from pydantic import Field

from vepm_agents.settings import Count, CountOrZero, Fraction, Positive, Settings, Width


class MinimalSettings(Settings):
    """`docs/minimal.md` says what each one does."""

    gamma: Annotated[float, Field(ge=0, le=0.9999)] = 0.99
    search_budget: Annotated[int, Field(ge=0, le=10_000)] = 20
    select_inputs: bool = True
    max_counted_states: CountOrZero = 2_000
    learning_rate: Positive = 1e-3
    replay_ratio: Annotated[float, Field(gt=0, le=10_000)] = 96
    hidden_size: Width = 128
    exploration_final_eps: Fraction = 0.01
    buffer_size: Count = 200_000
    schedule_steps: Count | None = None
