"""The base of every set of hyperparameters: frozen, checked, and refused in one line."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vepm_envs.choices import unknown_choice
from vepm_envs.errors import InputError

Count = Annotated[int, Field(ge=1, le=10**12)]
CountOrZero = Annotated[int, Field(ge=0, le=10**12)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
BatchSize = Annotated[int, Field(ge=1, le=65_536)]
Width = Annotated[int, Field(ge=1, le=4096)]


class SettingError(InputError):
    """`name` is the setting at fault, unless several are."""

    def __init__(self, message: str, name: object = None) -> None:
        super().__init__(message)
        self.name = name


class Settings(BaseModel):
    """Subclasses list their fields; `parse` builds one from what a user typed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Raises a SettingError that names the first bad entry and the nearest valid choice."""
        for name in values:
            if name not in cls.model_fields:
                raise SettingError(unknown_choice("hyperparameter", name, cls.model_fields), name)
        plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in values.items()}
        try:
            settings = cls(**plain)
        except ValidationError as error:
            problem = error.errors()[0]
            raise SettingError(cls._explain(problem), *problem["loc"][:1]) from None
        for name, value in plain.items():
            if isinstance(value, bool) and not isinstance(getattr(settings, name), bool):
                raise SettingError(f"invalid {name} {value!r}: input should be a number", name)
        return settings

    def replace(self, **changes: Any) -> Self:
        return self.parse({**self.model_dump(), **changes})

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        context = problem.get("ctx", {})
        if not problem["loc"]:  # a rule about several fields wrote its own message
            return str(context["error"])
        name, value = problem["loc"][0], problem["input"]
        if problem["type"] == "missing":
            return f"{name} is not set"
        if problem["type"] == "literal_error":
            return unknown_choice(name, value, _literals(cls.model_fields[name].annotation))
        reason = str(context.get("error", problem["msg"]))
        message = f"invalid {name} {value!r}: {reason[0].lower()}{reason[1:]}"
        nearest = context.get("ge", context.get("le"))
        return message if nearest is None else f"{message}; the nearest valid value is {nearest:g}"


def _literals(annotation: Any) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [word for part in get_args(annotation) for word in _literals(part)]
