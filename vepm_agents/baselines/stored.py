"""Storing a Stable-Baselines3 algorithm of any class: its policy, and whatever else it holds."""

from collections.abc import Mapping
from typing import Any, Self

from stable_baselines3.common.buffers import BaseBuffer, ReplayBuffer

from vepm_agents.base.envs import Spaces, StandIn
from vepm_agents.base.global_random import global_random_state, set_global_random_state
from vepm_agents.baselines.attributes import ABSENT, Capture, Restore, changed_since
from vepm_agents.baselines.baseline import Baseline
from vepm_agents.baselines.replay import replay_state, set_replay_state
from vepm_agents.storage.archive import (
    Tree,
    blaming,
    file_to_read,
    file_to_write,
    read_archive,
    write_archive,
)
from vepm_agents.storage.paths import is_path
from vepm_envs.errors import InputError

# Attributes that come from the constructor's arguments, or that are stored under another name.
_APART = frozenset(
    """
    settings _coding _coded_spaces _from_zero _policy_given _is_built _is_learning
    _vec_normalize_env seed verbose tensorboard_log n_envs start_time _total_timesteps
    _num_timesteps_at_start _custom_logger _stats_window_size policy_kwargs replay_buffer_kwargs
    rollout_buffer_kwargs learning_rate train_freq replay_buffer rollout_buffer action_noise
    ep_info_buffer ep_success_buffer _last_obs _last_original_obs _last_episode_starts _loaded_twin
    """.split()  # noqa: SIM905
)
_STATISTICS = ("obs_rms", "ret_rms")


class StoredBaseline(Baseline):
    """`save` holds every attribute but those of `_excluded_save_params`, as in Stable-Baselines3.
    `training_state` adds those, the replay buffer, the action noise and the random generators."""

    @classmethod
    def _rebuild(cls, policy: Any, env: Any, arguments: Tree, coded: Spaces, n_envs: int) -> Self:
        agent = cls(policy, StandIn(coded, n_envs) if env is None else env, **arguments)
        if env is None:
            agent.env = None
        return agent

    @classmethod
    def _overridden(cls, saved: Tree, overrides: Mapping[str, Any]) -> Tree:
        """What the constructor derived from the saved settings, it now derives from the new."""
        kept = {name: x for name, x in saved["attributes"].items() if name not in overrides}
        fields = cls.settings_type.model_fields
        others = {
            name: x for name, x in overrides.items() if name not in fields or is_path(x, name)
        }
        if len(others) < len(overrides):
            kept = changed_since(
                cls._untrained(saved, None, others)._captured_attributes()[0], kept
            )
        return saved | {"attributes": kept}

    def model_state(self) -> Tree:
        statistics = self._of_normalizer(*_STATISTICS) if self.settings.normalize else {}
        return super().model_state() | {
            "attributes": self._captured_attributes()[0],
            "statistics": statistics,
        }

    def set_model_state(self, state: Tree) -> None:
        super().set_model_state(state)
        if lost := self._restore_attributes(state["attributes"]):
            raise InputError(
                f"a new {self.algorithm} has no place for {lost[0]}, so it cannot be stored. Make "
                "it in __init__ or _setup_model, or hold it as plain data, arrays or tensors; or "
                "name it in _excluded_save_params if it need not be kept"
            )
        if bool(state["statistics"]) != bool(self.settings.normalize):
            raise InputError("normalize cannot be changed: the weights were learnt under it")
        self._set_in_normalizer(state["statistics"])

    def training_state(self) -> Tree:
        replay = getattr(self, "replay_buffer", None)
        return super().training_state() | {
            "global_rng": global_random_state(),
            "action_rng": self.action_space.np_random.bit_generator.state,
            "attributes": self._captured_attributes()[1],
            "noise": Capture()(self.action_noise),
            "normalizer": self._of_normalizer(*_STATISTICS, "returns"),
            "last_original_obs": self._last_original_obs,
            "replay": replay_state(replay) if isinstance(replay, ReplayBuffer) else None,
        }

    def set_training_state(self, state: Tree) -> None:
        super().set_training_state(state)
        set_global_random_state(state["global_rng"])
        self.action_space.np_random.bit_generator.state = state["action_rng"]
        self._restore_attributes(state["attributes"])
        Restore(self.device)(self.action_noise, state["noise"], "action_noise")
        self._set_in_normalizer(state["normalizer"])
        self._last_original_obs = state["last_original_obs"]
        if state["replay"] is not None:
            set_replay_state(
                self._stock_replay(), state["replay"], end_episodes=self._last_obs is None
            )

    def _setup_learn(self, *args: Any, **kwargs: Any) -> Any:
        """Stable-Baselines3 resets the action noise at each call, even in mid-episode."""
        noise, last_obs = Capture()(self.action_noise), self._last_obs
        found = super()._setup_learn(*args, **kwargs)
        if self._last_obs is last_obs:
            Restore(self.device)(self.action_noise, noise, "action_noise")
        return found

    def save_replay_buffer(self, path: Any) -> None:
        write_archive(file_to_write(path), replay_state(self._stock_replay()))

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        state = read_archive(file_to_read(path))
        with blaming(path):
            set_replay_state(self._stock_replay(), state, truncate_last_traj)

    def _stock_replay(self) -> ReplayBuffer:
        if not isinstance(replay := getattr(self, "replay_buffer", None), ReplayBuffer):
            raise InputError(f"{self.algorithm} has no replay buffer")
        return replay

    def _captured_attributes(self) -> tuple[Tree, Tree]:
        """The attributes for `save`, and those for `training_state` alone."""
        network = self._policy_module()
        buffers = [
            x for name, x in vars(self).items() if name in _APART and isinstance(x, BaseBuffer)
        ]
        capture = Capture(self, *buffers, *filter(None, [getattr(network, "optimizer", None)]))
        capture.weights_elsewhere(network)
        by_torch = {
            path.partition(".")[0] for paths in self._get_torch_save_params() for path in paths
        }
        excluded = set(self._excluded_save_params()) - by_torch
        held = {name: value for name, value in vars(self).items() if self._is_stored(name)}
        # The policy goes first, so that its parts are stored there and not under their aliases.
        held = dict(sorted(held.items(), key=lambda item: item[0] != "policy"))
        saved = capture.attributes({name: x for name, x in held.items() if name not in excluded})
        return saved, capture.attributes({name: x for name, x in held.items() if name in excluded})

    def _is_stored(self, name: str) -> bool:
        if name == "replay_buffer":  # one of the user's own design is an attribute like any other
            return not isinstance(vars(self).get(name), ReplayBuffer | None)
        return name not in _APART and name not in self.counters

    def _restore_attributes(self, nodes: Tree) -> list[str]:
        """Returns the paths of what could not be put back."""
        restore = Restore(self.device)
        for name in filter(self._is_stored, nodes):
            current = vars(self).get(name, ABSENT)
            if (value := restore(current, nodes[name], name)) is current:
                continue
            if name in vars(self.settings):  # it was assigned after the agent was built
                with self._as_learner(True):
                    setattr(self, name, value)
            else:
                vars(self)[name] = value
        return restore.lost

    def _of_normalizer(self, *names: str) -> Tree:
        held = vars(self._vec_normalize_env) if self._vec_normalize_env else {}
        return Capture().attributes({name: held[name] for name in names if name in held})

    def _set_in_normalizer(self, nodes: Tree) -> None:
        if self._vec_normalize_env is not None:
            Restore(self.device).attributes(self._vec_normalize_env, nodes)
