"""Stable-Baselines3's SAC, with its default settings, on Pendulum with 297 columns of drifting
noise beside its 3. Discovery searches a log of random play, and SAC then learns on
`found.wrap(env)`. The steps of that log count against it. An agent has learnt once its mean return
from 20 fixed starts is -200, and is stopped there. The claims are this project's own.
"""

from contextlib import closing
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pandas as pd
from stable_baselines3 import SAC

from vepm_agents import Transitions
from vepm_agents.base.global_random import global_random_state_kept
from vepm_agents.data.rollout import roll_out
from vepm_agents.discovery import relevant_features
from vepm_envs.wrappers import Distractors
from zoo.lab import Claim, Lab
from zoo.statistics import Verdict, above, below, estimate

SEEDS = 3
CLEAN, DISCOVERED, NOISY = "no noise", "99% noise, after discovery", "99% noise"
N_NOISE, LEARNT, MOST_SLOWER = 297, -200, 1.5
_EPISODE_STEPS = 200


class Protocol(NamedTuple):
    discovery_steps: int = 1_500
    most_steps: int = 10_000
    steps_per_test: int = 250
    episodes_per_test: int = 20


def run(lab: Lab) -> None:
    protocol = (
        Protocol(most_steps=110, steps_per_test=110, episodes_per_test=2)
        if lab.quick
        else Protocol()
    )
    cases = (CLEAN, DISCOVERED, NOISY)
    results = iter(lab.map(learn, [(case, protocol, seed) for case in cases for seed in lab.seeds]))
    by_case = {case: pd.DataFrame([next(results) for _ in lab.seeds], lab.seeds) for case in cases}
    caption = f"A run that has not learnt is stopped after {protocol.most_steps:,} steps of SAC."
    lab.add_estimates("wrapped-sac", ["env"], {(c,): by_case[c] for c in cases}, caption)
    lab.claims += check_claims(by_case)


def learn(case: str, protocol: Protocol, seed: int) -> dict[str, float]:
    def make() -> gym.Env:
        env = gym.make("Pendulum-v1")
        env = env if case == CLEAN else Distractors(env, N_NOISE)
        return found.wrap(env) if found and found.features else env

    found, spent = None, 0
    if case == DISCOVERED:
        spent = protocol.discovery_steps
        log = Transitions.collect(make(), spent, seed=seed)
        found = relevant_features(log, warn=False, progress=False)
    tests = gym.vector.SyncVectorEnv([make] * protocol.episodes_per_test)
    with global_random_state_kept(), closing(tests):
        agent, score = SAC("MlpPolicy", make(), seed=seed, device="cpu"), -np.inf
        while score < LEARNT and agent.num_timesteps < protocol.most_steps:
            agent.learn(protocol.steps_per_test, reset_num_timesteps=False)
            steps = roll_out(tests, lambda obs: agent.predict(obs, deterministic=True)[0], seed=0)
            score = sum(next(steps).rewards.mean() for _ in range(_EPISODE_STEPS))
    return {
        "columns seen": np.prod(agent.observation_space.shape or ()).item(),
        "env steps": spent + agent.num_timesteps,
        "last return": score,
    }


def check_claims(by_case: dict[str, pd.DataFrame]) -> list[Claim]:
    """A run that was stopped short bounds its steps from below only."""
    steps = {case: runs["env steps"] for case, runs in by_case.items()}
    learnt = {case: runs["last return"] >= LEARNT for case, runs in by_case.items()}

    def claim(case: str, statement: str, verdict: Verdict, needs: str) -> Claim:
        measured = f"{ratios[case]} times; {learnt[case].sum()} of {len(learnt[case])} runs learnt"
        is_open = not learnt[needs].all() and verdict == Verdict.HELD
        return Claim(
            statement, "not in the paper", measured, Verdict.UNCLEAR if is_open else verdict
        )

    ratios = {case: estimate(steps[case] / steps[CLEAN]) for case in (DISCOVERED, NOISY)}
    than = f"{MOST_SLOWER} times the steps that it needs with no noise"
    return [
        claim(
            DISCOVERED,
            f"after discovery, SAC learns within {than}",
            below(ratios[DISCOVERED], MOST_SLOWER),
            needs=DISCOVERED,
        ),
        claim(
            NOISY,
            f"without discovery, SAC needs over {than}",
            above(ratios[NOISY], MOST_SLOWER),
            needs=CLEAN,
        ),
    ]
