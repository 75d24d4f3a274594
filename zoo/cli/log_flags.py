"""The flags that say which log to read and how, shared by `discover` and `plan`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from zoo.cli.flags import Parser, file_ending_in
lazy from vepm_agents.data.transitions import Transitions
lazy from vepm_envs.errors import InputError

_MINARI = "minari:"
_LISTS = {
    "action": "the action taken; several if it has parts",
    "episode": "what tells episodes apart",
    "ignore": "columns that are not features",
    "categorical": "columns of codes, though they look like quantities",
    "continuous": "columns of quantities, though they have few values",
}
COLUMN_FLAGS = (*_LISTS, "reward", "time", "terminated", "decimal")


def add_log_flags(parser: Parser, sources: Any = None) -> None:
    """`--data` is required, unless it joins `sources`, a group of other places to get data from."""
    (sources or parser).add_argument(
        "--data",
        required=sources is None,
        metavar="LOG",
        help=f"a CSV, Parquet or .npz file, or {_MINARI}DATASET_ID",
    )
    group = parser.add_argument_group(
        "the columns of a table",
        "A row holds the features seen, the action then taken and the reward that followed.",
    )
    for name, text in _LISTS.items():
        group.add_argument(f"--{name}", nargs="+", action="extend", metavar="COLUMN", help=text)
        if name == "action":
            group.add_argument("--reward", metavar="COLUMN", help="the reward that followed")
    group.add_argument("--time", metavar="COLUMN", help="numbers or dates that order the rows")
    group.add_argument(
        "--terminated",
        type=lambda text: {"true": True, "false": False}.get(text.lower(), text),
        metavar="COLUMN|true|false",
        help="whether an episode's last row ends it (true) or it was cut short (false)",
    )
    group.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help="a CSV's decimal mark, if in doubt"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--report",
        type=file_ending_in(".html", ".htm"),
        metavar="FILE.html",
        help="write a page that a colleague can read",
    )


def read_log(args: argparse.Namespace) -> Transitions:
    """The log that the flags name. How it was read is printed, on stderr under `--json`."""
    return announced(open_log(args), args)


def announced(log: Transitions, args: argparse.Namespace) -> Transitions:
    log = log.in_order()
    print(f"Read {log.describe()}\n", file=sys.stderr if args.json else sys.stdout, flush=True)
    return log


def open_log(args: argparse.Namespace) -> Transitions:
    given = {name: value for name in COLUMN_FLAGS if (value := getattr(args, name)) is not None}
    if not args.data.startswith(_MINARI):
        return Transitions.read(Path(args.data), **given)
    ignored = given.pop("ignore", [])
    if given:
        raise InputError(f"--{next(iter(given))} is for a table, not for a Minari dataset")
    return Transitions.from_minari(args.data.removeprefix(_MINARI)).without(ignored)
