"""Which of a list of tasks is due, for the single and the vector `TaskSequence`."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from vepm_envs.arguments import check_flag, check_integer, check_list, is_list
from vepm_envs.errors import InputError
from vepm_envs.introspection import AnyEnv
from vepm_envs.world import WorldView

Tasks = Sequence[Mapping[str, Any]]


def task_at(
    steps: int, tasks: Tasks, steps_per_task: int | Sequence[int], cycle: bool = False
) -> Mapping[str, Any]:
    """The task that is due after `steps` calls of `step`, given `TaskSequence`'s arguments."""
    ends = list(itertools.accumulate(_lengths(len(check_list("tasks", tasks)), steps_per_task)))
    return tasks[bisect.bisect(ends[:-1], steps % ends[-1] if cycle else steps)]


class Schedule:
    """Counts steps, and changes the env's world between episodes."""

    def __init__(
        self, env: AnyEnv, tasks: Tasks, steps_per_task: int | Sequence[int], cycle: bool
    ) -> None:
        base = env.unwrapped
        if not isinstance(base, WorldView):
            raise InputError(f"TaskSequence changes the arguments of a vepm world, not of {env}")
        if env.observation_space != base.observation_space:
            raise InputError("TaskSequence goes under the wrappers that change the observation")
        self._base = base
        self._worlds = []
        for index, task in enumerate(check_list("tasks", tasks)):
            if not isinstance(task, Mapping):
                raise InputError(f"task {index} must map arguments to values, not be {task!r}")
            self._worlds.append(base.world_with(task))
            if self._worlds[-1].observation_space != base.world.observation_space:
                raise InputError(f"task {index}, {dict(task)}, changes the observation space")
        self._lengths = _lengths(len(tasks), steps_per_task)
        self._cycle = check_flag("cycle", cycle)
        self.go_to(0, 0)

    def go_to(self, task: int, steps: int) -> None:
        self.task = check_integer("task", task, 0, len(self._worlds) - 1)
        self.steps = steps
        self.task_is_over = self._is_over()
        self._base.change_world(self._worlds[task])

    def count_step(self) -> bool:
        """Return whether the step is its task's last."""
        self.steps += 1
        self.task_is_over = self._is_over()
        return self.task_is_over

    def before_reset(self, seed: object) -> None:
        """A seed restarts the schedule. Otherwise move on to the next task, if it is due."""
        if seed is not None:
            self.go_to(0, 0)
        elif self.task_is_over:
            self.go_to((self.task + 1) % len(self._worlds), 0)

    def features(self) -> dict[str, int]:
        """The leading features that all tasks share."""
        columns = zip(*(world.discrete_features().items() for world in self._worlds), strict=False)
        return dict(same[0] for same in itertools.takewhile(lambda c: len(set(c)) == 1, columns))

    def _is_over(self) -> bool:
        has_next = self._cycle or self.task + 1 < len(self._worlds)
        return has_next and self.steps >= self._lengths[self.task]


def _lengths(n_tasks: int, steps_per_task: Any) -> list[int]:
    if not is_list(steps_per_task):
        steps_per_task = [steps_per_task] * n_tasks
    if len(steps_per_task) != n_tasks:
        raise InputError(f"steps_per_task has {len(steps_per_task)} entries for {n_tasks} tasks")
    return [check_integer("steps_per_task", length, 1) for length in steps_per_task]
