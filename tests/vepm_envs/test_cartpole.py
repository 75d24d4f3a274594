"""CartPole against Gymnasium's."""

import gymnasium as gym
import numpy as np
import pytest

NAMES = ("x", "x_velocity", "angle", "angular_velocity")


@pytest.mark.parametrize("skill", [0, 0.8, 1])
def test_it_tracks_cartpole_v1(skill):
    ours, theirs = gym.make("vepm/CartPole-v0"), gym.make("CartPole-v1").unwrapped
    rng = np.random.default_rng(0)
    for seed in range(5):
        theirs.reset(seed=seed)
        ours.reset(options={"features": dict(zip(NAMES, theirs.state, strict=True))})
        # The pole is unstable, so rounding differences grow: compare the first 150 steps.
        for _ in range(150):
            helpful = int(theirs.state[2] + 0.3 * theirs.state[3] > 0)
            action = helpful if rng.random() < skill else int(rng.integers(2))
            observation, reward, terminated, _, info = ours.step(action)
            assert terminated == theirs.step(action)[2] != info["is_success"]
            x, velocity, angle, spin = theirs.state
            expected = [x, velocity, spin, np.sin(angle), np.cos(angle), np.cos(angle)]
            assert [*observation, reward] == pytest.approx(expected, abs=1e-6)
            if terminated:
                break


def test_without_force_a_balanced_cart_coasts_off_the_track():
    env = gym.make("vepm/CartPole-v0")
    env.reset(options={"features": dict(zip(NAMES, (2.31, 1, 0, 0), strict=True))})
    steps = [env.step(2) for _ in range(5)]
    assert [step[2] for step in steps] == [False] * 4 + [True]
    assert steps[-1][0] == pytest.approx([2.41, 1, 0, 0, 1])


def test_it_starts_as_cartpole_v1_does():
    starts = gym.make_vec("vepm/CartPole-v0", 500).reset(seed=0)[0][:, :4]
    assert starts.min(axis=0) == pytest.approx([-0.05] * 4, abs=2e-3)
    assert starts.max(axis=0) == pytest.approx([0.05] * 4, abs=2e-3)
