"""Times the worlds beside their peers, also in rendering, and the wrappers beside what they wrap.

Everything runs on one core under uniform actions, with observations produced and resets included.
The JAX libraries and EnvPool are optional, and those that are not installed are named and skipped:

    python3 -m venv .venv-peers
    .venv-peers/bin/pip install --only-binary :all: -r benchmarks/peers.txt
    .venv/bin/python benchmarks/worlds.py
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from _output import print_header, print_row, rounded, times
from _peers import add_peers_flag, installed
from _timing import steps_per_second, vector_rate
from minigrid.wrappers import FullyObsWrapper

from vepm_envs import wrappers
from vepm_envs.wrappers import vector

HERE = Path(__file__).parent
BATCH_SIZES = (64, 1024)
FRAMES = 50  # enough for the first call to fill the caches of tiles and backdrops
SQUIRREL, TWO_ROOMS = "SquirrelWorld-Stoch", "2RDO-8x8-BlueBalls"
PEERS = {
    f"2RDO-{size}-BlueBalls": {
        "envpool": f"MiniGrid-Dynamic-Obstacles-{size}-v0",
        "navix": f"Navix-Dynamic-Obstacles-{size}-v0",
        "xminigrid": f"MiniGrid-Empty-{size}",
    }
    for size in ("8x8", "16x16")
} | {"Catch": {"gymnax": "Catch-bsuite"}, "FourRooms": {"gymnax": "FourRooms-misc"}}


def single_rate(env: gym.Env) -> float:
    actions = np.random.default_rng(0).integers(3, size=200).tolist()
    env.reset(seed=0)

    def run() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return steps_per_second(run)


def batch_rate(envs: Any) -> float:
    envs.reset()
    actions = getattr(envs, "single_action_space", envs.action_space)
    return vector_rate(envs.step, envs.num_envs, int(actions.n))


def make(world: str) -> gym.Env:
    return gym.make(f"vepm/{world}-v0")


def make_vec(world: str, num_envs: int = 64) -> gym.vector.VectorEnv:
    # Same-step resets are the slower mode, and every step in it is a real transition.
    return gym.make_vec(f"vepm/{world}-v0", num_envs, autoreset_mode="SameStep")


def peer_rates(python: Path, library: str, env_id: str) -> list[float]:
    command = [python, HERE / "worlds_peers.py", library, env_id, *map(str, BATCH_SIZES)]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        sys.exit(f"{library} failed on {env_id}:\n{finished.stderr}")
    return json.loads(finished.stdout.splitlines()[-1])


def print_rates(name: str, num_envs: int, rate: float, other: str, other_rate: float) -> None:
    ratio = times(rate / other_rate)
    print_row(name, f"{num_envs:,}", rounded(rate), other, rounded(other_rate), ratio)


def compare_worlds(peers_python: Path) -> None:
    libraries = installed(peers_python, {library for known in PEERS.values() for library in known})
    print_header("World", "Envs", "Steps/s", "Peer", "Peer's steps/s", "Ratio")
    for size in "8x8", "16x16":
        world = f"2RDO-{size}-BlueBalls"
        minigrid = gym.make(f"MiniGrid-Dynamic-Obstacles-{size}-v0")
        # Each observation is timed, and the cheaper one counts.
        best = max(single_rate(minigrid), single_rate(FullyObsWrapper(minigrid)))
        print_rates(world, 1, single_rate(make(world)), "Minigrid", best)
    for num_envs in BATCH_SIZES:
        theirs = batch_rate(gym.make_vec("CartPole-v1", num_envs))
        ours = batch_rate(make_vec("CartPole", num_envs))
        print_rates("CartPole", num_envs, ours, "Gymnasium", theirs)
    for world, known in PEERS.items():
        peers = {name: known[name] for name in known if name in libraries}
        rates = {library: peer_rates(peers_python, library, peers[library]) for library in peers}
        for i, num_envs in enumerate(BATCH_SIZES):
            ours = batch_rate(make_vec(world, num_envs))
            for library in peers:
                print_rates(world, num_envs, ours, library, rates[library][i])


def compare_wrappers() -> None:
    from vepm_agents.vec_env import SB3VecEnv

    def compare(name: str, wrap: Callable, inner: Any, inner_name: str) -> None:
        rate = batch_rate if hasattr(inner, "num_envs") else single_rate
        count = getattr(inner, "num_envs", 1)
        inner_rate = rate(inner)
        print_rates(name, count, rate(wrap(inner)), inner_name, inner_rate)

    print_header("Wrapper", "Envs", "Steps/s", "Around", "Its steps/s", "Ratio")
    tasks = {"tasks": [{"colors": ["red"]}, {"goal": [3, 2]}], "steps_per_task": 1000}
    for forms, build in (vector, make_vec), (wrappers, make):
        for wrapper in forms.FactoredObservation, forms.StateIndexObservation:
            compare(wrapper.__name__, wrapper, build(SQUIRREL), SQUIRREL)
        factored = forms.FactoredObservation(build(SQUIRREL))
        compare("Distractors, 8 chains", forms.Distractors, factored, f"factored {SQUIRREL}")
        compare("Distractors, 8 noises", forms.Distractors, build("CartPole"), "CartPole")
        sequence = partial(forms.TaskSequence, **tasks, cycle=True)
        compare("TaskSequence", sequence, build(TWO_ROOMS), TWO_ROOMS)
    theirs = gym.make_vec("CartPole-v1", 64)
    compare("Distractors, 8 noises", vector.Distractors, theirs, "Gymnasium's CartPole")
    for world in TWO_ROOMS, "2RDO-16x16-BlueBalls", "Catch":
        compare("SB3VecEnv", SB3VecEnv, make_vec(world), world)


def frame_rate(env_id: str) -> float:
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)

    def run() -> int:
        for _ in range(FRAMES):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
            env.render()
        return FRAMES

    return steps_per_second(run)


def compare_rendering() -> None:
    print_header("World", "Envs", "Frames/s", "Peer", "Peer's frames/s", "Ratio")
    for world, peer in {
        TWO_ROOMS: "MiniGrid-Dynamic-Obstacles-8x8-v0",
        "2RDO-16x16-BlueBalls": "MiniGrid-Dynamic-Obstacles-16x16-v0",
        "FourRooms": "MiniGrid-FourRooms-v0",
        "CartPole": "CartPole-v1",
        "Catch": "FrozenLake8x8-v1",
        SQUIRREL: "Taxi-v4",
    }.items():
        print_rates(world, 1, frame_rate(f"vepm/{world}-v0"), peer, frame_rate(peer))


def time_import() -> None:
    code = "import gymnasium, time; t = time.process_time(); import vepm_envs; "
    code += "print(time.process_time() - t)"
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))
    print(f"\n`import vepm_envs` adds {seconds * 1e3:.1f} ms to importing Gymnasium.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_peers_flag(parser)
    arguments = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):  # The peers' processes inherit it.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"
    compare_worlds(arguments.peers_python)
    compare_wrappers()
    compare_rendering()
    time_import()


if __name__ == "__main__":
    main()
