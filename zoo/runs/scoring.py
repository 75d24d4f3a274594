"""Scoring an agent on whole episodes."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
lazy from stable_baselines3.common.preprocessing import is_image_space

from vepm_envs.arguments import check_integer
from vepm_envs.errors import InputError
from vepm_envs.introspection import observation_space_of_one
from zoo.recipes.config import MAX_EPISODES, RunConfig
from zoo.reports.tables import print_table
from zoo.runs.envs import at_step, make_vector_env

Score = dict[str, Any]


def searches(agent: Any) -> bool:
    return hasattr(agent, "plan")


def fits(agent: Any, env: gym.Env | VectorEnv) -> bool:
    """Whether the agent can act in `env`."""
    actions = getattr(env, "single_action_space", env.action_space)
    observations = observation_space_of_one(env)
    return agent.action_space == actions and _alike(agent.observation_space, observations)


def _alike(ours: gym.Space, theirs: gym.Space) -> bool:
    """Stable-Baselines3 keeps pictures channel-first."""
    if isinstance(ours, gym.spaces.Dict) and isinstance(theirs, gym.spaces.Dict):
        return ours.keys() == theirs.keys() and all(_alike(ours[k], theirs[k]) for k in ours)
    if is_image_space(ours) and is_image_space(theirs):
        return sorted(ours.shape or ()) == sorted(theirs.shape or ())
    return ours == theirs


def check_fits(agent: Any, env: gym.Env | VectorEnv, name: str) -> None:
    if not fits(agent, env):
        raise InputError(f"{name} does not have the observations and actions of this agent's env")


def usable_test_worlds(agent: Any, config: RunConfig) -> list[str]:
    """The run's `eval_envs`, less those with other spaces, as after a change of size."""
    usable = []
    for env_id in config.eval_envs:
        with closing(make_vector_env(config, 1, env_id)) as envs:
            if fits(agent, envs):
                usable.append(env_id)
    return usable


def choose_actions(agent: Any, obs: Any, rng: np.random.Generator) -> np.ndarray:
    """No exploration. As in the paper, a search draws fresh random numbers at every step."""
    if searches(agent):
        return agent.plan(obs, rng).argmax(axis=-1) + agent.action_space.start
    return agent.predict(obs, deterministic=True)[0]


@contextmanager
def searching_with(agent: Any, budget: int | None, rule: str | None) -> Iterator[None]:
    """Change the agent's search for a while; None keeps what it has."""
    changes = {"search_budget": budget, "search_rule": rule}
    changes = {name: value for name, value in changes.items() if value is not None}
    if changes and not searches(agent):
        raise InputError(f"a {agent.algorithm} agent does not search: it has no budget or rule")
    before = agent.settings
    agent.settings = before.replace(**changes)
    try:
        yield
    finally:
        agent.settings = before


def evaluate(
    agent: Any,
    config: RunConfig,
    n_episodes: int,
    seed: int | Sequence[int],
    env_id: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
) -> Score:
    """Play one episode in each of `n_episodes` envs; by default the run's own, at its present task.

    `steps_to_goal` counts an episode that misses the goal as the whole time limit, so that ending
    badly never looks quick. It is None for an env that reports no success.
    """
    check_integer("episodes", n_episodes, 1, MAX_EPISODES)
    name, config = env_id or config.env, at_step(config, agent.num_timesteps, env_kwargs or ())
    with closing(make_vector_env(config, n_episodes, env_id, **env_kwargs or {})) as envs:
        check_fits(agent, envs, name)
        limit = _time_limit(envs) or config.eval_max_steps
        returns, lengths, successes, n_cut_off = _play(
            agent, envs, limit, np.random.default_rng(seed)
        )
        has_goal = not np.isnan(successes).all()
        return {
            "env": name,
            "trained_on": env_id is None and not env_kwargs,
            "search_budget": getattr(agent, "search_budget", None),
            "search_rule": getattr(agent, "search_rule", None),
            "episodes": n_episodes,
            "cut_off": n_cut_off,
            "mean_return": returns.mean().item(),
            "std_return": returns.std().item(),
            "mean_length": lengths.mean().item(),
            "success_rate": (successes == 1).mean().item() if has_goal else None,
            "steps_to_goal": np.where(successes == 1, lengths, limit).mean().item()
            if has_goal
            else None,
            "optimal_steps": getattr(envs.unwrapped, "optimal_steps", None),
        }


def print_scores(scores: Sequence[Score]) -> None:
    titles = {
        "env": "world",
        "search_rule": "search",
        "search_budget": "budget",
        "steps_to_goal": "steps to goal",
        "optimal_steps": "optimum",
        "success_rate": "success",
        "mean_return": "return",
    }
    scores = [s | {"env": s["env"] + " (trained on)" * s["trained_on"]} for s in scores]
    shown = [key for key in titles if any(score[key] is not None for score in scores)]
    print_table([titles[key] for key in shown], [[score[key] for key in shown] for score in scores])
    if cut_off := sum(score["cut_off"] for score in scores):
        print(f"{cut_off} episodes had no time limit of their own and were cut at eval_max_steps.")


def _time_limit(envs: VectorEnv) -> int | None:
    spec = envs.unwrapped.spec
    assert spec is not None
    limit = spec.kwargs.get("max_episode_steps", spec.max_episode_steps)
    return None if limit == -1 else limit


def _play(
    agent: Any, envs: VectorEnv, limit: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each env's return, length and success (NaN if not told), and how many had not ended."""
    n = envs.num_envs
    returns, lengths, successes = np.zeros(n), np.zeros(n), np.full(n, np.nan)
    playing = np.ones(n, bool)
    obs, _ = envs.reset(seed=rng.integers(2**31, size=n).tolist())
    actions = choose_actions(agent, obs, rng)
    for _ in range(limit):
        obs, rewards, terminated, truncated, info = envs.step(actions)
        returns += rewards * playing
        lengths += playing
        final = info.get("final_info", {})
        if "is_success" in final:
            told = playing & final["_is_success"]
            successes[told] = final["is_success"][told]
        playing &= ~(terminated | truncated)
        if not playing.any():
            break
        seen = (
            {k: part[playing] for k, part in obs.items()} if isinstance(obs, dict) else obs[playing]
        )
        actions[playing] = choose_actions(agent, seen, rng)
    return returns, lengths, successes, int(playing.sum())
