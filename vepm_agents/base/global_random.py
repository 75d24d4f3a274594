"""The global generators that Stable-Baselines3's own algorithms draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from vepm_agents.storage.archive import Tree


def global_random_state() -> Tree:
    return {
        "numpy": np.random.get_state(legacy=False),  # noqa: NPY002
        "torch": torch.get_rng_state().numpy(),
        "cuda": [state.numpy() for state in _cuda_states()],
    }


def set_global_random_state(state: Tree) -> None:
    np.random.set_state(state["numpy"])  # noqa: NPY002
    torch.set_rng_state(torch.tensor(state["torch"]))
    for device, cuda_state in enumerate(state["cuda"][: torch.cuda.device_count()]):
        torch.cuda.set_rng_state(torch.tensor(cuda_state), device)


def _cuda_states() -> list[torch.Tensor]:
    return torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else []


@contextmanager
def global_random_state_kept() -> Iterator[None]:
    """Building a Stable-Baselines3 model seeds them, which would change a run in progress."""
    state, pythons = global_random_state(), random.getstate()
    try:
        yield
    finally:
        set_global_random_state(state)
        random.setstate(pythons)
