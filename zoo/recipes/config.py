"""Everything that decides a run's result."""

import functools
import hashlib
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue

from vepm_agents.algorithms import settings_class
from vepm_agents.settings import Count, Settings
from vepm_envs.errors import InputError

MAX_EPISODES = 100_000
_UNSET = "not set"  # which for a user's class is not the same as None


def _as_json(value: Any) -> Any:
    """What the value will be once stored, so that a resumed run compares equal."""
    try:
        return {} if value is None else json.loads(json.dumps(value))
    except TypeError as error:
        raise InputError(str(error)) from None


def _as_wrapper(value: Any) -> Any:
    return {value: {}} if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


Arguments = Annotated[dict[str, JsonValue], BeforeValidator(_as_json)]
Wrapper = Annotated[dict[str, Arguments], BeforeValidator(_as_wrapper)]
Episodes = Annotated[int, Field(ge=1, le=MAX_EPISODES)]
Budget = Annotated[int, Field(ge=0, le=10_000)]


class RunConfig(Settings):
    """`docs/training.md` says what each field does."""

    agent: str
    algorithm: str
    seed: Annotated[int, Field(ge=0, le=2**31 - 1)] = 0
    policy: str = "MlpPolicy"
    hyperparams: Arguments = Field(default_factory=dict)
    continues: str | None = None  # the identity of the finished run that this one starts from

    env: str
    env_kwargs: Arguments = Field(default_factory=dict)
    env_wrapper: Annotated[list[Wrapper], BeforeValidator(_as_list)] = Field(default_factory=list)
    frame_stack: Annotated[int, Field(ge=1, le=100)] = 1
    n_envs: Annotated[int, Field(ge=1, le=65_536)] = 1
    n_timesteps: Count

    eval_env_kwargs: Arguments = Field(default_factory=dict)
    eval_deterministic: bool = True
    eval_envs: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    eval_budgets: Annotated[tuple[Budget, ...], BeforeValidator(_as_list)] = ()
    eval_freq: Count | None = None
    n_eval_episodes: Episodes | None = 10  # None suits the count to the run's length
    n_final_episodes: Episodes | None = 100
    eval_max_steps: Count = 1_000

    def flat(self) -> dict[str, Any]:
        """All settings at one level, as a recipe lists them."""
        fields = self.model_dump(mode="json")
        hyperparams = fields.pop("hyperparams")
        return fields | hyperparams

    def essentials(self) -> dict[str, Any]:
        """`flat`, less the settings at their defaults. So adding a setting changes nothing."""
        defaults = _defaults(self.algorithm)
        return {k: v for k, v in self.flat().items() if k not in defaults or v != defaults[k]}

    def differences(self, other: RunConfig) -> dict[str, tuple[Any, Any]]:
        """This config's value and the other's, for each setting in which they differ."""
        ours, theirs = (_defaults(c.algorithm) | c.flat() for c in (self, other))
        names = dict.fromkeys([*self.flat(), *ours, *theirs])
        pairs = {name: (ours.get(name, _UNSET), theirs.get(name, _UNSET)) for name in names}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    def stem(self) -> str:
        return f"{_slug(self.agent)}_{_slug(self.env)}"

    def group(self, code: Mapping[str, str] = {}) -> str:
        """A name shared by the runs, of this `code`, that differ only in their seed."""
        settings = json.dumps([self.essentials() | {"seed": None}, code], sort_keys=True)
        return f"{self.stem()}_{digest(settings)}"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@functools.cache
def _defaults(algorithm: str) -> dict[str, Any]:
    """A user's class keeps its defaults in its code, and a config holds only what was set."""
    fields = RunConfig.model_construct().model_dump(mode="json", exclude={"hyperparams"})
    if ":" in algorithm:
        return fields
    return fields | settings_class(algorithm).parse({}).model_dump(mode="json")


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:60]
