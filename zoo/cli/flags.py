"""The flags that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

lazy from vepm_envs.errors import InputError


class Parser(argparse.ArgumentParser):
    """Errors are one line, without the usage text."""

    def __init__(self, name: str, description: str | None, prog: str | None = None) -> None:
        super().__init__(
            prog or f"vepm {name}",
            description=description,
            allow_abbrev=False,  # or a sweep would read --seed 3 as --seeds 3
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see --help)")


def at_least(lowest: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if int(text) < lowest:
            raise argparse.ArgumentTypeError(
                f"{text} is too low; the nearest valid value is {lowest}"
            )
        return int(text)

    return integer


def file_ending_in(*suffixes: str) -> Callable[[str], Path]:
    def file(text: str) -> Path:
        if Path(text).suffix.lower() not in suffixes:
            raise argparse.ArgumentTypeError(f"{text!r} must end in {' or '.join(suffixes)}")
        return Path(text)

    return file


figure_file = file_ending_in(".png", ".pdf", ".svg")


def add_pairs_flag(parser: Parser, *flags: str, help: str) -> None:
    parser.add_argument(
        *flags, nargs="+", action="extend", default=[], metavar="KEY:VALUE", help=help
    )


def add_gym_packages_flag(parser: Parser) -> None:
    parser.add_argument(
        "--gym-packages",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODULE",
        help="modules to import, which register your envs",
    )


def add_loading_flags(parser: Parser) -> None:
    """The flags of every command that builds an env and an agent."""
    add_gym_packages_flag(parser)
    parser.add_argument(
        "--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto)"
    )


def add_training_flags(parser: Parser) -> None:
    """The flags that `train` and `sweep` read alike."""
    parser.add_argument("-n", "--n-timesteps", metavar="STEPS", help="default: the recipe's")
    add_pairs_flag(parser, "--env-kwargs", help="arguments of the env trained on")
    parser.add_argument(
        "-conf",
        "--conf-file",
        type=Path,
        metavar="FILE",
        help="a YAML recipe laid over the agent's",
    )
    parser.add_argument(
        "-f",
        "--log-folder",
        type=Path,
        default=Path("runs"),
        metavar="DIR",
        help="where run folders go (default: runs)",
    )
    parser.add_argument(
        "--save-freq",
        type=at_least(1),
        metavar="STEPS",
        help="env steps between checkpoints (default: about every 10 s)",
    )
    add_loading_flags(parser)


def add_workers_flags(parser: Parser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--workers", type=at_least(1), metavar="N", help="local processes (default: one a core)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on instead")
