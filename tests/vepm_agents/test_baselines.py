"""Storing Stable-Baselines3's algorithms and their subclasses: nothing is lost in silence."""

import collections
import io
import itertools
import sys
import types
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import VecNormalize

import vepm_agents
from vepm_agents import InputError, QValueIteration
from vepm_agents.algorithms import agent_class, settings_class
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import read_archive, write_archive

OFF = {"learning_starts": 8, "buffer_size": 24, "batch_size": 4, "train_freq": 4}
ON = {"n_steps": 4}
NET = {"policy_kwargs": {"net_arch": [4]}}


@pytest.fixture
def named(monkeypatch):
    """Puts a class of this file where `module:Class` finds it."""
    module = type(sys)("mine")
    monkeypatch.setitem(sys.modules, "mine", module)

    def name(kind):
        setattr(module, kind.__name__, kind)
        return f"mine:{kind.__name__}"

    return lambda kind: kind if isinstance(kind, str) else name(kind)


def saved_and_loaded(agent, **options):
    agent.save(file := io.BytesIO())
    return vepm_agents.load(file, **options)


class Curious(sb3.DQN):
    """Keeps state of every storable kind, and all of it bears on what it learns or does."""

    def __init__(self, *args, bonus=0.5, **kwargs):
        super().__init__(*args, **kwargs)
        self.bonus, self.visits = bonus, collections.defaultdict(int)
        self.recent, self.rng = collections.deque(maxlen=3), np.random.default_rng(self.seed)
        self.head = torch.nn.Linear(1, 1)
        self.head_optimizer = torch.optim.Adam(self.head.parameters())
        self.decay = torch.optim.lr_scheduler.ExponentialLR(self.head_optimizer, 0.9)

    def _store_transition(self, replay, action, new_obs, reward, dones, infos):
        self.visits[(int(action[0]), bool(dones[0]))] += 1
        self.recent.append(np.float32(self.rng.random()))
        self.bonus *= 0.99
        self.last = self.head(torch.ones(1))
        self.last.sum().backward()
        self.head_optimizer.step()
        self.head_optimizer.zero_grad()
        self.decay.step()
        extra = self.bonus * sum(self.recent) * max(self.visits.values()) * self.last.item()
        super()._store_transition(replay, action, new_obs, reward + extra, dones, infos)


class Tabular(BaseAlgorithm):
    """Has no policy, and none of Stable-Baselines3's other arguments."""

    def __init__(self, policy, env, step_size=0.5):
        super().__init__(None, env, step_size, support_multi_env=True, device="cpu")
        self.table = {}

    def _setup_model(self):
        pass

    def learn(self, total_timesteps, callback=None, **kwargs):
        total, callback = self._setup_learn(total_timesteps, callback, False)
        while self.num_timesteps < total:
            action = np.random.randint(4)  # noqa: NPY002
            state, (self._last_obs, *_) = int(self._last_obs[0]), self.env.step([action])
            self.table.setdefault(state, np.zeros(4))[action] += self._last_obs[0]
            self.num_timesteps += 1
        return self

    def predict(self, observation, state=None, episode_start=None, deterministic=False):
        return np.array(
            [self.table.get(s, np.zeros(4)).argmax() for s in np.ravel(observation)]
        ), None


class Continuous(gym.vector.VectorWrapper):
    """Cart-pole with a Box action. It can be stored in mid-episode, as vepm's worlds can."""

    def __init__(self, env):
        super().__init__(env)
        self.single_action_space = spaces.Box(-1, 1, (1,))

    def step(self, actions):
        return self.env.step((actions[:, 0] > 0).astype(int))

    def get_own_state(self):
        return {}

    def set_own_state(self, state):
        pass


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("a2c", ON | {"normalize": True, "learning_rate": "lin_0.01"}),
        ("sac", OFF | {"normalize": True, "n_steps": 2}),
        ("td3", OFF | {"noise_type": "ornstein-uhlenbeck", "noise_std": 3}),
        (
            "dqn",
            OFF
            | {
                "optimize_memory_usage": True,
                "buffer_size": 60,
                "replay_buffer_kwargs": {"handle_timeout_termination": False},
            },
        ),
        (Curious, OFF | {"bonus": 0.25}),
        ("sb3_contrib:QRDQN", OFF),
        ("sb3_contrib:CrossQ", OFF),
        (
            "sb3_contrib:RecurrentPPO",
            ON | {"batch_size": 8, "n_epochs": 1, "policy_kwargs": {"lstm_hidden_size": 4}},
        ),
    ],
    ids=lambda value: "" if isinstance(value, dict) else None,
)
def test_a_checkpoint_resumes_bit_for_bit(algorithm, settings, named, same_weights):
    if "sb3_contrib" in (algorithm := named(algorithm)):
        pytest.importorskip("sb3_contrib")

    def make():
        env = make_same_step_envs("vepm/CartPole-v0", 2, max_episode_steps=7)
        env = Continuous(env) if algorithm in ("sac", "td3", "sb3_contrib:CrossQ") else env
        return agent_class(algorithm)("MlpPolicy", env, seed=0, **NET | settings)

    checkpoint, callback, straight = io.BytesIO(), ConvertCallback(None), make()
    callback._on_rollout_start = lambda: (
        straight.num_timesteps == 32 and write_archive(checkpoint, straight.training_state())
    )
    straight.learn(56, callback)
    resumed = make()
    resumed.set_training_state(read_archive(checkpoint))
    assert not same_weights(straight, resumed)
    assert same_weights(straight, resumed.learn(24, reset_num_timesteps=False))
    assert same_weights(straight, make().learn(56))  # saving changed nothing
    assert same_weights(straight, saved_and_loaded(straight))


def test_a_subclass_keeps_its_attributes_and_takes_overrides(named):
    agent = agent_class(named(Curious))("MlpPolicy", "CartPole-v1", seed=0, **OFF).learn(12)
    loaded = saved_and_loaded(agent)
    assert isinstance(loaded, Curious)
    assert (loaded.visits, loaded.recent, loaded.bonus) == (agent.visits, agent.recent, agent.bonus)
    assert loaded.settings.model_dump() == OFF
    changed = saved_and_loaded(agent, bonus=2, gamma=0.5, buffer_size=9)
    assert (changed.bonus, changed.gamma, changed.replay_buffer.buffer_size) == (2, 0.5, 9)


def test_an_algorithm_written_from_scratch_is_stored(named):
    agent = agent_class(named(Tabular))("MlpPolicy", "FrozenLake-v1", seed=0, step_size=1).learn(99)
    loaded = saved_and_loaded(agent)
    assert len(agent.table) > 2
    np.testing.assert_equal(loaded.table, agent.table)
    assert loaded.predict(0)[0] == agent.table[0].argmax()
    assert (loaded.seed, loaded.learning_rate) == (0, 1)


class InAClosure(sb3.DQN):
    def _setup_model(self):
        super()._setup_model()
        trained = []
        self.note, self.flip = lambda: trained.append(1), lambda: bool(trained)

    def train(self, *args, **kwargs):
        self.note()

    def predict(self, *args, **kwargs):
        actions, state = super().predict(*args, **kwargs)
        return actions ^ self.flip(), state


UPDATES = []


class InAGlobal(sb3.DQN):
    def train(self, *args, **kwargs):
        UPDATES.append(1)

    def predict(self, *args, **kwargs):
        actions, state = super().predict(*args, **kwargs)
        return actions ^ bool(UPDATES), state


class InTheClass(InAClosure):
    trained = False

    def train(self, *args, **kwargs):
        InTheClass.trained = True

    def predict(self, *args, **kwargs):
        actions, state = super().predict(*args, **kwargs)
        return actions ^ self.trained, state


class MadeLate(sb3.DQN):
    def train(self, *args, **kwargs):
        self.helper = torch.nn.Linear(1, 1)


class Iterating(sb3.DQN):
    def train(self, *args, **kwargs):
        self.clock = itertools.count()


class Forgetful(QValueIteration):
    def _learn_from(self, step, callback):
        self.favourite = 3

    def _choose(self, observation, deterministic):
        return np.full(np.shape(observation), vars(self).get("favourite", 0))


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (InAClosure, "predictions differ"),
        (InAGlobal, "predictions differ"),
        (InTheClass, "predictions differ"),
        (Forgetful, "predictions differ"),
        (MadeLate, "no place for helper"),
        (Iterating, "no place for clock"),
    ],
)
def test_state_that_would_be_lost_is_refused(kind, message, named, tmp_path):
    env, settings = ("FrozenLake-v1", {}) if kind is Forgetful else ("CartPole-v1", OFF)
    agent = agent_class(named(kind))("MlpPolicy", env, seed=0, **settings)
    agent.save(path := tmp_path / "model.zip")
    before = path.read_bytes()
    agent.learn(12)
    for store in (lambda: agent.save(path), agent.training_state):
        with pytest.raises(InputError, match=message):
            store()
    assert path.read_bytes() == before


def test_saving_does_not_start_a_subclasss_own_log_anew(named, tmp_path):
    class Logging(sb3.DQN):
        def _setup_model(self):
            super()._setup_model()
            (tmp_path / "log").write_text("")

        def train(self, *args, **kwargs):
            (tmp_path / "log").write_text("trained")

    agent_class(named(Logging))("MlpPolicy", "CartPole-v1", **OFF).learn(12).save(io.BytesIO())
    assert (tmp_path / "log").read_text() == "trained"


def test_a_subclass_that_wraps_its_own_env_is_refused(named):
    class AtFirst(sb3.DQN):
        def __init__(self, policy, env, **kwargs):
            super().__init__(policy, VecNormalize(env), **kwargs)

    class ByItsHook(sb3.DQN):
        _wrap_env = staticmethod(lambda env, *_: VecNormalize(env))

    class Later(sb3.DQN):
        def train(self, *args, **kwargs):
            self.env = VecNormalize(self.env)

    for kind in (AtFirst, ByItsHook, Later):
        with pytest.raises(InputError, match="wraps or replaces its env"):
            agent_class(named(kind))("MlpPolicy", "CartPole-v1", **OFF).learn(12)


def test_a_subclass_may_read_the_infos_as_they_are_recorded(named):
    class Reading(sb3.DQN):
        seen = 0

        def _update_info_buffer(self, infos, dones=None):
            self.seen += len(infos)

    assert agent_class(named(Reading))("MlpPolicy", "CartPole-v1").learn(8).seen == 8


def test_a_member_that_ours_would_hide_is_refused(named):
    with pytest.raises(InputError, match="defines fits"):
        agent_class(named(type("Clashing", (sb3.DQN,), {"fits": 3})))


def test_a_bug_in_a_subclass_keeps_its_traceback(named):
    class Buggy(sb3.DQN):
        def _setup_model(self):
            int("one")

    with pytest.raises(ValueError, match="invalid literal") as caught:
        agent_class(named(Buggy))("MlpPolicy", "CartPole-v1")
    assert not isinstance(caught.value, InputError)


def test_a_file_names_no_folder_to_write_in(named, tmp_path):
    agent = agent_class(named(Curious))("MlpPolicy", "CartPole-v1", tensorboard_log=str(tmp_path))
    state = agent.model_state()
    state["settings"]["tensorboard_log"] = state["attributes"]["tensorboard_log"] = str(tmp_path)
    write_archive(file := io.BytesIO(), state)
    assert vepm_agents.load(file).tensorboard_log is None


def test_a_file_cannot_reach_into_a_class_that_the_agent_refers_to():
    state = agent_class("dqn")("MlpPolicy", "CartPole-v1").model_state()
    state["attributes"]["policy_class"] = {"kind": "object", "type": "ABCMeta", "attributes": {}}
    write_archive(file := io.BytesIO(), state)
    with pytest.raises(InputError, match="no place for policy_class"):
        vepm_agents.load(file)


class Diarist(sb3.DQN):
    def __init__(self, *args, diary, profile="fast", **kwargs):
        super().__init__(*args, **kwargs)
        self.book, self.mode, self.late = diary["file"], profile, None
        self.write("built ")

    def write(self, text):
        Path(self.book).write_text(Path(self.book).read_text() + text)

    def train(self, *args, **kwargs):
        self.late = self.late or f"{self.book}.txt"
        self.write("trained ")
        Path(self.late).touch()


def test_a_loaded_subclass_reads_a_stored_path_and_never_writes_to_it(named, tmp_path):
    (book := tmp_path / "book").write_text("mine ")
    settings = OFF | {"diary": {"file": str(book)}, "profile": "slow"}
    agent = agent_class(named(Diarist))("MlpPolicy", "CartPole-v1", **settings).learn(12)
    (tmp_path / "book.txt").unlink()
    loaded = saved_and_loaded(agent, env="CartPole-v1").learn(12)
    assert (list(tmp_path.iterdir()), book.read_text()) == ([book], "mine built trained ")
    assert Path(loaded.book).read_text().startswith("mine built ")
    assert (loaded.mode, loaded.settings) == ("slow", agent.settings)
    assert saved_and_loaded(loaded, diary=settings["diary"]).book == str(book)


def test_a_subclass_may_read_what_is_too_large_to_copy(named, tmp_path, monkeypatch):
    monkeypatch.setattr("vepm_agents.storage.paths.MAX_COPIED_BYTES", 1)

    class Reader(sb3.DQN):
        def __init__(self, *args, data_file, **kwargs):
            super().__init__(*args, **kwargs)
            self.data = Path(data_file).read_text()

    (data := tmp_path / "data").write_text("large")
    agent = agent_class(named(Reader))("MlpPolicy", "CartPole-v1", data_file=str(data)).learn(4)
    with pytest.raises(InputError, match=r"data_file .* pass it again"):
        saved_and_loaded(agent)
    assert saved_and_loaded(agent, data_file=str(data), gamma=0.5).data == "large"


def test_an_override_reaches_what_the_constructor_derives_from_it(named):
    class Deriving(Curious):
        def __init__(self, *args, top=1, **kwargs):
            super().__init__(*args, **kwargs)
            self.bins = np.linspace(0, top, 3)
            self.scaler = types.SimpleNamespace(top=top, seen=0)

    agent = agent_class(named(Deriving))("MlpPolicy", "CartPole-v1", **OFF).learn(12)
    agent.scaler.seen = 7
    loaded = saved_and_loaded(agent, top=4)
    assert (loaded.bins.tolist(), vars(loaded.scaler)) == ([0, 2, 4], {"top": 4, "seen": 7})
    assert (loaded.visits, loaded.head.weight) == (agent.visits, agent.head.weight)

    sac = agent_class("sac")("MlpPolicy", "Pendulum-v1", ent_coef=0.25, **OFF | NET).learn(12)
    assert saved_and_loaded(sac, ent_coef=0.5).ent_coef_tensor == 0.5


def test_an_assignment_that_a_subclass_would_ignore_is_refused(named):
    agent = agent_class(named(Curious))("MlpPolicy", "CartPole-v1", **OFF)
    for name, value in {"buffer_size": 9, "net_arch": [3], "gamma": 2}.items():
        with pytest.raises(InputError, match=name):
            setattr(agent, name, value)


def test_a_hindsight_replay_is_saved_without_pickle(tmp_path):
    def make():
        env, settings = BitFlippingEnv(3), OFF | {"replay_buffer_class": "HerReplayBuffer"}
        return agent_class("dqn")("MlpPolicy", env, seed=0, **settings)

    agent, other = make().learn(16), make()
    agent.save_replay_buffer(tmp_path / "replay")
    other.load_replay_buffer(tmp_path / "replay", truncate_last_traj=False)
    for name in ("observations", "ep_start", "ep_length"):
        np.testing.assert_equal(*(getattr(x.replay_buffer, name) for x in (agent, other)))
    assert saved_and_loaded(other.learn(8)).num_timesteps == 8


@pytest.mark.parametrize("name", ["ARS", "MaskablePPO", "TQC", "TRPO"])
def test_the_rest_of_sb3_contrib_trains_and_is_stored(name):
    pytest.importorskip("sb3_contrib")
    from sb3_contrib.common.envs import InvalidActionEnvDiscrete

    kind = agent_class(f"sb3_contrib:{name}")
    small = OFF | NET | {"n_steps": 4, "n_delta": 1, "n_epochs": 1}
    settings = {k: v for k, v in small.items() if k in settings_class(kind.algorithm).model_fields}
    env = gym.make("Pendulum-v1", max_episode_steps=5)
    env = InvalidActionEnvDiscrete(5, ep_length=5) if kind.takes_action_masks else env
    agent = kind("MlpPolicy", env, seed=0, **settings).learn(16)
    loaded, obs = saved_and_loaded(agent), env.reset()[0]
    assert np.array_equal(*(x.predict(obs, deterministic=True)[0] for x in (agent, loaded)))
    if name == "MaskablePPO":
        assert loaded.predict(obs, action_masks=np.arange(5) == 3)[0] == 3
