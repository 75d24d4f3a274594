"""`plan_from_log` beside behaviour cloning and d3rlpy's discrete CQL, for true value and for time.

    OMP_NUM_THREADS=1 python benchmarks/offline.py [--cql-steps N]

Times are CPU seconds, from a log in memory to a policy. vepm's include discovery and the
cross-fitted intervals, which the peers do not give. CQL has standardised inputs, and a learning
rate and target updates that suit short runs. It is scored as it trains, and stopped once its
true value matches vepm's, or else shown at its best. No user could do either.
d3rlpy pins an old Gymnasium, so put it in a folder of its own:

    pip install --target peers --no-deps d3rlpy gym gym-notices
    pip install --target peers structlog colorama dataclasses-json
    PYTHONPATH=peers OMP_NUM_THREADS=1 python benchmarks/offline.py
"""

import argparse
import contextlib
import io
import sys
import types
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
from _output import print_header, print_row, times
from _timing import timed
from sklearn.ensemble import HistGradientBoostingClassifier

from vepm_agents import Transitions
from vepm_agents.offline import plan_from_log
from zoo.experiments._logged_tasks import Cart, Policy, Sepsis, Squirrel, Task

SEED = 1000
N_CHECKPOINTS = 5  # each after twice the steps of the last


def cases() -> Iterator[tuple[str, Task, int]]:
    if find_spec("icu_sepsis"):
        yield "ICU-Sepsis as 47 measurements, 10,000 stays", Sepsis(measurements=True), 10_000
    else:
        print("Skipped ICU-Sepsis: icu-sepsis is not installed.")
    yield "Squirrel's World, 30 distractors, 1,000 episodes", Squirrel(), 1000
    yield "Cart, 8 noises, 200 episodes", Cart(), 200


def cloning(log: Transitions) -> Policy:
    trees = HistGradientBoostingClassifier(max_iter=20, learning_rate=0.2, l2_regularization=10)
    trees.set_params(early_stopping=False).fit(log.values, log.action_codes)
    return lambda seen: trees.predict_proba(np.nan_to_num(log.coder(seen)))


def cql(log: Transitions, gamma: float, n_steps: int) -> Iterator[tuple[float, Policy]]:
    """The seconds so far and the greedy policy, at each checkpoint."""
    # h5py has no wheel for Python 3.15, and d3rlpy uses it only for files of episodes.
    sys.modules.setdefault("h5py", types.ModuleType("h5py"))
    import d3rlpy

    quietly = partial(contextlib.redirect_stdout, io.StringIO())
    d3rlpy.seed(SEED)
    is_last = np.diff(log.episodes, append=-1) != 0
    ends = log.terminations, is_last & ~log.terminations
    config = d3rlpy.algos.DiscreteCQLConfig(
        gamma=gamma,
        learning_rate=3e-4,
        target_update_interval=100,
        observation_scaler=d3rlpy.preprocessing.StandardObservationScaler(
            log.values.mean(axis=0), log.values.std(axis=0)
        ),
    )
    with quietly():
        observations = log.values.astype(np.float32)
        dataset = d3rlpy.dataset.MDPDataset(observations, log.action_codes, log.rewards, *ends)
        agent = config.create()
        agent.build_with_dataset(dataset)

    def train(n_updates: int) -> None:
        for _ in range(n_updates):
            agent.update(dataset.sample_transition_batch(config.batch_size))

    def policy(seen: pd.DataFrame) -> np.ndarray:
        chosen = agent.predict(np.nan_to_num(log.coder(seen)).astype(np.float32))
        return np.eye(len(log.action_labels))[chosen]

    seconds = 0.0
    for n_updates in np.diff(n_steps // 2 ** np.arange(N_CHECKPOINTS)[::-1], prepend=0):
        seconds += timed(partial(train, n_updates))[0]
        yield seconds, policy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cql-steps", type=int, default=3200, help="default: 3200")
    n_steps = parser.parse_args().cql_steps
    if not find_spec("d3rlpy"):
        print("Skipped CQL: d3rlpy is not installed.")
    plan_from_log(Cart().log(20, SEED), warn=False, progress=False)  # imports and compiles

    print_header("Log", "Method", "True value", "Gap closed", "Seconds", "Time over vepm's")
    for name, task, n_episodes in cases():
        log, logged, optimum = (
            task.log(n_episodes, SEED),
            task.value(task.behaviour),
            task.optimum(),
        )
        value_of: Callable[[Policy], float] = partial(task.value, features=log.names)
        ours, plan = timed(partial(plan_from_log, log, task.gamma, warn=False, progress=False))
        seconds, clone = timed(partial(cloning, log))
        results = {
            "vepm": (task.value_of(plan), ours),
            "Behaviour cloning": (value_of(clone), seconds),
        }
        if find_spec("d3rlpy"):
            for seconds, policy in cql(log, task.gamma, n_steps):
                results["CQL"] = max(results.get("CQL", (-np.inf, 0)), (value_of(policy), seconds))
                if results["CQL"][0] >= results["vepm"][0]:
                    break
        for method, (value, seconds) in results.items():
            closed = f"{(value - logged) / (optimum - logged):z.0%}"
            print_row(name, method, f"{value:.3f}", closed, seconds, times(seconds / ours))


if __name__ == "__main__":
    main()
