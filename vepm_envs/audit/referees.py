"""Judging the steps of one env: by a toy-text table, or by the rules of one of our worlds."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from scipy.special import gammaln

type Block = Any  # of a FactoredMDP, whose package imports this one

# An env that follows its model fails any one test of frequencies with at most this chance.
_FALSE_ALARM = 1e-12


class Contradiction(Exception):
    """Why the model cannot be trusted for this env."""


class Tally:
    """Counts random outcomes, to compare their frequencies with their stated chances."""

    def __init__(self) -> None:
        self._counts: dict[Hashable, Counter[int]] = defaultdict(Counter)
        self._chances: dict[Hashable, Any] = {}

    def add(self, what: str, kind: Hashable, chances: Any, outcome: int) -> None:
        self._chances[what, kind] = chances
        self._counts[what, kind][outcome] += 1

    def check(self) -> None:
        """By the Bayes factor of unknown chances, which holds however the play was steered."""
        for key, counts in self._counts.items():
            chances, seen = np.asarray(self._chances[key]), np.array(list(counts.values()))
            stated, weight = chances[list(counts)], np.count_nonzero(chances)
            if_unknown = (gammaln(weight * stated + seen) - gammaln(weight * stated)).sum()
            if_unknown -= gammaln(weight + seen.sum()) - gammaln(weight)
            if if_unknown - seen @ np.log(stated) > -math.log(_FALSE_ALARM):
                worst = np.argmax(abs(seen / seen.sum() - stated))
                raise Contradiction(
                    f"{key[0]}, an outcome with a chance of {stated[worst]:.3g} "  # type: ignore[index]
                    f"came {seen[worst]:,} times in {seen.sum():,}"
                )


class TableReferee:
    """For an env with a table `P`. It watches the observations of `base`, the innermost layer."""

    def __init__(self, base: Any, blocks: Sequence[Block], tally: Tally) -> None:
        if not hasattr(base, "P"):
            raise Contradiction("the state of the env inside cannot be read, to check its model")
        self._base, self._block, self._tally = base, blocks[0], tally
        self._shows_state = isinstance(getattr(base, "observation_space", None), Discrete)
        self._observation: Any = None
        for name in "step", "reset":
            setattr(base, name, self._watching(getattr(base, name)))

    def state(self) -> int:
        """`s` is where Gymnasium's toy-text envs keep it."""
        state = self._observation if self._shows_state else getattr(self._base, "s", None)
        state = np.asarray(state)[()]
        if not (isinstance(state, Integral) and 0 <= state < self._block.n_states):
            raise Contradiction("neither its observation nor its `s` is a state of the table P")
        return int(state)

    def starts(self) -> list[tuple[Block, int]]:
        is_stated = getattr(self._base, "initial_state_distrib", None) is not None
        return [(self._block, self.state())] if is_stated else []

    def expect(self, action: int) -> None:
        self._pair = self.state(), action

    def judge(self, reward: float, terminated: bool, was_reset: bool) -> None:
        state, action = self._pair
        listed = [outcome for outcome in self._base.P[state][action] if outcome[0] > 0]
        following = None if terminated or was_reset else self.state()
        fitting = [
            place
            for place, (_, next_state, paid, ends) in enumerate(listed)
            if following in (None, next_state) and ends == terminated and _close(paid, reward)
        ]
        where = f"at action {action} in state {state}"
        if not fitting:
            went = "ended" if terminated else "went on" if was_reset else f"went to {following}"
            raise Contradiction(f"{where} it paid {reward:g} and {went}, which P does not allow")
        if len(listed) > 1 and (terminated or not was_reset):
            chances = _merged(listed)
            self._tally.add(where, None, chances, fitting[0])
            # Pooled over like states, a small change of the chances shows sooner.
            self._tally.add(f"at action {action}", chances, chances, fitting[0])
            self._tally.add("over its random steps", chances, chances, fitting[0])

    def _watching(self, method: Any) -> Any:
        @functools.wraps(method)
        def watched(*arguments: Any, **keywords: Any) -> Any:
            result = method(*arguments, **keywords)
            self._observation = result[0]
            return result

        return watched


class WorldReferee:
    """For one of our worlds, whose rules foretell each step from its state and random stream."""

    def __init__(self, base: Any, blocks: Sequence[Block], lane: int) -> None:
        self._base, self._lane, self._world = base, lane, base.world
        columns = {name: column for column, name in enumerate(self._world.features)}
        self._blocks = [block for block in blocks if block.features.keys() <= columns.keys()]
        if blocks[0] not in self._blocks:
            raise Contradiction("its model is not over the world's features, so cannot be checked")
        self._columns = [[columns[name] for name in block.features] for block in self._blocks]
        space = self._world.observation_space
        self._scratch = np.empty(space.shape, space.dtype)

    def state(self, block: int = 0) -> int:
        values = self._base.live(self._lane)[0][self._columns[block]]
        return int(np.ravel_multi_index(values, tuple(self._blocks[block].features.values())))

    def starts(self) -> list[tuple[Block, int]]:
        return [(block, self.state(place)) for place, block in enumerate(self._blocks)]

    def expect(self, action: int) -> None:
        state, stream = map(np.copy, self._base.live(self._lane))
        self._before, world = (state.tolist(), action), self._world
        paid, ends = world.kernels.step_one(world.settings, state, stream, action, self._scratch)
        self._expected = paid, ends, state

    def judge(self, reward: float, terminated: bool, was_reset: bool) -> None:
        paid, ends, state = self._expected
        if not _close(paid, reward):
            wrong = f"paid {reward:g}, not {paid:g}"
        elif ends != terminated:
            wrong = "ended" if terminated else "did not end"
        elif not (ends or was_reset or np.array_equal(state, self._base.live(self._lane)[0])):
            wrong = f"went to {self._base.live(self._lane)[0].tolist()}, not to {state.tolist()}"
        else:
            return
        raise Contradiction("at action {1} in state {0} it {2}".format(*self._before, wrong))


def _close(stated: float, paid: float) -> bool:
    return math.isclose(stated, paid, rel_tol=1e-6, abs_tol=1e-12)  # float32 is near enough


def _merged(listed: list[tuple]) -> tuple[float, ...]:
    """The chances of `listed`, with those that look alike given to the first of them."""
    looks = [(None if ends else following, paid) for _, following, paid, ends in listed]
    chances = [0.0] * len(listed)
    for (chance, *_), look in zip(listed, looks, strict=True):
        chances[looks.index(look)] += chance
    return tuple(chances)
