"""From a command's flags to the runs that they ask for."""

import argparse
import itertools
import json
import math
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from vepm_agents.tree_search.settings import TreeSearchSettings
from vepm_envs.errors import InputError
from zoo.recipes import Recipe
from zoo.recipes.config import RunConfig
from zoo.recipes.imports import import_gym_packages
from zoo.recipes.values import parse_pairs, parse_value
from zoo.runs.code import changes, code_of
from zoo.runs.folder import Run, load_run
from zoo.runs.placing import Placed, place_in, place_runs
from zoo.runs.stored_paths import texts_in, texts_of

MAX_RUNS = 100_000
_NEVER = 10**12


def configs_from_flags(
    args: argparse.Namespace,
    recipes: Sequence[Recipe],
    env_ids: Sequence[str | None],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
) -> list[RunConfig]:
    """Every combination, at the last seed. The modules that they name join `args.gym_packages`."""
    n_runs = math.prod(map(len, [recipes, env_ids, seeds, *grid.values()]))
    if n_runs > MAX_RUNS:
        raise InputError(f"that is {n_runs:,} runs, over the limit of {MAX_RUNS:,}")
    flags = _settings_in_flags(args)
    if twice := grid.keys() & {*flags, *(["env"] if any(env_ids) else [])}:
        raise InputError(f"{twice.pop()} is given twice: by its flag and in --hyperparams")
    worlds = [{"env": bare_env_id(env, args.gym_packages)} if env else {} for env in env_ids]
    import_gym_packages(args.gym_packages)
    keeping = [_keeping_features(args.features)] if args.features else []

    configs = {}
    for recipe in recipes:
        for world, *values in itertools.product(worlds, *grid.values()):
            overrides = flags | world | dict(zip(grid, values, strict=True))
            config = recipe.config(overrides, seed=max(seeds))
            if keeping and config.env_wrapper[-1:] != keeping:
                config = config.replace(env_wrapper=[*config.env_wrapper, *keeping])
            configs[config.group()] = config
        args.gym_packages += [name for name in recipe.modules if name not in args.gym_packages]
    return list(configs.values())


def _settings_in_flags(args: argparse.Namespace) -> dict[str, Any]:
    texts = {
        "n_timesteps": args.n_timesteps,
        "eval_freq": args.eval_freq,
        "n_eval_episodes": args.eval_episodes,
    }
    settings = {name: parse_value(text) for name, text in texts.items() if text is not None}
    if settings.get("eval_freq") == -1:
        settings["eval_freq"] = _NEVER
    pairs = {"env_kwargs": args.env_kwargs, "eval_env_kwargs": args.eval_env_kwargs}
    return settings | {name: parse_pairs(words) for name, words in pairs.items() if words}


def _keeping_features(path: Path) -> dict[str, Any]:
    """The wrapper that observes only the features in a file of `vepm discover --json`."""
    try:
        found = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is not what vepm discover --json prints ({error})") from None
    found = found if isinstance(found, dict) else {"features": found}
    if not isinstance(found.get("features"), list) or not found["features"]:
        raise InputError(f'{path} names no features: it needs a list of them under "features"')
    return {"KeepFeatures": {"features": found["features"], "among": found.get("all_features")}}


def one_run_from_flags(args: argparse.Namespace) -> tuple[Placed, set[str], Run | None]:
    """The run, its texts that only a stored run gave, and the finished run that it continues."""
    parent = args.trained_agent and _finished_run(args.trained_agent, args.device)
    is_bare = args.run_dir and args.run_dir.exists() and not (args.agent or args.conf_file)
    stored = parent or (load_run(args.run_dir) if is_bare else None)
    if parent:
        _check_continuation(args, parent.config)
    recipe = Recipe.of_run(stored.config) if stored else Recipe(args.agent, args.conf_file)
    seed = args.seed if args.seed is not None else stored.config.seed if stored else 0
    grid = {name: [value] for name, value in parse_pairs(args.hyperparams).items()}
    [config] = configs_from_flags(args, [recipe], [args.env], grid, [seed])
    if parent:
        steps = parent.agent.num_timesteps + config.n_timesteps
        config = config.replace(
            n_timesteps=steps, continues=parent.identity + " best" * parent.best
        )
    elif stored:
        config = config.replace(continues=stored.config.continues)
    if args.run_dir:
        placed = place_in(config, args.run_dir, args.device, args.ignore_edits)
    else:
        [placed] = place_runs([config], [seed], args.log_folder, args.device, args.ignore_edits)
        placed.run.check_folder()
    typed = texts_in([grid, _settings_in_flags(args)])
    return placed, texts_of(config).difference(typed) if stored else set(), parent


def _finished_run(path: Path, device: str) -> Run:
    folder = path.parent if path.name in ("model.zip", "best_model.zip") else path
    run = load_run(folder, device, best=path.name == "best_model.zip")
    if not run.finished:
        raise InputError(f"{folder} is not finished: go on with it by --run-dir")
    return run


def _check_continuation(args: argparse.Namespace, stored: RunConfig) -> None:
    if args.conf_file:
        raise InputError("--trained-agent keeps the run's settings: change them by --hyperparams")
    if args.agent not in (None, stored.agent, stored.algorithm):
        raise InputError(f"the trained agent is {stored.agent}, not {args.agent}")
    if args.seed not in (None, stored.seed):
        raise InputError(f"the trained agent keeps its seed, {stored.seed}")
    if ":" in (args.agent or ""):
        args.gym_packages.append(args.agent.partition(":")[0])


def open_run(args: argparse.Namespace) -> Run:
    """The run of `add_run_flags`, with a word on stderr if it is not what it may seem."""
    import_gym_packages(args.gym_packages)
    run = load_run(args.run, args.device, best=args.load_best)
    if run.can_resume:
        print("This run is not finished; using its latest checkpoint.", file=sys.stderr)
    with suppress(InputError):  # code that was not named is refused where it is needed
        if edited := changes(run.code, code_of(run.config)):
            print(f"Changed since this run was trained: {', '.join(edited)}.", file=sys.stderr)
    return run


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
