"""`vepm enjoy`."""

import re
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from PIL import Image

import zoo
from zoo.reports.films import write_mp4

STORED = Path(__file__).parents[1] / "saved_runs/format_1"
BRIEF = ["--episodes", 1, "--env-kwargs", "max_episode_steps:4"]
QUICK = ["-n", 64, "--hyperparams", "n_eval_episodes:1", "n_final_episodes:1", "eval_freq:32"]


def returns(out):
    return list(map(float, re.findall(r"return (\S+) in", out)))


def test_a_gif_with_or_without_the_values(vepm, finished_run):
    command = ["enjoy", finished_run.folder, *BRIEF]
    assert vepm(*command, "--gif", "plain.gif")[0] == 0
    assert vepm(*command, "--gif", "values.gif", "--show-values")[0] == 0
    with Image.open("plain.gif") as plain, Image.open("values.gif") as values:
        assert plain.n_frames == values.n_frames == 5
        assert values.width > plain.width == 256


def test_a_window(vepm, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    status, out, _ = vepm("enjoy", STORED / "dqn", "--episodes", 2, "--fps", 1000)
    assert (status, returns(out)) == (0, [1, 1])


def test_an_mp4_has_every_frame_at_the_rate_asked(vepm):
    av = pytest.importorskip("av")
    assert vepm("enjoy", STORED / "qvi", *BRIEF, "--fps", 3, "--mp4", "films/a%d:b.mp4")[0] == 0
    with Path("films/a%d:b.mp4").open("rb") as file, av.open(file) as video:
        assert (video.streams.video[0].average_rate, len(list(video.decode(video=0)))) == (3, 5)


def test_an_mp4_keeps_colours_and_takes_odd_sizes(tmp_path):
    av = pytest.importorskip("av")
    write_mp4(iter([Image.new("RGB", (33, 21), (200, 40, 90))] * 2), tmp_path / "a.mp4", 12.5)
    with av.open(tmp_path / "a.mp4") as video:
        picture = next(video.decode(video=0)).to_ndarray(format="rgb24")
    assert picture[10, 10] == pytest.approx(np.array([200, 40, 90]), abs=6)


def test_the_extra_for_mp4_is_named(vepm, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    assert "extra 'video'" in vepm("enjoy", STORED / "dqn", "--mp4", "a.mp4")[2]


@pytest.mark.filterwarnings("ignore:.*not in the possible render_modes")
def test_an_env_that_cannot_render_needs_no_render(vepm, counter_id):
    assert vepm("train", "--agent", "qvi", "--env", counter_id, "--run-dir", "run", *QUICK)[0] == 0
    assert "use --no-render" in vepm("enjoy", "run", "--gif", "a.gif")[2]
    assert returns(vepm("enjoy", "run", "--no-render")[1]) == [5, 5, 5]


@pytest.mark.parametrize("best", [False, True])
def test_continuous_actions_on_stacked_normalised_frames(vepm, best):
    settings = ["frame_stack:2", "normalize:true", "learning_starts:16", "batch_size:8"]
    flags = ["--agent", "sac", "--env", "Pendulum-v1", "--env-kwargs", "max_episode_steps:9"]
    small = "policy_kwargs:{net_arch: [8]}"
    assert vepm("train", *flags, "--run-dir", "run", *QUICK, *settings, small)[0] == 0
    agent = zoo.load_run("run", best=best).agent
    env = gym.make("Pendulum-v1")
    frames, expected = [env.reset(seed=0)[0]] * 2, 0
    for _ in range(9):
        frame, reward, *_ = env.step(agent.predict(np.hstack(frames[-2:]), deterministic=True)[0])
        frames, expected = [*frames, frame], expected + reward

    command = ["enjoy", "run", "--episodes", 1, *["--load-best"] * best]
    assert returns(vepm(*command, "--no-render")[1]) == pytest.approx([expected], rel=1e-5)
    assert returns(vepm(*command, "--gif", "a.gif")[1]) == pytest.approx([expected], rel=1e-5)
    sampled = [returns(vepm(*command, "--no-render", "--stochastic")[1]) for _ in range(2)]
    assert sampled[0] == sampled[1] != pytest.approx([expected], rel=1e-5)


def test_a_flag_of_rl_zoo_gets_our_way(vepm):
    assert "name the run's folder" in vepm("enjoy", "--algo", "ppo", "-f", "logs")[2]
