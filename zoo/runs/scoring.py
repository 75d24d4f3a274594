"""Scoring an agent on whole episodes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
lazy from scipy import stats
lazy from stable_baselines3.common.utils import set_random_seed

from vepm_envs.arguments import check_integer
from vepm_envs.errors import InputError
from vepm_envs.introspection import layers
from zoo.recipes.config import MAX_EPISODES, RunConfig
from zoo.runs.envs import for_evaluation, make_vector_env
from zoo.runs.folder import Run
from zoo.runs.stored_paths import texts_of
lazy from vepm_agents.base.global_random import global_random_state_kept

Score = dict[str, Any]


def searches(agent: Any) -> bool:
    return hasattr(agent, "plan") and hasattr(agent.settings, "search_budget")


def check_fits(agent: Any, env: gym.Env | VectorEnv, name: str) -> None:
    if not agent.fits(env):
        raise InputError(f"{name} does not have the observations and actions of this agent's env")


def usable_test_worlds(agent: Any, config: RunConfig, stored: Collection[str]) -> list[str]:
    """The run's `eval_envs`, less those with other spaces, as after a change of size."""
    usable, scored = [], for_evaluation(config, 0)
    for env_id in config.eval_envs:
        with closing(make_vector_env(scored, 1, env_id, stored)) as envs:
            if agent.fits(envs):
                usable.append(env_id)
    return usable


class Actor:
    """An agent's actions through one episode of `env`, or one in each copy of a vector env.

    As in the paper, a search draws fresh random numbers at every step.
    """

    def __init__(
        self, agent: Any, env: Any, rng: np.random.Generator, deterministic: bool = True
    ) -> None:
        self._agent, self._env, self._rng, self._deterministic = agent, env, rng, deterministic
        self._extras: dict[str, Any] = {}

    def __call__(self, obs: Any) -> np.ndarray:
        agent = self._agent
        if searches(agent) and self._deterministic:
            return agent.actions_of(agent.plan(obs, self._rng).argmax(axis=-1))
        if getattr(agent, "takes_action_masks", False):
            self._extras["action_masks"] = self._masks()
        actions, state = agent.predict(obs, deterministic=self._deterministic, **self._extras)
        if state is not None:
            self._extras["state"] = state
        return actions

    def among(self, obs: Any, playing: np.ndarray) -> np.ndarray:
        """The actions of the envs that are `playing`. States and masks span the whole batch."""
        if self._extras or playing.all():
            return self(obs)[playing]
        return self(_rows(obs, playing))

    def _masks(self) -> np.ndarray:
        base, is_vector = self._env.unwrapped, isinstance(self._env, VectorEnv)
        if not any(hasattr(layer, "action_masks") for layer in layers(self._env)):
            raise InputError(f"{self._agent.algorithm} needs an env with an action_masks method")
        return (
            np.stack(base.call("action_masks"))
            if is_vector
            else self._env.get_wrapper_attr("action_masks")()
        )


def _rows(obs: Any, chosen: np.ndarray) -> Any:
    if isinstance(obs, dict):
        return {key: _rows(part, chosen) for key, part in obs.items()}
    return tuple(_rows(part, chosen) for part in obs) if isinstance(obs, tuple) else obs[chosen]


@contextmanager
def searching_with(agent: Any, budget: int | None, rule: str | None) -> Iterator[None]:
    """Change the agent's search for a while; None keeps what it has."""
    changes = {"search_budget": budget, "search_rule": rule}
    changes = {name: value for name, value in changes.items() if value is not None}
    for name in changes:
        if not hasattr(agent.settings, name):
            does = "has one way to search" if hasattr(agent, "search_budget") else "does not search"
            raise InputError(f"a {agent.algorithm} agent {does}: it has no {name}")
    before = {name: getattr(agent, name) for name in changes}
    try:
        for name, value in changes.items():
            setattr(agent, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(agent, name, value)


class _Episodes(NamedTuple):
    returns: np.ndarray
    lengths: np.ndarray
    successes: np.ndarray  # NaN where the env did not say
    terminated: np.ndarray
    cut_off: int
    limit: int


def evaluate(
    agent: Any,
    config: RunConfig,
    n_episodes: int,
    seed: int | Sequence[int],
    env_id: str | None = None,
    env_kwargs: dict[str, Any] | None = None,
    *,
    stored: Collection[str] = (),
) -> Score:
    """Play one episode in each of `n_episodes` envs; by default the run's own, at its present task.

    `steps_to_goal` counts an episode that misses the goal as the whole time limit, so that ending
    badly never looks quick. It is None where the env reports no success, or success is to survive.
    """
    check_integer("episodes", n_episodes, 1, MAX_EPISODES)
    name, env_kwargs = env_id or config.env, env_kwargs or {}
    config = for_evaluation(config, agent.num_timesteps, env_kwargs)
    with closing(make_vector_env(config, n_episodes, env_id, stored, **env_kwargs)) as envs:
        check_fits(agent, envs, name)
        rng = np.random.default_rng(seed)
        played = _play(Actor(agent, envs, rng, config.eval_deterministic).among, envs, config, rng)
        won, is_told = played.successes == 1, not np.isnan(played.successes).all()
        base = layers(envs)[-1]
        has_goal = is_told and not _success_is_survival(base, played)
        steps = np.where(won, played.lengths, played.limit).mean().item()
        changed = (config.eval_env_kwargs if env_id is None else {}) | env_kwargs
        return {
            "env": name,
            "trained_on": env_id is None and not env_kwargs,
            **({"env_kwargs": changed} if changed else {}),
            "search_budget": getattr(agent, "search_budget", None),
            "search_rule": getattr(agent, "search_rule", None),
            "episodes": n_episodes,
            "cut_off": played.cut_off,
            "mean_return": played.returns.mean().item(),
            "std_return": played.returns.std().item(),
            "mean_length": played.lengths.mean().item(),
            "success_rate": won.mean().item() if is_told else None,
            "steps_to_goal": steps if has_goal else None,
            "optimal_steps": getattr(base, "optimal_steps", None),
        }


def against_random(run: Run, n_episodes: int = 100, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The returns (n_episodes,) of the run's agent and of random play, from the same starts."""
    config = for_evaluation(run.config, run.agent.num_timesteps)
    with closing(make_vector_env(config, n_episodes, None, texts_of(run.config))) as envs:
        envs.action_space.seed(seed)
        agent = Actor(
            run.agent, envs, np.random.default_rng([seed, 1]), config.eval_deterministic
        ).among
        ours, random = (
            _play(act, envs, config, np.random.default_rng(seed)).returns
            for act in (agent, lambda _, playing: envs.action_space.sample()[playing])
        )
    return ours, random


def beats_random(run: Run) -> bool:
    """Whether the agent's mean return is the higher, by Welch's one-sided test at 5%."""
    ours, random = against_random(run)
    if not (np.ptp(ours) or np.ptp(random)):
        return bool(ours[0] > random[0])
    summaries = [part for r in (ours, random) for part in (r.mean(), r.std(ddof=1), len(r))]
    return bool(stats.ttest_ind_from_stats(*summaries, False, "greater").pvalue < 0.05)


def _success_is_survival(env: Any, played: _Episodes) -> bool:
    """vepm's worlds can be asked. Any other shows it by succeeding only at its time limit."""
    if hasattr(getattr(env, "world", None), "is_success"):
        return bool(env.world.is_success(0.0, False))
    won = played.successes == 1
    return bool(won.any() and not played.terminated[won].any())


def _time_limit(envs: VectorEnv) -> int | None:
    spec = envs.unwrapped.spec
    assert spec is not None
    limits = [getattr(layer, "_max_episode_steps", None) for layer in layers(envs)]
    limits.append(spec.kwargs.get("max_episode_steps", spec.max_episode_steps))
    return min((limit for limit in limits if limit not in (None, -1)), default=None)


def _play(
    act: Callable[[Any, np.ndarray], np.ndarray],
    envs: VectorEnv,
    config: RunConfig,
    rng: np.random.Generator,
) -> _Episodes:
    """An agent or env that draws from the global generators repeats, and training is not moved."""
    n, limit = envs.num_envs, _time_limit(envs) or config.eval_max_steps
    returns, lengths, successes = np.zeros(n), np.zeros(n), np.full(n, np.nan)
    playing, ended = np.ones(n, bool), np.zeros(n, bool)
    seeds = rng.integers(2**31, size=n).tolist()
    with global_random_state_kept():
        set_random_seed(seeds[0])
        obs, _ = envs.reset(seed=seeds)
        actions = act(obs, playing)
        for _ in range(limit):
            obs, rewards, terminated, truncated, info = envs.step(actions)
            returns += rewards * playing
            lengths += playing
            final = info.get("final_info", {})
            if "is_success" in final:
                told = playing & final["_is_success"]
                successes[told] = final["is_success"][told]
            ended |= playing & terminated
            playing &= ~(terminated | truncated)
            if not playing.any():
                break
            actions[playing] = act(obs, playing)
    return _Episodes(returns, lengths, successes, ended, int(playing.sum()), limit)
