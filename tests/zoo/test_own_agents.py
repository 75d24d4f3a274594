"""Stable-Baselines3's algorithms, and anyone's subclass, through the commands."""

import re
import shlex
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import stable_baselines3 as sb3

from vepm_agents.algorithms import settings_class
from zoo import load_run
from zoo.recipes import Recipe, agent_names
from zoo.reports.finding import find_runs
from zoo.runs.envs import make_env
from zoo.runs.scoring import evaluate

PAGE = Path(__file__).parents[2] / "docs/benchmark-your-agent.md"
BRIEF = ["--eval-freq", -1, "--eval-episodes", 1, "-params", "n_final_episodes:2"]

TABLE = """
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm


class Table(BaseAlgorithm):
    '''Q-learning from random play, with a loop of its own.'''

    def __init__(self, policy, env, rate=0.5, seed=None, device="cpu", log_file=None):
        super().__init__(object, env, 0.0, seed=seed, device=device)
        self.rate = rate
        self._setup_model()
        if log_file:
            open(log_file, "w").close()

    def _setup_model(self):
        self.q = np.zeros((self.observation_space.n, self.action_space.n))

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return self.q[observation].argmax(-1), None

    def learn(self, total_timesteps, callback=None, log_interval=1, reset_num_timesteps=True):
        total, callback = self._setup_learn(total_timesteps, callback, reset_num_timesteps)
        while self.num_timesteps < total:
            obs, action = self._last_obs, np.random.randint(2, size=1)
            self._last_obs, reward, done, _ = self.env.step(action)
            target = reward + 0.9 * ~done * self.q[self._last_obs].max()
            self.q[obs, action] += self.rate * (target - self.q[obs, action])
            self.num_timesteps += 1
            callback.on_step()
        return self
"""


def test_the_manuals_page_goes_from_a_subclass_to_a_table_and_a_plot(vepm, write_module):
    text, printed = PAGE.read_text(encoding="utf-8"), []
    [(module, source)] = re.findall(r"as `(\w+)\.py`:\n\n```python\n(.*?)```", text, re.DOTALL)
    [(recipe, settings)] = re.findall(r"as `(\w+\.yml)`:\n\n```yaml\n(.*?)```", text, re.DOTALL)
    write_module(module, source)
    Path(recipe).write_text(settings)
    briefly = ["-n", 192, *BRIEF, "learning_starts:64"]
    extra = {"train": briefly, "sweep": [*briefly, "--seeds", 2, "--workers", 1]}
    for line in re.findall(r"^vepm (.*)", text.replace("\\\n", " "), re.MULTILINE):
        words = shlex.split(line)
        status, out, err = vepm(*words, *extra.get(words[0], []))
        assert status == 0, err
        printed.append(out)

    runs = find_runs([Path("runs")])
    assert len(runs) == 2 * 3 * 2
    assert all(run.progress["train/loss"].notna().any() for run in runs)
    assert {type(run.agent).__name__ for run in runs} == {"DQN", "DoubleDQN"}
    assert len(re.findall("^.*double ", printed[2], re.MULTILINE)) == 3
    assert "MiniGrid-Empty-5x5" in Path("table.tex").read_text()
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("agent", ["a2c", "ddpg", "sac", "td3"])
def test_continuous_actions_are_scored_as_stable_baselines3_would(vepm, agent):
    settings = ["normalize:true", "learning_rate:lin_1e-3", "policy_kwargs:dict(net_arch=[8])"]
    flags = ["--env", "Pendulum-v1", "--env-kwargs", "max_episode_steps:5", "-n", 110]
    assert vepm("train", "--agent", agent, *flags, "--run-dir", "run", *BRIEF, *settings)[0] == 0
    run, returns = load_run("run"), []
    assert isinstance(run.agent, getattr(sb3, agent.upper()))
    for seed in np.random.default_rng([0, 110]).integers(2**31, size=2).tolist():
        env = run.make_env()
        obs, rewards = env.reset(seed=seed)[0], []
        for _ in range(5):
            obs, reward, *_ = env.step(run.agent.predict(obs, deterministic=True)[0])
            rewards.append(reward)
        returns.append(sum(rewards))
    assert run.result["scores"][0]["mean_return"] == pytest.approx(np.mean(returns))


def test_an_algorithm_with_its_own_loop_is_stopped_resumed_and_tied_to_its_code(
    vepm, corridor, write_module, on_corridor, stop_at
):
    write_module("table", TABLE)
    command = ["train", *on_corridor, "rate:0.3", "log_file:log.txt", "--agent", "table:Table"]
    stop_at(200, signal.SIGTERM)
    assert vepm(*command)[0] == 143
    assert "Resuming from step 200" in vepm(*command)[1]
    [run] = find_runs([Path("runs")])
    assert (run.result["scores"][0]["mean_return"], run.agent.rate) == (1, 0.3)

    Path("log.txt").write_text("kept")
    write_module("table", TABLE.replace("0.9", "0.8"))
    assert "pass --gym-packages table" in vepm("evaluate", run.folder, "--gym-packages", "hall")[2]
    assert "table" not in sys.modules
    assert vepm("evaluate", run.folder, "--gym-packages", "hall", "table")[0] == 0
    assert Path("log.txt").read_text() == "kept"
    assert "Your code has changed" in vepm(*command)[1]


def test_an_agent_that_would_lose_its_state_is_refused(vepm, corridor, write_module, on_corridor):
    hidden = "    def _excluded_save_params(self):\n        return ['q']\n\n    def predict"
    write_module("table", TABLE.replace("    def predict", hidden))
    status, _, err = vepm("train", *on_corridor, "--agent", "table:Table")
    assert (status, "cannot be stored" in err) == (2, True)


def test_a_recurrent_state_lasts_through_each_episode():
    class Counting:
        """Pushes right and left in turn, which no observation tells it to."""

        num_timesteps = 0

        def fits(self, env):
            return True

        def predict(self, obs, deterministic, state=None):
            state = np.zeros(len(obs), int) if state is None else state + 1
            return np.where(state % 2, 0, 1), state

    config = Recipe("ppo").config({"env": "CartPole-v1"})
    lengths, env = [], make_env(config)
    for seed in np.random.default_rng(0).integers(2**31, size=5).tolist():
        env.reset(seed=seed)
        lengths.append(next(n for n in range(1, 500) if env.step(n % 2)[2]))
    assert len(set(lengths)) > 1
    assert evaluate(Counting(), config, 5, 0)["mean_length"] == pytest.approx(np.mean(lengths))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("QRDQN", ["learning_starts:8"]),
        ("RecurrentPPO", ["n_steps:16", "batch_size:16", "n_epochs:1"]),
        ("MaskablePPO", ["n_steps:16", "batch_size:16", "n_epochs:1"]),
    ],
)
def test_an_installed_packages_algorithms(vepm, corridor, on_corridor, name, settings):
    pytest.importorskip("sb3_contrib")
    corridor(
        (
            "    def step",
            "    def action_masks(self):\n        return [False, True]\n\n    def step",
        )
    )
    flags = ["--agent", f"sb3_contrib:{name}", "-n", 32, "--run-dir", "run", "--eval-freq", -1]
    assert vepm("train", *on_corridor, *settings, *flags)[0] == 0
    if name == "MaskablePPO":
        assert load_run("run").result["scores"][0]["mean_length"] == 3


@pytest.mark.parametrize("agent", ["a2c", "dqn", "ppo", "sac"])
def test_off_our_worlds_a_baseline_has_its_own_defaults(agent):
    config = Recipe(agent).config({"env": "Taxi-v4"})
    assert config.hyperparams == settings_class(agent).parse({}).model_dump(mode="json")
    assert config.n_envs == 1


def test_every_section_of_every_recipe_is_valid():
    envs = ["CartPole-v1", "Acrobot-v1", "MountainCar-v0", "LunarLander-v3", "Pendulum-v1"]
    for recipe in map(Recipe, agent_names()):
        for env in [*envs, "MiniGrid-DoorKey-5x5-v0"]:
            assert recipe.config({"env": env}).env == env
    tuned = Recipe("dqn").config({"env": "CartPole-v1"}).flat()
    assert [tuned[k] for k in ("train_freq", "gradient_steps", "n_timesteps")] == [256, 128, 50_000]
