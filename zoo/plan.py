"""Find a better policy than the one that wrote a log, and what it is worth.

It finds the features that matter, and leaves the logged behaviour only where the log supports that.
"""

import json
import sys
from pathlib import Path

from zoo.cli.exits import command
from zoo.cli.flags import Parser, at_least, file_ending_in
from zoo.cli.log_flags import add_log_flags, read_log
lazy from vepm_agents.offline import plan_from_log
lazy from vepm_envs.arguments import check_number
lazy from zoo.reports.plans import plan_as_json, print_plan, write_plan_report


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("plan", __doc__)
    add_log_flags(parser)
    parser.add_argument(
        "--gamma", type=float, default=0.99, help="the discount; 1 if episodes end (default: 0.99)"
    )
    parser.add_argument(
        "--seed", type=at_least(0), default=0, help="splits the episodes (default: 0)"
    )
    parser.add_argument(
        "--output",
        type=lambda text: file_ending_in(".zip")(text if Path(text).suffix else f"{text}.zip"),
        metavar="FILE.zip",
        help="save the plan, for vepm_agents.load",
    )
    args = parser.parse_args(argv)
    check_number("--gamma", args.gamma, 0, 1)

    log = read_log(args)
    plan = plan_from_log(log, args.gamma, args.seed, warn=False)
    if args.output:
        plan.save(args.output)
    if args.report:
        write_plan_report(args.report, plan, log)
    if args.json:
        print(json.dumps(plan_as_json(plan), indent=2))
    else:
        print_plan(plan)
    for path in filter(None, (args.output, args.report)):
        print(f"Wrote {path}", file=sys.stderr if args.json else sys.stdout)
    return 0


if __name__ == "__main__":
    sys.exit(main())
