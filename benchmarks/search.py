"""Times `TreeSearchAgent.predict` beside mctx, from observations to actions, on one core.

Both search in the same trained networks with as many simulations. mctx runs in `.venv-peers`,
which `make bench` builds, and is credited with the faster of its two policies.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import torch
from _output import print_header, print_row, rounded, times
from _peers import add_peers_flag, installed
from _timing import best_time

from vepm_agents import TreeSearchAgent
from vepm_agents.search.tree import RULES

HERE = Path(__file__).parent
BUDGETS, BATCH_SIZES = (20, 80), (1, 16, 64, 256)


def peer_rates(python: Path, agent: TreeSearchAgent, obs: np.ndarray) -> dict[str, float]:
    weights = {name: tensor.numpy() for name, tensor in agent.policy.state_dict().items()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "problem.npz"
        shape = {"budgets": BUDGETS, "batch_sizes": BATCH_SIZES}
        np.savez(path, obs=obs, q_values=agent.q_values(obs), **shape, **weights)
        return json.loads(subprocess.check_output([python, HERE / "search_peers.py", path]))


def own_rate(agent: TreeSearchAgent, obs: np.ndarray) -> float:
    repeats = max(1, 64 // len(obs))
    seconds, _ = best_time(lambda: [agent.predict(obs, deterministic=True) for _ in range(repeats)])
    return repeats * len(obs) / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_peers_flag(parser)
    python = parser.parse_args().peers_python
    if hasattr(os, "sched_setaffinity"):  # The peer's process inherits it.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)

    agent = TreeSearchAgent("MlpPolicy", "Acrobot-v1", n_envs=16, seed=0, device="cpu").learn(8000)
    obs = agent.replay.sample(max(BATCH_SIZES), 1, np.random.default_rng(0), agent.device).obs[0]
    theirs = peer_rates(python, agent, obs) if installed(python, {"mctx"}) else {}
    print_header("Simulations", "Batch", "mctx, decisions/s", *RULES)
    for agent.search_budget in BUDGETS:
        for size in BATCH_SIZES:
            peer = theirs.get(f"{agent.search_budget} {size}")
            ours = [own_rate(agent, obs[:size]) for agent.search_rule in RULES]
            cells = [rounded(rate) + (f" ({times(rate / peer)})" if peer else "") for rate in ours]
            print_row(agent.search_budget, size, rounded(peer) if peer else "", *cells)


if __name__ == "__main__":
    main()
