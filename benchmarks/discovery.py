"""`relevant_features` beside its peers on continuous logs, and how its cost grows.

    OMP_NUM_THREADS=1 python benchmarks/discovery.py [--limit SECONDS] [--large]

Times are CPU seconds, after compilation, and leave out making the log. Each peer finds the parents
of one outcome, and is run as vepm's search is: on the reward and the termination, and then on the
next value of each feature found. tigramite is optional.
"""

import argparse
import signal
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
from _output import print_header, print_row, times
from _timing import peak_megabytes, timed
from scipy.signal import lfilter
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import permutation_importance
lazy from tigramite.data_processing import DataFrame
lazy from tigramite.independence_tests.cmiknn import CMIknn
lazy from tigramite.independence_tests.parcorr import ParCorr
lazy from tigramite.pcmci import PCMCI

from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery import relevant_features
from zoo.experiments._logs import RELEVANT, simulated_log
from zoo.experiments.discovery_envs import noisy_log

SEED, ALPHA = 1000, 0.01
LEAST_INFORMATION = 0.03  # nats; CMIknn's shuffle test would take a hundred times as long
LEAST_IMPORTANCE = 0.005  # of the variance

type Case = tuple[Transitions, list[str], list[str]]  # a log, and the features needed and allowed
type Parents = Callable[[np.ndarray, np.ndarray], np.ndarray]  # (N, K) and (N,) to K flags


def tigramite_parents(is_linear: bool, inputs: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """PCMCI on a series in which the outcome comes one step after its row's inputs."""
    last = inputs.shape[1]
    series = DataFrame(np.column_stack([inputs, np.roll(outcome, 1)]))
    links = {i: {} for i in range(last)} | {last: {(i, -1): "-?>" for i in range(last)}}
    test = ParCorr() if is_linear else CMIknn(significance="fixed_thres", knn=10, workers=1)
    level = ALPHA / last if is_linear else LEAST_INFORMATION
    found = PCMCI(series, test).run_pcmci(
        link_assumptions=links, tau_min=1, pc_alpha=level, alpha_level=level, max_conds_px=0
    )
    return found["graph"][:last, last, 1] == "-->"


def boosted_parents(inputs: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Trees fitted to the first three quarters, and scored on the last."""
    cut = 3 * len(outcome) // 4
    model = HistGradientBoostingRegressor(max_iter=50, learning_rate=0.2, random_state=0)
    model.fit(inputs[:cut], outcome[:cut])
    found = permutation_importance(model, inputs[cut:], outcome[cut:], n_repeats=3, random_state=0)
    return found.importances_mean - 2 * found.importances_std > LEAST_IMPORTANCE


def closure(parents: Parents, log: Transitions) -> list[str]:
    inputs = np.column_stack([log.values, log.action_values]).astype(float)
    pending = [(inputs, log.rewards), (inputs, 1.0 * log.terminations)]
    kept: set[int] = set()
    while pending:
        given, outcome = pending.pop()
        if outcome.std() > 0:
            for i in set(np.flatnonzero(parents(given, outcome)[: len(log.names)])) - kept:
                kept.add(i)
                # A small cause shows far better in a feature's change than in its next value.
                change = log.next_values[:, i] - inputs[:, i]
                pending.append((inputs[log.has_next], change[log.has_next]))
    return [log.names[i] for i in sorted(kept)]


def ours(log: Transitions) -> list[str]:
    return relevant_features(log, warn=False, progress=False).features


def linear_chain(n_rows: int, n_columns: int) -> Case:
    """The best case for a linear test: three features in a chain, among white noise."""
    rng = np.random.default_rng(SEED)
    columns, actions = rng.normal(size=(n_columns, n_rows + 1)), rng.normal(size=n_rows + 1)
    for i, cause in (2, actions), (1, columns[2]), (0, columns[1]):
        columns[i] = lfilter([1], [1, -0.5], columns[i] + 0.5 * np.roll(cause, 1))
    obs, rewards = columns.T, columns[0, :-1] + rng.normal(size=n_rows)
    log = Transitions(obs[:-1], actions[:-1], rewards, obs[1:], np.zeros(n_rows, bool))
    return log, log.names[:3], log.names[:3]


def within(limit: float, run: Callable[[], list[str]]) -> tuple[float, list[str] | None]:
    def stop(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, limit)
    try:
        return timed(run)
    except TimeoutError:
        return limit, None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def compare(limit: float) -> None:
    peers: dict[str, Parents] = {"boosted trees": boosted_parents}
    if find_spec("tigramite"):
        peers["tigramite, ParCorr"] = partial(tigramite_parents, True)
        peers["tigramite, CMIknn"] = partial(tigramite_parents, False)
    else:
        print("Skipped: tigramite is not installed.")
    methods = {"vepm": ours} | {name: partial(closure, peer) for name, peer in peers.items()}
    for method in methods.values():
        method(linear_chain(300, 4)[0])
    ours(noisy_log("CartPole-v1", SEED, quick=True)[0])
    cases: dict[str, Case] = {
        "Linear chain, narrow": linear_chain(5000, 10),
        "Linear chain, wide": linear_chain(5000, 50),
        "Cart, slow noise": (simulated_log("slow noise", 5000, SEED), RELEVANT, RELEVANT),
        "Pendulum": noisy_log("Pendulum-v1", SEED),
        "CartPole": noisy_log("CartPole-v1", SEED),
    }
    print_header("Log", "Rows x columns", "Method", "Missed", "False", "Seconds", "Over vepm's")
    for title, (log, needed, allowed) in cases.items():
        runs = {name: within(limit, partial(method, log)) for name, method in methods.items()}
        for name, (seconds, found) in runs.items():
            errors, sign = ("-", "-"), "over " * (found is None)
            if found is not None:
                errors = f"{len(set(needed) - set(found))}", f"{len(set(found) - set(allowed))}"
            ratio = sign + times(seconds / runs["vepm"][0])
            size = f"{len(log):,} x {len(log.names)}"
            print_row(title, size, name, *errors, f"{sign}{seconds:.2f}", ratio)


def grow(large: bool) -> None:
    print_header("Rows", "Columns", "Exact", "Seconds", "Megabytes", "Time over a tenth", "Memory")
    sizes = [(10_000, 10), (100_000, 10), *[(1_000_000, 10)] * large, (10_000, 100), (10_000, 1000)]
    costs: dict[tuple[int, int], np.ndarray] = {}
    for n_rows, n_columns in sizes:
        make = partial(simulated_log, "slow noise", n_rows, SEED, n_columns - len(RELEVANT))
        seconds, found = timed(partial(ours, make()))
        costs[n_rows, n_columns] = cost = np.array([seconds, peak_megabytes(partial(ours, make()))])
        tenth = costs.get((n_rows // 10, n_columns), costs.get((n_rows, n_columns // 10)))
        ratios = ["-", "-"] if tenth is None else map(times, cost / tenth)
        measured = f"{seconds:.2f}", f"{cost[1]:.0f}"
        print_row(f"{n_rows:,}", f"{n_columns:,}", f"{found == RELEVANT}", *measured, *ratios)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=float, default=6, help="seconds that one method may take")
    parser.add_argument("--large", action="store_true", help="also 1,000,000 rows")
    args = parser.parse_args()
    compare(args.limit)
    grow(args.large)


if __name__ == "__main__":
    main()
