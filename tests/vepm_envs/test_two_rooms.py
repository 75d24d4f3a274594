"""Two Rooms against Minigrid itself, and its obstacles against their definition."""

import gymnasium as gym
import numpy as np
import pytest
from minigrid import wrappers as minigrid_wrappers
from minigrid.core.constants import COLOR_TO_IDX, OBJECT_TO_IDX
from minigrid.core.grid import Grid
from minigrid.core.world_object import Goal
from minigrid.envs import EmptyEnv
from minigrid.minigrid_env import MiniGridEnv
from numpy.testing import assert_equal
from scipy import stats

from vepm_envs.wrappers import vector


class PlainRooms(EmptyEnv):
    def _gen_grid(self, width, height):
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        self.grid.horz_wall(0, height // 2)
        self.put_obj(Goal(), width - 2, height // 2 - 1)
        self.agent_pos, self.agent_dir = (1, 1), 0


def make(variant, size=8, **arguments):
    return gym.make(f"vepm/2RDO-{size}x{size}-{variant}-v0", **arguments)


@pytest.mark.parametrize(("size", "shortest"), [(8, 8), (16, 20)])
def test_the_agent_moves_and_encodes_as_in_minigrid(size, shortest):
    ours = make("NoObstacles", size, render_mode="rgb_array", max_episode_steps=-1)
    theirs = PlainRooms(size, render_mode="rgb_array", highlight=False)
    theirs = minigrid_wrappers.FullyObsWrapper(theirs)
    path = [2] * (size - 3) + [1] + [2] * (size // 2 - 2)
    assert len(path) == shortest == ours.unwrapped.optimal_steps
    rng = np.random.default_rng(0)
    for actions in *rng.choice([0, 1, 2, 2, 2], (4, 120)), path:
        assert_equal(ours.reset()[0], theirs.reset()[0]["image"])
        for action in actions:
            observation, reward, terminated, _, info = ours.step(action)
            expected, _, arrived, *_ = theirs.step(action)
            assert_equal(observation, expected["image"])
            assert (reward, terminated, info["is_success"]) == (arrived, arrived, arrived)
            if terminated:
                break
        assert_equal(ours.render(), theirs.render())
    assert terminated


@pytest.mark.parametrize("color", COLOR_TO_IDX)
@pytest.mark.parametrize(("plural", "kind"), [("Balls", "ball"), ("Boxes", "box")])
@pytest.mark.parametrize(("size", "count"), [(8, 4), (16, 28)])
def test_obstacles_are_what_the_id_says(color, plural, kind, size, count):
    env = make(color.title() + plural, size)
    assert env.observation_space == make("NoObstacles", size).observation_space
    env.reset(seed=0)
    for _ in range(20):
        found = (env.step(0)[0] == (OBJECT_TO_IDX[kind], COLOR_TO_IDX[color], 0)).all(axis=2)
        assert found.sum() == found[1:-1, size // 2 + 1 : -1].sum() == count


def test_mixed_balls_and_placement_are_uniform():
    observations, _ = gym.make_vec("vepm/2RDO-8x8-MixedBalls-v0", 2000).reset(seed=0)
    balls = observations[..., 0] == OBJECT_TO_IDX["ball"]
    colors = observations[..., 1][balls].reshape(-1, 4)
    assert (colors == colors[:, :1]).all()
    drawn, counts = np.unique(colors[:, 0], return_counts=True)
    assert set(drawn) == {COLOR_TO_IDX[name] for name in ("blue", "green", "purple", "yellow")}
    assert stats.chisquare(counts).pvalue > 1e-3
    assert stats.chisquare(balls.sum(axis=0)[1:7, 5:7].ravel()).pvalue > 1e-3


def test_obstacles_move_in_turn_onto_free_cells():
    def moves(cell, taken):
        x, y = divmod(cell, 8)
        for i, j in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
            yield 8 * i + j if 1 <= i <= 6 and 5 <= j <= 6 and 8 * i + j != taken else cell

    expected = [sorted((first, second)) for first in moves(21, 29) for second in moves(29, first)]
    envs = gym.make_vec("vepm/2RDO-8x8-BlueBalls-v0", 2000, n_obstacles=2)
    envs = vector.FactoredObservation(envs, ["obstacle_0", "obstacle_1"])
    envs.reset(seed=0, options={"features": {"obstacle_0": 21, "obstacle_1": 29}})
    found, counts = np.unique(envs.step(np.zeros(2000, int))[0], axis=0, return_counts=True)
    possible, ways = np.unique(expected, axis=0, return_counts=True)
    assert_equal(found, possible)
    assert stats.chisquare(counts, ways / 16 * 2000).pvalue > 1e-3


def test_full_rooms_keep_every_object_in_place():
    env = make("Hazards", n_obstacles=12, n_hazards=16)
    assert_equal(env.reset(seed=0)[0][..., 0], env.step(0)[0][..., 0])


def test_walking_into_a_hazard_ends_the_episode():
    envs = gym.make_vec("vepm/2RDO-8x8-Hazards-v0", 200, autoreset_mode="SameStep", colors=["red"])
    assert envs.optimal_steps is None
    observations, crashes = envs.reset(seed=0)[0], 0
    for actions in np.random.default_rng(0).choice([0, 1, 2, 2], (60, 200)):
        top = observations[:, :, :4]
        assert ((top == (6, 2, 0)).all(axis=3).sum(axis=(1, 2)) == 2).all()
        env, x, y = np.nonzero(top[..., 0] == 10)
        dx, dy = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])[top[env, x, y, 2]].T
        entered = np.where(actions == 2, observations[env, x + dx, y + dy, 0], 0)
        observations, rewards, terminated, *_ = envs.step(actions)
        assert_equal(terminated, (entered == 6) | (entered == 8))
        assert_equal(rewards, entered == 8)
        crashes += (entered == 6).sum()
    assert crashes > 50


def test_it_is_a_minigrid_env_that_shows_what_fully_obs_shows():
    ours = make("Hazards")
    wrapped = minigrid_wrappers.FullyObsWrapper(make("Hazards", minigrid_obs=True))
    assert isinstance(ours.unwrapped, MiniGridEnv)
    assert_equal(ours.reset(seed=0)[0], wrapped.reset(seed=0)[0]["image"])
    for action in 1, 2, 0, 2, 2:
        assert_equal(ours.step(action)[0], wrapped.step(action)[0]["image"])
    assert ours.unwrapped.steps_remaining == 45


@pytest.mark.parametrize(
    "name",
    [
        "ActionBonus",
        "DictObservationSpaceWrapper",
        "FlatObsWrapper",
        "ImgObsWrapper",
        "MoveActionWrapper",
        "OneHotPartialObsWrapper",
        "PositionBonus",
        "RGBImgObsWrapper",
        "RGBImgPartialObsWrapper",
        "SymbolicObsWrapper",
        "ViewSizeWrapper",
    ],
)
def test_minigrids_wrappers_see_what_they_see_in_a_plain_room(name):
    wrapper = getattr(minigrid_wrappers, name)
    ours = wrapper(make("NoObstacles", minigrid_obs=True))
    theirs = wrapper(PlainRooms(8, highlight=False))
    assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    for action in 2, 1, 2, 0, 0, 2:
        assert_equal(ours.step(action)[:4], theirs.step(action)[:4])


def test_writing_the_agents_position_moves_it_or_is_refused():
    env = make("BlueBalls").unwrapped
    env.reset(seed=0)
    env.agent_pos, env.agent_dir = (6, 2), 1
    for position, cause in ((0, 1), "wall"), ((1, 5), "agent_y"):
        with pytest.raises(ValueError, match=cause):
            env.agent_pos = position
    assert env.step(2)[1] == 1
