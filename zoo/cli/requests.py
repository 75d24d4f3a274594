"""From the training flags to the runs that they ask for."""

import argparse
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from vepm_agents.tree_search.settings import TreeSearchSettings
from vepm_envs.errors import InputError
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig
from zoo.recipes.values import parse_pairs, parse_value

MAX_RUNS = 100_000


def configs_from_flags(
    args: argparse.Namespace,
    agents: Sequence[str | None],
    env_ids: Sequence[str | None],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
) -> list[RunConfig]:
    """Every combination, seeds outermost. An id `module:Name-v0` adds to `args.gym_packages`."""
    n_runs = math.prod(map(len, [agents, env_ids, seeds, *grid.values()]))
    if n_runs > MAX_RUNS:
        raise InputError(f"that is {n_runs:,} runs, over the limit of {MAX_RUNS:,}")
    flags: dict[str, Any] = {}
    if args.n_timesteps is not None:
        flags["n_timesteps"] = parse_value(args.n_timesteps)
    if args.env_kwargs:
        flags["env_kwargs"] = parse_pairs(args.env_kwargs)
    if twice := grid.keys() & {*flags, *(["env"] if any(env_ids) else [])}:
        raise InputError(f"{twice.pop()} is given twice: by its flag and in --hyperparams")
    worlds = [{"env": bare_env_id(env, args.gym_packages)} if env else {} for env in env_ids]

    configs = {}
    for recipe in [Recipe(agent, args.conf_file) for agent in agents]:
        for world, *values in itertools.product(worlds, *grid.values()):
            overrides = flags | world | dict(zip(grid, values, strict=True))
            config = recipe.config(overrides, seed=max(seeds))
            configs[config.group()] = config
    return [c.model_copy(update={"seed": seed}) for seed in seeds for c in configs.values()]


def bare_env_id(env_id: str, gym_packages: list[str]) -> str:
    """Move the module of an id `module:Name-v0` to `gym_packages`, so that no file names it."""
    module, _, name = env_id.rpartition(":")
    if module:
        gym_packages.append(module)
    return name


def parse_seeds(text: str) -> range:
    """A count, `10` for 0 to 9, or an inclusive range, `20-39`."""
    match = re.fullmatch(r"(?:(\d{1,10})-)?(\d{1,10})", text)
    if match:
        first, last = match.groups()
        seeds = range(int(last)) if first is None else range(int(first), int(last) + 1)
        if len(seeds) > MAX_RUNS:
            raise InputError(f"that is {len(seeds):,} seeds, over the limit of {MAX_RUNS:,}")
        if seeds:
            return seeds
    raise InputError(f"--seeds takes a count such as 10 or a range such as 20-39, not {text!r}")


def check_search(budget: int | None, rule: str | None) -> None:
    """Refuse a bad `--budget` or `--rule` before any agent has loaded."""
    asked = {"search_budget": budget, "search_rule": rule}
    TreeSearchSettings.parse({name: value for name, value in asked.items() if value is not None})
