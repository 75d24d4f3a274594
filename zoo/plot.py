"""Draw learning curves: the mean over seeds, its 95% band, and the optimum as a dashed line."""

import sys
from pathlib import Path

lazy import pandas as pd

from zoo.cli.exits import command
from zoo.cli.flags import Parser, figure_file
lazy from vepm_envs.choices import check_choice
lazy from vepm_envs.errors import InputError
lazy from zoo.reports.curves import curve, draw_curves, group_by_settings, save_figure
lazy from zoo.runs.folder import find_runs
lazy from zoo.runs.tags import main_tags

_MAX_LINES = 30


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("plot", __doc__)
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        default=[Path("runs")],
        help="runs, or folders of them (default: runs)",
    )
    parser.add_argument(
        "--tag", nargs="+", help="columns of progress.csv (default: the score on each test world)"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=figure_file,
        default=Path("curves.png"),
        metavar="FILE",
        help="a .png, .pdf or .svg; the CSV goes beside it (default: curves.png)",
    )
    args = parser.parse_args(argv)

    found = find_runs(args.folders)
    runs = [run for run in found if run.finished]
    if not runs:
        raise InputError("none of these runs is finished")
    if len(runs) < len(found):
        print(f"Unfinished runs left out: {len(found) - len(runs)}.")
    if args.output.with_suffix(".csv").resolve() in {run.progress_path.resolve() for run in found}:
        raise InputError(f"the CSV beside {args.output} would replace a run's progress.csv")

    groups = group_by_settings(runs)
    if len(groups) > _MAX_LINES:
        raise InputError(
            f"that is {len(groups)} lines, over the limit of {_MAX_LINES}: name fewer runs"
        )
    for tag in args.tag or ():
        check_choice("tag", tag, sorted({tag for run in runs for tag in run.progress}))

    tables = []
    for label, group in groups.items():
        for tag in args.tag or main_tags(group[0].progress.columns):
            # An eval/ tag means another world for each training env, so they share no panel.
            own_env = not args.tag and tag.startswith("eval/")
            panel = f"{tag}\n{group[0].config.env}" if own_env else tag
            tables.append(curve(group, tag, panel, label))
    if not any(map(len, tables)):
        raise InputError("these runs have logged no values to draw")
    table = pd.concat([table for table in tables if len(table)])
    save_figure(draw_curves(table, "env steps", ""), table, args.output)
    print(f"Wrote {args.output} and {args.output.with_suffix('.csv')}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
