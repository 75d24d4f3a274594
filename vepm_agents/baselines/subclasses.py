"""Anyone's subclass of `BaseAlgorithm`, as an agent with settings that can be saved and resumed."""

import annotationlib
import inspect
from typing import Any, ClassVar

import pydantic
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import VecEnv

from vepm_agents.base import episodes
from vepm_agents.base.storable import StorableAgent
from vepm_agents.baselines.agents import STOCK
from vepm_agents.baselines.data_arguments import Data, Schedule
from vepm_agents.baselines.round_trip import RoundTripped, SharedData
from vepm_agents.baselines.settings import ActionNoiseSettings, BaselineSettings
from vepm_agents.baselines.stored import StoredBaseline
from vepm_envs.errors import InputError

_NOT_SETTINGS = {"policy", "env", "seed", "device", "verbose", "tensorboard_log", "n_envs"}

type Parameters = dict[str, inspect.Parameter]


def storable_subclass(kind: type[BaseAlgorithm], name: str) -> type[StorableAgent]:
    """A class that is `kind` in all but its settings and storage. Files call it `name`."""
    if inspect.isabstract(kind):
        raise InputError(f"{name} does not define {min(kind.__abstractmethods__)}")
    members: dict[str, Any] = {"qualified_name": name, "__module__": kind.__module__}
    members["_shared_data"] = SharedData(kind)
    if issubclass(kind, StorableAgent):
        return type(kind.__name__, (RoundTripped, kind), members)
    _check_no_clash(kind, name)
    stock = next((ours for theirs, ours in STOCK.items() if issubclass(kind, theirs)), None)
    parameters = _parameters(kind)
    members |= {"algorithm": name, "_parameters": parameters, "_stock": stock}
    members["settings_type"] = _settings_type(parameters, stock)
    members["takes_action_masks"] = "action_masks" in _signature(kind.predict)
    if stock is not None:
        members |= {"action_spaces": stock.action_spaces, "fixed_settings": stock.fixed_settings}
    for hook in ("_update_info_buffer", "_wrap_env"):  # ours call no other
        if (own := inspect.getattr_static(kind, hook)) is not vars(BaseAlgorithm)[hook]:
            members[hook] = own
    if kind.dump_logs is BaseAlgorithm.dump_logs:
        members["dump_logs"] = episodes.dump_logs
    return type(kind.__name__, (RoundTripped, _Foreign, kind), members)


def _check_no_clash(kind: type, name: str) -> None:
    """Our members come first, and must not hide one that the class defines for its own ends."""
    theirs = {*dir(DQN), *dir(PPO)}
    ours = {*dir(_Foreign), *dir(RoundTripped)} - theirs
    if clashes := ours & {*dir(kind)}:
        raise InputError(f"{name} defines {min(clashes)}, a name that vepm needs: rename it")


class _Foreign(StoredBaseline):
    _parameters: ClassVar[Parameters]
    _stock: ClassVar[type[StoredBaseline] | None]

    def _construct(self, env: VecEnv, arguments: dict[str, Any], general: dict[str, Any]) -> None:
        if "policy_kwargs" in arguments and "policy_kwargs" not in self._parameters:
            raise InputError("it takes no policy_kwargs, and so no net_arch or activation")
        seed, takes_seed = general["seed"], "seed" in self._parameters
        if seed is not None:  # it may make networks before it seeds, or never seed
            set_random_seed(seed)
        arguments |= {name: value for name, value in general.items() if name in self._parameters}
        leading = (env,) if next(iter(self._parameters)) == "env" else (self._policy_given, env)
        StorableAgent.__init__(self, *leading, **arguments)
        if not takes_seed:
            self.seed = seed
            self.set_random_seed(seed)
        elif seed is not None:
            env.seed(seed)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "counters" or (name == "settings" and not isinstance(value, BaselineSettings)):
            raise InputError(f"{self.algorithm} sets {name}, a name that vepm needs: rename it")
        super().__setattr__(name, value)

    def _change_setting(self, name: str, value: Any) -> None:
        """While it learns it may assign anything. What is no setting is stored as an attribute."""
        inherited = (self._stock.settings_type if self._stock else BaselineSettings).model_fields
        if name in inherited or name in ("gamma", "learning_rate"):
            try:
                return super()._change_setting(name, value)
            except InputError:
                if not self._is_learning:
                    raise
        vars(self)[name] = value


class _GivenSettings(BaselineSettings):
    """Only what was given is passed on or stored: the class may work out the rest for itself."""

    @pydantic.model_serializer(mode="wrap")
    def _only_those_given(self, dump: Any) -> dict[str, Any]:
        return {name: x for name, x in dump(self).items() if name in self.model_fields_set}

    @pydantic.model_validator(mode="after")
    def _check_there_is_a_rate(self) -> Any:
        if self.final_learning_rate_fraction != 1 and "learning_rate" not in self.model_fields_set:
            raise InputError("final_learning_rate_fraction needs a learning_rate")
        return self


def _settings_type(
    parameters: Parameters, stock: type[StoredBaseline] | None
) -> type[BaselineSettings]:
    known = stock.settings_type.model_fields if stock else {}
    fields: dict[str, Any] = {}
    for name, parameter in parameters.items():
        if (
            name in (*_NOT_SETTINGS, *BaselineSettings.model_fields, "action_noise")
            or name[0] == "_"
        ):
            continue
        default = parameter.default
        kind: Any = Data
        if name in known:
            kind = known[name].rebuild_annotation()
        elif name == "learning_rate":
            kind = Schedule
        elif type(default) is bool:  # in YAML 1.2, `no` is text, which Python takes for true
            kind = bool
        fields[name] = kind, ... if default is parameter.empty else default
    bases: Any = (_GivenSettings, ActionNoiseSettings)[: 1 + ("action_noise" in parameters)]
    return pydantic.create_model("Settings", __base__=bases, **fields)


def _parameters(kind: type) -> Parameters:
    """Those of its constructor, and of its bases' as far as `**kwargs` hands them on."""
    found: Parameters = {}
    for owner in kind.__mro__[:-1]:
        if "__init__" not in vars(owner):
            continue
        own = list(_signature(vars(owner)["__init__"]).values())[1:]
        for parameter in own:
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                # What a base requires, the subclass may supply.
                inherited = owner is not kind and found and parameter.default is parameter.empty
                found.setdefault(
                    parameter.name, parameter.replace(default=None) if inherited else parameter
                )
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in own):
            break
    return found


def _signature(function: Any) -> Parameters:
    """Annotations stay text: they may name what is imported only for type checking."""
    return dict(
        inspect.signature(function, annotation_format=annotationlib.Format.STRING).parameters
    )
