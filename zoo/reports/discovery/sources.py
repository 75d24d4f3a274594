"""An env as a source of features: its exact model, or a log of random play."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv, VectorWrapper

import vepm_envs
from vepm_agents.data.limits import check_buffer_size
from vepm_envs.errors import InputError, NoExactModelError
from vepm_envs.mdp import FactoredMDP
from vepm_envs.wrappers import vector
from zoo.reports.discovery.logs import Log, count_states
from zoo.runs.envs import make_bare_vector_env
from zoo.runs.rollouts import roll_out

_N_ENVS = 50


def open_envs(
    env_id: str, env_kwargs: dict[str, Any], split: Mapping[str, int], n_distractors: int
) -> VectorEnv:
    """Envs that show their features. `split` names those that a Discrete observation indexes."""
    envs = make_bare_vector_env(env_id, _N_ENVS, env_kwargs)
    if not isinstance(envs.single_action_space, Discrete):
        raise InputError(f"{env_id} must have Discrete actions, not {envs.single_action_space}")
    envs = vector.FactoredObservation(_Split(envs, split) if split else envs)
    return vector.Distractors(envs, n_distractors) if n_distractors else envs


def whole_model(envs: VectorEnv) -> FactoredMDP | None:
    """The exact model, if there is one and it has every feature that the envs show."""
    try:
        model = vepm_envs.model(envs)
    except NoExactModelError:
        return None
    except InputError as error:
        raise InputError(f"{error}; --transitions N needs no model") from error
    return model if vepm_envs.features(envs).keys() <= model.features.keys() else None


def random_play(envs: VectorEnv, n_transitions: int, seed: int) -> Log:
    check_buffer_size(n_transitions, envs.single_observation_space, "--transitions", copies=4)
    rng, space = np.random.default_rng(seed), envs.single_action_space
    assert isinstance(space, Discrete)
    play = roll_out(envs, lambda obs: space.start + rng.integers(space.n, size=len(obs)), rng)
    steps = itertools.islice(play, math.ceil(n_transitions / envs.num_envs))
    *columns, _ = (np.concatenate(column)[:n_transitions] for column in zip(*steps, strict=True))
    return Log._make([*columns, list(vepm_envs.features(envs))])


class _Split(VectorWrapper):
    """Names the features of which a Discrete observation is the row-major index."""

    def __init__(self, envs: VectorEnv, features: Mapping[str, int]) -> None:
        super().__init__(envs)
        space, n_states = envs.single_observation_space, count_states(features)
        if not isinstance(space, Discrete) or space.n != n_states:
            seen = space if isinstance(space, Discrete) else f"a {type(space).__name__}"
            raise InputError(f"this --split needs a Discrete({n_states}) observation, not {seen}")
        self._features = dict(features)

    def own_features(self) -> dict[str, int]:
        return self._features

    def own_model(self) -> FactoredMDP:
        return FactoredMDP.from_gym(self.env, self._features)
