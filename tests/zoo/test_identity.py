"""A repeated command finds its run and no other: the same settings, and the same code."""

import json
import re
import shutil
import signal
from pathlib import Path

import gymnasium as gym
import pytest

from vepm_agents.qvi.settings import QValueIterationSettings
from zoo import load_run
from zoo.recipes import Recipe, config
from zoo.reports.finding import find_runs
from zoo.runs.batches import train_all
from zoo.runs.code import code_of
from zoo.runs.workers import Workers

OLD_RUN = Path(__file__).parent / "saved_runs/format_1/tree_search_stopped"
ITS_COMMAND = [
    *("train", "--agent", "ves", "-n", 640, "--env-kwargs", "size:5", "-params", "n_envs:16"),
    *("learning_rate:0.01", "learning_starts:256", "steps_per_update:16", "latent_size:8"),
    *(
        "hidden_size:16",
        "encoder_size:8",
        "eval_envs:[]",
        "n_eval_episodes:1",
        "n_final_episodes:20",
    ),
]
PENALTY = ("self.pay * arrived", "-100.0 * arrived")


def runs():
    return find_runs([Path("runs")])


def rewrite(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def test_a_new_setting_renames_no_run(vepm, corridor, on_corridor, monkeypatch):
    class Grown(QValueIterationSettings):
        patience: int = 3

    vepm("train", *on_corridor)
    [run] = runs()
    monkeypatch.setattr("vepm_agents.qvi.settings.QValueIterationSettings", Grown)
    monkeypatch.setattr(config, "_defaults", config._defaults.__wrapped__)
    lines = vepm("sweep", *on_corridor, "--seeds", 2, "--dry-run")[1].splitlines()
    assert lines == [f"finished {run.folder}", f"to train {str(run.folder)[:-1]}1"]
    assert "to train" in vepm("sweep", *on_corridor, "patience:4", "--dry-run")[1]


def test_a_changed_default_makes_another_run_beside_the_old(vepm, corridor, on_corridor):
    vepm("train", *on_corridor)
    [old] = runs()
    rewrite(old.config_path, lambda stored: stored["hyperparams"].update(gamma=0.5))
    assert vepm("train", *on_corridor)[0] == 0
    assert len({run.config.hyperparams["gamma"] for run in runs()}) == 2
    assert "already finished" in vepm("train", *on_corridor)[1]


def test_a_released_versions_run_is_resumed_under_its_old_name(vepm):
    folder = shutil.copytree(OLD_RUN, "runs/ves_vepm-2RDO-8x8-BlueBalls-v0_0123456789ab_seed0")
    assert "Resuming from step" in vepm(*ITS_COMMAND)[1]
    assert [(run.folder, run.finished) for run in runs()] == [(Path(folder), True)]


def test_a_stopped_run_with_other_settings_is_named_and_resumes_from_its_own(vepm):
    folder = shutil.copytree(OLD_RUN, "runs/ves_vepm-2RDO-8x8-BlueBalls-v0_0123456789ab_seed0")
    note = vepm("sweep", *ITS_COMMAND[1:], "gamma:0.9", "--dry-run")[1].splitlines()[0]
    assert "gamma 0.95, not 0.9" in note
    assert "--run-dir and no settings" in vepm(*ITS_COMMAND, "gamma:0.9", "--run-dir", folder)[2]
    assert "Resuming from step" in vepm(*note.partition(": vepm ")[2].split())[1]
    assert load_run(folder).finished


def test_an_edit_makes_another_run_and_undoing_it_finds_the_first(vepm, corridor, on_corridor):
    vepm("train", *on_corridor)
    corridor(PENALTY)
    assert "to train" in vepm("sweep", *on_corridor, "--dry-run")[1]
    assert "Your code has changed" in vepm("train", *on_corridor)[1]
    first, second = sorted(runs(), key=lambda run: -run.result["scores"][0]["mean_return"])
    assert [run.result["scores"][0]["mean_return"] for run in (first, second)] == [1, 0]
    assert first.identity != second.identity
    assert "Changed since" in vepm("evaluate", first.folder, "--gym-packages", "hall")[2]
    corridor()
    assert str(first.folder) in vepm("train", *on_corridor)[1]
    assert len(runs()) == 2


def test_a_stopped_run_crosses_an_edit_only_if_told_to(vepm, corridor, on_corridor, stop_at):
    command = ["train", *on_corridor, "--run-dir", "run"]
    stop_at(100, signal.SIGINT)
    vepm(*command)
    corridor(PENALTY)
    status, _, err = vepm(*command)
    assert (status, "hall changed since" in err) == (2, True)
    assert "Resuming" in vepm(*command, "--ignore-edits")[1]
    assert "already finished" in vepm(*command)[1]


def test_a_run_with_no_record_of_its_code_resumes_and_gains_one(
    vepm, corridor, on_corridor, stop_at
):
    stop_at(100, signal.SIGINT)
    vepm("train", *on_corridor)
    [run] = runs()
    rewrite(run.config_path, lambda stored: stored.pop("code"))
    assert "Resuming" in vepm("train", *on_corridor)[1]
    assert [each.code for each in runs()] == [run.code] != [{}]


@pytest.mark.parametrize(
    ("module", "old", "new", "is_noticed"),
    [
        ("hall", "max_episode_steps=8", "max_episode_steps=9", True),
        ("rates", "1.0", "2.0", True),
        ("late", "1.0", "2.0", True),
        ("bonus", "+ 1", "+ 2", True),
        ("unused", "1.0", "2.0", False),
        (
            "hall",
            "class Corridor(gym.Env):",
            'class Corridor(gym.Env):  # hi\n    """Doc."""\n',
            False,
        ),
    ],
)
def test_what_counts_as_an_edit(corridor, write_module, module, old, new, is_noticed):
    def code():
        return code_of(Recipe("qvi").config({"env": "hall:Hall-v0", "env_wrapper": "bonus.Bonus"}))

    corridor(("as gym", "as gym\nfrom rates import RATE"), ("self.pay = pay", "import late"))
    for name in ("rates", "late", "unused"):
        write_module(name, "import numpy\nRATE = 1.0")
    write_module("bonus", "import gymnasium\nclass Bonus(gymnasium.RewardWrapper):\n  r = 0 + 1")
    before = code()
    assert sorted(before) == ["Hall-v0", "bonus", "hall", "late", "rates"]
    write_module(module, Path(f"{module}.py").read_text().replace(old, new))
    assert (code() != before) == is_noticed


@pytest.mark.parametrize("env", ["CartPole-v1", "MiniGrid-Empty-5x5-v0", "vepm/Catch-v0"])
def test_no_library_is_the_users_code(env):
    wrapper = "gymnasium.wrappers.TimeAwareObservation"
    assert code_of(Recipe("dqn").config({"env": env, "env_wrapper": wrapper})) == {}


def test_an_env_defined_in_a_notebook_is_followed_too(corridor):
    def code(source):
        gym.registry.pop("Hall-v0", None)
        exec(source, {"__name__": "__main__"})
        return code_of(Recipe("qvi").config({"env": "Hall-v0"}))

    source = "PAY = 1.0\n" + Path("hall.py").read_text().replace(
        "self.pay * ", "sum(PAY for _ in [0]) * "
    )
    assert code(source) == code(f"other = 3\n{source}")
    for old, new in [("PAY = 1.0", "PAY = 2.0"), ("== 3", "== 2"), ("Discrete(4)", "Discrete(5)")]:
        assert code(source) != code(source.replace(old, new))


def test_an_edit_that_python_has_not_loaded_is_refused(vepm, corridor, on_corridor):
    vepm("train", *on_corridor)
    Path("hall.py").write_text(Path("hall.py").read_text().replace(*PENALTY))
    assert "hall was edited after Python imported it" in vepm("train", *on_corridor)[2]


def test_a_worker_with_other_code_trains_nothing(vepm, corridor, on_corridor, cheap_experiments):
    vepm("train", *on_corridor)
    [run] = runs()
    run.result_path.unlink()
    corridor(PENALTY)
    with pytest.raises(ValueError, match="another version of hall"):
        train_all([run], Workers(), ["hall"])


@pytest.mark.parametrize(
    "value",
    ["{(0, 1): N}", "{N}", "range(N)", "Path('mapN')", "SimpleNamespace(a=N)", "Rules(N)"],
)
def test_any_value_in_a_registration_counts(corridor, write_module, value):
    def code(number):
        source = "from pathlib import Path\nfrom types import SimpleNamespace\nimport gymnasium\n"
        source += "from rules import Rules\ngymnasium.register('Hall-v1', 'hall:Corridor', kwargs="
        write_module("ids", f"{source}dict(pay={re.sub(r'N\b', number, value)}))")
        return code_of(Recipe("qvi").config({"env": "ids:Hall-v1"}))

    write_module("rules", "class Rules:\n  def __init__(self, n):\n    self.n = n")
    assert code("1") == code("1") != code("2")


def test_a_users_registration_of_our_world_counts(corridor):
    def code(limit):
        gym.registry.pop("vepm/Hall-v0", None)
        gym.register("vepm/Hall-v0", "vepm_envs.worlds.catch:CatchEnv", max_episode_steps=limit)
        return code_of(Recipe("qvi").config({"env": "vepm/Hall-v0"}))

    assert code(5) == code(5) != code(6)


def test_none_is_not_taken_for_a_classs_own_default():
    recipe = Recipe("stable_baselines3:PPO")
    assert list(recipe.config({"target_kl": None}).differences(recipe.config())) == ["target_kl"]
