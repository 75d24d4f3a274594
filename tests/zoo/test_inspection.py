"""`zoo.evaluate`."""

import json

import numpy as np
import pytest

from zoo.recipes import Recipe
from zoo.runs.scoring import evaluate

RED_BOXES = "vepm/2RDO-8x8-RedBoxes-v0"


class AlongTheWall:
    """Goes east to the wall, then south: a shortest path in Two Rooms."""

    num_timesteps = 0

    def fits(self, env):
        return True

    def predict(self, obs, deterministic):
        facing_the_wall = (obs[:, -2, 1] == (10, 0, 0)).all(axis=1)
        return np.where(facing_the_wall, 1, 2), None


def test_scores_of_a_known_policy():
    config, agent = Recipe("ves").config(), AlongTheWall()
    score = evaluate(agent, config, 7, seed=0, env_id=RED_BOXES)
    assert [score[k] for k in ("steps_to_goal", "optimal_steps", "mean_return")] == [8, 8, 1]

    score = evaluate(agent, config, 200, seed=0, env_id="vepm/2RDO-8x8-Hazards-v0")
    success = score["success_rate"]
    assert 0 < success < 1
    assert score["mean_length"] < 8
    assert score["steps_to_goal"] == pytest.approx(8 * success + 50 * (1 - success))


def test_an_env_with_no_time_limit_is_cut_off(vepm, tiny):
    flags = ["--agent", "ves", "--env", "CliffWalking-v1", *tiny, "eval_max_steps:7"]
    status, out, _ = vepm("train", *flags)
    assert (status, "2 episodes had no time limit" in out) == (0, True)


def test_evaluate_covers_every_combination(vepm, finished_run):
    flags = [
        "--env",
        RED_BOXES,
        "--budget",
        0,
        5,
        "--rule",
        "random",
        "best_first",
        "--episodes",
        3,
    ]
    scores = json.loads(vepm("evaluate", finished_run.folder, *flags, "--json")[1])
    assert [(s["env"], s["search_rule"], s["search_budget"], s["episodes"]) for s in scores] == [
        (RED_BOXES, rule, budget, 3) for rule in ("random", "best_first") for budget in (0, 5)
    ]
    rows = vepm("evaluate", finished_run.folder, *flags)[1].splitlines()[1:]
    assert [row.split()[3] for row in rows] == [f"{s['steps_to_goal']:.2f}" for s in scores]


@pytest.mark.parametrize("command", ["evaluate", "enjoy"])
def test_a_world_or_folder_that_does_not_fit_is_refused(vepm, finished_run, command):
    status, _, err = vepm(command, finished_run.folder, "--env", "vepm/2RDO-16x16-RedBalls-v0")
    assert (status, "does not have the observations" in err) == (2, True)
    assert "not a run" in vepm(command, ".")[2]
