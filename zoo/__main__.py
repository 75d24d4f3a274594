"""`vepm COMMAND ...` is `python -m zoo.COMMAND ...`."""

import argparse
import importlib
import sys

from zoo.cli.exits import command
from zoo.cli.flags import Parser
lazy from vepm_envs.choices import unknown_choice
lazy from vepm_envs.errors import InputError

COMMANDS = {
    "train": "train one agent on one env",
    "evaluate": "score a run on any worlds, budgets and search rules",
    "enjoy": "watch a run's agent, or record a GIF or an MP4",
    "sweep": "train many runs, locally or on a Dask cluster",
    "compare": "rank final scores over seeds, as a table",
    "plot": "draw learning curves over seeds",
    "reproduce": "run the papers' experiments and check their claims",
    "discover": "find the features that matter, in an env or in logged transitions",
    "plan": "find a better policy than a log's, and what it is worth",
}


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser(
        "", "\n".join(f"{name:<10} {job}" for name, job in COMMANDS.items()), prog="vepm"
    )
    parser.add_argument("command", help="one of the above; each has its own --help")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    args = parser.parse_args(argv)
    if args.command not in COMMANDS:
        raise InputError(unknown_choice("command", args.command, COMMANDS))
    return importlib.import_module(f"zoo.{args.command}").main(args.arguments)


if __name__ == "__main__":
    sys.exit(main())
