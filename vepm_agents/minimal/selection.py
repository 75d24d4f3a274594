"""Which inputs the agent keeps."""

import numpy as np

from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery import relevant_features
from vepm_agents.minimal.coding import Census
from vepm_agents.minimal.links import RUN_LENGTH, linked_inputs
from vepm_agents.minimal.replay import Replay
from vepm_agents.storage.archive import Tree

_MOST_RUNS, _MOST_ENTRIES = 2048, 2**24  # of runs, and of the coded states in them
_RUNS_TO_JUDGE = 100
_FEW_COLUMNS, _DISCOVERY_STEPS, _FALSE_DISCOVERIES = 32, 5000, 1e-3


class Selection:
    """Drops an input that has changed often enough to be judged, and is linked to nothing.

    Links are found by the screen in `links`, and among few columns also by `relevant_features`,
    which sees effects that are joint or far from linear. A link once found is kept.

    Args:
        owners: (F,) the input of each column.
    """

    def __init__(self, owners: np.ndarray, n_actions: int) -> None:
        self._owners, self._n_actions = owners, n_actions
        self._linked, self._judged = np.zeros((2, owners[-1] + 1), bool)

    @property
    def kept(self) -> np.ndarray:
        """(F,) a mask of the columns."""
        return (self._linked | ~self._judged)[self._owners]

    def revise(self, census: Census, replay: Replay, rng: np.random.Generator) -> None:
        varied, owners = census.varied, self._owners
        if len(np.unique(owners[varied])) < 2 or self._linked[owners[varied]].all():
            return
        coding = census.coding(varied)
        most = min(_MOST_RUNS, _MOST_ENTRIES // RUN_LENGTH // coding.n_units)
        runs = replay.separate_runs(most, RUN_LENGTH, rng)
        if runs.actions.shape[1] < _RUNS_TO_JUDGE:
            return
        self._linked = linked_inputs(runs, coding, owners, self._n_actions, self._linked)
        runs_with_changes = (runs.rows != runs.next_rows).any(axis=0).sum(axis=0)
        self._judged[owners[runs_with_changes >= _RUNS_TO_JUDGE]] = True
        if varied.sum() <= _FEW_COLUMNS and not self.kept[varied].all():
            self._linked[owners[_discovered(replay, np.flatnonzero(varied))]] = True

    def get_state(self) -> Tree:
        return {"linked": self._linked.copy(), "judged": self._judged.copy()}

    def set_state(self, state: Tree) -> None:
        self._linked[:], self._judged[:] = state["linked"], state["judged"]


def _discovered(replay: Replay, columns: np.ndarray) -> list[int]:
    runs = replay.latest(_DISCOVERY_STEPS)
    runs.dones[-1] = True
    steps = type(runs)(*(field.swapaxes(0, 1) for field in runs)).flat()
    log = Transitions(
        steps.rows[:, columns],
        steps.actions,
        steps.rewards,
        steps.next_rows[:, columns],
        steps.terminated,
        names=list(map(str, columns)),
        episodes=steps.dones.cumsum() - steps.dones,
    )
    found = relevant_features(
        log,
        alpha=_FALSE_DISCOVERIES,
        max_group_size=2,
        warn=False,
        may_have_copies=False,
        progress=False,
    )
    return list(map(int, found.features))
