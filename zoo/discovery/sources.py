"""Where features are looked for: in an env, in random play, or in a file of transitions."""

import itertools
import math
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete
from gymnasium.vector import VectorEnv, VectorWrapper

import vepm_envs
from vepm_agents.limits import MAX_BUFFER_BYTES, check_buffer_size
from vepm_envs.arguments import check_integer
from vepm_envs.introspection import layers
from vepm_envs.mdp import FactoredMDP
from vepm_envs.wrappers import vector
from zoo.config import RunConfig
from zoo.envs import make_vector_env
from zoo.rollouts import roll_out

ARRAYS = ("obs", "actions", "rewards", "next_obs", "terminations")
_N_ENVS = 50


class Log(NamedTuple):
    """The arguments of `relevant_features`, not yet checked."""

    obs: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_obs: np.ndarray
    terminations: np.ndarray
    names: list[str] | None


def open_envs(
    env_id: str, env_kwargs: dict[str, Any], split: Mapping[str, int], n_distractors: int
) -> VectorEnv:
    """Envs that show their features. `split` names those that a Discrete observation indexes."""
    no_run = RunConfig.model_construct(env=env_id, env_kwargs=env_kwargs)
    envs = make_vector_env(no_run, _N_ENVS)
    if not isinstance(envs.single_action_space, Discrete):
        raise ValueError(f"{env_id} must have Discrete actions, not {envs.single_action_space}")
    envs = vector.FactoredObservation(_Split(envs, split) if split else envs)
    return vector.Distractors(envs, n_distractors) if n_distractors else envs


def whole_model(envs: VectorEnv) -> FactoredMDP | None:
    """The exact model, if there is one and it has every feature that the envs show."""
    innermost = layers(envs)[-1]
    if not (hasattr(innermost, "own_model") or hasattr(innermost, "P")):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # that it leaves features out
            model = vepm_envs.model(envs)
    except ValueError as error:
        raise ValueError(f"{error}; --transitions N needs no model") from error
    return model if vepm_envs.features(envs).keys() <= model.features.keys() else None


def random_play(envs: VectorEnv, n_transitions: int, seed: int) -> Log:
    check_buffer_size(n_transitions, envs.single_observation_space, "--transitions", copies=4)
    rng, space = np.random.default_rng(seed), envs.single_action_space
    assert isinstance(space, Discrete)
    play = roll_out(envs, lambda obs: space.start + rng.integers(space.n, size=len(obs)), rng)
    steps = itertools.islice(play, math.ceil(n_transitions / envs.num_envs))
    *columns, _ = (np.concatenate(column)[:n_transitions] for column in zip(*steps, strict=True))
    return Log._make([*columns, list(vepm_envs.features(envs))])


def read_log(path: Path, split: Mapping[str, int]) -> Log:
    """From `numpy.savez`. Nothing is unpickled. `split` is for an `obs` of state indices."""
    try:
        with zipfile.ZipFile(path) as archive:
            present = {name.removesuffix(".npy") for name in archive.namelist()}
            if missing := [name for name in ARRAYS if name not in present]:
                raise ValueError(f"{path} lacks {', '.join(missing)}; it needs {', '.join(ARRAYS)}")
            arrays = {n: _read_array(archive, n) for n in (*ARRAYS, "names") if n in present}
    except zipfile.BadZipFile as error:
        raise ValueError(f"{path} is damaged or is not an .npz file ({error})") from error
    names = arrays.pop("names").astype(str).ravel().tolist() if "names" in arrays else None
    for name in ("obs", "next_obs"):
        if split:
            arrays[name], names = _unravel(name, arrays[name], split), list(split)
        elif arrays[name].ndim == 1:
            arrays[name] = arrays[name][:, None]
    return Log(**arrays, names=names)


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    npy, where = np.lib.format, f"{name} in {archive.filename}"
    try:
        with archive.open(f"{name}.npy") as entry:
            is_first = npy.read_magic(entry) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            shape, _, dtype = read_header(entry)
            is_too_large = math.prod(shape) * dtype.itemsize > MAX_BUFFER_BYTES
            if not (dtype.hasobject or is_too_large):
                entry.seek(0)
                return npy.read_array(entry, allow_pickle=False)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError, ValueError) as error:
        raise ValueError(f"{where} cannot be read ({error})") from error
    if is_too_large:
        raise ValueError(f"{where} is over the limit of {MAX_BUFFER_BYTES // 2**30} GiB")
    raise ValueError(
        f"{where} is ragged or holds pickled Python objects, which are never loaded; "
        f"save it as a plain array of {'strings' if name == 'names' else 'numbers'}"
    )


def _unravel(name: str, indices: np.ndarray, split: Mapping[str, int]) -> np.ndarray:
    n_states = _n_states(split)
    is_indices = indices.ndim == 1 and indices.dtype.kind in "iu"
    if not is_indices or ((indices < 0) | (indices >= n_states)).any():
        raise ValueError(f"for --split, {name} must be one integer from 0 to {n_states - 1} a row")
    return np.stack(np.unravel_index(indices.astype(np.intp), tuple(split.values())), axis=1)


def _n_states(split: Mapping[str, int]) -> int:
    return math.prod(check_integer(f"the size of {name}", size, 1) for name, size in split.items())


class _Split(VectorWrapper):
    """Names the features of which a Discrete observation is the row-major index."""

    def __init__(self, envs: VectorEnv, features: Mapping[str, int]) -> None:
        super().__init__(envs)
        space, n_states = envs.single_observation_space, _n_states(features)
        if not isinstance(space, Discrete) or space.n != n_states:
            seen = space if isinstance(space, Discrete) else f"a {type(space).__name__}"
            raise ValueError(f"this --split needs a Discrete({n_states}) observation, not {seen}")
        self._features = dict(features)

    def own_features(self) -> dict[str, int]:
        return self._features

    def own_model(self) -> FactoredMDP:
        return FactoredMDP.from_gym(layers(self.env)[-1], self._features)  # type: ignore[arg-type]
