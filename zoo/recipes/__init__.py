"""An agent is a recipe: a YAML file of settings, which may extend another.

From weakest to strongest: the extended recipe, the recipe, a user's file, the command line. In each
file the `per_env` sections whose pattern matches the env come after the rest.
"""

import fnmatch
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vepm_agents.algorithms import settings_class
from vepm_envs.choices import check_choice
from zoo.config import RunConfig
from zoo.values import read_mapping

FOLDER = Path(__file__).parent
_RUN_SETTINGS = [n for n in RunConfig.model_fields if n not in ("agent", "seed", "hyperparams")]


def agent_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.yml"))


class Recipe:
    """An agent's settings, read once; `config` resolves them for an env."""

    def __init__(self, agent: str | None, conf_file: Path | None = None) -> None:
        self._layers: list[dict[str, Any]] = []
        if agent is not None:
            check_choice("agent", agent, agent_names())
            self._layers += _read_layers(FOLDER / f"{agent}.yml")
        if conf_file is not None:
            self._layers += _read_layers(conf_file)
            if (
                agent is not None
                and len({layer.get("algorithm") for layer in self._layers} - {None}) > 1
            ):
                raise ValueError(f"{conf_file} is a recipe for another algorithm than {agent}'s")
        if not any("algorithm" in layer for layer in self._layers):
            raise ValueError(f"choose an --agent: {', '.join(agent_names())}")
        self._name = agent or Path(conf_file or "").stem

    def config(self, overrides: Mapping[str, Any] | None = None, seed: int = 0) -> RunConfig:
        """`overrides` are run settings and hyperparameters alike, as in a recipe."""
        layers = [*self._layers, dict(overrides or {})]
        env = next((layer["env"] for layer in reversed(layers) if "env" in layer), "")
        values: dict[str, Any] = {}
        for layer in layers:
            sections = layer.get("per_env", {}).items()
            for part in [layer, *(s for patterns, s in sections if _matches(env, patterns))]:
                earlier = values.get("env_kwargs")
                values |= part
                if isinstance(earlier, dict) and isinstance(values["env_kwargs"], dict):
                    values["env_kwargs"] = earlier | values["env_kwargs"]
        values.pop("per_env", None)

        settings = settings_class(values["algorithm"])
        for name in values:
            check_choice("hyperparameter", name, [*_RUN_SETTINGS, *settings.model_fields])
        run = {name: values.pop(name) for name in _RUN_SETTINGS if name in values}
        hyperparams = settings.parse(values).model_dump(mode="json")
        return RunConfig.parse(
            {**run, "agent": self._name, "seed": seed, "hyperparams": hyperparams}
        )


def _read_layers(path: Path) -> list[dict[str, Any]]:
    layer = read_mapping(path)
    sections = layer.get("per_env", {})
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise ValueError(f"{path}: per_env should map env ids or patterns to settings")
    if "extends" not in layer:
        return [layer]
    built_in = {p.relative_to(FOLDER).with_suffix("").as_posix(): p for p in FOLDER.rglob("*.yml")}
    parent = layer.pop("extends")
    check_choice("recipe", parent, sorted(built_in))
    return [*_read_layers(built_in[parent]), layer]


def _matches(env: object, patterns: object) -> bool:
    return any(fnmatch.fnmatchcase(str(env), pattern) for pattern in str(patterns).split())
