"""Train every combination of agents, envs, hyperparameter values and seeds.

Finished runs are skipped and stopped ones go on, so the command is safe to repeat.
"""

import shlex
import sys

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_pairs_flag, add_training_flags, add_workers_flags
lazy from zoo.cli.requests import configs_from_flags, parse_seeds
lazy from zoo.recipes.values import parse_grid
lazy from zoo.runs.batches import train_all
lazy from zoo.runs.envs import check_env_id, import_gym_packages
lazy from zoo.runs.folder import Run
lazy from zoo.runs.workers import Workers


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("sweep", __doc__)
    parser.add_argument("--agent", "--algo", nargs="+", action="extend", help="recipes")
    parser.add_argument(
        "--env", nargs="+", action="extend", metavar="ID", help="default: each recipe's own"
    )
    parser.add_argument("--seeds", default="1", help="a count, 10, or a range, 20-39 (default: 1)")
    add_pairs_flag(parser, "-params", "--hyperparams", help="values to try, as in gamma:0.9,0.99")
    parser.add_argument("--dry-run", action="store_true", help="list the runs and train none")
    add_workers_flags(parser)
    add_training_flags(parser)
    args = parser.parse_args(argv)

    grid, seeds = parse_grid(args.hyperparams), parse_seeds(args.seeds)
    configs = configs_from_flags(args, args.agent or [None], args.env or [None], grid, seeds)
    import_gym_packages(args.gym_packages)
    for env_id in {config.env for config in configs}:
        check_env_id(env_id)
    runs = [Run(config, args.log_folder / config.folder_name(), args.device) for config in configs]
    if args.dry_run:
        for run in runs:
            print("finished" if run.finished else "to train", run.folder)
        return 0

    workers = Workers(args.workers, args.scheduler)
    failures = train_all(runs, workers, args.gym_packages, args.save_freq)
    if failures:
        print(f"{len(failures):,} of {len(runs):,} runs failed:", file=sys.stderr)
        for run, cause in failures:
            print(f"  {run.folder}: {cause}", file=sys.stderr)
        return 1
    print(f"All finished. Draw them with: vepm plot {shlex.quote(str(args.log_folder))}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
