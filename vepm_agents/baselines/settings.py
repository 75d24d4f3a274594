"""The hyperparameters of the baselines. Names and defaults are Stable-Baselines3's, and those that
it lacks RL Baselines3 Zoo's."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from vepm_agents.baselines.data_arguments import Arguments, ClassName, Schedule, read_arguments
from vepm_agents.settings import (
    BatchSize,
    Count,
    CountOrZero,
    Fraction,
    NonNegative,
    Positive,
    SettingError,
    Settings,
    Width,
)
from vepm_envs.choices import check_choice

Activation = Literal[
    "relu", "tanh", "elu", "gelu", "leakyrelu", "mish", "selu", "sigmoid", "silu", "softplus"
]
Layers = tuple[Width, ...] | dict[Literal["pi", "vf", "qf"], tuple[Width, ...]]
_NORMALIZING = [
    "norm_obs",
    "norm_reward",
    "clip_obs",
    "clip_reward",
    "gamma",
    "epsilon",
    "norm_obs_keys",
]


def _read_normalize(value: Any) -> Any:
    if isinstance(value, bool):
        return value
    arguments = read_arguments(value)
    for name in arguments if isinstance(arguments, dict) else ():
        check_choice("argument of VecNormalize", name, _NORMALIZING)
    return arguments or False


class BaselineSettings(Settings):
    """What every algorithm takes, or is given through its policy or its env."""

    final_learning_rate_fraction: Fraction = 1.0  # the rate falls linearly to this share of itself
    net_arch: Layers | None = None  # None leaves this and the next to the policy
    activation: Activation | None = None
    policy_kwargs: Arguments = Field(default_factory=dict)
    normalize: Annotated[bool | Arguments, BeforeValidator(_read_normalize)] = False

    @model_validator(mode="before")
    @classmethod
    def _with_one_name_for_each_setting(cls, values: dict[str, Any]) -> dict[str, Any]:
        """`policy_kwargs` can give `net_arch` and `activation` too, and then it decides."""
        try:
            arguments = read_arguments(values.get("policy_kwargs"))
        except ValueError:
            return values  # the field's own check names it
        if not isinstance(arguments, dict) or not arguments:
            return values
        values = values | {"policy_kwargs": arguments}
        if "net_arch" in arguments:
            values["net_arch"] = arguments.pop("net_arch")
        if "activation_fn" in arguments:
            name = str(arguments.pop("activation_fn")).replace(":", ".")
            values["activation"] = name.rpartition(".")[2].replace("_", "").lower()
        return values


class _Stock(BaselineSettings):
    gamma: Fraction = 0.99


class _Windowed(Settings):
    stats_window_size: Count = 100


class _StateDependentNoise(Settings):
    use_sde: bool = False
    sde_sample_freq: Annotated[int, Field(ge=-1)] = -1


class ActionNoiseSettings(Settings):
    noise_type: Literal["normal", "ornstein-uhlenbeck"] | None = None
    noise_std: NonNegative | None = None

    @model_validator(mode="after")
    def _check_both_or_neither(self) -> Self:
        if (self.noise_type is None) != (self.noise_std is None):
            raise SettingError("noise_type and noise_std go together: set both, or neither")
        return self


class _OffPolicy(_Stock):
    buffer_size: Count = 1_000_000
    learning_starts: CountOrZero = 100
    batch_size: BatchSize = 256
    tau: Fraction = 0.005
    train_freq: Count | tuple[Count, Literal["step", "episode"]] = 1
    gradient_steps: Annotated[int, Field(ge=-1)] = 1
    n_steps: Annotated[int, Field(ge=1, le=100)] = 1
    replay_buffer_class: ClassName = None
    replay_buffer_kwargs: Arguments = Field(default_factory=dict)
    optimize_memory_usage: bool = False


class _OnPolicy(_Stock, _Windowed, _StateDependentNoise):
    ent_coef: NonNegative = 0.0
    vf_coef: NonNegative = 0.5
    max_grad_norm: Positive = 0.5
    rollout_buffer_class: ClassName = None
    rollout_buffer_kwargs: Arguments = Field(default_factory=dict)


class DQNSettings(_OffPolicy, _Windowed):
    net_arch: Layers | None = (64, 64)
    activation: Activation | None = "relu"
    learning_rate: Schedule = 1e-4
    batch_size: BatchSize = 32
    tau: Fraction = 1.0
    train_freq: Count | tuple[Count, Literal["step", "episode"]] = 4
    target_update_interval: Count = 10_000
    exploration_fraction: Annotated[float, Field(gt=0, le=1)] = 0.1
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.05
    max_grad_norm: Positive = 10.0


class DDPGSettings(_OffPolicy, ActionNoiseSettings):
    learning_rate: Schedule = 1e-3


class TD3Settings(DDPGSettings, _Windowed):
    policy_delay: Count = 2
    target_policy_noise: NonNegative = 0.2
    target_noise_clip: NonNegative = 0.5


class SACSettings(_OffPolicy, _Windowed, ActionNoiseSettings, _StateDependentNoise):
    learning_rate: Schedule = 3e-4
    ent_coef: NonNegative | Annotated[str, StringConstraints(pattern="^auto(_.+)?$")] = "auto"
    target_update_interval: Count = 1
    target_entropy: float | Literal["auto"] = "auto"
    use_sde_at_warmup: bool = False


class PPOSettings(_OnPolicy):
    net_arch: Layers | None = (64, 64)
    activation: Activation | None = "tanh"
    learning_rate: Schedule = 3e-4
    n_steps: Annotated[int, Field(ge=2, le=65_536)] = 2048
    batch_size: Annotated[int, Field(ge=2, le=65_536)] = 64
    n_epochs: Count = 10
    gae_lambda: Fraction = 0.95
    clip_range: Schedule = 0.2
    clip_range_vf: Schedule | None = None
    normalize_advantage: bool = True
    target_kl: Positive | None = None


class A2CSettings(_OnPolicy):
    learning_rate: Schedule = 7e-4
    n_steps: Annotated[int, Field(ge=1, le=65_536)] = 5
    gae_lambda: Fraction = 1.0
    normalize_advantage: bool = False
    use_rms_prop: bool = True
    rms_prop_eps: Positive = 1e-5
