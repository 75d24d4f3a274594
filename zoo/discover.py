"""Find the features that matter for planning, in a log, an env or a trained agent.

An env is searched through its exact model if that has all its features, or else by random play.
"""

import argparse
import json
import sys
from contextlib import closing, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_gym_packages_flag, add_pairs_flag, at_least, figure_file
from zoo.cli.log_flags import COLUMN_FLAGS, add_log_flags, announced, open_log
lazy from vepm_agents.data.transitions import Transitions
lazy from vepm_agents.discovery import relevant_features
lazy from vepm_envs.arguments import check_discount
lazy from vepm_envs.errors import InputError, NoExactModelError, one_line
lazy from vepm_envs.mdp import FactoredMDP
lazy from zoo.cli.requests import bare_env_id
lazy from zoo.recipes.imports import import_gym_packages
lazy from zoo.recipes.values import parse_pairs
lazy from zoo.reports.discovery import findings, savings, sources
lazy from zoo.reports.discovery.drawing import graph_figure, relevance_figure, save_figure
lazy from zoo.reports.discovery.report import write_report
lazy from zoo.reports.discovery.text import as_json, print_findings
lazy from zoo.reports.discovery.trained import KeptInputs
lazy from zoo.runs.envs import check_env_id
lazy from zoo.runs.folder import load_run

# Counts need every state many times over, and a smooth dependence shows in far fewer steps.
_DISCRETE_STEPS, _CONTINUOUS_STEPS = 200_000, 20_000
_FLAGS_OF = {"env": ("env_kwargs", "distractors", "transitions"), "data": COLUMN_FLAGS}


@command
def main(argv: list[str] | None = None) -> int:
    args = _parse(argv)
    with redirect_stdout(sys.stderr) if args.json else nullcontext():  # an env may print
        answer = _show_run(args) if args.run else _search(args)
        for path in filter(None, (args.graph, args.report)):
            print(f"\nWrote {path}")
    if args.json:
        print(json.dumps(answer, indent=2))
    return 0


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = Parser("discover", __doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--env", metavar="ID", help="any Gymnasium env")
    add_log_flags(parser, source)
    source.add_argument("--run", type=Path, metavar="DIR", help="show what a run's agent has kept")
    add_pairs_flag(parser, "--env-kwargs", help="arguments of the env")
    add_pairs_flag(parser, "--split", help="the name and size of each feature in a state index")
    parser.add_argument(
        "--distractors", type=at_least(0), default=0, metavar="N", help="add irrelevant features"
    )
    parser.add_argument(
        "--transitions",
        type=at_least(1),
        metavar="N",
        help=f"use N random steps, not the model (default without one: {_DISCRETE_STEPS} for "
        f"discrete observations, and {_CONTINUOUS_STEPS} for others)",
    )
    parser.add_argument("--gamma", type=float, default=0.95, help="default: 0.95")
    parser.add_argument(
        "--alpha", type=float, default=0.01, help="the chance of a false find (default: 0.01)"
    )
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    parser.add_argument(
        "--graph", type=figure_file, metavar="FILE", help="draw what was found: .png, .pdf or .svg"
    )
    add_gym_packages_flag(parser)
    args = parser.parse_args(argv)
    if not 0 < args.alpha < 1:
        parser.error(f"--alpha must be above 0 and below 1, not {args.alpha}")
    given = next(name for name in ("env", "data", "run") if getattr(args, name) is not None)
    for name, flags in _FLAGS_OF.items():
        for flag in flags:
            if name != given and getattr(args, flag) != parser.get_default(flag):
                raise InputError(f"--{flag.replace('_', '-')} is for --{name}, not for --{given}")
    return args


def _show_run(args: argparse.Namespace) -> dict[str, Any]:
    import_gym_packages(args.gym_packages)
    kept = KeptInputs(load_run(args.run))
    if not args.json:
        kept.print()
    if args.graph:
        save_figure(relevance_figure(kept.relevance), args.graph)
    if args.report:
        kept.write_report(args.report)
    return kept.as_json()


def _search(args: argparse.Namespace) -> dict[str, Any]:
    gamma, split = check_discount(args.gamma), parse_pairs(args.split)
    if args.data is None:
        source = _from_env(args, split)
    else:
        log = open_log(args)
        source = announced(sources.split_states(log, split) if split else log, args)
    if isinstance(source, FactoredMDP):
        found, saved = findings.from_model(source, gamma), savings.in_model
    else:
        result = relevant_features(source, alpha=args.alpha, warn=False)
        found, saved = findings.from_found(source, result), savings.in_log  # type: ignore[assignment]
    if not args.json:
        print_findings(found, saved(source, found.kept, gamma))  # type: ignore[arg-type]
    if args.graph:
        save_figure(graph_figure(found), args.graph)
    if args.report:
        write_report(args.report, found)
    return as_json(found)


def _from_env(args: argparse.Namespace, split: dict[str, int]) -> FactoredMDP | Transitions:
    env_id = bare_env_id(args.env, args.gym_packages)
    import_gym_packages(args.gym_packages)
    check_env_id(env_id)  # before the slow imports
    n_steps, kwargs = args.transitions, parse_pairs(args.env_kwargs)
    env = sources.open_env(env_id, kwargs, split, args.distractors, n_steps or _DISCRETE_STEPS)
    with closing(env):
        if n_steps is None:
            try:
                return sources.whole_model(env)
            except NoExactModelError as why:
                n_steps = _DISCRETE_STEPS if sources.is_discrete(env) else _CONTINUOUS_STEPS
                print(f"Playing {n_steps:,} random steps, with no exact model: {one_line(why)}\n")
        return Transitions.collect(env, n_steps, seed=args.seed)


if __name__ == "__main__":
    sys.exit(main())
