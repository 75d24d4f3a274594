"""Models estimated from a generative model, and the paper's bounds on what they lose."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from vepm_envs.arguments import check_discount, check_integer, check_number
from vepm_envs.errors import InputError
from vepm_envs.mdp import Block, FactoredMDP, check_table_size


class SampleComplexity(NamedTuple):
    samples_per_pair: int
    total_samples: int
    sweeps: int


def sampled_model(
    mdp: FactoredMDP, n_samples: int, seed: int | np.random.Generator | None = None
) -> FactoredMDP:
    """A flat model whose transitions are the frequencies in `n_samples` draws for each pair.

    As in Theorems 2 and 3, the rewards are the true ones and the estimate knows nothing of blocks.
    Draws are counted, not listed, so a billion cost no more than the true model's nonzeros.
    """
    check_integer("n_samples", n_samples, 1, np.iinfo(np.int64).max)
    rng = np.random.default_rng(seed)
    rewards = mdp.rewards
    n_states, n_pairs = mdp.n_states, rewards.size
    # One entry for each group of draws that share a pair and, so far, a next state.
    pairs, next_states = np.arange(n_pairs), np.zeros(n_pairs, np.intp)
    counts = np.full(n_pairs, n_samples)
    stride = n_states
    for block in mdp.blocks:
        stride //= block.n_states
        actions, states = np.divmod(np.arange(n_pairs), n_states)
        rows = actions % block.n_actions * block.n_states + states // stride % block.n_states
        groups, outcomes, counts = _split(block, rows[pairs], counts, rng)
        pairs, next_states = pairs[groups], next_states[groups] + stride * outcomes

    coordinates = (pairs.astype(np.int32), next_states.astype(np.int32))
    transitions = sparse.csr_array((counts / n_samples, coordinates), shape=(n_pairs, n_states))
    ended = np.maximum(1 - np.bincount(pairs, counts, n_pairs) / n_samples, 0)
    terminations = ended.reshape(-1, n_states).T
    return FactoredMDP(
        [Block(mdp.features, transitions, rewards, terminations, mdp.initial_distribution)]
    )


def planning_loss_bound(
    mdp: FactoredMDP,
    n_samples: int,
    gamma: float,
    *,
    delta: float = 0.05,
    log_n_policies: float | None = None,
) -> float:
    """Theorem 2: a bound on the planning loss that holds with probability 1 - `delta`.

    `log_n_policies` is the natural logarithm of the size of the policy class. The default,
    S log A, counts every policy, and leaves the bound far above any possible loss.
    """
    check_integer("n_samples", n_samples, 1)
    if log_n_policies is None:
        log_n_policies = mdp.n_states * math.log(mdp.n_actions)
    log_events = _log_union(mdp, delta) + check_number("log_n_policies", log_n_policies, 0)
    scale = 2 * _reward_range(mdp) / (1 - check_discount(gamma)) ** 2
    return scale * math.sqrt(log_events / (2 * n_samples))


def sample_complexity(
    mdp: FactoredMDP, epsilon: float, gamma: float, *, delta: float = 0.05
) -> SampleComplexity:
    """Theorem 3: samples and sweeps of Algorithm 1 that bring Q within `epsilon` of optimal.

    This holds with probability 1 - `delta`. The constants are those of the proof, whose sweep
    count is misprinted: it should read log(epsilon (1 - gamma) / 2) / log(gamma).
    """
    check_discount(gamma)
    if check_number("epsilon", epsilon, 0) == 0:
        raise InputError("epsilon must be above 0")
    # The proof takes rewards in [0, 1].
    accuracy = epsilon * (1 - gamma) / (_reward_range(mdp) or 1)
    samples = 4 * gamma**2 / ((1 - gamma) * accuracy) ** 2 * _log_union(mdp, delta)
    sweeps = math.log(accuracy / 2) / math.log(gamma) if gamma else 1
    per_pair = max(math.ceil(samples), 1)
    return SampleComplexity(
        per_pair, per_pair * mdp.n_states * mdp.n_actions, max(math.ceil(sweeps), 1)
    )


def _split(
    block: Block, rows: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Share each count among the next states of its row; draws that end the episode are dropped.

    Returns, for each nonzero share: the index of its count, its next state, and the share.
    """
    matrix = sparse.csr_array(block.transitions)
    widths = np.diff(matrix.indptr)[rows]
    check_table_size("the sampled model", int(widths.sum()))
    parts = []
    for width in np.flatnonzero(np.bincount(widths)):
        groups = np.flatnonzero(widths == width)
        firsts = matrix.indptr[rows[groups]]
        # numpy gives the last outcome, here the end of the episode, whatever is left over.
        probabilities = np.zeros((len(groups), width + 1))
        probabilities[:, :-1] = np.minimum(matrix.data[firsts[:, None] + np.arange(width)], 1)
        shares = rng.multinomial(counts[groups], probabilities)[:, :-1]
        group, offset = np.nonzero(shares)
        parts.append((groups[group], matrix.indices[firsts[group] + offset], shares[group, offset]))
    return tuple(np.concatenate(part, dtype=np.int64) for part in zip(*parts, strict=True))


def _log_union(mdp: FactoredMDP, delta: float) -> float:
    """log(2 S A / delta), the price of a union bound over states and actions."""
    if check_number("delta", delta, 0, 1) == 0:
        raise InputError("delta must be above 0")
    return math.log(2 * mdp.n_states * mdp.n_actions) - math.log(delta)


def _reward_range(mdp: FactoredMDP) -> float:
    """The theorems' R_max: the width of the smallest interval that holds 0 and every reward."""
    highest = sum(block.rewards.max(axis=0) for block in mdp.blocks)
    lowest = sum(block.rewards.min(axis=0) for block in mdp.blocks)
    return float(max(np.max(highest), 0) - min(np.min(lowest), 0))
