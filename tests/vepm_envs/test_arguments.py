"""Keyword arguments and pinned features do what they say, or are refused by name."""

from typing import TYPE_CHECKING

import gymnasium as gym
import numpy as np
import pytest

import vepm_envs
from vepm_envs.state import get_state, set_state
from vepm_envs.worlds.catch import Catch
from vepm_envs.wrappers import FactoredObservation, TaskSequence, vector

if TYPE_CHECKING:
    from numbers import Integral

SQUIRREL, ROOMS = "vepm/SquirrelWorld-Det-v0", "vepm/2RDO-8x8-BlueBalls-v0"


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("env_id", "arguments", "message"),
    [
        (ROOMS, {"n_obstacles": 13}, "n_obstacles must be an integer from 0 to 12, not 13"),
        (ROOMS, {"n_obstacles": 2.5}, "n_obstacles"),
        (ROOMS, {"n_obstacle": 2}, "nearest is 'n_obstacles'"),
        (ROOMS, {"n_hazards": 17}, "n_hazards"),
        (ROOMS, {"size": 4}, "size"),
        (ROOMS, {"colors": ["gray"]}, "unknown color 'gray'; the nearest is 'grey'"),
        (ROOMS, {"colors": "red"}, "colors must be a list"),
        (ROOMS, {"colors": []}, "colors must not be empty"),
        (ROOMS, {"obstacle_types": ["key"]}, "unknown obstacle type 'key'"),
        (ROOMS, {"random_goal": "no"}, "random_goal"),
        (ROOMS, {"goal": (3, 4)}, "goal's y"),
        (ROOMS, {"goal": (1, 1)}, "where the agent starts"),
        (ROOMS, {"goal": (2, 2), "random_goal": True}, "random_goal"),
        (SQUIRREL, {"bushes": [16]}, "bushes"),
        (SQUIRREL, {"width": 8}, "bushes"),
        (SQUIRREL, {"slip": 1.5}, "slip"),
        (SQUIRREL, {"hawk_turn": float("nan")}, "hawk_turn"),
        (SQUIRREL, {"hawk_speed": -1}, "hawk_speed"),
        ("vepm/Catch-v0", {"rows": 1}, "rows"),
        (ROOMS, {"size": 10**5}, "size must be an integer from 5 to 256"),
        (SQUIRREL, {"width": 10**10}, "width"),
        (SQUIRREL, {"hawk_speed": 10**15}, "hawk_speed"),
        ("vepm/Catch-v0", {"rows": 10**10}, "rows"),
        ("vepm/Catch-v0", {"columns": 10**10}, "columns"),
        ("vepm/CartPole-v0", {"gravity": 1}, "gravity"),
    ],
)
def test_impossible_arguments(make, env_id, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(env_id, **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_envs": 0}, "num_envs"),
        ({"num_envs": 10**9}, "num_envs"),
        ({"num_envs": 10**5, "size": 256}, "num_envs"),
        ({"max_episode_steps": 2**64}, "max_episode_steps"),
        ({"max_episode_steps": 0}, "max_episode_steps"),
        ({"autoreset_mode": "Disabled"}, "autoreset_mode"),
        ({"render_mode": "text"}, "render_mode"),
    ],
)
def test_impossible_vector_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make_vec(ROOMS, **arguments)


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (SQUIRREL, {"feature": {}}, "nearest is 'features'"),
        (SQUIRREL, {"features": {"hawk": 1}}, "unknown feature 'hawk'"),
        (SQUIRREL, {"features": {"hawk_position": 16}}, "hawk_position"),
        (SQUIRREL, {"features": {"squirrel_position": 15}}, "on the nut"),
        (ROOMS, {"features": {"agent_x": 6, "agent_y": 3}}, "on the goal"),
        (ROOMS, {"features": {"obstacle_0": 9}}, "bottom room"),
        (ROOMS, {"features": {"obstacle_0": 5}}, "bottom room"),
        ("vepm/2RDO-8x8-Hazards-v0", {"features": {"hazard_0": 9}}, "free cells of the top"),
        ("vepm/FourRooms-v0", {"features": {"row": 4, "column": 4}}, "wall"),
        ("vepm/CartPole-v0", {"features": {"angle": 1}}, "angle"),
    ],
)
def test_impossible_starts(env_id, options, message):
    with pytest.raises(ValueError, match=message):
        gym.make(env_id).reset(options=options)


def test_pinning_leaves_the_other_features_random_and_possible():
    env = FactoredObservation(gym.make("vepm/FourRooms-v0"))
    starts = {tuple(env.reset(seed=i, options={"features": {"row": 4}})[0]) for i in range(20)}
    assert starts == {(4, 2), (4, 6)}  # The two doors in that wall.


def test_squirrel_features_and_observation():
    env = gym.make(SQUIRREL)
    features = vepm_envs.features(env)
    assert list(features.items()) == [
        ("squirrel_position", 16),
        ("hawk_position", 16),
        ("hawk_direction", 2),
        ("cloud_position", 16),
        ("wind_direction", 4),
        ("weather", 2),
    ]
    assert env.unwrapped.relevant_features == env.unwrapped.feature_presets["m4"]
    pins = dict(zip(features, (4, 9, 1, 7, 0b10, 0), strict=True))
    observation, _ = env.reset(options={"features": pins})
    assert [np.argwhere(channel).tolist() for channel in np.moveaxis(observation, 2, 0)] == [
        [[4, 4]],
        [[4, 15]],
        [[4, column] for column in (1, 2, 6, 7, 11, 12)],
        [],
        [[2, 9]],
        [[0, 7], [1, 7]],
        [[1, column] for column in range(16)],
        [],
    ]


def test_a_time_limit_truncates_and_can_be_lifted():
    for limit, expected in ({}, [99]), ({"max_episode_steps": -1}, []):
        envs = gym.make_vec("vepm/Catch-v0", **limit)
        envs.reset(seed=0)
        _, _, terminated, truncated, _ = zip(*(envs.step([2]) for _ in range(150)), strict=True)
        assert not np.any(terminated)
        assert np.flatnonzero(truncated).tolist() == expected


@pytest.mark.parametrize(
    ("env_id", "impossible", "message"),
    [
        ("vepm/CartPole-v0", np.zeros(4), r"shape \(6,\)"),
        ("vepm/CartPole-v0", np.zeros(6), "cosine"),
        ("vepm/Catch-v0", np.zeros(3), "must be int64"),
        ("vepm/Catch-v0", [0, 10, 0], "ball_row"),
        (ROOMS, [1, 1, 0, 6, 3, 2, 0, 13, 13, 13, 13], "distinct"),
    ],
)
def test_a_state_can_be_put_back_but_a_bad_one_never_reaches_the_rules(env_id, impossible, message):
    env, envs = gym.make(env_id).unwrapped, gym.make_vec(env_id)
    env.reset(seed=0)
    saved = env.state
    env.step(1)
    assert env.state.tolist() != saved.tolist()
    env.state = saved
    with pytest.raises(ValueError, match=message):
        env.state = impossible
    assert env.state.tolist() == saved.tolist()
    for states in env.state, envs.states:
        with pytest.raises(ValueError, match="read-only"):
            states[0] = 10**9
    with pytest.raises(AttributeError):
        envs.states = np.zeros(1)


def test_annotations_that_only_a_type_checker_can_read_do_no_harm():
    class Narrow(Catch):
        def __init__(self, rows: Integral = 4):
            super().__init__(rows, 1)

    assert Narrow.from_arguments({"rows": 3}).features["ball_row"] == 3


@pytest.mark.parametrize(
    "junk", ["x", 1.5, [[1], [1, 2]], np.ones(3), np.array(1.0), -(10**400)], ids=range(6)
)
def test_junk_is_an_input_error_wherever_it_goes(junk):
    env, envs = gym.make(ROOMS).unwrapped, gym.make_vec(ROOMS, 2)
    envs.reset()
    for attempt in [
        lambda: gym.make("vepm/FourRooms-v0", slip=junk),
        lambda: gym.make(ROOMS, colors=[junk]),
        lambda: gym.make(SQUIRREL, bushes=junk),
        lambda: gym.make_vec(ROOMS, max_episode_steps=junk),
        lambda: env.reset(seed=junk),
        lambda: envs.reset(seed=junk),
        lambda: env.reset(options=junk),
        lambda: envs.step(junk),
        lambda: setattr(env, "state", junk),
        lambda: setattr(env, "agent_pos", junk),
        lambda: set_state(envs, junk),
        lambda: set_state(envs, get_state(envs) | {"clocks": junk}),
        lambda: TaskSequence(env, [{}], junk),
        lambda: FactoredObservation(envs),
        lambda: vector.FactoredObservation(env),
        lambda: vepm_envs.features(junk),
        lambda: vepm_envs.model(junk),
    ]:
        with pytest.raises(vepm_envs.InputError):
            attempt()
