"""Train one agent on one env. Repeat the command to continue a run that was stopped."""

import shlex
import shutil
import sys
from pathlib import Path

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_pairs_flag, add_training_flags
lazy from zoo.cli.requests import configs_from_flags
lazy from zoo.recipes.values import parse_pairs
lazy from zoo.runs.envs import check_env_id, import_gym_packages, make_vector_env
lazy from zoo.runs.folder import Run
lazy from zoo.runs.scoring import print_scores
lazy from zoo.runs.training import train


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("train", __doc__)
    parser.add_argument("--agent", "--algo", help="a recipe, such as ves_me, ves, reg, dqn or ppo")
    parser.add_argument("--env", metavar="ID", help="the env to train on (default: the recipe's)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    add_pairs_flag(parser, "-params", "--hyperparams", help="settings to change in the recipe")
    parser.add_argument("--run-dir", type=Path, metavar="DIR", help="the run's own folder")
    add_training_flags(parser)
    args = parser.parse_args(argv)

    grid = {name: [value] for name, value in parse_pairs(args.hyperparams).items()}
    [config] = configs_from_flags(args, [args.agent], [args.env], grid, [args.seed])
    import_gym_packages(args.gym_packages)
    check_env_id(config.env)
    run = Run(config, args.run_dir or args.log_folder / config.folder_name(), args.device)
    run.check_folder()
    if run.finished:
        print("This run is already finished, and was left as it is.")
    else:
        make_vector_env(config, 1).close()  # refuses bad arguments before torch has to load
        train(run, args.save_freq, show_progress=True)

    result = run.result
    print(
        f"\n{config.agent}, seed {config.seed}: {result['timesteps']:,} steps in "
        f"{result['seconds']:.0f} s. Means of {config.n_final_episodes} episodes:\n"
    )
    print_scores(result["scores"])
    print(f"\nRun:    {run.folder}")
    print(
        f"Curves: {shlex.join([_tensorboard(), '--logdir', str(args.run_dir or args.log_folder)])}"
    )
    return 0


def _tensorboard() -> str:
    """The command as it works in this shell, whether or not the virtualenv is active."""
    beside_python = shutil.which("tensorboard", path=Path(sys.executable).parent)
    return (
        "tensorboard"
        if beside_python in (None, shutil.which("tensorboard"))
        else str(beside_python)
    )


if __name__ == "__main__":
    sys.exit(main())
