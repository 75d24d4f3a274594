"""The tutorial, block after block, with its training cut short."""

import re
import shlex
from pathlib import Path

import gymnasium as gym

from zoo import load_run

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
BRIEFLY = ["-n", 1_200, "--eval-episodes", 1, "-params", "n_final_episodes:2"]


def test_it_goes_from_an_env_to_a_plot_and_from_a_csv_to_a_policy(vepm, write_module, monkeypatch):
    monkeypatch.setattr(gym.envs.registration, "registry", dict(gym.registry))
    monkeypatch.setattr(gym, "registry", gym.envs.registration.registry)
    text, names, printed = PAGE.read_text(encoding="utf-8"), {}, []
    (_, env_source), *blocks = re.findall(r"^```(python|sh)\n(.*?)^```", text, re.M | re.S)
    write_module("noisy", env_source)
    for language, block in blocks:
        if language == "python":
            exec(block, names)
            continue
        for line in block.replace("\\\n", " ").splitlines():
            _, *words = shlex.split(line)
            status, out, err = vepm(*words, *(BRIEFLY if words[0] == "train" else []))
            assert status == 0, err
            printed.append(out)

    assert re.findall(r"^(\w+) +- +yes", printed[0], re.M) == ["angle", "angular_velocity"]
    assert "angle" in load_run("runs/minimal").agent.relevance().features
    assert all(Path(name).exists() for name in ("features.png", "curves.png", "plan.html"))
    for quantity, truth in {"Value of the plan": 66.228, "Value of the logged": 44.434}.items():
        [(low, high)] = re.findall(rf"^{quantity}.*\[(.*), (.*)\]", printed[-1], re.M)
        assert float(low) < truth < float(high)
