"""Everything that decides a run's result."""

import hashlib
import json
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, JsonValue

from vepm_agents.settings import Count, Settings
from vepm_envs.errors import InputError

MAX_EPISODES = 100_000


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
    hyperparams: Arguments = Field(default_factory=dict)

    env: str
    env_kwargs: Arguments = Field(default_factory=dict)
    env_wrapper: Annotated[list[Wrapper], BeforeValidator(_as_list)] = Field(default_factory=list)
    n_envs: Annotated[int, Field(ge=1, le=65_536)] = 1
    n_timesteps: Count

    eval_envs: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
    eval_budgets: Annotated[tuple[Budget, ...], BeforeValidator(_as_list)] = ()
    eval_freq: Count | None = None
    n_eval_episodes: Episodes = 10
    n_final_episodes: Episodes = 100
    eval_max_steps: Count = 1_000

    def flat(self) -> dict[str, Any]:
        """All settings at one level, as a recipe lists them."""
        fields = self.model_dump(mode="json")
        hyperparams = fields.pop("hyperparams")
        return fields | hyperparams

    def group(self) -> str:
        """A name shared by the runs that differ only in their seed."""
        settings = json.dumps(self.model_dump(mode="json", exclude={"seed"}), sort_keys=True)
        digest = hashlib.sha256(settings.encode()).hexdigest()[:12]
        return "_".join([_slug(self.agent), _slug(self.env), digest])

    def folder_name(self) -> str:
        return f"{self.group()}_seed{self.seed}"


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:60]
