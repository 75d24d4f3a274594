"""The hyperparameters of `QValueIteration`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from vepm_agents.settings import Count, NonNegative, Positive, Settings
from vepm_envs.errors import InputError

AUTO = "auto"


def _checked_features(value: Any) -> Any:
    names = value if isinstance(value, list | tuple) else [value]
    if value is not None and not (names and all(isinstance(name, str) for name in names)):
        raise InputError(f"input should be {AUTO}, a preset, a feature's name or a list of names")
    return value


class QValueIterationSettings(Settings):
    """`docs/qvi.md` says what each one does."""

    features: Annotated[str | tuple[str, ...] | None, BeforeValidator(_checked_features)] = None
    gamma: Annotated[float, Field(ge=0, le=0.9999)] = 0.95
    optimism: NonNegative = 0.01
    max_reward: Positive | None = None
    episodes_per_replan: Count = 1
    discovery_steps: Count = 200_000
