"""An agent is a recipe: a YAML file of settings, which may extend another.

From weakest to strongest: the extended recipe, the recipe, a user's file, the command line. In each
file the `per_env` sections whose pattern matches the env come after the rest.
"""

import difflib
import fnmatch
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import gymnasium as gym

from vepm_agents.algorithms import settings_class
from vepm_agents.settings import SettingError
from vepm_envs.choices import unknown_choice
from vepm_envs.errors import InputError
from zoo.recipes import rl_zoo
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import import_gym_packages, modules_named_by
from zoo.recipes.values import place_of, read_mapping

FOLDER = Path(__file__).parent
_NOT_IN_RECIPES = ("agent", "seed", "hyperparams", "continues")
_RUN_SETTINGS = [name for name in RunConfig.model_fields if name not in _NOT_IN_RECIPES]


def agent_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yml"))


class Recipe:
    """An agent's settings, read once; `config` resolves them for an env.

    `agent` is the name of a recipe, the path of a YAML file, or a class as `module:Class`.
    """

    def __init__(self, agent: str | None, conf_file: Path | None = None) -> None:
        self._layers: list[dict[str, Any]] = []
        self._files: dict[int, Path] = {}  # the user's, by their place among the layers
        self._stored: dict[str, Any] = {}
        self.modules: list[str] = []  # that the configs so far have named, all imported
        if agent and agent.lower().endswith((".yml", ".yaml")):
            self._add_file(Path(agent))
            agent = Path(agent).stem
        elif agent and ":" in agent:
            self._layers += [*_with_parents(FOLDER / "shared/any_agent.yml"), {"algorithm": agent}]
        elif agent is not None:
            if agent not in agent_names():
                raise InputError(rl_zoo.agent_advice(agent) or _unknown_agent(agent))
            self._layers += _with_parents(FOLDER / f"{agent}.yml")
        if conf_file is not None:
            own = {"extends": agent, "algorithm": self._latest("algorithm")} if agent else {}
            self._add_file(conf_file, own)
        if self._latest("algorithm") is None:
            way_out = f", or add 'extends: AGENT' to {conf_file}" if conf_file else ""
            raise InputError(f"choose an --agent{way_out}: {', '.join(agent_names())}")
        self._name = agent or Path(conf_file or "").stem

    @classmethod
    def of_run(cls, config: RunConfig) -> Self:
        """A stored run's settings. Nothing that they name is imported."""
        recipe = cls.__new__(cls)
        recipe._layers, recipe._files, recipe.modules, recipe._name = [], {}, [], config.agent
        recipe._stored = {k: v for k, v in config.flat().items() if k not in _NOT_IN_RECIPES}
        return recipe

    def config(self, overrides: Mapping[str, Any] | None = None, seed: int = 0) -> RunConfig:
        """`overrides` are run settings and hyperparameters alike, as in a recipe."""
        layers = [*self._layers, dict(overrides or {})]
        env = _bare(layers[-1].get("env", self._latest("env") or self._stored.get("env")))
        values: dict[str, Any] = {}
        places: dict[object, tuple[int, tuple[object, ...]]] = {}  # each one's layer and keys
        try:
            for index, layer in enumerate(layers):
                places["per_env"] = index, ("per_env",)
                for keys, part in _parts_for(env, layer, is_users=index in self._files):
                    values = _laid_over(values, part)
                    places |= {name: (index, (*keys, name)) for name in part}
            values.pop("per_env", None)
            import_gym_packages(named := modules_named_by(values))
            self.modules += [module for module in named if module not in self.modules]
            if "env" in values:
                values["env"] = _bare(values["env"])
            return self._checked(_laid_over(self._stored, values), seed)
        except SettingError as error:
            index, path = places.get(error.name, (-1, ()))
            if index in self._files:
                raise InputError(f"{place_of(self._files[index], path)}: {error}") from None
            raise

    def _add_file(self, path: Path, settled: Mapping[str, Any] = {}) -> None:
        self._layers += _with_parents(path, settled)
        self._files[len(self._layers) - 1] = path

    def _checked(self, values: dict[str, Any], seed: int) -> RunConfig:
        if "seed" in values:
            message = "the seed is not a hyperparameter: set it with --seed or --seeds"
            raise SettingError(message, "seed")
        settings = settings_class(str(values["algorithm"]))
        known = [*_RUN_SETTINGS, *settings.model_fields]
        for name in values:
            if name not in known:
                advice = rl_zoo.key_advice(name, values[name])
                raise SettingError(advice or unknown_choice("hyperparameter", name, known), name)
        run = {name: values.pop(name) for name in _RUN_SETTINGS if name in values}
        hyperparams = settings.parse(values).model_dump(mode="json")
        return RunConfig.parse(
            {**run, "agent": self._name, "seed": seed, "hyperparams": hyperparams}
        )

    def _latest(self, key: str) -> Any:
        return next((layer[key] for layer in reversed(self._layers) if key in layer), None)


def _with_parents(path: Path, settled: Mapping[str, Any] = {}) -> list[dict[str, Any]]:
    """A file's settings, after those that it extends. It may repeat `settled`, but not differ."""
    layer = read_mapping(path)
    for key, own in settled.items():  # or the runs of one agent would bear another's name
        if (other := layer.pop(key, own)) != own:
            raise InputError(f"{path} has '{key}: {other}', so it is not {settled['extends']}")
    if "extends" not in layer:
        return [layer]
    built_in = {p.relative_to(FOLDER).with_suffix("").as_posix(): p for p in FOLDER.rglob("*.yml")}
    parent, names = layer.pop("extends"), sorted(built_in)
    if parent not in names:
        raise InputError(
            f"{place_of(path, ['extends'])}: {unknown_choice('recipe', parent, names)}"
        )
    return [*_with_parents(built_in[parent]), layer]


def _unknown_agent(agent: str) -> str:
    names = agent_names()
    if difflib.get_close_matches(agent.lower(), names):
        return unknown_choice("agent", agent, names)
    return f"unknown agent {agent!r}: give a module:Class, a .yml file or one of {', '.join(names)}"


def _bare(env: Any) -> Any:
    """An id `module:Name-v0` without its module, so that no stored file names that."""
    return env.rpartition(":")[2] if isinstance(env, str) else env


def _laid_over(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """An env's arguments are merged; any other setting is replaced whole."""
    values = {**earlier, **later}
    for name in ("env_kwargs", "eval_env_kwargs"):
        if isinstance(earlier.get(name), dict) and isinstance(values[name], dict | None):
            values[name] = earlier[name] | (values[name] or {})
    return values


def _parts_for(
    env: object, layer: dict[str, Any], is_users: bool
) -> Iterator[tuple[tuple, dict[str, Any]]]:
    """The layer and then its sections for `env`, each with the keys that lead to it."""
    sections = layer.get("per_env") or {}
    if not isinstance(sections, dict) or not all(
        isinstance(section, dict | None) and "per_env" not in (section or ())
        for section in sections.values()
    ):
        raise SettingError("per_env should map env ids or patterns to settings", "per_env")
    yield (), layer
    for key, section in sections.items():
        words = " ".join(map(str, key)) if isinstance(key, tuple) else str(key)
        patterns = [_bare(word) for word in re.findall(r"[^\s,;|]+", words)]
        if any(fnmatch.fnmatchcase(str(env), pattern) for pattern in patterns):
            yield ("per_env", key), section or {}
        elif is_users:
            for pattern in patterns:
                _refuse_a_near_miss(pattern, str(env))


def _refuse_a_near_miss(pattern: str, env: str) -> None:
    """A pattern that looks like `env` and matches no env at all would be ignored in silence."""
    is_near = fnmatch.fnmatchcase(env.lower(), f"*{pattern.lower()}*") or (
        difflib.SequenceMatcher(None, pattern.lower(), env.lower()).ratio() > 0.85
    )
    if is_near and not fnmatch.filter(gym.registry, pattern):
        message = f"the per_env pattern {pattern!r} matches no env; for this one write {env!r}"
        raise SettingError(message, "per_env")
