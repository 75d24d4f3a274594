"""Saving, loading and checkpointing for any Stable-Baselines3 algorithm, without pickle."""

from collections import deque
from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import torch
from gymnasium.spaces import flatdim
from stable_baselines3.common.utils import get_system_info

from vepm_agents.base.algorithm import CheckedAlgorithm
from vepm_agents.base.envs import Spaces, storable_env
from vepm_agents.base.episodes import stored_episodes
from vepm_agents.base.global_random import global_random_state_kept
from vepm_agents.class_names import class_name
from vepm_agents.data.spaces import build_space, describe_space
from vepm_agents.storage.archive import (
    File,
    Tree,
    blaming,
    file_to_write,
    read_saved,
    write_archive,
)
from vepm_agents.storage.paths import diverted
from vepm_envs.errors import InputError


class StorableAgent(CheckedAlgorithm):
    """An algorithm whose whole state is a `Tree`.

    Subclasses take `(policy, env, *, seed, device, _init_setup_model, **hyperparams)`, keep the
    hyperparameters in `settings`, and extend the four `*_state` methods with what they add.
    """

    # What a file calls a class that the user named as `module:Class`.
    qualified_name: ClassVar[str | None] = None
    counters: ClassVar[tuple[str, ...]] = (
        "num_timesteps",
        "_n_updates",
        "_episode_num",
        "_current_progress_remaining",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        vars(self)["load"] = _refuse_to_load_in_place
        super().__init__(*args, **kwargs)

    def save(self, path: File, exclude: Any = None, include: Any = None) -> None:  # type: ignore[override]
        """Write the settings, weights and optimiser; the replay is in `training_state`."""
        if exclude or include:
            raise InputError("exclude and include need pickle; use training_state() for the rest")
        write_archive(file_to_write(path), self.model_state())

    @classmethod
    def load(  # type: ignore[override]
        cls,
        path: File,
        env: Any = None,
        device: torch.device | str = "auto",
        **options: Any,
    ) -> Self:
        """Open a saved agent. `env` is needed only to go on learning, and starts new episodes.

        `options` are hyperparameters that replace the saved ones, Stable-Baselines3's arguments,
        and `policy`: a custom policy class is never stored, and must be passed again. So
        must a path that it is to write to: in place of a stored one, it gets a temporary copy.
        """
        saved = read_saved(path)
        with blaming(path):
            return cls.from_saved(saved, env, device, **options)

    @classmethod
    def from_saved(
        cls,
        saved: Tree,
        env: Any,
        device: torch.device | str,
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **overrides: Any,
    ) -> Self:
        """The agent whose `model_state` is `saved`."""
        if env is not None and not force_reset:
            raise InputError(
                "force_reset=False needs the episode in progress, which save does not store: to go "
                "on mid-episode, use training_state() and set_training_state()"
            )
        if print_system_info:
            get_system_info()
        if saved["algorithm"] not in cls._stored_names():
            raise InputError(
                f"it holds {saved['algorithm']}, not {cls.algorithm}: open it with vepm_agents.load"
            )
        overrides = (custom_objects or {}) | overrides | {"device": device}
        agent = cls._untrained(saved, env, overrides)
        agent.set_model_state(cls._overridden(saved, overrides))
        return agent

    @classmethod
    def _untrained(cls, saved: Tree, env: Any, overrides: Mapping[str, Any]) -> Self:
        """The agent of `saved`, as its constructor leaves it."""
        left_out = {*overrides, "tensorboard_log"}
        settings = {name: x for name, x in saved["settings"].items() if name not in left_out}
        arguments = {"seed": saved["seed"], **diverted(settings), **overrides}
        if (policy := arguments.pop("policy", None) or saved["policy"]) is None:
            raise InputError("it was saved with a custom policy class: pass it as policy=")
        coded: Any = tuple(map(build_space, saved["spaces"]))
        given: Any = tuple(map(build_space, saved["env_spaces"]))
        with global_random_state_kept():
            agent = cls._rebuild(policy, env, arguments, coded, saved["n_envs"])
        if paths := {name: x for name, x in settings.items() if x != arguments[name]}:
            vars(agent)["settings"] = agent.settings.replace(**paths)  # the copies will not last
        found = agent._coding
        agent._coding, agent._coded_spaces = cls._coding_for(given), coded
        if agent.env is not None:
            agent._check_same_spaces(agent.env, found)
        return agent

    @classmethod
    def _overridden(cls, saved: Tree, overrides: Mapping[str, Any]) -> Tree:
        """`saved`, less whatever would undo `overrides`."""
        return saved

    @classmethod
    def _rebuild(cls, policy: Any, env: Any, arguments: Tree, coded: Spaces, n_envs: int) -> Self:
        """An untrained agent. Where `env` is None it has the `coded` spaces, and `n_envs`."""
        build: Any = cls
        agent = build(policy, env, _init_setup_model=False, **arguments)
        if env is None:
            (agent.observation_space, agent.action_space), agent.n_envs = coded, n_envs
        agent._setup_to_load()
        return agent

    def _setup_to_load(self) -> None:
        self._setup_model()

    @classmethod
    def _stored_names(cls) -> list[str]:
        return [cls.qualified_name or cls.algorithm, *map(class_name, cls.__mro__)]

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: torch.device | str = "auto"
    ) -> None:
        if not isinstance(load_path_or_dict, dict):
            other = type(self).load(load_path_or_dict, None, device, policy=self._policy_argument())
            for theirs, ours in zip(other._coded_spaces, self._coded_spaces, strict=True):
                if flatdim(theirs) != flatdim(ours):  # a table, unlike a network, would take them
                    raise InputError(f"{load_path_or_dict} is for {theirs}, not {ours}")
            load_path_or_dict = other.get_parameters()
        super().set_parameters(load_path_or_dict, exact_match, device)

    def model_state(self) -> Tree:
        """What `save` writes."""
        policy = self._policy_argument()
        optimizer = getattr(self._policy_module(), "optimizer", None)  # a policy of tables has none
        moments = optimizer.state_dict()["state"] if optimizer else {}
        return {
            "algorithm": self.qualified_name or self.algorithm,
            "policy": policy if isinstance(policy, str) else None,
            "settings": self.settings.model_dump(mode="json"),
            "seed": self.seed,
            "n_envs": self.n_envs,
            "spaces": list(map(describe_space, self._coded_spaces)),
            "env_spaces": list(map(describe_space, self._coding.given)),
            "counters": {name: getattr(self, name) for name in self.counters},
            "weights": _to_arrays(self._policy_module().state_dict()),
            "optimizer": {str(index): _to_arrays(moments[index]) for index in moments},
        }

    def set_model_state(self, state: Tree) -> None:
        for name in self.counters:
            setattr(self, name, state["counters"][name])
        try:
            self._policy_module().load_state_dict(_to_tensors(state["weights"]))
        except RuntimeError as error:
            raise InputError(f"the saved weights do not fit these settings: {error}") from error
        moments = {int(index): _to_tensors(entry) for index, entry in state["optimizer"].items()}
        if optimizer := getattr(self._policy_module(), "optimizer", None):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": moments})

    def training_state(self) -> Tree:
        """All that `learn` needs to go on exactly as if it had not stopped.

        Take it between calls to `learn`, or in a callback's `_on_rollout_start`.
        """
        return {
            "model": self.model_state(),
            "env": env.get_state() if (env := storable_env(self.env)) else None,
            "last_obs": self._last_obs,
            "last_episode_starts": self._last_episode_starts,
            "episodes": stored_episodes(self),
            "successes": list(self.ep_success_buffer or ()),
        }

    def set_training_state(self, state: Tree) -> None:
        """Follow with `learn(..., reset_num_timesteps=False)`.

        Where `state["env"]` is None the env could not be stored, and starts new episodes.
        """
        self.set_model_state(state["model"])
        self.ep_info_buffer = deque(state["episodes"], maxlen=self._stats_window_size)
        self.ep_success_buffer = deque(state["successes"], maxlen=self._stats_window_size)
        if state["env"] is not None and (env := storable_env(self.env)):
            env.set_state(state["env"])
            self._last_obs = state["last_obs"]
            self._last_episode_starts = state["last_episode_starts"]
        else:
            self._last_obs = None
            if self.env is not None and self.seed is not None:
                # The first seed would replay the episodes that the agent has already seen.
                sequence = np.random.SeedSequence([self.seed, self.num_timesteps])
                self.env.seed(int(sequence.generate_state(1)[0]))

    def _policy_argument(self) -> Any:
        """The policy's name, or its class where it has none."""
        names = {policy: name for name, policy in self.policy_aliases.items()}
        return names.get(self.policy_class, self.policy_class)

    def _policy_module(self) -> torch.nn.Module:
        """The policy. Someone else's algorithm may keep what it learns elsewhere."""
        policy = getattr(self, "policy", None)
        return policy if isinstance(policy, torch.nn.Module) else torch.nn.Module()


def _refuse_to_load_in_place(*args: Any, **kwargs: Any) -> NoReturn:
    raise InputError(
        "load makes a new agent, and would leave this one as it is: write "
        "agent = vepm_agents.load(path, env), or agent.set_parameters(path)"
    )


def _to_arrays(tensors: dict[str, torch.Tensor]) -> Tree:
    return {name: tensor.numpy(force=True).copy() for name, tensor in tensors.items()}


def _to_tensors(arrays: Tree) -> dict[str, torch.Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
