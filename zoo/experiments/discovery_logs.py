"""Does `relevant_features` keep its promises on logs like real ones? Each kind of simulated log has
three relevant features and one trap. The claims are this project's own.
"""

import pandas as pd

from zoo.experiments._logs import KINDS, RELEVANT, simulated_log
from zoo.experiments._recovery import EXACT, FALSE_FIND, SILENTLY_WRONG, judged, tallied
from zoo.lab import Claim, Lab
from zoo.statistics import Verdict

SEEDS = 100
N_ROWS, QUICK_ROWS = 20_000, 1000
SETTLED = "exact and conclusive"
MOST_WRONG, LEAST_SETTLED = 0.03, 0.9


def run(lab: Lab) -> None:
    n_rows = QUICK_ROWS if lab.quick else N_ROWS
    cases = [(kind, n_rows, seed) for kind in KINDS for seed in lab.seeds]
    data = pd.DataFrame(lab.map(measure, cases))
    table = tallied(data, "log", [FALSE_FIND, SILENTLY_WRONG, SETTLED])
    caption = f"Of {len(lab.seeds)} logs of each kind, with {n_rows:,} rows."
    lab.add_table("discovery-logs", table, data, caption)
    lab.claims += check_claims(table, len(lab.seeds))


def measure(kind: str, n_rows: int, seed: int) -> dict[str, object]:
    row = judged(simulated_log(kind, n_rows, seed), RELEVANT, RELEVANT)
    return {"log": kind, "seed": seed, **row, SETTLED: row[EXACT] and row["conclusive"]}


def check_claims(table: pd.DataFrame, n_logs: int) -> list[Claim]:
    """These are counts, so no interval is needed."""
    false, wrong, settled = (
        table[FALSE_FIND].max(),
        table[SILENTLY_WRONG].max(),
        table[SETTLED].min(),
    )
    return [
        Claim(statement, "not in the paper", f"{worst} of {n_logs}, for the worst kind", verdict)
        for statement, worst, holds in [
            ("An irrelevant feature is kept in at most 3%", false, false <= MOST_WRONG * n_logs),
            ("It is wrong and conclusive in at most 3%", wrong, wrong <= MOST_WRONG * n_logs),
            (
                "It is exact and conclusive in at least 90%",
                settled,
                settled >= LEAST_SETTLED * n_logs,
            ),
        ]
        for verdict in [Verdict.HELD if holds else Verdict.NOT_HELD]
    ]
