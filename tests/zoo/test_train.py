import json
import re
import shutil
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import numpy as np
import pytest

from zoo import load_run
from zoo.recipes import Recipe
from zoo.runs.folder import Run

TEST_WORLDS = ["BlueBalls", "NoObstacles", "RedBalls", "GreyBalls", "RedBoxes", "GreyBoxes"]


def test_the_main_job_learns_the_shortest_path_on_worlds_it_never_saw(vepm):
    status, out, _ = vepm("train", "--agent", "ves_me")
    assert status == 0
    for world in TEST_WORLDS:
        steps, optimum = re.search(rf"{world}-v0 +random +20 +(\S+) +(\S+)", out).groups()
        assert float(optimum) == 8 <= float(steps) <= 8.5
    [folder] = Path("runs").iterdir()
    assert str(folder) in out
    assert "tensorboard --logdir runs" in out
    assert {"config.json", "model.zip", "result.json", "progress.csv"} < {
        p.name for p in folder.iterdir()
    }


def test_tensorboard_serves_the_runs_curves(finished_run, start, wait_until):
    server = start(
        *("-u", "-m", "tensorboard.main", "--logdir", finished_run.folder),
        *("--host", "127.0.0.1", "--port", "0", "--load_fast", "false"),
    )
    address = next(
        m[0] for line in server.stdout if (m := re.search(r"http://127.0.0.1:\d+", line))
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(path, **query):
        with opener.open(f"{address}/data/plugin/{path}?{urllib.parse.urlencode(query)}") as reply:
            return json.load(reply)

    tags = {
        *("rollout/ep_rew_mean", "rollout/ep_len_mean", "rollout/success_rate", "time/fps"),
        *("rollout/exploration_rate", "eval/mean_reward", "train/loss", "train/learning_rate"),
        *(
            f"train/{name}_loss"
            for name in ("value", "latent", "reward", "termination", "consistency")
        ),
        *("search/depth", "search/value_gain", "search/overrules_q"),
        *(f"steps_to_goal/2RDO-8x8-{world}-v0" for world in TEST_WORLDS),
    }
    wait_until(lambda: tags <= set(get("scalars/tags").get(".", ())), seconds=30)
    for tag in tags:
        logged = finished_run.progress[tag].dropna()
        wait_until(lambda tag=tag: get("scalars/scalars", run=".", tag=tag)[-1][1] == 1920)
        _, steps, values = np.transpose(get("scalars/scalars", run=".", tag=tag))
        assert steps.tolist() == logged.index.tolist()
        np.testing.assert_allclose(values, logged, rtol=1e-6)
    assert "encoder_shaping" in get("text/text", run=".", tag="settings/text_summary")[0]["text"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--agent vesme", "'vesme'; the nearest is 'ves_me'"),
        ("--agent ves --env vepm/2RDO-8x8-RedBals-v0", "nearest is 'vepm/2RDO-8x8-RedBalls-v0'"),
        ("--agent ves --hyperparams learnin_rate:1e-3", "nearest is 'learning_rate'"),
        ("--agent ves --hyperparams gamma:1.2", "gamma 1.2.*nearest valid value is 1"),
        (
            "--agent ves --hyperparams search_budget:-1",
            "search_budget -1.*nearest valid value is 0",
        ),
        ("--agent ves --hyperparams search_rule:rando", "nearest is 'random'"),
        ("--agent ves --hyperparams batch_size:true", "batch_size True"),
        ("--agent ves --hyperparams gamma=0.9", "key:value"),
        ("--agent ves --hyperparams gamma:__import__('os').abort()", "invalid gamma"),
        ("--agent ves --hyperparams env_wrapper:os.system", "not a subclass of Wrapper"),
        ("--agent ves -n 0", "n_timesteps 0.*nearest valid value is 1"),
        ("--agent ves --seed -1", "seed -1"),
        ("--agent ves --env-kwargs n_obstacle:3", "nearest is 'n_obstacles'"),
        ("--agent ves --env CartPole-v1 --env-kwargs mass:3", "mass"),
        ("--agent ves --env Pendulum-v1", "Box action space is not supported"),
        ("--agent ves --gym-packages no_such_module", "no_such_module"),
        ("--agent ves --conf-file missing.yml", "missing.yml"),
        ("--agent ves --device gpu", "device 'gpu'"),
        ("--agent dqn --hyperparams eval_budgets:[5]", "does not search"),
        ("--agent ves --hyperparams seed:1", "--seed"),
        ("--agent ves --hyperparams per_env:3", "per_env"),
        ("--agent ves --env FrozenLake-v1 --env-kwargs map_name:5x5", "5x5"),
        ("--agent qvi --env FrozenLake-v1 --env-kwargs is_slippery:no", "True or False, not 'no'"),
        ("--agent dqn --hyperparams net_arch:[" + "4096," * 20 + "]", "the network .* limit"),
        ("--agent ves --sead 1", "--sead"),
        ("", "choose an --agent"),
    ],
)
def test_bad_input_stops_before_training_with_one_line(vepm, arguments, message):
    status, _, err = vepm("train", *arguments.split())
    assert status == 2
    assert re.fullmatch(f"error: .*{message}.*\n", err)
    assert not Path("runs").exists()


def test_a_finished_run_is_left_alone(vepm, finished_run, tiny):
    before = {path: path.stat().st_mtime_ns for path in finished_run.folder.iterdir()}
    status, out, _ = vepm("train", "--algo", "ves_me", "--run-dir", finished_run.folder, *tiny)
    assert (status, "already finished" in out) == (0, True)
    assert before == {path: path.stat().st_mtime_ns for path in finished_run.folder.iterdir()}


def test_a_folder_that_holds_something_else_is_refused(vepm, finished_run, tiny):
    command = ["train", "--agent", "ves_me", *tiny]
    status, _, err = vepm(*command, "gamma:0.5", "--run-dir", finished_run.folder)
    assert (status, "its gamma is 0.95, not 0.5" in err) == (2, True)
    Path("model.zip").write_text("someone's work")
    assert vepm(*command, "--run-dir", ".")[0] == 2
    assert Path("model.zip").read_text() == "someone's work"


def test_how_often_a_run_is_evaluated_does_not_change_its_weights(vepm, tiny, same_weights):
    for agent in ("ves", "dqn"):
        command = ["train", "--agent", agent, *tiny[:6]]
        vepm(
            *command,
            "n_final_episodes:1",
            "eval_envs:[]",
            "eval_freq:10000",
            "--run-dir",
            f"{agent}1",
        )
        vepm(
            *command,
            "n_final_episodes:1",
            "eval_envs:[]",
            "eval_freq:300",
            "--run-dir",
            f"{agent}2",
        )
        assert same_weights(load_run(f"{agent}1").agent, load_run(f"{agent}2").agent)


def test_make_env_applies_the_wrappers_but_passes_on_no_arguments(vepm, tiny):
    wrapper = "env_wrapper:{FactoredObservation: {features: [agent_x, agent_y]}}"
    vepm(
        "train", "--agent", "ves", "--run-dir", "r", "--env-kwargs", "n_obstacles:1", *tiny, wrapper
    )
    run = load_run("r")
    envs = [
        run.make_env(),
        run.make_env("vepm/2RDO-8x8-RedBoxes-v0"),
        run.make_env("vepm/2RDO-8x8-RedBoxes-v0", n_obstacles=9),
    ]
    assert [env.unwrapped.world.settings.n_obstacles for env in envs] == [1, 4, 9]
    assert all(env.observation_space == run.agent.observation_space for env in envs)
    assert run.agent.observation_space.shape == (2,)


def test_opening_a_run_imports_nothing_that_it_names(finished_run, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemExit('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    config = Path(shutil.copytree(finished_run.folder, tmp_path / "run")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"env": "planted:Env-v0"}))
    with pytest.raises(ValueError, match="unknown env"):
        load_run(config.parent).make_env()


def test_a_task_sequence_does_not_recolour_the_test_worlds():
    tasks = {"TaskSequence": {"tasks": [{"colors": ["red"]}], "steps_per_task": 10}}
    run = Run(Recipe("ves").config({"env_wrapper": tasks}), Path())
    for env_id, colour in [(None, 0), ("vepm/2RDO-8x8-GreyBalls-v0", 5)]:
        obs, _ = run.make_env(env_id).reset(seed=0)
        assert obs[obs[..., 0] == 6][:, 1].tolist() == [colour] * 4


def test_a_package_in_the_current_folder_is_found_and_a_short_run_is_flagged(vepm, monkeypatch):
    monkeypatch.setattr("sys.path", [path for path in sys.path if path])
    Path("beside_the_user.py").touch()
    flags = ["-n", 64, "--gym-packages", "beside_the_user", "-params", "eval_envs:[]"]
    status, out, _ = vepm("train", "--agent", "ves", *flags)
    assert (status, "will learn nothing" in out) == (0, True)
