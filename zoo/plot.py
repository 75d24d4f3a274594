"""Draw learning curves: the mean over seeds, its bootstrap band, and the optimum, dashed."""

import sys
from pathlib import Path

from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_runs_flags, figure_file
lazy from vepm_envs.errors import InputError
lazy from zoo.reports.curves import draw_curves, save_figure
lazy from zoo.reports.finding import check_tags, find_runs
lazy from zoo.reports.groups import group_runs
lazy from zoo.reports.panels import learning_curves

_DEFAULT_FILE = Path("curves.png")


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("plot", __doc__)
    add_runs_flags(parser)
    parser.add_argument("--show-seeds", action="store_true", help="also draw each seed, thin")
    parser.add_argument(
        "--tag", nargs="+", help="columns of progress.csv (default: the score on each test world)"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=figure_file,
        metavar="FILE",
        help="a .png, .pdf or .svg; the CSV goes beside it (default: curves.png)",
    )
    args = parser.parse_args(argv)

    runs = find_runs(args.runs, args.assume_env)
    groups, notes = group_runs(runs)
    if not groups:
        raise InputError("none of these runs is finished")
    check_tags(args.tag or (), runs)
    table, undrawn = learning_curves(groups, args.tag, args.show_seeds)
    figure = draw_curves(table, "env steps", "")
    written = save_figure(figure, table, args.output or _DEFAULT_FILE, args.output is not None)
    print(*notes, *undrawn, "Wrote {} and {}".format(*written), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
