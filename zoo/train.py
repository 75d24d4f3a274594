"""Train one agent on one env. Repeat the command to continue a run that was stopped."""

import sys
from pathlib import Path

from zoo.cli.exits import command
from zoo.cli.flags import AGENT_HELP, Parser, add_pairs_flag, add_training_flags
lazy from zoo.cli.messages import print_earlier_runs, print_summary
lazy from zoo.cli.requests import one_run_from_flags
lazy from zoo.runs.envs import make_vector_env
lazy from zoo.runs.folder import Saving
lazy from zoo.runs.training import train


@command
def main(argv: list[str] | None = None) -> int:
    instead = {"--seeds": "vepm sweep takes several, and train one --seed"}
    parser = Parser("train", __doc__, instead=instead)
    parser.add_argument("--agent", "--algo", help=AGENT_HELP)
    parser.add_argument("--env", metavar="ID", help="the env to train on (default: the recipe's)")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    add_pairs_flag(parser, "-params", "--hyperparams", help="settings to change in the recipe")
    parser.add_argument(
        "--run-dir",
        type=Path,
        metavar="DIR",
        help="the run's own folder; with no --agent, go on with the run that it holds",
    )
    parser.add_argument(
        "-i",
        "--trained-agent",
        type=Path,
        metavar="RUN",
        help="a finished run, or its best_model.zip, to train for -n more steps as a new run",
    )
    add_training_flags(parser)
    args = parser.parse_args(argv)

    placed, stored, parent = one_run_from_flags(args)
    print_earlier_runs([placed], args.gym_packages)
    run = placed.run
    if run.finished and run.model_path.exists():
        print("This run is already finished, and was left as it is.")
    else:
        if run.config.env_kwargs or run.config.env_wrapper:  # refused before torch has to load
            make_vector_env(run.config, 1, None, stored).close()
        saving = Saving(args.save_freq, args.save_replay_buffer)
        train(run, saving, show_progress=True, stored=stored, parent=parent)
    print_summary(run, args.run_dir or args.log_folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
