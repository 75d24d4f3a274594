"""An agent is a recipe: a YAML file of settings, which may extend another.

From weakest to strongest: the extended recipe, the recipe, a user's file, the command line. In each
file the `per_env` sections whose pattern matches the env come after the rest.
"""

import fnmatch
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from vepm_agents.algorithms import settings_class
from vepm_agents.settings import SettingError
from vepm_envs.choices import check_choice, unknown_choice
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.recipes.values import place_of, read_mapping

FOLDER = Path(__file__).parent
_RUN_SETTINGS = [n for n in RunConfig.model_fields if n not in ("agent", "seed", "hyperparams")]


def agent_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yml"))


class Recipe:
    """An agent's settings, read once; `config` resolves them for an env."""

    def __init__(self, agent: str | None, conf_file: Path | None = None) -> None:
        self._layers: list[dict[str, Any]] = []
        self._conf_file = conf_file
        if agent is not None:
            check_choice("agent", agent, agent_names())
            self._layers += _with_parents(FOLDER / f"{agent}.yml")
        if conf_file is not None:
            own = {"extends": agent, "algorithm": self._latest("algorithm")} if agent else {}
            self._layers += _with_parents(conf_file, own)
        if self._latest("algorithm") is None:
            way_out = f", or add 'extends: AGENT' to {conf_file}" if conf_file else ""
            raise InputError(f"choose an --agent{way_out}: {', '.join(agent_names())}")
        self._name = agent or Path(conf_file or "").stem

    def config(self, overrides: Mapping[str, Any] | None = None, seed: int = 0) -> RunConfig:
        """`overrides` are run settings and hyperparameters alike, as in a recipe."""
        overrides = dict(overrides or {})
        env = overrides.get("env", self._latest("env"))
        values: dict[str, Any] = {}
        in_last_file: dict[object, tuple[object, ...] | None] = {}  # the keys that lead to each
        for layer in [*self._layers, overrides]:
            for keys, part in _parts_for(env, layer):
                earlier = values.get("env_kwargs")
                values |= part
                if isinstance(earlier, dict) and isinstance(values["env_kwargs"], dict | None):
                    values["env_kwargs"] = earlier | (values["env_kwargs"] or {})
                in_last_file |= {n: (*keys, n) if layer is self._layers[-1] else None for n in part}
        values.pop("per_env", None)
        try:
            return self._checked(values, seed)
        except SettingError as error:
            if self._conf_file and (path := in_last_file.get(error.name)):
                raise InputError(f"{place_of(self._conf_file, path)}: {error}") from None
            raise

    def _checked(self, values: dict[str, Any], seed: int) -> RunConfig:
        if "seed" in values:
            message = "the seed is not a hyperparameter: set it with --seed or --seeds"
            raise SettingError(message, "seed")
        settings = settings_class(values["algorithm"])
        known = [*_RUN_SETTINGS, *settings.model_fields]
        for name in values:
            if name not in known:
                raise SettingError(unknown_choice("hyperparameter", name, known), name)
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


def _parts_for(env: object, layer: dict[str, Any]) -> Iterator[tuple[tuple, dict[str, Any]]]:
    """The layer and then its sections for `env`, each with the keys that lead to it."""
    sections = layer.get("per_env") or {}
    if not isinstance(sections, dict) or not all(
        isinstance(section, dict | None) for section in sections.values()
    ):
        raise InputError("per_env should map env ids or patterns to settings")
    yield (), layer
    for patterns, section in sections.items():
        if any(fnmatch.fnmatchcase(str(env), pattern) for pattern in str(patterns).split()):
            yield ("per_env", patterns), section or {}
