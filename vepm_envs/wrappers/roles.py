"""The arguments and attributes that each wrapper has in both its single and its vector form."""

from collections.abc import Callable, Sequence
from typing import Any

from gymnasium import Space
from gymnasium.spaces import MultiDiscrete

from vepm_envs.errors import InputError
from vepm_envs.introspection import AnyEnv
from vepm_envs.mdp import FactoredMDP
from vepm_envs.wrappers.distraction import Distraction
from vepm_envs.wrappers.schedule import Schedule, Tasks
from vepm_envs.wrappers.selection import FeatureChoice, FeatureSelection, selection_of


class Role:
    # Each form supplies these two.
    _wrap: Callable[..., None]
    _set_observation_space: Callable[[Space], None]


class Selecting(Role):
    selection_type: type[FeatureSelection] = FeatureSelection

    def __init__(self, env: AnyEnv, features: FeatureChoice = None) -> None:
        """`features` is a list of names, one name, or a preset such as "m4"; by default all."""
        self._wrap(env, features=features)
        self._select = self.selection_type(env, features)
        self._set_observation_space(self._select.space)
        self._base: Any = env.unwrapped

    def own_features(self) -> dict[str, int]:
        return dict(self._select.features)


class Keeping(Role):
    def __init__(
        self, env: AnyEnv, features: Sequence[str], among: Sequence[str] | None = None
    ) -> None:
        """
        Args:
            features: Entries of the observation, such as `feature_3` or `pos[1]`; cells of a
                grid, such as `image[2, 5]`; or features of one of vepm's worlds.
            among: A name for every entry, in order, for use if the env does not know `features`.
        """
        self._wrap(env, features=features, among=among)
        self._select = selection_of(env, features, among)
        self._set_observation_space(self._select.space)
        self._base: Any = env.unwrapped

    def own_names(self) -> list[str]:
        return list(self._select.features)

    def own_features(self) -> dict[str, int]:
        if not isinstance(self._select.space, MultiDiscrete):
            raise InputError(f"{self} has no discrete features: its observation is a Box")
        return dict(zip(self.own_names(), self._select.space.nvec.tolist(), strict=True))


class Distracting(Role):
    def __init__(
        self,
        env: AnyEnv,
        n: int = 8,
        *,
        persistence: float = 0.9,
        shift: float = 0.0,
        n_values: int | None = None,
        scale: float | None = None,
    ) -> None:
        """
        Args:
            n: How many features to append.
            persistence: The correlation between a feature's value and its next one.
            shift: Moves the distribution, not the space. Noise gets the mean `shift * scale`, and
                a chain's value v gets the weight `exp(shift * v)`.
            n_values: How many values a chain has; 4 by default. For discrete observations only.
            scale: The standard deviation of noise; 1 by default. For Box observations only.
        """
        self._wrap(env, n=n, persistence=persistence, shift=shift, n_values=n_values, scale=scale)
        self._distraction = Distraction(env, n, persistence, shift, n_values, scale)
        self._set_observation_space(self._distraction.space)
        self.n_distractors = n

    def own_features(self) -> dict[str, int]:
        return self._distraction.features()

    def own_model(self) -> FactoredMDP:
        return self._distraction.model()


class Sequencing(Role):
    def __init__(
        self, env: AnyEnv, tasks: Tasks, steps_per_task: int | Sequence[int], cycle: bool = False
    ) -> None:
        """
        Args:
            tasks: For each task, the world's keyword arguments that differ from `env`'s.
            steps_per_task: Calls of `step` in each task: one number, or one for each task.
            cycle: Whether the first task follows the last. Otherwise the last goes on for ever.
        """
        self._wrap(env, tasks=tasks, steps_per_task=steps_per_task, cycle=cycle)
        self._schedule = Schedule(env, tasks, steps_per_task, cycle)

    @property
    def task_index(self) -> int:
        """The task that the latest observation is from."""
        return self._schedule.task

    def own_features(self) -> dict[str, int]:
        return self._schedule.features()
