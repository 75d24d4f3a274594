"""What users of RL Baselines3 Zoo expect of `train`."""

import json
import re
import signal
from pathlib import Path

import pytest

from vepm_agents.storage.archive import read_archive
from zoo import load_run
from zoo.reports.finding import find_runs
from zoo.runs import bookkeeping
from zoo.runs.scoring import against_random, beats_random

DQN = ["--agent", "dqn", "--env", "vepm/Catch-v0", "--eval-freq", -1, "--eval-episodes", 1]
DQN += ["-params", "n_envs:4", "learning_starts:0", "batch_size:8", "n_final_episodes:1"]


def test_the_evaluation_flags(vepm, corridor, on_corridor):
    flags = ["--eval-freq", 200, "--eval-episodes", 3, "--eval-env-kwargs", "pay:7"]
    _, out, _ = vepm("train", *on_corridor, *flags, "--run-dir", "run")
    run = load_run("run")
    assert run.progress["eval/mean_reward"].dropna().index.tolist() == [0, 200, 400]
    assert (run.config.n_eval_episodes, run.progress["eval/mean_reward"].max()) == (3, 7)
    assert run.progress["rollout/ep_rew_mean"].max() <= 1
    assert "Hall-v0 (pay=7)" in out


def test_the_best_model_is_kept_across_a_stop(vepm, corridor, on_corridor, stop_at, monkeypatch):
    def peaking(agent, *arguments, **options):
        return evaluate(agent, *arguments, **options) | {
            "mean_return": -abs(agent.num_timesteps - 80)
        }

    evaluate = bookkeeping.evaluate
    monkeypatch.setattr(bookkeeping, "evaluate", peaking)
    stop_at(200, signal.SIGINT)
    for status in (130, 0):
        assert vepm("train", *on_corridor, "--run-dir", "run")[0] == status
    assert [load_run("run", best=best).agent.num_timesteps for best in (True, False)] == [80, 400]
    assert "from step 80 of" in vepm("train", "-i", "run/best_model.zip", "-n", 8)[1]
    assert vepm("evaluate", "run", "--load-best")[0] == 0
    Path("run/best_model.zip").unlink()
    assert "no best_model.zip" in vepm("evaluate", "run", "--load-best")[2]


@pytest.mark.parametrize(("flags", "replayed"), [([], 40), (["--save-replay-buffer"], 120)])
def test_a_finished_run_goes_on_as_a_new_one(vepm, flags, replayed):
    vepm("train", *DQN, "-n", 80, "--run-dir", "first", *flags)
    before = {path: path.read_bytes() for path in Path("first").iterdir()}
    assert "--trained-agent" in vepm("train", *DQN, "-n", 120, "--run-dir", "first")[2]
    command = ["train", "--algo", "dqn", "-i", "first/model.zip", "-n", 40, "--save-replay-buffer"]
    assert vepm(*command)[0] == 0
    assert "already finished" in vepm(*command)[1]
    first, [second] = load_run("first"), find_runs([Path("runs")])
    assert second.agent.num_timesteps == 120
    assert second.agent._n_updates == first.agent._n_updates * 3 / 2
    assert second.progress.loc[:80, first.progress.columns].equals(first.progress)
    assert read_archive(second.checkpoint_path)["agent"]["replay"]["pos"] * 4 == replayed
    assert second.identity != first.config.replace(n_timesteps=120).group()
    assert before == {path: path.read_bytes() for path in Path("first").iterdir()}


def test_our_own_agent_goes_on_in_another_world(vepm, finished_run):
    flags = ["-n", 320, "-params", "eval_envs:[]", "--run-dir", "run", "--env"]
    command = ["train", "-i", finished_run.folder, *flags]
    assert "does not have the observations" in vepm(*command, "CartPole-v1")[2]
    assert vepm(*command, "vepm/2RDO-8x8-RedBoxes-v0")[0] == 0
    assert load_run("run").agent._n_updates > finished_run.agent._n_updates


@pytest.mark.parametrize(
    ("arguments", "way"),
    [
        ("--agent dqn -optimize --n-trials 9", "vepm sweep --hyperparams"),
        ("--agent dqn -tb logs", "always written to the run's folder"),
        ("--agent dqn --vec-env=subproc", "n_envs"),
        ("--agent qrdqn", "--agent sb3_contrib:QRDQN"),
        ("--agent rainbow", "module:Class"),
        ("--agent dqn -params callback:x.Y", "subclass"),
        ("--agent dqn -params vec_env_wrapper:x", "use env_wrapper"),
        ("--agent dqn -params env_wrapper:ClipAction", "gymnasium.wrappers.ClipAction"),
        ("--agent dqn -conf theirs.yml", "line 1: .* under 'per_env:'"),
    ],
)
def test_what_we_lack_is_answered_with_our_way(vepm, arguments, way):
    Path("theirs.yml").write_text("CartPole-v1:\n  gamma: 0.5")
    status, _, err = vepm("train", *arguments.split())
    assert (status, "nearest" in err) == (2, False)
    assert re.search(way, err)


def test_an_agent_beside_random_play(vepm, corridor, on_corridor):
    vepm("train", *on_corridor, "--run-dir", "run")
    ours, random = against_random(load_run("run"), 2000)
    walks = [[1 if walk >> step & 1 else -1 for step in range(8)] for walk in range(256)]
    arrives = [any(sum(w[i:j]) >= 3 for j in range(9) for i in range(j)) for w in walks]
    assert (ours.mean(), random.mean()) == pytest.approx((1, sum(arrives) / 256), abs=0.04)
    assert beats_random(load_run("run"))
    stored = json.loads(Path("run/config.json").read_text())
    Path("run/config.json").write_text(json.dumps(stored | {"env_kwargs": {"pay": -1}}))
    assert not beats_random(load_run("run"))


def test_a_continued_baseline_takes_the_new_settings(vepm):
    vepm("train", *DQN, "-n", 16, "--run-dir", "first")
    vepm("train", "-i", "first", "-n", 16, "--run-dir", "more", "-params", "gamma:0.5", "tau:0.3")
    agent = load_run("more").agent
    assert (agent.gamma, agent.tau, agent.num_timesteps) == (0.5, 0.3, 32)


def test_a_run_that_diverges_does_not_finish(vepm):
    status, _, err = vepm("train", *DQN, "learning_rate:1e30", "-n", 80, "--run-dir", "run")
    assert (status, "diverged" in err, load_run("run").finished) == (2, True, False)


@pytest.mark.parametrize(
    ("limit", "counts"), [(1, [2, 10, 100]), (4, [2, 6, 33]), (50, [2, 2, 10])]
)
def test_a_baseline_plays_the_episodes_that_its_length_pays_for(vepm, monkeypatch, limit, counts):
    def counting(agent, config, n_episodes, *arguments, **options):
        played.append(n_episodes)
        return evaluate(agent, config, n_episodes, *arguments, **options)

    evaluate, played = bookkeeping.evaluate, []
    monkeypatch.setattr(bookkeeping, "evaluate", counting)
    flags = ["--env", "Pendulum-v1", "--env-kwargs", f"max_episode_steps:{limit}", "-n", 1280]
    settings = ["n_envs:8", "n_steps:10"]  # 1280 steps and 16 updates are the work of 1328 steps
    out = vepm("train", "--agent", "a2c", *flags, "--eval-freq", 640, "-params", *settings)[1]
    assert played == counts
    assert f"Means of {counts[-1]} episodes" in out


def test_their_ways_of_writing_work_in_a_sweep(vepm):
    sizes = "policy_kwargs:dict(net_arch=[64,64],activation_fn=nn.ReLU),dict(net_arch=[8])"
    flags = ["--algo", "ppo", "--env", "CartPole-v1", "--save-freq", -1, "--dry-run"]
    assert vepm("sweep", *flags, "-params", sizes)[1].count("to train") == 2
