"""Times one peer and prints its env steps per second at each batch size, as JSON.

worlds.py runs this in the peers' own virtual environment: `worlds_peers.py LIBRARY ID SIZE...`.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

from _timing import steps_per_second, vector_rate

SCAN_LENGTH = 25


def time_envpool(env_id: str, num_envs: int) -> float:
    import envpool

    envs = envpool.make_gymnasium(env_id, num_envs=num_envs, num_threads=1)
    envs.reset()
    return vector_rate(envs.step, num_envs, 3)


def time_navix(env_id: str, num_envs: int) -> float:
    import navix

    env = navix.make(env_id, observation_fn=navix.observations.symbolic)

    def step(timestep: Any, action: Any) -> tuple[Any, Any]:
        timestep = env.step(timestep, action)
        return timestep, (timestep.observation, timestep.reward, timestep.step_type)

    # NAVIX takes long to compile, and its steps dwarf the cost of a call.
    return time_jax(env.reset, step, num_envs, 3, scan_only=True)


def time_xminigrid(env_id: str, num_envs: int) -> float:
    import xminigrid
    from xminigrid.wrappers import GymAutoResetWrapper

    env, parameters = xminigrid.make(env_id)
    env = GymAutoResetWrapper(env)

    def step(timestep: Any, action: Any) -> tuple[Any, Any]:
        timestep = env.step(parameters, timestep, action)
        return timestep, (timestep.observation, timestep.reward, timestep.step_type)

    return time_jax(lambda key: env.reset(parameters, key), step, num_envs, 3)


def time_gymnax(env_id: str, num_envs: int) -> float:
    import gymnax
    import jax

    env, parameters = gymnax.make(env_id)

    def step(carry: Any, action: Any) -> tuple[Any, Any]:
        key, step_key = jax.random.split(carry[0])
        observation, state, *signals, _ = env.step(step_key, carry[1], action, parameters)
        return (key, state), (observation, *signals)

    def reset(key: Any) -> Any:
        return key, env.reset(key, parameters)[1]

    return time_jax(reset, step, num_envs, env.num_actions)


def time_jax(
    reset: Callable, step: Callable, num_envs: int, n_actions: int, scan_only: bool = False
) -> float:
    """The better of a compiled call per step, and many steps inside one `lax.scan`."""
    import jax

    key = jax.random.PRNGKey(0)
    actions = jax.random.randint(key, (SCAN_LENGTH, num_envs), 0, n_actions)
    batches = list(actions)
    carry = jax.jit(jax.vmap(reset))(jax.random.split(key, num_envs))
    step_all = jax.jit(jax.vmap(step))
    scan = jax.jit(lambda carry: jax.lax.scan(step_all, carry, actions))

    def run_steps() -> int:
        nonlocal carry
        for batch in batches:
            carry, outputs = step_all(carry, batch)
        jax.block_until_ready(outputs)
        return actions.size

    def run_scan() -> int:
        nonlocal carry
        carry, _ = jax.block_until_ready(scan(carry))
        return actions.size

    runs = [run_scan] if scan_only else [run_steps, run_scan]
    for run in runs:
        run()  # A first call can change the carry's weak types, so a second may compile again.
    return max(map(steps_per_second, runs))


TIMERS = {
    "envpool": time_envpool,
    "navix": time_navix,
    "xminigrid": time_xminigrid,
    "gymnax": time_gymnax,
}

if __name__ == "__main__":
    library, env_id, *sizes = sys.argv[1:]
    print(json.dumps([TIMERS[library](env_id, int(size)) for size in sizes]))
