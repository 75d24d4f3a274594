"""Find the features that matter for planning, in an env, logged transitions or a trained agent.

An env is searched through its exact model if that has all its features, or else by random play.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_gym_packages_flag, add_pairs_flag, at_least, figure_file
lazy from vepm_envs.arguments import check_discount
lazy from vepm_envs.errors import InputError
lazy from zoo.cli.requests import bare_env_id
lazy from zoo.recipes.values import parse_pairs
lazy from zoo.reports.discovery import findings, sources
lazy from zoo.reports.discovery.drawing import draw_graph, draw_relevance
lazy from zoo.reports.discovery.findings import Findings
lazy from zoo.reports.discovery.logs import read_log
lazy from zoo.reports.discovery.text import print_findings
lazy from zoo.reports.tables import printable
lazy from zoo.runs.envs import check_env_id, import_gym_packages
lazy from zoo.runs.folder import load_run

_TRANSITIONS = 200_000


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("discover", __doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--env", metavar="ID", help="an env with discrete features and actions")
    source.add_argument(
        "--data",
        type=Path,
        metavar="FILE.npz",
        help="the arrays obs, actions, rewards, next_obs, terminations and, if you like, names",
    )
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
        help=f"use N random steps, not the model (default without one: {_TRANSITIONS})",
    )
    parser.add_argument("--gamma", type=float, default=0.95, help="default: 0.95")
    parser.add_argument(
        "--alpha", type=float, default=0.01, help="the chance of a false find (default: 0.01)"
    )
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    parser.add_argument(
        "--graph",
        type=figure_file,
        metavar="FILE",
        help="draw what was found: .png, .pdf or .svg",
    )
    add_gym_packages_flag(parser)
    args = parser.parse_args(argv)
    if not 0 < args.alpha < 1:
        parser.error(f"--alpha must be above 0 and below 1, not {args.alpha}")
    for flag in ("env_kwargs", "distractors", "transitions"):
        if not args.env and getattr(args, flag):
            source_flag = "--data" if args.data else "--run"
            raise InputError(f"--{flag.replace('_', '-')} is for --env, not for {source_flag}")
    if args.run:
        return _show_relevance(args.run, args.graph)

    findings = _find(args)
    print_findings(findings)
    if args.graph:
        draw_graph(findings, args.graph)
        print(f"\nWrote {args.graph}")
    return 0


def _show_relevance(folder: Path, graph: Path | None) -> int:
    run = load_run(folder)
    if not hasattr(run.agent, "relevance"):
        raise InputError(f"{folder} holds a {run.config.algorithm} agent: try one of `minimal`")
    relevance = run.agent.relevance()
    print(*map(printable, str(relevance).split("\n")), sep="\n")
    if not run.config.hyperparams.get("select_inputs"):
        print("This agent does not select its inputs, so it keeps all that varied in training.")
    if graph:
        draw_relevance(relevance, graph)
        print(f"\nWrote {graph}")
    return 0


def _find(args: argparse.Namespace) -> Findings:
    gamma, split = check_discount(args.gamma), parse_pairs(args.split)
    env_kwargs = parse_pairs(args.env_kwargs)
    if args.data:
        log = read_log(args.data, split)
    else:
        env_id = bare_env_id(args.env, args.gym_packages)
        import_gym_packages(args.gym_packages)
        check_env_id(env_id)

    if args.data:
        return findings.from_log(log, gamma, args.alpha)
    with closing(sources.open_envs(env_id, env_kwargs, split, args.distractors)) as envs:
        if args.transitions is None and (model := sources.whole_model(envs)):
            return findings.from_model(model, gamma)
        log = sources.random_play(envs, args.transitions or _TRANSITIONS, args.seed)
    return findings.from_log(log, gamma, args.alpha)


if __name__ == "__main__":
    sys.exit(main())
