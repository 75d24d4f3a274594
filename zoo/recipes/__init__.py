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
            self._layers += _with_parents(read_mapping(FOLDER / f"{agent}.yml"))
        if conf_file is not None:
            layer = read_mapping(conf_file)
            if agent is not None:  # or the runs of one agent would bear another's name
                algorithm = self._latest("algorithm")
                for key, own in ("extends", agent), ("algorithm", algorithm):
                    if (other := layer.pop(key, own)) != own:
                        raise ValueError(f"{conf_file} has '{key}: {other}', so it is not {agent}")
            self._layers += _with_parents(layer)
        if self._latest("algorithm") is None:
            raise ValueError(f"choose an --agent: {', '.join(agent_names())}")
        self._name = agent or Path(conf_file or "").stem

    def config(self, overrides: Mapping[str, Any] | None = None, seed: int = 0) -> RunConfig:
        """`overrides` are run settings and hyperparameters alike, as in a recipe."""
        overrides = dict(overrides or {})
        env = overrides.get("env", self._latest("env"))
        values: dict[str, Any] = {}
        for layer in [*self._layers, overrides]:
            for part in [layer, *_sections_for(env, layer.get("per_env", {}))]:
                earlier = values.get("env_kwargs")
                values |= part
                if isinstance(earlier, dict) and isinstance(values["env_kwargs"], dict):
                    values["env_kwargs"] = earlier | values["env_kwargs"]
        values.pop("per_env", None)

        if "seed" in values:
            raise ValueError("the seed is not a hyperparameter: set it with --seed or --seeds")
        settings = settings_class(values["algorithm"])
        for name in values:
            check_choice("hyperparameter", name, [*_RUN_SETTINGS, *settings.model_fields])
        run = {name: values.pop(name) for name in _RUN_SETTINGS if name in values}
        hyperparams = settings.parse(values).model_dump(mode="json")
        return RunConfig.parse(
            {**run, "agent": self._name, "seed": seed, "hyperparams": hyperparams}
        )

    def _latest(self, key: str) -> Any:
        return next((layer[key] for layer in reversed(self._layers) if key in layer), None)


def _with_parents(layer: dict[str, Any]) -> list[dict[str, Any]]:
    if "extends" not in layer:
        return [layer]
    built_in = {p.relative_to(FOLDER).with_suffix("").as_posix(): p for p in FOLDER.rglob("*.yml")}
    parent = layer.pop("extends")
    check_choice("recipe", parent, sorted(built_in))
    return [*_with_parents(read_mapping(built_in[parent])), layer]


def _sections_for(env: object, sections: object) -> list[dict[str, Any]]:
    if not isinstance(sections, dict) or not all(isinstance(s, dict) for s in sections.values()):
        raise ValueError("per_env should map env ids or patterns to settings")
    return [
        section
        for patterns, section in sections.items()
        if any(fnmatch.fnmatchcase(str(env), pattern) for pattern in str(patterns).split())
    ]
