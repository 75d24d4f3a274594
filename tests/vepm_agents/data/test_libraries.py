import json

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer

from vepm_agents import InputError, Transitions

SHARED = {"optimize_memory_usage": True, "handle_timeout_termination": False}


def fill(n_steps, as_dict=False, **options):
    """Env i counts 100 i, 100 i + 1, ... and starts again after 4 + i steps. Env 0 terminates, and
    env 1 is cut short. The reward numbers the steps."""
    space, starts = gym.spaces.Box(0, 200, (1,)), np.array([[0.0], [100.0]])
    kind, shown = (DictReplayBuffer, lambda x: {"x": x}) if as_dict else (ReplayBuffer, np.array)
    space = gym.spaces.Dict(x=space) if as_dict else space
    buffer, obs = kind(40, space, gym.spaces.Discrete(3), "cpu", n_envs=2, **options), starts
    for step in range(n_steps):
        dones = (obs + 1 - starts)[:, 0] == [4, 5]
        infos = [{}, {"TimeLimit.truncated": dones[1]}]
        buffer.add(shown(obs), shown(obs + 1), np.full(2, step % 3), np.full(2, step), dones, infos)
        obs = np.where(dones[:, None], starts, obs + 1)
    return buffer


@pytest.mark.parametrize(
    ("n_steps", "options", "first"),
    [(13, {}, 0), (33, {}, 13), (33, {"as_dict": True}, 13), (13, SHARED, 0), (33, SHARED, 14)],
)
def test_a_replay_buffer_gives_its_true_steps_oldest_first(n_steps, options, first):
    log = Transitions.from_replay_buffer(fill(n_steps, **options))
    assert log.rewards.tolist() == [*range(first, n_steps)] * 2
    assert_array_equal(log.actions, log.rewards % 3)
    assert_array_equal(log.next_obs[log.has_next], log.obs[log.has_next] + 1)
    is_known = log.endings_known | (first == 0) | (log.episodes > 0)
    assert_array_equal(log.terminations, (log.obs[:, 0] == 3) & is_known)
    assert log.endings_known == (options != SHARED)
    starts = (log.obs[:, 0] % 100 == 0) | (log.rewards == first)
    assert_array_equal(np.diff(log.episodes, prepend=-1), starts)


def test_an_empty_buffer_is_refused():
    with pytest.raises(InputError, match="empty"):
        Transitions.from_replay_buffer(fill(0))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("env_id", ["CartPole-v1", "Blackjack-v1"])
def test_a_minari_dataset_gives_the_steps_that_were_recorded(tmp_path, monkeypatch, env_id):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env, steps, episodes = gym.make(env_id), [], []
    for seed in range(3):
        seen, rewards, done = [env.reset(seed=seed)[0]], [], False
        while not done:
            obs, reward, done, *_ = env.step(1)
            steps.append([*seen[-1], reward, *obs, done, seed])
            seen, rewards = [*seen, obs], [*rewards, reward]
        n = len(rewards)
        episode = minari.data_collector.EpisodeBuffer(
            observations=tuple(np.array(seen).T) if isinstance(obs, tuple) else np.array(seen),
            actions=[1] * n,
            rewards=rewards,
            terminations=[False] * (n - 1) + [True],
            truncations=[False] * n,
        )
        episodes.append(episode)
    dataset = minari.create_dataset_from_buffers(
        "test/steps-v0", episodes, env, data_format="arrow"
    )
    for source in (dataset, "test/steps-v0"):
        log = Transitions.from_minari(source)
        columns = [log.obs, log.rewards, log.next_obs, log.terminations, log.episodes]
        assert_array_equal(np.column_stack(columns), steps)

    file = tmp_path / "test/steps-v0/data/metadata.json"
    metadata = json.loads(file.read_text())
    del metadata["action_space"]
    file.write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="would run its env's code"):
        Transitions.from_minari("test/steps-v0")
    with pytest.raises(InputError, match="minari download"):
        Transitions.from_minari("test/absent-v0")
