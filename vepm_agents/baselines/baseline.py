"""A Stable-Baselines3 algorithm under our settings and envs. It learns as it was written."""

import itertools
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import maybe_make_env
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule
from stable_baselines3.common.vec_env import VecEnv, VecNormalize, unwrap_vec_normalize

from vepm_agents.base.algorithm import checked_seed
from vepm_agents.base.envs import StandIn
from vepm_agents.base.storable import StorableAgent
from vepm_agents.baselines.arguments import argument, constructor_arguments, policy_for
from vepm_agents.baselines.inner_env import inner_env
from vepm_agents.baselines.settings import BaselineSettings
from vepm_agents.data.limits import check_buffer_size
from vepm_agents.data.spaces import ARRAY_SPACES
from vepm_agents.env_checks import name_of
from vepm_agents.storage.archive import raised_within
from vepm_envs.errors import InputError, one_line
from vepm_envs.mdp import check_table_size

# Settings that are built into the networks, the buffers or the env, and endings of such names.
_BUILT_IN = (
    *("net_arch", "activation", "normalize", "buffer_size", "n_steps", "optimize_memory_usage"),
    *("use_sde", "noise_type", "noise_std", "use_rms_prop", "rms_prop_eps", "stats_window_size"),
    *("target_entropy", "_class", "_kwargs"),
)
_THEIRS = ("stable_baselines3", "sb3_contrib")


class Baseline(StorableAgent):
    """Comes before the algorithm among a class's bases.

    Only the algorithm's own code sees the inner env, which counts from 0 and may be normalised. To
    users and their callbacks, `env` and `predict` are in the env's own terms.
    """

    observation_spaces = (*ARRAY_SPACES, spaces.Dict)
    action_spaces = ARRAY_SPACES
    fixed_settings: ClassVar[tuple[str, ...]] = _BUILT_IN
    settings_type: ClassVar[type[BaselineSettings]]
    settings: BaselineSettings
    _is_learning = False

    def __init__(
        self,
        policy: Any,
        env: Any,
        *,
        n_envs: int | None = None,
        seed: int | None = None,
        device: torch.device | str = "auto",
        verbose: int = 0,
        tensorboard_log: str | None = None,
        **hyperparams: Any,
    ) -> None:
        """`n_envs` copies are made where `env` is an id."""
        self.settings = self.settings_type.parse(hyperparams)
        if isinstance(env, str):
            env = maybe_make_env(env, verbose) if n_envs is None else self._make_envs(env, n_envs)
        if not isinstance(env, StandIn):
            env, self._coding = self._adopt_env(env)
        self._coded_spaces = env.observation_space, env.action_space
        general = {"seed": checked_seed(seed, 2**32), "device": self._device_for(device)}
        general |= {"verbose": verbose, "tensorboard_log": tensorboard_log}
        with _refusals_named(f"{self.algorithm} cannot be built for {name_of(env)}"):
            inner = self._put_inside(env)
            custom = "features_extractor_class" in self.settings.policy_kwargs
            self._policy_given = policy_for(
                policy, self.policy_aliases, env.observation_space, custom
            )
            self._construct(inner, constructor_arguments(self.settings, inner), general)
            if self.env is not inner:
                self._refuse_own_env()
        self.env, self._is_built = env, True

    def _construct(self, env: VecEnv, arguments: dict[str, Any], general: dict[str, Any]) -> None:
        super().__init__(self._policy_given, env, **arguments, **general)

    def _adopt_env(self, env: Any) -> tuple[VecEnv, Any]:
        env, coding = super()._adopt_env(env)
        if self.settings.normalize and unwrap_vec_normalize(env):
            raise InputError("the env has a VecNormalize already: leave out that, or normalize")
        return env, coding

    def _put_inside(self, env: VecEnv) -> VecEnv:
        normalize, gamma = self.settings.normalize, getattr(self.settings, "gamma", None)
        inner, self._from_zero = inner_env(env, normalize, 0.99 if gamma is None else gamma)
        self._outer_env, self._inner_env = env, inner
        return inner

    def _setup_model(self) -> None:
        space, agent = self.observation_space, self
        if isinstance(agent, OffPolicyAlgorithm):
            copies = 1 if agent.optimize_memory_usage else 2
            check_buffer_size(agent.buffer_size, space, copies=copies)
        elif isinstance(agent, OnPolicyAlgorithm):
            check_buffer_size(agent.n_steps * self.n_envs, space, "n_steps * n_envs")
        layers = self.settings.net_arch or (64,)
        for hidden in layers.values() if isinstance(layers, dict) else [layers]:
            widths = [int(spaces.flatdim(space)), *hidden, int(spaces.flatdim(self.action_space))]
            way_out = "lower net_arch or batch_size, or show the agent fewer inputs"
            check_table_size(
                "the network", sum(map(math.prod, itertools.pairwise(widths))), way_out
            )
            batch_size = getattr(self, "batch_size", None) or 1
            check_table_size("a batch in the network", batch_size * sum(widths), way_out)
        was_built, self._is_built = self._is_built, False
        super()._setup_model()  # type: ignore[safe-super]
        self._is_built = was_built

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        if self._is_learning:
            self._refuse_own_env()
        before = self._vec_normalize_env
        super().set_env(env, force_reset)
        self._vec_normalize_env = unwrap_vec_normalize(self._put_inside(self.env))  # type: ignore[arg-type]
        if self.settings.normalize:
            for name in {"obs_rms", "ret_rms"} & vars(before).keys():
                setattr(self._vec_normalize_env, name, getattr(before, name))

    def _refuse_own_env(self) -> None:
        """Predicting, evaluating and saving would all leave out a wrapper that the class adds."""
        raise InputError(
            "its own code wraps or replaces its env: give it the env already wrapped (env_wrapper, "
            "normalize, frame_stack), or change rewards in _store_transition or collect_rollouts"
        )

    def get_vec_normalize_env(self) -> VecNormalize | None:
        """Callbacks would copy the one that `normalize` adds to their envs, which need none."""
        is_hidden = self.settings.normalize and not self._is_learning
        return None if is_hidden else self._vec_normalize_env

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_built and name in vars(self.settings):
            self._change_setting(name, value)
        else:
            super().__setattr__(name, value)

    def _change_setting(self, name: str, value: Any) -> None:
        """Stable-Baselines3 reads most at each use. Its copies of the rest are changed too."""
        settings = self.settings.replace(**{name: value})
        if settings == self.settings:
            return
        if name.endswith(self.fixed_settings):
            self._refuse_change(name)
        held = vars(self)
        held["settings"] = settings
        name = "learning_rate" if name == "final_learning_rate_fraction" else name
        held[name] = value = argument(settings, name)
        if name == "learning_rate":
            self._setup_lr_schedule()
        elif name.startswith("clip_range") and value is not None:
            held[name] = FloatSchedule(value)
        elif name == "train_freq":
            steps, unit = value if isinstance(value, tuple) else (value, "step")
            held[name] = TrainFreq(steps, TrainFrequencyUnit(unit))
        elif name.startswith("exploration_") and "exploration_schedule" in held:
            points = (held[f"exploration_{x}"] for x in ("initial_eps", "final_eps", "fraction"))
            held["exploration_schedule"] = LinearSchedule(*points)
        elif name in ("gamma", "gae_lambda"):
            for buffer in (held.get("replay_buffer"), held.get("rollout_buffer")):
                if hasattr(buffer, name):
                    setattr(buffer, name, value)
            own = settings.normalize
            if name == "gamma" and own and (own is True or "gamma" not in own):
                held["_vec_normalize_env"].gamma = value

    # Learning and acting

    def learn(self, *args: Any, **kwargs: Any) -> Self:
        self._check_has_env()
        with self._as_learner(True):
            super().learn(*args, **kwargs)  # type: ignore[safe-super]
        return self

    @contextmanager
    def _as_learner(self, is_learning: bool) -> Iterator[None]:
        was_learning = self._is_learning
        self._set_learning(is_learning)
        try:
            yield
        finally:
            self._set_learning(was_learning)

    def _set_learning(self, is_learning: bool) -> None:
        held = vars(self)
        held["_is_learning"] = is_learning
        if self.env is not None:
            held["env"] = self._inner_env if is_learning else self._outer_env

    def _init_callback(self, *args: Any, **kwargs: Any) -> Any:
        with self._as_learner(False):
            return _OutsideCallback(self, super()._init_callback(*args, **kwargs))

    def predict(self, observation: Any, *args: Any, **kwargs: Any) -> tuple[np.ndarray, Any]:
        if self._is_learning:
            return super().predict(observation, *args, **kwargs)
        obs, size = self._coded_batch(observation)
        obs = self._from_zero.observations(obs)
        if self.settings.normalize:
            obs = self._vec_normalize_env.normalize_obs(obs)  # type: ignore[union-attr]
        if size is None:
            obs = {key: x[0] for key, x in obs.items()} if isinstance(obs, dict) else obs[0]
        actions, state = super().predict(obs, *args, **kwargs)
        actions = np.reshape(actions, (-1, *self.action_space.shape))  # type: ignore[misc]
        return self._for_env(self._from_zero.actions(actions), size is not None), state

    def _policy_argument(self) -> Any:
        return self._policy_given


class _OutsideCallback:
    """Stands for a callback, whose events it runs with the agent as users know it."""

    def __init__(self, agent: Baseline, callback: Any) -> None:
        def outside(event: Any) -> Any:
            def run(*args: Any, **kwargs: Any) -> Any:
                agent._set_learning(False)
                going_on = event(*args, **kwargs)
                agent._set_learning(True)
                return going_on

            return run

        self._callback, self.update_locals = callback, callback.update_locals
        for name in ("training_start", "rollout_start", "step", "rollout_end", "training_end"):
            setattr(self, f"on_{name}", outside(getattr(callback, f"on_{name}")))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._callback, name)


@contextmanager
def _refusals_named(context: str) -> Iterator[None]:
    """Stable-Baselines3 refuses arguments by assertion. A bug anywhere else keeps its traceback."""
    try:
        yield
    except (AssertionError, NotImplementedError, TypeError, ValueError) as error:
        if not (isinstance(error, InputError) or raised_within(error, _THEIRS)):
            raise
        way_out = "; ppo takes any of them" * ("as action spaces" in str(error))
        raise InputError(f"{context}: {one_line(error)}{way_out}") from error
