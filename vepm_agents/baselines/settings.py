"""The hyperparameters of the baselines. Names and defaults are Stable-Baselines3's."""

from typing import Annotated, Literal

from pydantic import Field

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


class BaselineSettings(Settings):
    gamma: Fraction = 0.99
    final_learning_rate_fraction: Fraction = 1.0  # the rate falls linearly to this share of itself
    net_arch: tuple[Width, ...] = (64, 64)
    activation: Literal["relu", "tanh"] = "relu"


class DQNSettings(BaselineSettings):
    learning_rate: Positive = 1e-4
    buffer_size: Count = 1_000_000
    learning_starts: CountOrZero = 100
    batch_size: BatchSize = 32
    tau: Fraction = 1.0
    train_freq: Count = 4
    gradient_steps: Annotated[int, Field(ge=-1)] = 1
    n_steps: Annotated[int, Field(ge=1, le=100)] = 1
    target_update_interval: Count = 10_000
    exploration_fraction: Annotated[float, Field(gt=0, le=1)] = 0.1
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05
    max_grad_norm: Positive = 10.0


class PPOSettings(BaselineSettings):
    activation: Literal["relu", "tanh"] = "tanh"
    learning_rate: Positive = 3e-4
    n_steps: Annotated[int, Field(ge=2, le=65_536)] = 2048
    batch_size: Annotated[int, Field(ge=2, le=65_536)] = 64
    n_epochs: Count = 10
    gae_lambda: Fraction = 0.95
    clip_range: Positive = 0.2
    normalize_advantage: bool = True
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
