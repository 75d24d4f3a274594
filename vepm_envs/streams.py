"""Random streams for compiled code: SplitMix64, one independent stream per environment.

A stream is one uint64 in an array of shape (1,). Handing a numpy `Generator` to a kernel costs more
than a whole step, and sharing one would make a trajectory depend on the rest of its batch.
"""

import math
from collections.abc import Sequence

import numpy as np

from vepm_envs.arguments import check_integer, is_list
from vepm_envs.compilation import rule
from vepm_envs.errors import InputError

Seed = int | Sequence[int | None] | None


def new_stream(generator: np.random.Generator) -> np.ndarray:
    """A stream, shape (1,), whose starting point is drawn from `generator`."""
    return generator.integers(2**64, size=1, dtype=np.uint64)


def seeds_per_env(seed: Seed, num_envs: int) -> list[int | None]:
    """Gymnasium's convention: a list holds one seed per env, and an int gives env i `seed + i`."""
    if seed is None:
        return [None] * num_envs
    if isinstance(seed, int) or not is_list(seed):
        first = check_integer("seed", seed, 0)
        return list(range(first, first + num_envs))
    if len(seed) != num_envs:
        raise InputError(f"seed must hold one seed for each of {num_envs} envs, not {len(seed)}")
    return [int(one) if isinstance(one, np.integer) else one for one in seed]


def reseed(streams: np.ndarray, seed: Seed, salt: int = 0) -> None:
    """Restart those of `streams`, shape (N, 1), that `seed` holds a seed for.

    One seed gives unrelated streams under different salts.
    """
    for i, one in enumerate(seeds_per_env(seed, len(streams))):
        if one is not None:
            # Unsalted, this is the `new_stream` of Gymnasium's generator, at under half the cost.
            bits = np.random.PCG64(check_integer("seed", one, 0))
            streams[i, 0] = (bits.advance(salt) if salt else bits).random_raw()


def unseeded_streams(count: int) -> np.ndarray:
    """Streams, shape (count, 1), that start from the operating system's entropy."""
    return np.random.default_rng().integers(2**64, size=(count, 1), dtype=np.uint64)


@rule
def random_bits(stream: np.ndarray) -> np.uint64:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@rule
def uniform(stream: np.ndarray) -> float:
    """A float in [0, 1)."""
    return int(np.int64(random_bits(stream) >> np.uint64(11))) * 2.0**-53


@rule
def below(stream: np.ndarray, count: int) -> int:
    """An integer in [0, count)."""
    return int(uniform(stream) * count)


@rule
def chance(stream: np.ndarray, probability: float) -> bool:
    return uniform(stream) < probability


def _ziggurat_edges() -> np.ndarray:
    """The widths of 128 slabs of equal area that cover the bell curve, from the bottom up."""
    tail_start, area = 3.442619855899, 9.91256303526217e-3
    edges = [area / _bell(tail_start), tail_start]
    while len(edges) < 128:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + _bell(edges[-1]))))
    return np.array([*edges, 0.0])


@rule
def _bell(x: float) -> float:
    return math.exp(-0.5 * x * x)


_EDGES = _ziggurat_edges()


@rule
def normal(stream: np.ndarray) -> float:
    """A standard normal, by Marsaglia and Tsang's ziggurat. Most draws end at the first test."""
    while True:
        bits = int(np.int64(random_bits(stream)))
        outer, inner = _EDGES[bits & 127], _EDGES[(bits & 127) + 1]
        x = (bits >> 10) * 2.0**-53 * outer
        if abs(x) < inner:
            return x
        while bits & 127 == 0:  # The bottom slab's overhang stands for the tail.
            excess = -math.log(1 - uniform(stream)) / inner
            if uniform(stream) < _bell(excess):
                return math.copysign(inner + excess, x)
        if _bell(outer) + uniform(stream) * (_bell(inner) - _bell(outer)) < _bell(x):
            return x
