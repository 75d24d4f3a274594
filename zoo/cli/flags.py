"""The flags that several commands share."""

import argparse
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NoReturn

from zoo.cli.rl_zoo import TRAINING_FLAGS
lazy from vepm_envs.errors import InputError

AGENT_HELP = "a name such as minimal, ves_me, dqn or sac; a class as module:Class; or a .yml recipe"


class Parser(argparse.ArgumentParser):
    """Errors are one line, without the usage text. `instead` has advice for flags that it lacks."""

    def __init__(
        self,
        name: str,
        description: str | None,
        prog: str | None = None,
        instead: Mapping[str, str] = {},
    ) -> None:
        self.instead = dict(instead)
        super().__init__(
            prog or f"vepm {name}",
            description=description,
            allow_abbrev=False,  # or a sweep would read --seed 3 as --seeds 3
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Before parsing, which would read -optimize as -o with a value, or fail on another count.
        for word in sys.argv[1:] if args is None else args:
            flag = word.partition("=")[0]
            is_unknown = flag.startswith("-") and flag not in self._option_string_actions
            if is_unknown and (way := self.instead.get(flag)):
                raise InputError(f"{self.prog} has no {flag}: {way}")
        return super().parse_known_args(args, namespace)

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


def _steps_between_saves(text: str) -> int | None:
    return None if text == "-1" else at_least(1)(text)  # -1 is RL Baselines3 Zoo's default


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
        help="modules to import, which hold your envs, wrappers or agent",
    )


def add_loading_flags(parser: Parser) -> None:
    """The flags of every command that builds an env and an agent."""
    add_gym_packages_flag(parser)
    parser.add_argument(
        "--device",
        default="auto",
        help="auto, cpu, cuda or cuda:N (default: auto, which is the CPU)",
    )


def add_run_flags(parser: Parser) -> None:
    """The flags that `open_run` reads."""
    parser.add_argument("run", type=Path, help="a run's folder")
    parser.add_argument(
        "--load-best", action="store_true", help="the model that scored best, in place of the last"
    )
    add_loading_flags(parser)


def add_runs_flags(parser: Parser) -> None:
    """How `plot` and `compare` are told their runs."""
    parser.add_argument(
        "runs",
        nargs="*",
        type=Path,
        default=[Path("runs")],
        help="runs of vepm or Stable-Baselines3, or folders of them (default: runs)",
    )
    parser.add_argument(
        "--assume-env", metavar="ID", help="the env of Stable-Baselines3 runs whose logs name none"
    )


def add_training_flags(parser: Parser) -> None:
    """The flags that `train` and `sweep` read alike."""
    parser.instead |= TRAINING_FLAGS
    parser.add_argument("-n", "--n-timesteps", metavar="STEPS", help="default: the recipe's")
    add_pairs_flag(parser, "--env-kwargs", help="arguments of the env trained on")
    parser.add_argument(
        "--features",
        type=Path,
        metavar="FILE",
        help="observe only the features in this output of vepm discover --json",
    )
    parser.add_argument(
        "--eval-freq",
        metavar="STEPS",
        help="env steps between evaluations; -1 is only at both ends (default: a tenth of -n)",
    )
    parser.add_argument("--eval-episodes", metavar="N", help="in each of those (default: up to 10)")
    add_pairs_flag(parser, "--eval-env-kwargs", help="arguments of the env to change in evaluation")
    parser.add_argument(
        "-conf",
        "--conf-file",
        "--conf",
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
        type=_steps_between_saves,
        metavar="STEPS",
        help="env steps between checkpoints (default: about every 10 s)",
    )
    parser.add_argument(
        "--save-replay-buffer",
        action="store_true",
        help="keep the checkpoint, with the replay buffer, for a later --trained-agent",
    )
    parser.add_argument(
        "--ignore-edits",
        action="store_true",
        help="take a stored run for the same one, though your code has changed since",
    )
    add_loading_flags(parser)


def add_workers_flags(parser: Parser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument(
        "--workers", type=at_least(1), metavar="N", help="local processes (default: one a core)"
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run on instead")
