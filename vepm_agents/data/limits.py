"""Refusing a buffer that is too large, before any of it is allocated."""

from gymnasium import spaces

from vepm_agents.data.spaces import observation_dtype
from vepm_envs.errors import InputError

MAX_BUFFER_BYTES = 16 * 2**30
_BYTES_BESIDE_OBSERVATIONS = 20


def check_buffer_size(
    size: int, observation_space: spaces.Space, name: str = "buffer_size", copies: int = 1
) -> None:
    """`size` transitions, each of which stores `copies` observations."""
    obs_bytes = observation_dtype(observation_space).itemsize
    largest = MAX_BUFFER_BYTES // (copies * obs_bytes + _BYTES_BESIDE_OBSERVATIONS)
    if size > largest:
        raise InputError(
            f"{name} {size} needs more than the limit of {MAX_BUFFER_BYTES // 2**30} GiB; "
            f"the nearest valid value is {largest}"
        )
