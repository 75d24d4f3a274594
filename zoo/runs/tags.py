"""The names under which evaluations appear in TensorBoard and `progress.csv`."""

from collections.abc import Mapping
from typing import Any

_ON_TRAINING_ENV = {
    "eval/mean_reward": "mean_return",
    "eval/mean_ep_length": "mean_length",
    "eval/success_rate": "success_rate",
    "eval/steps_to_goal": "steps_to_goal",
}


def world_tag(measure: str, env_id: str, budget: int | None = None) -> str:
    """Such as `steps_to_goal/2RDO-8x8-RedBalls-v0`; `measure` is that or `mean_return`."""
    tag = f"{measure}/{env_id.removeprefix('vepm/')}"
    return tag if budget is None else f"{tag}/budget_{budget}"


def scalars_of(
    score: Mapping[str, Any], env_id: str | None, budget: int | None
) -> dict[str, float]:
    """A score's curves. None stands for the run's own env or budget."""
    if env_id is None and budget is None:
        return {tag: score[key] for tag, key in _ON_TRAINING_ENV.items() if score[key] is not None}
    measures = [name for name in ("steps_to_goal", "mean_return") if score[name] is not None]
    shown = measures[:1] if budget is None else measures
    return {world_tag(name, score["env"], budget): score[name] for name in shown}
