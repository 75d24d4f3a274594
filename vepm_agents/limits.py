"""Refusing a buffer that is too large, before any of it is allocated."""

import math

import numpy as np
from gymnasium import spaces

MAX_BUFFER_BYTES = 16 * 2**30
_BYTES_BESIDE_OBSERVATIONS = 20


def check_buffer_size(
    size: int, observation_space: spaces.Space, name: str = "buffer_size", copies: int = 1
) -> None:
    """`size` transitions, each of which stores `copies` observations."""
    obs_bytes = np.dtype(observation_space.dtype).itemsize * math.prod(
        observation_space.shape or ()
    )
    largest = MAX_BUFFER_BYTES // (copies * obs_bytes + _BYTES_BESIDE_OBSERVATIONS)
    if size > largest:
        raise ValueError(
            f"{name} {size} needs more than the limit of {MAX_BUFFER_BYTES // 2**30} GiB; "
            f"the nearest valid value is {largest}"
        )
