"""From settings, which are data, to the objects that Stable-Baselines3's constructors take."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import her
from stable_baselines3.common import buffers, noise, torch_layers
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.sb2_compat import rmsprop_tf_like
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.baselines.data_arguments import CLASS_ARGUMENTS, read_schedule, short_class_name
from vepm_agents.baselines.settings import BaselineSettings
from vepm_agents.class_names import imported_class, module_of
from vepm_envs.choices import check_choice
from vepm_envs.errors import InputError

_SMALLEST_PICTURE = 36  # that the three convolutions of Stable-Baselines3's NatureCNN fit in
_KNOWN_MODULES = (torch.optim, rmsprop_tf_like, torch_layers, buffers, her)
_ACTIVATIONS = {name.lower(): name for name in dir(torch.nn)}
_NOISES = {
    "normal": noise.NormalActionNoise,
    "ornstein-uhlenbeck": noise.OrnsteinUhlenbeckActionNoise,
}


def constructor_arguments(settings: BaselineSettings, env: VecEnv) -> dict[str, Any]:
    values = settings.model_dump(mode="json")
    ours = {*BaselineSettings.model_fields, "noise_type", "noise_std"}
    arguments = {name: argument(settings, name) for name in values if name not in ours}
    policy_kwargs = {k: _with_class(k, v) for k, v in values.get("policy_kwargs", {}).items()}
    if settings.net_arch is not None:
        policy_kwargs["net_arch"] = values["net_arch"]
    if settings.activation is not None:
        policy_kwargs["activation_fn"] = getattr(torch.nn, _ACTIVATIONS[settings.activation])
    if isinstance(space := env.observation_space, spaces.Dict) and any(
        map(_is_small, space.values())
    ):
        policy_kwargs.setdefault("features_extractor_class", _SmallPicturesFlattened)
    if policy_kwargs:
        arguments["policy_kwargs"] = policy_kwargs
    if values.get("noise_type"):
        zeros = np.zeros(env.action_space.shape or ())
        one = _NOISES[values["noise_type"]](zeros, zeros + values["noise_std"])
        many = env.num_envs > 1
        arguments["action_noise"] = noise.VectorizedActionNoise(one, env.num_envs) if many else one
    return arguments


def argument(settings: BaselineSettings, name: str) -> Any:
    """One setting as the algorithm holds it."""
    value = settings.model_dump(mode="json", include={name})[name]
    share = settings.final_learning_rate_fraction if name == "learning_rate" else 1.0
    if isinstance(value, str) and value.startswith("lin_") and name.startswith(_SCHEDULED):
        value, share = float(str(read_schedule(value))[4:]), share % 1
    if share != 1:
        return LinearSchedule(value, value * share, end_fraction=1.0)
    return (
        tuple(value)
        if name == "train_freq" and isinstance(value, list)
        else _with_class(name, value)
    )


_SCHEDULED = ("learning_rate", "clip_range", "delta_std")


def policy_for(
    name: Any, aliases: Mapping[str, type], space: spaces.Space[Any], custom: bool
) -> Any:
    """`"MlpPolicy"` is the class's plain policy for `space`, whatever it is called there.

    `custom`: the policy has a features extractor of the user's choice.
    """
    if not isinstance(name, str) or not aliases:
        return name
    is_dict = isinstance(space, spaces.Dict)
    if name == "MlpPolicy" or (is_dict and name in aliases and name.startswith(("Mlp", "Cnn"))):
        start = "MultiInput" if is_dict else "Mlp"
        name = next((alias for alias in aliases if alias.startswith(start)), name)
    check_choice("policy", name, aliases)
    if name.startswith("MultiInput") and not is_dict:
        raise InputError(f"{name} is for Dict observations, not {space}: use MlpPolicy")
    if name.startswith("Cnn") and not custom and _is_small(space):
        raise InputError(
            f"{name} needs pictures of at least {_SMALLEST_PICTURE}x{_SMALLEST_PICTURE}, and these "
            f"have the shape {space.shape}: use MlpPolicy, or another features_extractor_class"
        )
    return name


def _with_class(key: str, value: Any) -> Any:
    if key not in CLASS_ARGUMENTS or value is None:
        return value
    base, name = pkgutil.resolve_name(CLASS_ARGUMENTS[key]), short_class_name(str(value))
    if module_of(name):
        return imported_class(name, base)
    known = {
        title: kind
        for module in _KNOWN_MODULES
        for title, kind in vars(module).items()
        if isinstance(kind, type) and issubclass(kind, base)
    }
    check_choice(key, name, known)
    return known[name]


def _is_small(space: spaces.Space[Any]) -> bool:
    """A picture, channels first, that NatureCNN cannot take."""
    return is_image_space(space) and min(space.shape[1:]) < _SMALLEST_PICTURE  # type: ignore[index]


class _SmallPicturesFlattened(torch_layers.CombinedExtractor):
    def __init__(self, observation_space: spaces.Dict, **arguments: Any) -> None:
        parts = [
            (key, spaces.flatten_space(part) if _is_small(part) else part)
            for key, part in observation_space.items()
        ]
        super().__init__(spaces.Dict(parts), **arguments)
