"""Arguments that Stable-Baselines3 takes as objects, written as data. Nothing here is evaluated."""

import ast
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, JsonValue

from vepm_agents.class_names import class_name
from vepm_envs.errors import InputError

# The only arguments that are ever looked up as classes, each with the base that it must have.
CLASS_ARGUMENTS = {
    "features_extractor_class": "stable_baselines3.common.torch_layers:BaseFeaturesExtractor",
    "optimizer_class": "torch.optim:Optimizer",
    "replay_buffer_class": "stable_baselines3.common.buffers:BaseBuffer",
    "rollout_buffer_class": "stable_baselines3.common.buffers:BaseBuffer",
}
_SHORTHANDS = ("nn.", "th.", "optim.")  # as RL Baselines3 Zoo's files call torch's modules


def as_data(value: Any) -> Any:
    """`value` with its classes as their names, its tuples as lists and numpy's as Python's."""
    if isinstance(value, Mapping):
        return {key: as_data(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_data, value))
    if isinstance(value, type):
        return class_name(value)
    return value.tolist() if hasattr(value, "tolist") else value


def read_arguments(value: Any) -> Any:
    """A mapping, or RL Baselines3 Zoo's text for one: `dict(activation_fn=nn.ELU)`."""
    if not isinstance(value, str):
        return {} if value is None else as_data(value)
    try:
        return as_data(_literal(ast.parse(value.strip(), mode="eval").body))
    except SyntaxError, TypeError, ValueError:
        raise InputError(
            "input should be a mapping, which may name classes but runs no code"
        ) from None


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[]):
            return {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
        case ast.Dict():
            return dict(zip(map(_literal, node.keys), map(_literal, node.values), strict=True))
        case ast.List() | ast.Tuple():
            return list(map(_literal, node.elts))
        case ast.Name() | ast.Attribute():
            return ast.unparse(node)
    return ast.literal_eval(node)  # type: ignore[arg-type]


def short_class_name(name: str) -> str:
    """`th.optim.AdamW` is `AdamW`, which needs no import."""
    return name.rpartition(".")[2] if name.startswith(_SHORTHANDS) and ":" not in name else name


def classes_named(hyperparams: Mapping[str, Any]) -> list[str]:
    """Whatever is not well formed is left for the settings to refuse."""
    arguments = dict(hyperparams)
    with suppress(TypeError, ValueError):
        arguments |= read_arguments(arguments.get("policy_kwargs"))
    names = (arguments.get(key) for key in CLASS_ARGUMENTS)
    return [short_class_name(name) for name in names if isinstance(name, str)]


def read_schedule(value: Any) -> float | str:
    """A number, or `lin_` before one: that falls in a straight line to 0 by the end of training."""
    falls = isinstance(value, str) and value.startswith("lin_")
    with suppress(TypeError, ValueError):
        number = float(value[4:] if falls else value)
        if 0 < number < math.inf:
            return f"lin_{number}" if falls else number
    raise InputError("input should be a number above 0, or a schedule such as 'lin_3e-4'")


Data = Annotated[JsonValue, BeforeValidator(as_data)]
Arguments = Annotated[dict[str, JsonValue], BeforeValidator(read_arguments)]
ClassName = Annotated[str | None, BeforeValidator(as_data)]
Schedule = Annotated[float | str, BeforeValidator(read_schedule)]
