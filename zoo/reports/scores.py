"""One agent's scores, as a table."""

from collections.abc import Sequence

from zoo.reports.tables import print_table
from zoo.runs.scoring import Score

_TITLES = {
    "env": "world",
    "search_rule": "search",
    "search_budget": "budget",
    "steps_to_goal": "steps to goal",
    "optimal_steps": "optimum",
    "success_rate": "success",
    "mean_return": "return",
}


def print_scores(scores: Sequence[Score]) -> None:
    scores = [score | {"env": _world(score)} for score in scores]
    shown = [key for key in _TITLES if any(score[key] is not None for score in scores)]
    print_table([_TITLES[key] for key in shown], [[s[key] for key in shown] for s in scores])
    if cut_off := sum(score["cut_off"] for score in scores):
        print(f"{cut_off} episodes had no time limit of their own and were cut at eval_max_steps.")


def _world(score: Score) -> str:
    changed = ",".join(f"{name}={value}" for name, value in score.get("env_kwargs", {}).items())
    note = changed or ("trained on" if score["trained_on"] else "")
    return f"{score['env']} ({note})" if note else score["env"]
