"""The wrappers, in their single and vector forms, and storing them mid-episode."""

import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_equal
from scipy import stats

import vepm_envs
from vepm_envs import wrappers
from vepm_envs.state import get_state, set_state
from vepm_envs.wrappers import vector
from vepm_envs.wrappers.schedule import task_at

SQUIRREL, ROOMS = "vepm/SquirrelWorld-Stoch-v0", "vepm/2RDO-8x8-BlueBalls-v0"
TASKS = [{"goal": [2, 1]}, {"goal": [1, 3], "colors": ["red"], "n_obstacles": 9}]
STACKS = {
    "factored": (SQUIRREL, [("FactoredObservation", {"features": "m3"})]),
    "index": (SQUIRREL, [("StateIndexObservation", {})]),
    "noise": ("vepm/CartPole-v0", [("Distractors", {"n": 3, "shift": 1.0})]),
    "chains": (
        SQUIRREL,
        [("FactoredObservation", {}), ("Distractors", {"n": 2}), ("StateIndexObservation", {})],
    ),
    "taxi": ("Taxi-v4", [("Distractors", {"n": 2}), ("FactoredObservation", {})]),
    "tasks": (
        ROOMS,
        [
            ("TaskSequence", {"tasks": TASKS, "steps_per_task": [11, 17], "cycle": True}),
            ("FactoredObservation", {}),
            ("Distractors", {}),
        ],
    ),
}

both_modes = pytest.mark.parametrize("mode", ["NextStep", "SameStep"])


def wrap(env, layers):
    forms = wrappers if isinstance(env, gym.Env) else vector
    for name, arguments in layers:
        env = getattr(forms, name)(env, **arguments)
    return env


def make_vec(env_id, mode, layers=(), num_envs=3):
    if env_id.startswith("vepm/"):
        envs = gym.make_vec(env_id, num_envs, autoreset_mode=mode, max_episode_steps=8)
    else:
        envs = gym.make_vec(env_id, num_envs, "sync", {"autoreset_mode": mode}, max_episode_steps=8)
    return wrap(envs, layers)


def play(envs, steps):
    """Each step's four arrays, and the last observations of the episodes that it ended."""
    trajectory = []
    for actions in np.random.default_rng(0).integers(3, size=(steps, envs.num_envs)):
        *arrays, info = envs.step(actions)
        ended = np.flatnonzero(info.get("_final_obs", []))
        trajectory.append([*arrays, [info["final_obs"][i] for i in ended]])
        assert arrays[0] in envs.observation_space
    return trajectory


@both_modes
@pytest.mark.parametrize("stack", [name for name in STACKS if name != "tasks"])
def test_vector_wrappers_equal_wrapped_single_envs(stack, mode):
    env_id, layers = STACKS[stack]
    ours = make_vec(env_id, mode, layers)
    theirs = gym.vector.SyncVectorEnv(
        [lambda: wrap(gym.make(env_id, max_episode_steps=8), layers)] * 3, autoreset_mode=mode
    )
    assert_equal(ours.reset(seed=4)[0], theirs.reset(seed=4)[0])
    assert_equal(play(ours, 60), play(theirs, 60))


@pytest.mark.filterwarnings("ignore:.*(unwrapped version|infinity)")
@pytest.mark.parametrize("stack", STACKS)
def test_single_wrappers_pass_the_checker_and_can_be_rebuilt(stack):
    env_id, layers = STACKS[stack]
    env = wrap(gym.make(env_id), layers)
    check_env(env, skip_render_check=True)
    rebuilt = gym.make(env.spec)
    assert_equal(env.reset(seed=0), rebuilt.reset(seed=0))
    copied = pickle.loads(pickle.dumps(env))
    expected = env.step(1)
    assert_equal([rebuilt.step(1), copied.step(1)], [expected, expected])


@both_modes
@pytest.mark.parametrize("stack", [name for name in STACKS if name != "taxi"])
@pytest.mark.parametrize("stop", [8, 11, 14])
def test_a_stored_state_continues_identically(stack, mode, stop):
    env_id, layers = STACKS[stack]
    first, second = make_vec(env_id, mode, layers), make_vec(env_id, mode, layers)
    first.reset(seed=0)
    second.reset(seed=1)
    play(first, stop)
    state = get_state(first)
    json.dumps(state, default=np.ndarray.tolist)
    expected = play(first, 40)
    set_state(second, state)
    assert_equal(play(second, 40), expected)


def test_states_that_cannot_be_stored_or_do_not_fit():
    envs = make_vec(ROOMS, "NextStep")
    envs.reset(seed=0)
    assert get_state(gym.wrappers.vector.RecordEpisodeStatistics(envs)) is None
    assert get_state(vector.Distractors(make_vec("Taxi-v4", "NextStep"))) is None
    state = get_state(envs)
    with pytest.raises(ValueError, match="not of a FactoredObservation"):
        set_state(vector.FactoredObservation(envs), state)
    with pytest.raises(ValueError, match="shape"):
        set_state(make_vec(ROOMS, "NextStep", num_envs=2), state)
    for cell, cause in (10**6, "obstacle_3"), (63, "bottom room"):
        state["states"][0, -1] = cell
        with pytest.raises(ValueError, match=cause):
            set_state(envs, state)


def test_features_are_chosen_by_name_and_indexed_row_major():
    pins = {"features": {"squirrel_position": 3, "hawk_position": 9, "hawk_direction": 1}}
    chosen = wrappers.FactoredObservation(gym.make(SQUIRREL), ["hawk_position", "hawk_direction"])
    assert chosen.reset(options=pins)[0].tolist() == [9, 1]
    assert vepm_envs.features(chosen) == {"hawk_position": 16, "hawk_direction": 2}
    indexed = wrappers.StateIndexObservation(gym.make(SQUIRREL), "m4")
    assert indexed.reset(options=pins)[0] == (3 * 16 + 9) * 2 + 1
    assert wrappers.FactoredObservation(indexed).reset(options=pins)[0].tolist() == [3, 9, 1]
    assert vepm_envs.model(indexed).n_states == 65_536


def test_features_and_model_of_other_peoples_envs():
    taxi = wrappers.Distractors(wrappers.Distractors(gym.make("Taxi-v4"), 1), 1, n_values=3)
    expected = {"state": 500, "distractor_0": 4, "distractor_1": 3}
    assert vepm_envs.features(gym.wrappers.RecordEpisodeStatistics(taxi)) == expected
    assert vepm_envs.model(taxi).features == expected
    envs = vector.Distractors(gym.make_vec("FrozenLake-v1", 2), 1)
    assert vepm_envs.model(envs).features == {"state": 16, "distractor_0": 4}
    space = gym.spaces.MultiDiscrete([4, 4], start=[1, 1])
    cells = gym.wrappers.TransformObservation(
        gym.make("FrozenLake-v1"), lambda state: np.add(divmod(state, 4), 1), space
    )
    assert vepm_envs.features(cells) == {"feature_0": 4, "feature_1": 4}
    assert wrappers.StateIndexObservation(cells).reset()[0] == 0


@pytest.mark.parametrize("shift", [0, 2])
def test_noise_has_the_stated_distribution(shift):
    envs = gym.make_vec("CartPole-v1", 500)
    envs = vector.Distractors(envs, 20, persistence=0.7, shift=shift, scale=3)
    first = envs.reset(seed=0)[0][:, 4:].ravel()
    second = envs.step(np.zeros(500, int))[0][:, 4:].ravel()
    for values in first, second:
        assert stats.kstest(values, stats.norm(3 * shift, 3).cdf).pvalue > 1e-3
    assert np.corrcoef(first, second)[0, 1] == pytest.approx(0.7, abs=0.02)


def test_noise_is_normal_into_its_tails():
    envs = vector.Distractors(gym.make_vec("CartPole-v1", 100), 40_000)
    values = envs.reset(seed=0)[0][:, 4:]
    edges = [-np.inf, *np.linspace(-4.2, 4.2, 85), np.inf]
    expected = np.diff(stats.norm.cdf(edges)) * values.size
    assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-3


def test_chains_have_the_stated_distribution():
    env = wrappers.Distractors(gym.make("FrozenLake-v1"), 1, shift=np.log(3), n_values=2)
    chain = vepm_envs.model(env).blocks[-1]
    assert chain.initial_distribution == pytest.approx([0.25, 0.75])
    assert chain.transitions == pytest.approx(np.array([[0.925, 0.075], [0.025, 0.975]]))


def test_distractors_leave_the_world_alone_and_do_not_echo_it():
    bare = vector.FactoredObservation(gym.make_vec(SQUIRREL, 1000))
    envs = vector.FactoredObservation(gym.make_vec(SQUIRREL, 1000))
    envs = vector.Distractors(vector.Distractors(envs, 3), 3)
    starts = envs.reset(seed=0)[0]
    assert_equal(starts[:, :6], bare.reset(seed=0)[0])
    assert_equal([step[0][:, :6] for step in play(envs, 9)], [step[0] for step in play(bare, 9)])
    assert abs(np.corrcoef(starts[:, 1:].T) - np.eye(11)).max() < 0.15


@both_modes
@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("cycle", [True, False])
def test_tasks_change_on_schedule_and_only_between_episodes(mode, native, cycle):
    layers = [
        ("TaskSequence", {"tasks": TASKS, "steps_per_task": 5, "cycle": cycle}),
        ("FactoredObservation", {"features": ["goal_x", "obstacle_color"]}),
    ]
    envs = gym.vector.SyncVectorEnv([lambda: wrap(gym.make(ROOMS), layers)], autoreset_mode=mode)
    envs = wrap(gym.make_vec(ROOMS, autoreset_mode=mode), layers) if native else envs
    first, second = [2, 2], [1, 0]
    expected = [(first, False)] * 4 + [(first, True)] + [(second, False)] * 4 + [(second, cycle)]
    expected.append((first if cycle else second, False))
    for _ in range(2):  # A seed restarts the schedule.
        envs.reset(seed=0)
        seen = []
        while len(seen) < len(expected):
            observations, _, terminated, truncated, info = envs.step([0])
            assert not terminated[0]
            seen.append((info.get("final_obs", observations)[0].tolist(), truncated[0]))
            if truncated[0]:
                observations = envs.step([0])[0] if mode == "NextStep" else observations
                assert observations[0].tolist() != seen[-1][0]
        assert seen == expected


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize(
    ("env_id", "layers", "message"),
    [
        (SQUIRREL, [("FactoredObservation", {"features": "m8"})], "unknown feature or preset"),
        (SQUIRREL, [("FactoredObservation", {"features": ["wether"]})], "nearest is 'weather'"),
        (SQUIRREL, [("FactoredObservation", {"features": ["weather"] * 2})], "more than once"),
        ("vepm/CartPole-v0", [("FactoredObservation", {})], "no discrete features"),
        ("vepm/2RDO-16x16-RedBalls-v0", [("StateIndexObservation", {})], "too many states"),
        (SQUIRREL, [("Distractors", {})], "put FactoredObservation"),
        ("Taxi-v4", [("Distractors", {"scale": 2})], "scale does not apply"),
        ("Taxi-v4", [("Distractors", {"persistence": 2})], "persistence"),
        ("Taxi-v4", [("Distractors", {"n": 10**10})], "n must be"),
        ("Taxi-v4", [("Distractors", {"n_values": 10**10})], "n_values must be"),
        ("CartPole-v1", [("Distractors", {"n_values": 2})], "n_values does not apply"),
        (ROOMS, [("TaskSequence", {"tasks": [{"size": 9}], "steps_per_task": 1})], "task 0"),
        (ROOMS, [("TaskSequence", {"tasks": TASKS, "steps_per_task": [1]})], "steps_per_task"),
        (ROOMS, [("TaskSequence", {"tasks": TASKS, "steps_per_task": np.arange(2)})], r"64\(0\)"),
        (ROOMS, STACKS["tasks"][1][1::-1], "goes under"),
        ("Taxi-v4", STACKS["tasks"][1][:1], "vepm world"),
    ],
)
def test_refusals(make, env_id, layers, message):
    with pytest.raises(ValueError, match=message):
        wrap(make(env_id), layers)


@pytest.mark.parametrize("cycle", [True, False])
def test_the_task_at_a_step_is_the_one_that_the_wrapper_reaches(cycle):
    env = wrappers.TaskSequence(gym.make(ROOMS), TASKS, [2, 3], cycle)
    for steps in range(12):
        env.reset()
        assert task_at(steps, TASKS, [2, 3], cycle) == TASKS[env.task_index]
        env.step(0)
