"""Checking that an env does what its model says, by playing a copy of it.

A wrapper or a subclass inherits the model of the env inside, whatever it does to rewards, actions
or dynamics. Nothing is played if every layer is known to leave those alone.
"""

from collections.abc import Sequence
from typing import Any

from gymnasium.spaces import Discrete

from vepm_envs.audit.known_layers import is_known
from vepm_envs.errors import NoExactModelError
lazy from vepm_envs.audit.play import play_a_copy
lazy from vepm_envs.audit.referees import Block, Contradiction


def check_model(blocks: Sequence[Block], stack: Sequence[Any], n_suspects: int) -> None:
    """Refuse a model unless the env follows it.

    `stack` is the env's layers, outermost first, of which the first `n_suspects` may change it.
    """
    suspects = [layer for layer in stack[:n_suspects] if not is_known(layer)]
    name, n_actions = type(stack[-1]).__name__, max(block.n_actions for block in blocks)
    actions = getattr(stack[0], "single_action_space", getattr(stack[0], "action_space", None))
    if actions is not None and _range(actions) != range(n_actions):
        raise NoExactModelError(f"{name}'s model has {n_actions} actions, and the env {actions}")
    if not suspects:
        return
    try:
        play_a_copy(blocks, stack[stack.index(suspects[0]) :])
    except Contradiction as found:
        blamed = " or ".join(dict.fromkeys(type(layer).__name__ for layer in suspects))
        raise NoExactModelError(f"the model of {name} fails for {blamed}: {found}") from None


def _range(actions: Any) -> range | None:
    is_discrete = isinstance(actions, Discrete)
    return range(actions.start, actions.start + actions.n) if is_discrete else None
