"""Find the features that matter for planning, in an env or in logged transitions.

An env is searched through its exact model if that has all its features, or else by random play.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.cli import Parser, add_gym_packages_flag, add_pairs_flag, at_least, command, figure_file

if TYPE_CHECKING:
    from zoo.discovery.findings import Findings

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
        help="draw the dependencies: .png, .pdf or .svg",
    )
    add_gym_packages_flag(parser)
    args = parser.parse_args(argv)
    if not 0 < args.alpha < 1:
        parser.error(f"--alpha must be above 0 and below 1, not {args.alpha}")
    for flag in ("env_kwargs", "distractors", "transitions"):
        if args.data and getattr(args, flag):
            raise ValueError(f"--{flag.replace('_', '-')} is for --env, not for --data")

    findings = _find(args)
    from zoo.discovery.report import print_findings

    print_findings(findings)
    if args.graph:
        from zoo.discovery.drawing import draw_graph

        draw_graph(findings, args.graph)
        print(f"\nWrote {args.graph}")
    return 0


def _find(args: argparse.Namespace) -> "Findings":
    from vepm_envs.arguments import check_discount
    from zoo.discovery.logs import read_log
    from zoo.envs import check_env_id, import_gym_packages
    from zoo.requests import bare_env_id
    from zoo.values import parse_pairs

    gamma, split = check_discount(args.gamma), parse_pairs(args.split)
    env_kwargs = parse_pairs(args.env_kwargs)
    if args.data:
        log = read_log(args.data, split)
    else:
        env_id = bare_env_id(args.env, args.gym_packages)
        import_gym_packages(args.gym_packages)
        check_env_id(env_id)

    from zoo.discovery import findings, sources  # slow, so bad flags are refused first

    if args.data:
        return findings.from_log(log, gamma, args.alpha)
    with closing(sources.open_envs(env_id, env_kwargs, split, args.distractors)) as envs:
        if args.transitions is None and (model := sources.whole_model(envs)):
            return findings.from_model(model, gamma)
        log = sources.random_play(envs, args.transitions or _TRANSITIONS, args.seed)
    return findings.from_log(log, gamma, args.alpha)


if __name__ == "__main__":
    sys.exit(main())
