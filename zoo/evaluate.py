"""Score a run's agent on any worlds, search budgets and search rules."""

import itertools
import json
import sys

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_pairs_flag, add_run_flags, at_least
lazy from zoo.cli.requests import bare_env_id, check_search, open_run
lazy from zoo.recipes.values import parse_pairs
lazy from zoo.reports.scores import print_scores
lazy from zoo.runs.envs import check_env_id
lazy from zoo.runs.scoring import evaluate, searching_with, usable_test_worlds
lazy from zoo.runs.stored_paths import texts_of


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("evaluate", __doc__)
    add_run_flags(parser)
    parser.add_argument(
        "--env", nargs="+", metavar="ID", help="default: the run's own env and its test worlds"
    )
    add_pairs_flag(parser, "--env-kwargs", help="arguments of the envs")
    parser.add_argument(
        "--budget", nargs="+", type=at_least(0), metavar="N", help="default: the agent's"
    )
    parser.add_argument(
        "--rule", nargs="+", help="best_first, random or mcts (default: the agent's)"
    )
    parser.add_argument(
        "--episodes", "--eval-episodes", type=at_least(1), default=100, help="default: 100"
    )
    parser.add_argument("--seed", type=at_least(0), default=0, help="default: 0")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    args = parser.parse_args(argv)

    searches = list(itertools.product(args.rule or [None], args.budget or [None]))
    for rule, budget in searches:
        check_search(budget, rule)

    env_ids: list[str | None] = [bare_env_id(env, args.gym_packages) for env in args.env or ()]
    env_kwargs = parse_pairs(args.env_kwargs)
    run = open_run(args)
    for asked in filter(None, env_ids):
        check_env_id(asked)
    config, stored = run.config, texts_of(run.config)
    env_ids = env_ids or [None, *usable_test_worlds(run.agent, config, stored)]

    scores = []
    for env_id, (rule, budget) in itertools.product(env_ids, searches):
        with searching_with(run.agent, budget, rule):
            scores.append(
                evaluate(
                    run.agent, config, args.episodes, args.seed, env_id, env_kwargs, stored=stored
                )
            )
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)
    return 0


if __name__ == "__main__":
    sys.exit(main())
