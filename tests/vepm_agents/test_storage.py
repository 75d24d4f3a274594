import io
import json
import pickle
import random
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import ConvertCallback

import vepm_agents
from vepm_agents import TreeSearchAgent
from vepm_agents.algorithms import agent_class
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import read_archive, write_archive
from vepm_agents.tree_search.networks import TreeSearchPolicy

SMALL = {
    "tree_search": {"learning_starts": 32, "buffer_size": 80, "steps_per_update": 8},
    "dqn": {
        "learning_starts": 32,
        "buffer_size": 80,
        "train_freq": 1,
        "n_steps": 2,
        "target_update_interval": 24,
    },
    "ppo": {"n_steps": 5, "batch_size": 10, "n_epochs": 2},
}
every_algorithm = pytest.mark.parametrize("algorithm", SMALL)


def make(algorithm, seed=0, **changes):
    env = make_same_step_envs("vepm/2RDO-8x8-Hazards-v0", 4, max_episode_steps=11)
    settings = SMALL[algorithm] | {"final_learning_rate_fraction": 0.1} | changes
    return agent_class(algorithm)("MlpPolicy", env, seed=seed, **settings)


def rewrite(path, change):
    """Apply `change(name, content)` to every entry of the zip."""
    with zipfile.ZipFile(path) as archive:
        entries = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)


@every_algorithm
def test_a_loaded_agent_acts_alike_and_can_go_on_learning(algorithm, tmp_path, same_weights):
    agent = make(algorithm, learning_rate=np.float64(1e-3)).learn(100)
    agent.save(tmp_path / "new folder" / "model")
    loaded = vepm_agents.load(tmp_path / "new folder" / "model")
    assert (type(loaded), loaded.settings, loaded.num_timesteps) == (
        type(agent),
        agent.settings,
        100,
    )
    assert (loaded.observation_space, loaded.action_space) == (
        agent.observation_space,
        agent.action_space,
    )
    assert same_weights(agent, loaded)
    obs = agent.env.reset()
    assert np.array_equal(*(a.predict(obs, deterministic=True)[0] for a in (agent, loaded)))

    env = make_same_step_envs("vepm/2RDO-8x8-RedBoxes-v0", 2)
    further = type(agent).load(tmp_path / "new folder" / "model.zip", env)
    assert not same_weights(agent, further.learn(60, reset_num_timesteps=False))


@every_algorithm
@pytest.mark.parametrize("seed", range(3))
def test_stopping_anywhere_and_resuming_gives_the_same_weights(algorithm, seed, same_weights):
    stop = 20 * int(np.random.default_rng(seed).integers(1, 10))
    checkpoint, callback = io.BytesIO(), ConvertCallback(None)
    straight = make(algorithm, seed)
    callback._on_rollout_start = lambda: (
        straight.num_timesteps == stop and write_archive(checkpoint, straight.training_state())
    )
    straight.learn(200, callback)

    resumed = make(algorithm, seed)
    resumed.set_training_state(read_archive(checkpoint))
    assert not same_weights(straight, resumed)
    assert same_weights(straight, resumed.learn(200 - stop, reset_num_timesteps=False))
    assert list(resumed.ep_info_buffer) == list(straight.ep_info_buffer)


@every_algorithm
def test_loading_leaves_the_global_generators_alone(algorithm, tmp_path):
    make(algorithm).save(tmp_path / "model")
    draws = []
    for load in (False, True):
        np.random.seed(5)  # noqa: NPY002
        torch.manual_seed(5)
        random.seed(5)
        if load:
            vepm_agents.load(tmp_path / "model")
        draws.append((np.random.rand(), random.random(), torch.rand(1).item()))  # noqa: NPY002
    assert draws[0] == draws[1]


def test_a_pickle_in_the_file_is_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    payload = io.BytesIO()
    np.save(payload, np.array([Touch()]), allow_pickle=True)
    for content in (payload.getvalue(), pickle.dumps(Touch())):
        make("tree_search").save(tmp_path / "model.zip")
        rewrite(
            tmp_path / "model.zip", lambda name, old, new=content: new if name == "0.npy" else old
        )
        with pytest.raises(ValueError, match="damaged"):
            vepm_agents.load(tmp_path / "model.zip")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*upgrade"),
        ({"format_version": "new"}, "model.zip is damaged"),
        ({"settings": {"from_the_future": 1}}, "model.zip: unknown hyperparameter"),
        ({"counters": {}}, "model.zip is damaged"),
        ({"spaces": None}, "model.zip is damaged"),
        ({"weights": {"w": {"__array__": "gone.npy"}}}, "model.zip is damaged"),
        ({"weights": {"w": {"__array__": "gone.npy"}}, "format_version": 99}, "upgrade"),
        ({"algorithm": "os:system"}, "not a subclass of BaseAlgorithm"),
        ({"algorithm": "this:Agent"}, "does not import unasked"),
        ({"algorithm": "soc"}, "unknown algorithm"),
        ({"policy": "os.system"}, "unknown policy"),
    ],
)
def test_a_file_that_names_something_unknown_is_refused(tmp_path, change, message):
    make("tree_search").save(path := tmp_path / "model.zip")
    rewrite(
        path, lambda name, old: json.dumps(json.loads(old) | change) if name == "vepm.json" else old
    )
    with pytest.raises(ValueError, match=message):
        vepm_agents.load(path)


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path, tree = tmp_path / "file.zip", {"a": [np.arange(50.0), {"b": np.float32(2)}], "c": None}
    write_archive(path, tree)
    whole = path.read_bytes()
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            try:
                np.testing.assert_equal(read_archive(path), tree)
            except ValueError as error:
                assert "file.zip is damaged" in str(error)  # noqa: PT017


def random_tree(rng, depth=0):
    kind = rng.integers(5) if 0 < depth < 3 else 4 * (depth == 0)
    if kind == 4:
        return {f"k{i}/é": random_tree(rng, depth + 1) for i in range(rng.integers(5))}
    if kind == 3:
        return [random_tree(rng, depth + 1) for _ in range(rng.integers(4))]
    if kind == 2:
        return [None, True, 2**127, -0.0, 5e-324, np.inf, "", "é\n"][rng.integers(8)]
    dtype = np.dtype(rng.choice(["?", "u1", "i2", ">i4", "u8", "f2", "f4", "f8"]))
    shape = rng.integers(4, size=rng.integers(4))
    array = np.frombuffer(rng.bytes(dtype.itemsize * shape.prod()), dtype).reshape(shape)
    return array.T if kind else array


def exactly(tree):
    if isinstance(tree, np.ndarray):
        return tree.dtype, tree.shape, tree.tobytes()
    if isinstance(tree, dict):
        return [(key, exactly(value)) for key, value in tree.items()]
    return list(map(exactly, tree)) if isinstance(tree, list) else repr(tree)


def test_any_tree_comes_back_bit_for_bit():
    for rng in map(np.random.default_rng, range(100)):
        file, tree = io.BytesIO(), random_tree(rng)
        write_archive(file, tree)
        assert exactly(read_archive(file)) == exactly(tree)


def test_the_wrong_class_or_env_is_refused(tmp_path):
    make("dqn").save(tmp_path / "dqn")
    with pytest.raises(ValueError, match="holds dqn"):
        TreeSearchAgent.load(tmp_path / "dqn")
    with pytest.raises(ValueError, match="Observation spaces do not match"):
        vepm_agents.load(tmp_path / "dqn", make_same_step_envs("vepm/2RDO-16x16-RedBalls-v0", 1))


def test_a_custom_policy_class_is_passed_again_and_never_stored(tmp_path):
    class Custom(TreeSearchPolicy):
        pass

    TreeSearchAgent(Custom, "CartPole-v1", n_envs=1).save(tmp_path / "model")
    with pytest.raises(ValueError, match="policy="):
        vepm_agents.load(tmp_path / "model")
    loaded = vepm_agents.load(tmp_path / "model", policy=Custom, search_budget=3)
    assert (type(loaded.policy), loaded.search_budget) == (Custom, 3)


def test_a_numpy_learning_rate_loads_in_a_new_process(tmp_path):
    make("tree_search", learning_rate=np.float64(0.125)).save(tmp_path / "model")
    code = "import sys, vepm_agents; print(vepm_agents.load(sys.argv[1]).learning_rate)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "model"]).strip()
        == b"0.125"
    )


def test_dqns_replay_is_saved_without_pickle(tmp_path):
    agent, other = make("dqn").learn(60), make("dqn")
    agent.save_replay_buffer(tmp_path / "replay.pkl")
    other.load_replay_buffer(tmp_path / "replay.pkl")
    assert zipfile.is_zipfile(tmp_path / "replay.pkl")
    assert np.array_equal(agent.replay_buffer.observations, other.replay_buffer.observations)
