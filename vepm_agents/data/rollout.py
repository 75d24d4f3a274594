"""An env's steps as they come, for work that needs no Stable-Baselines3 agent."""

from collections.abc import Callable, Iterator
from typing import Any

from vepm_agents.data.stepping import Seed, batched, play
from vepm_agents.data.transitions import Transitions


def roll_out(env: Any, act: Callable[[Any], Any], seed: Seed) -> Iterator[Transitions]:
    """Steps without end in an env, a vector env or a `VecEnv`, starting with a reset.

    Args:
        act: From a batch of observations, one for each env, to a batch of actions.

    Yields:
        A row for each env, or for each that is not spending this step on its reset. `dones` marks
        the last step of an episode, whose `next_obs` is that episode's last observation.
        `episodes` numbers them in order of their start. A Dict or a Tuple is flattened.
    """
    return (Transitions.unchecked(**columns) for columns in play(batched(env), act, seed))
