import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.env_util import make_vec_env

from vepm_agents.same_step import make_same_step_envs
from vepm_agents.vec_env import SB3VecEnv

WORLD = "vepm/2RDO-8x8-Hazards-v0"


@pytest.mark.parametrize("env_id", [WORLD, "CartPole-v1"])
def test_the_adapter_steps_as_stable_baselines3s_own_vec_env_does(env_id):
    ours, theirs = (
        SB3VecEnv(make_same_step_envs(env_id, 5)),
        make_vec_env(lambda: gym.make(env_id), 5),
    )
    theirs._seeds = list(ours.seed(3))
    assert np.array_equal(ours.reset(), theirs.reset())
    endings = set()
    for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(300, 5)):
        *arrays, infos = ours.step(actions)
        *expected_arrays, expected_infos = theirs.step(actions)
        assert all(map(np.array_equal, arrays, expected_arrays, strict=False))
        for i in np.flatnonzero(arrays[2]):
            del expected_infos[i]["episode"]["t"]
            np.testing.assert_equal(infos[i], expected_infos[i])
            endings.add(infos[i]["TimeLimit.truncated"])
    assert endings == ({True, False} if env_id == WORLD else {False})


def test_neighbouring_seeds_share_no_episodes():
    envs = SB3VecEnv(make_same_step_envs(WORLD, 64))
    assert not set(envs.seed(0)) & set(envs.seed(1))


def test_a_vector_env_that_resets_on_the_next_step_is_refused():
    with pytest.raises(ValueError, match="same step"):
        SB3VecEnv(gym.make_vec(WORLD, 2))
