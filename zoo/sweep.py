"""Train every combination of agents, envs, hyperparameter values and seeds, and compare them.

Finished runs are skipped and stopped ones go on, so the command is safe to repeat.
"""

import sys

from zoo.cli.exits import command
from zoo.cli.flags import AGENT_HELP, Parser, add_pairs_flag, add_training_flags, add_workers_flags
lazy from zoo.cli.messages import command_line, print_earlier_runs, print_failures
lazy from zoo.cli.requests import configs_from_flags, parse_seeds
lazy from zoo.recipes import Recipe
lazy from zoo.recipes.values import parse_grid
lazy from zoo.reports.comparison import Comparison
lazy from zoo.runs.batches import train_all
lazy from zoo.runs.folder import Saving
lazy from zoo.runs.placing import place_runs
lazy from zoo.runs.workers import Workers


@command
def main(argv: list[str] | None = None) -> int:
    instead = dict.fromkeys(["-i", "--trained-agent"], "vepm train goes on from a finished run")
    instead["--seed"] = "give --seeds a count, or a range such as 3-3"
    parser = Parser("sweep", __doc__, instead=instead)
    parser.add_argument("--agent", "--algo", nargs="+", action="extend", help=AGENT_HELP)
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
    recipes = [Recipe(agent, args.conf_file) for agent in args.agent or [None]]
    configs = configs_from_flags(args, recipes, args.env or [None], grid, seeds)
    placed = place_runs(configs, seeds, args.log_folder, args.device, args.ignore_edits)
    print_earlier_runs(placed, args.gym_packages)
    runs = [run for run, _ in placed]
    if args.dry_run:
        for run in runs:
            print("finished" if run.finished else "to train", run.folder)
        return 0

    workers = Workers(args.workers, args.scheduler)
    saving = Saving(args.save_freq, args.save_replay_buffer)
    failures = train_all(runs, workers, args.gym_packages, saving)
    Comparison(runs).print()
    if failures:
        print_failures(failures, len(runs))
        return 1
    print(f"All finished. Draw them with: {command_line('vepm', 'plot', args.log_folder)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
