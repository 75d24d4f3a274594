"""Run the papers' experiments, draw their figures, and check their claims in report.md.

Finished runs are kept under the output folder, so the command is safe to repeat.
"""

import importlib
import pkgutil
import sys
from pathlib import Path

from zoo import experiments
from zoo.cli.exits import command
from zoo.cli.flags import Parser, add_workers_flags
lazy from vepm_envs.choices import check_choice
lazy from zoo.cli.requests import parse_seeds
lazy from zoo.lab import Lab
lazy from zoo.runs.workers import Workers

EXPERIMENTS = sorted(
    module.name.replace("_", "-")
    for module in pkgutil.iter_modules(experiments.__path__)
    if not module.name.startswith("_")
)


@command
def main(argv: list[str] | None = None) -> int:
    parser = Parser("reproduce", __doc__)
    parser.add_argument(
        "names", nargs="+", metavar="NAME", help=", ".join([*EXPERIMENTS, "or all"])
    )
    parser.add_argument(
        "--quick", action="store_true", help="the same code, far too small to trust"
    )
    parser.add_argument(
        "--seeds", help="a count, 10, or a range, 20-39 (default: the experiment's)"
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="default: results, or results-quick"
    )
    add_workers_flags(parser)
    args = parser.parse_args(argv)

    for name in args.names:
        check_choice("experiment", name, [*EXPERIMENTS, "all"])
    seeds = args.seeds and parse_seeds(args.seeds)

    output = args.output or Path("results-quick" if args.quick else "results")
    for name in EXPERIMENTS if "all" in args.names else args.names:
        experiment = importlib.import_module(f"{experiments.__name__}.{name.replace('-', '_')}")
        own_seeds = range(min(2, experiment.SEEDS) if args.quick else experiment.SEEDS)
        lab = Lab(
            name, output, seeds or own_seeds, args.quick, Workers(args.workers, args.scheduler)
        )
        experiment.run(lab)
        report = lab.write_report(str(experiment.__doc__))
        for claim in lab.claims:
            print(f"{claim.verdict:>8}: {claim.statement}")
        print(f"Wrote {report}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
