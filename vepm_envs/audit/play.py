"""Playing a copy of an env so as to try as much of its model as a few thousand steps can."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

from vepm_envs.audit.copying import UncopyableError, borrowed_global_generators, copy_of
from vepm_envs.audit.referees import Block, Contradiction, TableReferee, Tally, WorldReferee
from vepm_envs.introspection import layers

_FEWEST_STEPS, _MOST_STEPS, _STEPS_A_PAIR = 10_000, 30_000, 8
_RESETS, _STEPS_BETWEEN_RESETS = 200, 1_100  # longer than the usual time limits
_MOST_LANES = 8
_PLANS, _HORIZON, _DISCOUNT, _RANDOM_SHARE = 60, 100, 0.98, 0.1
_MOST_PRODUCTS = 3_000_000  # multiplications for one plan

type Referee = TableReferee | WorldReferee


def play_a_copy(blocks: Sequence[Block], stack: Sequence[Any]) -> None:
    """Raise a Contradiction at the first sign that `stack[0]` is not what `blocks` describe."""
    with borrowed_global_generators():
        try:
            env = copy_of(stack)
        except UncopyableError as error:
            raise Contradiction(
                f"it cannot be copied, to check that it follows the model ({error}); "
                "if it does, ask for the model of the env inside it"
            ) from error
        tally = Tally()
        _play(env, _referees(env, blocks, tally), blocks[0], tally)
        tally.check()


def _referees(env: Any, blocks: Sequence[Block], tally: Tally) -> list[Referee]:
    """One for each of the first few envs of a vector env, or one for a single env."""
    stack, lanes = layers(env), range(min(getattr(env, "num_envs", 1), _MOST_LANES))
    bases = [(stack[-1], lane) for lane in lanes]
    for layer in stack:
        if isinstance(layer, SyncVectorEnv):
            bases = [(one.unwrapped, 0) for one in layer.envs]
    for base, _ in bases:
        if getattr(base, "render_mode", None) == "human":
            base.render_mode = None
    return [
        WorldReferee(base, blocks, lane)
        if hasattr(base, "world") and hasattr(base, "live")
        else TableReferee(base, blocks, tally)
        for base, lane in bases[: len(lanes)]
    ]


def _play(env: Any, referees: list[Referee], block: Block, tally: Tally) -> None:
    is_vector = isinstance(env, VectorEnv)
    same_step = is_vector and env.metadata.get("autoreset_mode") == AutoresetMode.SAME_STEP
    n_steps = np.clip(_STEPS_A_PAIR * block.rewards.size, _FEWEST_STEPS, _MOST_STEPS)
    explorer = _Explorer(block, n_steps)

    def reset(seed: int | None = None) -> None:
        env.reset(seed=seed)
        for referee in referees:
            _count_start(referee, tally)

    reset(seed=0)
    for _ in range(_RESETS // len(referees)):
        reset()
    restarting = np.zeros(len(referees), bool)  # the envs that the coming step only resets
    for step in range(1, n_steps // len(referees)):
        actions = [explorer.choose(referee.state()) for referee in referees]
        for referee, action in zip(referees, actions, strict=True):
            referee.expect(action)
        outcome = env.step(np.resize(actions, env.num_envs) if is_vector else actions[0])
        rewards, terminated, truncated = (np.ravel(part)[: len(referees)] for part in outcome[1:4])
        ended = np.logical_or(terminated, truncated)
        for i, referee in enumerate(referees):
            if not restarting[i]:
                referee.judge(float(rewards[i]), bool(terminated[i]), same_step and ended[i])
        restarting = ended & (is_vector and not same_step)
        if step % _STEPS_BETWEEN_RESETS == 0 or (ended[0] and not is_vector):
            reset()
            restarting[:] = False


def _count_start(referee: Referee, tally: Tally) -> None:
    for block, state in referee.starts():
        if block.initial_distribution[state] == 0:
            raise Contradiction(f"it started in state {state}, where the model never does")
        tally.add("at the start of an episode", block, block.initial_distribution, state)


class _Explorer:
    """Heads by the model for the least tried steps. Random play would never reach a far goal."""

    def __init__(self, block: Block, n_steps: int) -> None:
        self._block, self._rng = block, np.random.default_rng(0)
        # A changed reward often shows only where one is paid, so rare kinds of step come first.
        kinds = (block.rewards + 1j * (block.terminations > 0)).T.ravel()
        _, kind, counts = np.unique(kinds, return_inverse=True, return_counts=True)
        self._worth = (counts[kind] ** -0.25).reshape(block.n_actions, -1)
        self._tries = np.ones_like(self._worth)
        self._steps_a_plan, self._steps = n_steps // _PLANS, 0

    def choose(self, state: int) -> int:
        if self._steps % self._steps_a_plan == 0:
            self._plan()
        self._steps += 1
        here = self._worth[:, state] / self._tries[:, state]
        action = np.maximum(here, self._further[:, state]).argmax()
        if self._rng.random() < _RANDOM_SHARE:
            action = self._rng.integers(len(here))
        self._tries[action, state] += 1
        if here[action] >= self._further[:, state].max():  # What the plan led to is used up.
            self._further[:, state] = 0
        return int(action)

    def _plan(self) -> None:
        """The discounted worth of the best step that each of (actions, states) leads on to."""
        transitions, here = self._block.transitions, self._worth / self._tries
        self._further = np.zeros_like(here)
        for _ in range(min(_HORIZON, 1 + _MOST_PRODUCTS // (1 + transitions.size))):
            values = np.maximum(here, self._further).max(axis=0)
            self._further = _DISCOUNT * (transitions @ values).reshape(here.shape)
