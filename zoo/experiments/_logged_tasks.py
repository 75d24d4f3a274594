"""Tasks whose truth is known, each with a mediocre policy that writes logs of it."""

import abc
import math
from collections.abc import Callable, Collection, Iterator
from importlib import metadata
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy import ndimage, sparse
from scipy.special import softmax

import vepm_envs
from vepm_agents.data.transitions import Transitions
from vepm_agents.offline import Plan
from vepm_agents.tabular import policy_values, solve
from vepm_envs.mdp import FactoredMDP
from vepm_envs.wrappers import Distractors, FactoredObservation

type Policy = Callable[[pd.DataFrame], np.ndarray]  # (N, features) to (N, A) probabilities
type Rng = np.random.Generator

_N_ROLLOUTS = 4000
# Rollouts stop where the discount has fallen to this.
_NEGLIGIBLE = 1e-3


class Task(abc.ABC):
    """States are (N, ...) arrays, one row for each episode."""

    gamma: float
    time_limit: int
    n_actions: int

    @abc.abstractmethod
    def start(self, n_episodes: int, rng: Rng) -> np.ndarray: ...

    @abc.abstractmethod
    def step(self, states: np.ndarray, actions: np.ndarray, rng: Rng) -> tuple[np.ndarray, ...]:
        """The next states, the rewards, and whether each episode ended."""

    @abc.abstractmethod
    def observe(self, states: np.ndarray) -> pd.DataFrame: ...

    @abc.abstractmethod
    def behaviour(self, seen: pd.DataFrame) -> np.ndarray:
        """The policy that writes the logs."""

    @abc.abstractmethod
    def optimum(self) -> float: ...

    def table(self, n_episodes: int, seed: int) -> pd.DataFrame:
        """A log, with a row for each step."""
        steps = self._play(self.behaviour, n_episodes, self.time_limit, seed)
        table = pd.concat([seen.assign(**outcomes) for seen, outcomes in steps])
        return table.sort_values("episode", kind="stable", ignore_index=True)

    def log(self, n_episodes: int, seed: int) -> Transitions:
        roles: Any = {name: name for name in ("action", "reward", "episode", "terminated")}
        return Transitions.from_frame(self.table(n_episodes, seed), **roles)

    def value(self, policy: Policy, features: Collection[str] | None = None) -> float:
        """The true value of a policy that reads only `features`, by rollouts that no log shares."""
        length = (
            self.time_limit if self.gamma == 1 else math.ceil(math.log(_NEGLIGIBLE, self.gamma))
        )
        steps = enumerate(self._play(policy, _N_ROLLOUTS, length, seed=2**32))
        return sum(self.gamma**t * step["reward"].sum() for t, (_, step) in steps) / _N_ROLLOUTS

    def value_of(self, plan: Plan) -> float:
        """A plan knows only the actions that its log holds."""
        to_all = np.eye(self.n_actions)[plan.actions]
        return self.value(lambda seen: plan.action_probabilities(seen) @ to_all, plan.features)

    def _play(
        self, policy: Policy, n_episodes: int, length: int, seed: int
    ) -> Iterator[tuple[pd.DataFrame, dict[str, np.ndarray]]]:
        rng = np.random.default_rng(seed)
        episodes, states = np.arange(n_episodes), self.start(n_episodes, rng)
        for _ in range(length):
            seen = self.observe(states)
            actions = (policy(seen).cumsum(axis=1)[:, :-1] <= rng.random((len(seen), 1))).sum(
                axis=1
            )
            states, rewards, ended = self.step(states, actions, rng)
            yield (
                seen,
                {"episode": episodes, "action": actions, "reward": rewards, "terminated": ended},
            )
            if ended.all():
                return
            episodes, states = episodes[~ended], states[~ended]


class FiniteTask(Task):
    """An MDP whose first block alone matters, and pays `prize` or nothing as an episode ends.

    A state holds an index for each block.
    """

    prize: float

    def __init__(self, mdp: FactoredMDP) -> None:
        self._blocks, self.core = mdp.blocks, FactoredMDP(mdp.blocks[:1])
        self._moves = [sparse.csr_array(block.transitions) for block in mdp.blocks]
        self._edges = [np.concatenate([[0], moves.data.cumsum()]) for moves in self._moves]
        self.n_actions = mdp.n_actions
        self.best = solve(self.core, self.gamma)

    def start(self, n_episodes: int, rng: Rng) -> np.ndarray:
        starts = [
            rng.choice(b.n_states, n_episodes, p=b.initial_distribution) for b in self._blocks
        ]
        return np.column_stack(starts)

    def step(self, states: np.ndarray, actions: np.ndarray, rng: Rng) -> tuple[np.ndarray, ...]:
        draws, following = rng.random(states.shape), np.empty_like(states)
        for i, block in enumerate(self._blocks):
            moves, edges = self._moves[i], self._edges[i]
            first = moves.indptr[actions % block.n_actions * block.n_states + states[:, i]]
            entries = np.searchsorted(edges, edges[first] + draws[:, i], "right") - 1
            following[:, i] = moves.indices.take(entries, mode="clip")
        core, pairs, left = self._blocks[0], (states[:, 0], actions), 1 - draws[:, 0]
        rewards = self.prize * (left <= core.rewards[pairs] / self.prize)
        return following, rewards, left <= core.terminations[pairs]

    def observe(self, states: np.ndarray) -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for block, indices in zip(self._blocks, states.T, strict=False):
            values = np.unravel_index(indices, tuple(block.features.values()))
            columns |= zip(block.features, values, strict=True)
        return pd.DataFrame(columns)

    def optimum(self) -> float:
        return float(self.core.initial_distribution @ self.best.values)

    def value(self, policy: Policy, features: Collection[str] | None = None) -> float:
        """Exact, unless the policy reads a feature of another block."""
        states = np.zeros((self.core.n_states, len(self._blocks)), int)
        states[:, 0] = np.arange(len(states))
        if any(name in (features or ()) for block in self._blocks[1:] for name in block.features):
            return super().value(policy)
        values = policy_values(self.core, policy(self.observe(states)), self.gamma)
        return float(self.core.initial_distribution @ values)


class Sepsis(FiniteTask):
    """Choudhary, Gupta and Thomas, "ICU-Sepsis: A Benchmark MDP Built from Real Medical Data".

    It is a benchmark, and no guide to treatment. A state is logged by its number, or by the 47
    measurements at the centre of its cluster.
    """

    gamma, time_limit, prize = 1.0, 500, 1.0
    _N_LIVING = 713  # then come death, survival and a state that absorbs

    def __init__(self, measurements: bool = False) -> None:
        # The package's own import needs the retired `gym`, and only its tables are wanted.
        package = metadata.distribution("icu-sepsis")
        living = slice(self._N_LIVING)
        with np.load(str(package.locate_file("icu_sepsis/envs/assets/dynamics.npz"))) as tables:
            moves, start = tables["tx_mat"][living], tables["d_0"][living]
            self._clinicians = tables["expert_policy"][living]
            self._centres = tables["state_cluster_centers"][living] if measurements else None
        survival, ends = moves[..., self._N_LIVING + 1], moves[..., self._N_LIVING :].sum(axis=2)
        transitions = moves[..., living].swapaxes(0, 1)
        super().__init__(FactoredMDP.from_arrays(transitions, survival, None, ends, start))

    def observe(self, states: np.ndarray) -> pd.DataFrame:
        numbers = states[:, 0]
        if self._centres is None:
            return pd.DataFrame({"state": numbers}, numbers)
        return pd.DataFrame(self._centres[numbers], numbers).add_prefix("measurement_")

    def behaviour(self, seen: pd.DataFrame) -> np.ndarray:
        return self._clinicians[seen.index]


class Squirrel(FiniteTask):
    """Stoch Squirrel's World with 30 distractors. The logs take a random action 40% of the time."""

    gamma, time_limit, prize = 0.95, 100, 10.0

    def __init__(self) -> None:
        env = FactoredObservation(gym.make("vepm/SquirrelWorld-Stoch-v0"))
        super().__init__(vepm_envs.model(Distractors(env, 30)))

    def behaviour(self, seen: pd.DataFrame) -> np.ndarray:
        sizes = self.core.features
        states = np.ravel_multi_index([seen[name] for name in sizes], tuple(sizes.values()))
        return 0.6 * np.eye(3)[self.best.policy[states]] + 0.4 / 3


class Cart(Task):
    """Hold a cart at 0 in gusts, by pushing left, right or not at all, beside 8 drifting noises.

    A step costs the squared position. The logs push towards 0, erratically and blind to the speed.
    """

    gamma, time_limit, n_actions = 0.95, 50, 3
    _DYNAMICS = np.array([[1, 0.2], [0, 0.95]])
    _PUSH, _GUSTS, _N_NOISES, _PERSISTENCE = 0.2, np.array([0.05, 0.1]), 8, 0.9

    def start(self, n_episodes: int, rng: Rng) -> np.ndarray:
        return rng.normal(size=(n_episodes, 2 + self._N_NOISES)) * [1, 0.5, *[1] * self._N_NOISES]

    def step(self, states: np.ndarray, actions: np.ndarray, rng: Rng) -> tuple[np.ndarray, ...]:
        shocks = rng.normal(size=states.shape)
        following = self._PERSISTENCE * states + math.sqrt(1 - self._PERSISTENCE**2) * shocks
        following[:, :2] = self._moved(states[:, :2], actions) + self._GUSTS * shocks[:, :2]
        rewards = rng.normal(-(states[:, 0] ** 2), 0.3)
        return following, rewards, np.zeros(len(states), bool)

    def observe(self, states: np.ndarray) -> pd.DataFrame:
        names = ["position", "speed", *(f"noise_{i}" for i in range(self._N_NOISES))]
        return pd.DataFrame(states, columns=names)

    def behaviour(self, seen: pd.DataFrame) -> np.ndarray:
        return 0.7 * softmax(np.outer(seen["position"], [1, 0, -1]), axis=1) + 0.1

    def optimum(self) -> float:
        """The value of the policy that value iteration finds on a fine grid."""
        axes = np.linspace(-5, 5, 251), np.linspace(-3, 3, 151)
        spacing, corner = 0.04, np.array([-5, -3])
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        places = [np.moveaxis(self._moved(grid, a) - corner, -1, 0) / spacing for a in range(3)]
        values = np.zeros(grid.shape[:2])
        for _ in range(150):
            expected = ndimage.gaussian_filter(values, self._GUSTS / spacing, mode="nearest")
            ahead = [ndimage.map_coordinates(expected, p, order=1, mode="nearest") for p in places]
            values = self.gamma * np.max(ahead, axis=0) - grid[..., 0] ** 2
        best = np.argmax(ahead, axis=0)

        def policy(seen: pd.DataFrame) -> np.ndarray:
            place = (seen[["position", "speed"]].to_numpy() - corner).T / spacing
            return np.eye(3)[ndimage.map_coordinates(best, place, order=0, mode="nearest")]

        return self.value(policy)

    def _moved(self, states: np.ndarray, actions: Any) -> np.ndarray:
        return states @ self._DYNAMICS.T + np.multiply.outer(actions - 1, [0, self._PUSH])
