"""Times `solve` beside QuantEcon's best method, to the same error, and prints Markdown tables.

    OMP_NUM_THREADS=1 python benchmarks/solvers.py [--quick]

Times are the best of a few runs, in CPU seconds, after compilation. "Build" is each library's
constructor, from arrays already in the layout that it takes.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from _output import print_header, print_row, times
from _timing import best_time, peak_megabytes
from quantecon.markov import DiscreteDP
from scipy import sparse

import vepm_envs
from vepm_agents.tabular import policy_values, solve
from vepm_envs.mdp import FactoredMDP

TOLERANCE = 1e-6
METHODS = {"modified_policy_iteration": "mpi", "policy_iteration": "pi", "q_value_iteration": "vi"}
RNG = np.random.default_rng(2718)


def from_successors(successors: np.ndarray, chances: Any, rewards: np.ndarray) -> FactoredMDP:
    """An MDP from (A, S, K) successors and their probabilities."""
    _, n_states, width = successors.shape
    rows = np.repeat(np.arange(n_states, dtype=np.int32), width)
    matrices = [
        sparse.csr_array((p.ravel(), (rows, to.ravel().astype(np.int32))), (n_states, n_states))
        for to, p in zip(successors, np.broadcast_to(chances, successors.shape), strict=True)
    ]
    return FactoredMDP.from_arrays(matrices, rewards)


def random_mdp(n_states: int, n_actions: int, width: int, reach: int = 0) -> FactoredMDP:
    """Successors anywhere, which mixes fast, or within `reach` on a ring, which does not."""
    low, high = (-reach, reach + 1) if reach else (0, n_states)
    jumps = RNG.integers(low, high, size=(n_actions, n_states, width))
    return from_successors(
        (np.arange(n_states)[:, None] + jumps) % n_states,
        RNG.dirichlet(np.ones(width), (n_actions, n_states)),
        RNG.random((n_states, n_actions)),
    )


def maze(side: int, n_axes: int) -> FactoredMDP:
    """A slippery grid with a fifth of its cells blocked, and a few cells that pay."""
    shape, n_states = (side,) * n_axes, side**n_axes
    cells, blocked = np.indices(shape).reshape(n_axes, -1), RNG.random(n_states) < 0.2
    steps = np.vstack([np.eye(n_axes, dtype=int), -np.eye(n_axes, dtype=int)])
    moves = np.array([np.ravel_multi_index(cells + s[:, None], shape, "clip") for s in steps])
    moves = np.where(blocked[moves], np.arange(n_states), moves)
    successors = np.stack([moves, np.roll(moves, 1, 0), np.roll(moves, -1, 0)], axis=-1)
    pays = RNG.random((n_states, 1)) < 5e-4
    return from_successors(successors, [0.8, 0.1, 0.1], np.tile(pays, len(steps)))


def inventory(capacity: int) -> FactoredMDP:
    """Order 0 to 7 units, meet a demand of 0 to 5, and pay for orders and for storage."""
    stock, orders, demands = np.arange(capacity)[:, None], np.arange(8), np.arange(6)
    held = np.minimum(stock + orders, capacity - 1).T[..., None]
    chances = RNG.dirichlet(np.full(6, 5.0))
    rewards = (np.minimum(held, demands) @ chances).T - 0.4 * orders - (orders > 0) - 0.002 * stock
    return from_successors(np.maximum(held - demands, 0), chances, rewards)


def dense_mdp(n_states: int, n_actions: int, spread: float = np.inf) -> FactoredMDP:
    """Random rows; with a finite `spread`, their mass lies near the diagonal."""
    distances = np.abs(np.arange(n_states) - np.arange(n_states)[:, None])
    weights = RNG.random((n_actions, n_states, n_states)) * np.exp(-distances / spread)
    rewards = RNG.random((n_states, n_actions))
    return FactoredMDP.from_arrays(weights / weights.sum(axis=2, keepdims=True), rewards)


def cases(quick: bool) -> Iterator[tuple[str, FactoredMDP, float]]:
    yield "dense, random", dense_mdp(20, 3), 0.95
    yield "dense, random", dense_mdp(100, 5), 0.99
    yield "dense, random", dense_mdp(250, 3), 0.99
    yield "dense, local", dense_mdp(250, 4, spread=3), 0.99
    yield "random, 8 successors", random_mdp(10_000, 3, 8), 0.99
    yield "random, 4 successors", random_mdp(10_000, 24, 4), 0.95
    yield "ring, 4 successors", random_mdp(10_000, 5, 4, reach=6), 0.995
    yield "inventory", inventory(10_000), 0.98
    yield "2-D maze", maze(100, 2), 0.99
    if quick:
        return
    yield "random, 1 successor", random_mdp(100_000, 3, 1), 0.99
    yield "random, 12 successors", random_mdp(100_000, 12, 12), 0.99
    yield "ring, 6 successors", random_mdp(100_000, 3, 6, reach=50), 0.9
    yield "3-D maze", maze(47, 3), 0.98
    yield "random, 4 successors", random_mdp(1_000_000, 3, 4), 0.95


def quantecon_builder(mdp: FactoredMDP, gamma: float) -> Callable[[], DiscreteDP]:
    """QuantEcon has no terminations, so an MDP with some gets one more state, which absorbs."""
    matrices, rewards, terminations = mdp.to_arrays()
    if len(mdp.blocks) == 1 and isinstance(mdp.blocks[0].transitions, np.ndarray):
        return partial(DiscreteDP, rewards, np.stack([m.toarray() for m in matrices], 1), gamma)
    if terminations.any():
        matrices = [
            sparse.block_array([[matrix, ends[:, None]], [None, sparse.eye_array(1)]], format="csr")
            for matrix, ends in zip(matrices, terminations.T, strict=True)
        ]
        rewards = np.pad(rewards, ((0, 1), (0, 0)))
    states, actions = np.divmod(np.arange(rewards.size), mdp.n_actions)
    rows = sparse.vstack(matrices, format="csr")[actions * len(rewards) + states]
    return partial(DiscreteDP, rewards.ravel(), rows, gamma, states, actions)


def quantecon_solve(problem: DiscreteDP, method: str = "mpi") -> np.ndarray | None:
    # Its epsilon bounds the policy's loss; the values are within half of it.
    limit = 30 if method == "pi" else 10**5
    result = problem.solve(method, epsilon=2 * TOLERANCE, max_iter=limit)
    # Where actions tie, its policy iteration can cycle for ever.
    return result.v if result.num_iter < limit else None


def compare(name: str, mdp: FactoredMDP, gamma: float, build: Callable[[], Any]) -> None:
    our_build, _ = best_time(build)
    ours, values = best_time(lambda: solve(mdp, gamma, tolerance=TOLERANCE).values)
    their_build, problem = best_time(quantecon_builder(mdp, gamma))
    # Its value iteration is always the slowest. Its policy iteration factorises a matrix at each
    # step, which takes minutes on a large MDP unless successors are near each other.
    can_factorise = mdp.n_states <= 1000 or (mdp.n_states <= 10_000 and "random" not in name)
    runs = [
        (*best_time(partial(quantecon_solve, problem, method)), method)
        for method in (["mpi", "pi"] if can_factorise else ["mpi"])
    ]
    theirs, expected, method = min((r for r in runs if r[1] is not None), key=lambda r: r[0])
    difference = np.abs(values - expected[: mdp.n_states]).max()
    print_row(
        name,
        f"{mdp.n_states:,} x {mdp.n_actions}",
        str(gamma),
        1e3 * ours,
        f"{1e3 * theirs:.2f} ({method})",
        f"**{theirs / ours:.1f}x**",
        f"{(theirs + their_build) / (ours + our_build):.1f}x",
        f"{difference:.0e}",
    )


def array_builder(mdp: FactoredMDP) -> Callable[[], FactoredMDP]:
    matrices, rewards, terminations = mdp.to_arrays()
    is_dense = isinstance(mdp.blocks[0].transitions, np.ndarray)
    transitions = np.array([m.toarray() for m in matrices]) if is_dense else matrices
    return partial(FactoredMDP.from_arrays, transitions, rewards, None, terminations)


def compare_methods() -> None:
    print_header("Method", "MDP", "States", "vepm, ms", "QuantEcon's, ms", "Speed-up")
    for name, mdp in ("dense, random", dense_mdp(60, 4)), ("2-D maze", maze(70, 2)):
        problem, policy = quantecon_builder(mdp, 0.95)(), solve(mdp, 0.95).policy
        for method, ours, theirs in [
            *(
                (
                    method,
                    partial(solve, mdp, 0.95, method=method, tolerance=TOLERANCE),
                    partial(quantecon_solve, problem, their_method),
                )
                for method, their_method in METHODS.items()
            ),
            (
                "policy_values",
                partial(policy_values, mdp, policy, 0.95),
                partial(problem.evaluate_policy, policy),
            ),
        ]:
            (our_time, _), (their_time, found) = best_time(ours), best_time(theirs)
            cycles = found is None
            peer = ("cycles", None) if cycles else (1e3 * their_time, times(their_time / our_time))
            print_row(f"`{method}`", name, f"{mdp.n_states:,}", 1e3 * our_time, *peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="stop at 10,000 states")
    quick = parser.parse_args().quick
    for mdp in (dense_mdp(5, 2), random_mdp(200, 2, 2, reach=1)):
        solve(mdp, 0.99)
        quantecon_solve(quantecon_builder(mdp, 0.99)())

    print_header(
        *("MDP", "States x actions", "Discount", "vepm, ms", "QuantEcon, ms"),
        *("Speed-up", "With build", "Largest difference"),
    )
    for name, mdp, gamma in cases(quick):
        compare(name, mdp, gamma, array_builder(mdp))
    env = gym.make("vepm/SquirrelWorld-Stoch-v0")
    world = vepm_envs.model(env)
    compare("Squirrel's World", world, 0.99, partial(vepm_envs.model, env))
    flat = world.flatten()
    compare("Squirrel's World, flattened", flat, 0.99, array_builder(flat))

    build = quantecon_builder(world, 0.99)
    matrix = build.args[1]
    held = (matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes) / 1e6
    theirs = held + peak_megabytes(lambda: quantecon_solve(build()))
    ours = peak_megabytes(lambda: solve(vepm_envs.model(env), 0.99, tolerance=TOLERANCE).values)
    print_header("Squirrel's World", "vepm", "QuantEcon", "Share")
    print_row("Peak MB to hold and solve", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.1%}")
    compare_methods()


if __name__ == "__main__":
    main()
