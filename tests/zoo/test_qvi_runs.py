import json

import pytest

from zoo import load_run

SHORT = ["--agent", "qvi", "--run-dir", "run", "-n"]


@pytest.mark.parametrize("flags", [[], ["--hyperparams", "features:m4"]])
def test_the_recipe_trains_scores_and_plays(vepm, flags):
    status, out, _ = vepm("train", *SHORT, 12_000, "--env", "vepm/SquirrelWorld-Det-v0", *flags)
    assert status == 0
    assert "Features modelled: squirrel_position, hawk_position, hawk_direction." in out
    assert json.loads(vepm("evaluate", "run", "--json")[1])[0]["mean_return"] == 10
    assert "return 10 in" in vepm("enjoy", "run", "--episodes", 1, "--gif", "play.gif")[1]


def test_a_toy_text_env_needs_no_wrapper(vepm):
    flags = ["--env", "FrozenLake-v1", "--env-kwargs", "is_slippery:false"]
    assert vepm("train", *SHORT, 800, *flags)[0] == 0
    assert load_run("run").agent.q_values(0).max() == pytest.approx(
        0.99**5
    )  # six steps to the goal
