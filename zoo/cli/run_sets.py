"""The arguments with which `plot` and `compare` are told their runs."""

from pathlib import Path

from zoo.cli.flags import Parser


def add_runs_flags(parser: Parser) -> None:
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
