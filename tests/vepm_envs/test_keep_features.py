import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_array_equal

import vepm_envs
from vepm_envs.entries import observed_names
from vepm_envs.errors import InputError
from vepm_envs.wrappers import keep_features

CASES = [
    ("CartPole-v1", ["feature_3", "[2]"], None, lambda obs, env: obs[[3, 2]]),
    ("Pendulum-v1", ["speed"], ["cos", "sin", "speed"], lambda obs, env: obs[2:]),
    ("Blackjack-v1", ["feature_0", "feature_2"], None, lambda obs, env: obs[::2]),
    ("FrozenLake-v1", ["state"], None, lambda obs, env: [obs]),
    ("vepm/Catch-v0", ["[0, 2]"], ["[0, 1]", "[0, 2]"], lambda obs, env: obs[0, 2]),
    ("vepm/Catch-v0", ["ball_row"], None, lambda obs, env: env.unwrapped.state[1:2]),
    (
        "MiniGrid-Empty-5x5-v0",
        ["direction", "image[3, 5]", "image[2, 6, 0]"],
        None,
        lambda obs, env: [obs["direction"], *obs["image"][3, 5], obs["image"][2, 6, 0]],
    ),
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("env_id", "features", "among", "expected"), CASES)
def test_only_the_named_features_are_observed(env_id, features, among, expected):
    env, plain = keep_features(env_id, features, among), gym.make(env_id)
    check_env(gym.make(env.spec), skip_render_check=True)
    assert_array_equal(env.reset(seed=3)[0], expected(plain.reset(seed=3)[0], plain))
    action = env.action_space.sample()
    assert_array_equal(env.step(action)[0], expected(plain.step(action)[0], plain))


@pytest.mark.parametrize(("env_id", "features", "among"), [case[:3] for case in CASES[:-2]])
def test_a_vector_env_shows_what_single_ones_do(env_id, features, among):
    def copies(make):
        return gym.vector.SyncVectorEnv([make] * 2, autoreset_mode="SameStep")

    def make():
        return gym.make(env_id, max_episode_steps=2)

    outer = keep_features(copies(make), features, among)
    inner = copies(lambda: keep_features(make(), features, among))
    assert_array_equal(outer.reset(seed=0)[0], inner.reset(seed=0)[0])
    for _ in range(4):
        actions = inner.action_space.sample()
        (got, *_, info), (wanted, *_, wanted_info) = outer.step(actions), inner.step(actions)
        assert_array_equal(got, wanted)
        for i in np.flatnonzero(wanted_info.get("_final_obs", [])):
            assert_array_equal(info["final_obs"][i], wanted_info["final_obs"][i])


def test_unnamed_features_of_another_observation_are_not_taken_for_cells():
    with pytest.raises(InputError, match="cannot be matched by position with the 2"):
        keep_features("vepm/Catch-v0", ["feature_1"], ["feature_0", "feature_1"])


def test_kept_features_keep_their_names():
    assert observed_names(keep_features("CartPole-v1", ["feature_3"])) == ["feature_3"]
    assert vepm_envs.features(keep_features("Blackjack-v1", ["feature_1"])) == {"feature_1": 11}


@pytest.mark.parametrize(
    ("features", "among", "message"),
    [
        ([], None, "no feature was kept"),
        (["feature_4"], None, "unknown feature 'feature_4'"),
        (["angle"], ["angle", "speed"], "its 4 cannot be matched by position with the 2"),
    ],
)
def test_features_that_the_env_lacks_are_refused(features, among, message):
    with pytest.raises(InputError, match=message):
        keep_features("CartPole-v1", features, among)
