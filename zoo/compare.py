"""Compare final scores over seeds, by env, agent and varied setting, best first."""

import sys

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_runs_flags, file_ending_in
lazy from vepm_envs.errors import InputError
lazy from zoo.reports.comparison import Comparison
lazy from zoo.reports.finding import check_tags, find_runs
lazy from zoo.reports.plain_runs import is_log


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("compare", __doc__)
    add_runs_flags(parser)
    parser.add_argument("--tag", help="a column of progress.csv (default: the final return)")
    parser.add_argument(
        "-o",
        "--output",
        nargs="+",
        action="extend",
        default=[],
        type=file_ending_in(".csv", ".md", ".tex"),
        metavar="FILE",
        help="also write the table as .csv, .md or .tex",
    )
    args = parser.parse_args(argv)

    for path in args.output:
        if is_log(path):
            raise InputError(f"{path} is the name of a run's log: choose another for the table")
    runs = find_runs(args.runs, args.assume_env)
    check_tags([args.tag] if args.tag else [], runs)
    comparison = Comparison(runs, args.tag)
    if not comparison.rows:
        raise InputError(" ".join(["no run has a final score.", *comparison.notes]))
    comparison.print()
    for path in args.output:
        comparison.write(path)
        print(f"Wrote {path}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
