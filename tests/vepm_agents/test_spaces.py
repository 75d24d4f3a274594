"""Spaces, dtypes, seeds and what an env returns: with every agent, each works or is refused."""

import copy
import fractions
import functools
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv

import vepm_agents
from vepm_agents import InputError
from vepm_agents.env_checks import checked
from vepm_agents.same_step import make_same_step_envs
from vepm_agents.storage.archive import write_archive

pytestmark = pytest.mark.filterwarnings("ignore:Evaluation env", "ignore:Treating image")

BOX = spaces.Box(-1, 1, (2,))
PAIR = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2, start=4)])
MIXED = spaces.Dict({"a": spaces.Discrete(2), "b": BOX})

NEURAL = {"model": "neural", "model_width": 4, "value_width": 4, "dqn_steps": 32}
NEURAL |= {"dqn_batch_size": 4, "n_checkpoints": 1, "n_validation_episodes": 1}

# The observations, what the third step returns, and how it is named.
FAULTS = [
    (None, {"reward": np.nan}, "the reward nan"),
    (None, {"reward": None}, "the reward None"),
    (None, {"reward": np.ones(1)}, r"the reward array\(\[1.\]\), of shape \(1,\)"),
    (None, {"reward": "1"}, "the reward '1'"),
    (None, {"reward": 1e39}, r"the reward 1e\+39"),
    (None, {"terminated": np.ones(2)}, "the end-of-episode flag"),
    (None, {"obs": np.array([0.5, 1])}, r"the observation array\(\[0.5, 1. \]\): floats"),
    (None, {"obs": np.array([np.inf, 1])}, r".*floats that are not whole"),
    (None, {"obs": np.array([3.0, 1])}, r"an observation with 3.0 at \[0\], outside"),
    (None, {"obs": np.array([1])}, r".*of shape \(1,\) and not \(2,\)"),
    (None, {"obs": [0, 2]}, r"an observation with 2 at \[1\], outside MultiDiscrete"),
    (None, {"obs": [-1, 0], "terminated": True}, r"an observation with -1 at \[0\]"),
    (None, {"obs": None}, "the observation None"),
    (None, {"extra": 0}, ".* in place of .obs, reward"),
    (spaces.Discrete(3), {"obs": 3}, "an observation with the value 3, outside Discrete"),
    (BOX, {"obs": [0, np.inf]}, r"an observation with inf at \[1\]"),
    (BOX, {"obs": [1e39, 0.0]}, r"an observation with 1e\+39 at \[0\], which is no finite float32"),
    (spaces.Box(0, 9, (1,), np.uint8), {"obs": [256]}, "an observation with 256"),
    (spaces.MultiBinary(2), {"obs": [0, 0.5]}, "an observation with 0.5"),
    (PAIR, {"obs": (1,)}, r"the observation \(1,\), not a tuple of 2"),
    (MIXED, {"obs": {"a": 0}}, r".*not a dict with the keys \['a', 'b'\]"),
    (MIXED, {"obs": {"a": 0, "b": [np.nan, 0]}}, "an observation with nan"),
]


def at_step_3(change, step, results):
    results.update(change if step == 3 else {})


def assert_stops(kind, way, observations, change, message):
    agent = kind.agent(kind.env(way, observations, twist=functools.partial(at_step_3, change)))
    with pytest.raises(InputError, match=f"^Toy(-v0)? returned, at its step 3, {message}"):
        agent.learn(16)


def test_every_agent_stops_at_a_bad_number(kind, way):
    assert_stops(kind, way, *FAULTS[0])


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: str(fault[1]))
def test_each_kind_of_bad_value_is_named(kind_of, way, fault):
    assert_stops(kind_of("a2c"), way, *fault)


@pytest.mark.parametrize(
    ("observations", "change", "expected"),
    [
        (spaces.Discrete(3), {"obs": 2.0}, [2]),
        (spaces.Discrete(3), {"obs": np.array([2])}, [2]),
        (None, {"obs": np.array([2.0, 1.0])}, [2, 1]),
        (spaces.Box(0, 1, (1,)), {"obs": 0.5}, [0.5]),
        (BOX, {"obs": np.array([[1, 0.5]]), "truncated": None}, [1, 0.5]),
        (BOX, {"obs": np.array([True, 0.5], object), "terminated": np.array([False])}, [1, 0.5]),
    ],
    ids=str,
)
def test_a_value_that_can_mean_only_one_thing_is_taken(
    kind_of, way, observations, change, expected
):
    kind, change = kind_of("dqn"), change | {"reward": fractions.Fraction(1, 4)}
    agent = kind.agent(kind.env(way, observations, twist=functools.partial(at_step_3, change)))
    replay = agent.learn(8).replay_buffer
    assert replay.next_observations[2, 0].tolist() == expected
    assert (replay.rewards[2, 0], replay.dones[2, 0]) == (0.25, 0)


def test_a_single_env_is_left_as_it_was(kind_of):
    kind = kind_of("qvi")
    env = kind.env(twist=lambda _, results: results.update(obs=[0.0, 1.0]))
    kind.agent(env).learn(5)
    vepm_agents.Transitions.collect(env, 5)
    assert type(copy.copy(env).step(0)[0]) is list
    assert env.steps == 10


def test_a_vector_envs_info_is_gymnasiums_unless_that_would_change_a_value(kind_of):
    def report(step, results):
        results["info"] = {"cost": 0.5, "parts": {"mask": np.arange(2), "name": "a"}}

    ours, theirs = (kind_of("qvi").env("vector", twist=report) for _ in range(2))
    for envs in (checked(ours), theirs):
        envs.reset()
    assert repr(ours.step([0, 0])[4]) == repr(theirs.step([0, 0])[4])
    ours.envs[0].twist = lambda _, results: results.update(info={"cost": 1, "parts": None})
    info = ours.step([0, 0])[4]
    assert (info["cost"].tolist(), info["parts"][1]["name"]) == ([1, 0.5], "a")


@pytest.mark.parametrize(
    "spread",
    [
        lambda makes: SubprocVecEnv(makes, "fork"),
        lambda makes: AsyncVectorEnv(makes, context="fork", autoreset_mode=AutoresetMode.SAME_STEP),
    ],
)
@pytest.mark.filterwarnings("ignore:.*fork")
def test_copies_in_other_processes_are_checked_and_reached(kind_of, spread):
    kind, twist = kind_of("qvi"), functools.partial(at_step_3, {"reward": None})
    agent = kind.agent(spread([lambda: kind.env(twist=twist)] * 2))
    assert agent.env.env_method("promote", 1) == agent.env.get_attr("level") == [1, 1]
    with pytest.raises(InputError, match="at its step 3, the reward"):
        agent.learn(16)
    agent.env.close()


def test_the_check_needs_no_agent_and_sees_what_a_vector_wrapper_makes():
    envs = make_same_step_envs("vepm/Catch-v0", 2)
    envs = gym.wrappers.vector.TransformReward(
        envs, lambda rewards: rewards + np.array([0, np.inf])
    )
    assert checked(checked(envs)) is envs
    envs.reset()
    with pytest.raises(InputError, match=r"^vepm/Catch-v0 returned, at its step 1, the reward inf"):
        envs.step(np.zeros(2, int))


def test_a_wrapper_can_mend_an_env_that_was_refused(kind_of):
    kind = kind_of("qvi")
    env = kind.env(twist=lambda _, results: results.update(reward=np.nan))
    with pytest.raises(InputError, match="reward nan"):
        kind.agent(env).learn(5)
    mended = gym.wrappers.TransformReward(env, np.nan_to_num)
    assert kind.agent(mended).learn(5).ep_info_buffer[0]["r"] == 0


LOOP = {}
LOOP["itself"] = LOOP


def clutter(step, results):
    results["info"] = (
        None
        if step == 7
        else {
            **{
                "varies": np.zeros(step),
                "sometimes": None if step % 2 else step,
                "_sometimes": "a",
            },
            **{
                "episode": step,
                "is_success": "yes" if step < 6 else np.ones(1),
                3: threading.Lock(),
            },
            **{
                "final_obs": "x",
                "final_info": 1,
                "terminal_observation": None,
                "nested": {"a": [step], "b": LOOP},
            },
            "TimeLimit.truncated": True,
        }
    )


def test_nothing_in_info_matters(kind, way, same_weights, tmp_path):
    tidy, cluttered = (
        (agent := kind.agent(kind.env(way, twist=twist))).learn(12 * agent.n_envs, log_interval=1)
        for twist in (None, clutter)
    )
    assert same_weights(tidy, cluttered)
    assert [e["r"] for e in tidy.ep_info_buffer] == [e["r"] for e in cluttered.ep_info_buffer]
    assert list(cluttered.ep_success_buffer) == [True] * tidy.n_envs
    write_archive(tmp_path / "checkpoint.zip", cluttered.training_state())


def test_an_env_may_reuse_its_array(kind_of, way):
    class Reusing(gym.Env):
        observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

        def __init__(self):
            self.obs = np.zeros(1, np.float32)

        def reset(self, *, seed=None, options=None):
            self.obs[:] = 0
            return self.obs, {}

        def step(self, action):
            self.obs += 1
            return self.obs, 0.0, bool(self.obs == 3), False, {}

    kind = kind_of("dqn")
    replay = kind.agent(kind.pass_as(way, Reusing)).learn(8).replay_buffer
    assert replay.next_observations[:4, 0, 0].tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize(
    "spaces_",
    [
        {"actions": spaces.Discrete(10**9)},
        {"actions": spaces.MultiDiscrete([10**9] * 3)},
        {"actions": spaces.Text(3)},
        {"observations": spaces.Dict({"mission": spaces.Text(3)})},
        {"observations": spaces.Tuple([MIXED])},
        {"observations": spaces.Sequence(BOX)},
    ],
    ids=str,
)
def test_a_space_that_cannot_be_used_names_the_env_and_a_way_out(kind, spaces_):
    with pytest.raises(InputError, match=r"in Toy: .*(over the limit|wrappers\.|use ppo)"):
        kind.agent(kind.env(**spaces_))


def test_huge_observations_work_or_are_refused_quickly(kind):
    try:
        assert (
            kind.agent(kind.env(observations=spaces.Discrete(10**10))).learn(8).num_timesteps == 8
        )
    except InputError as error:
        assert "limit" in str(error)  # noqa: PT017


def test_a_seed_repeats_a_run_and_a_bad_one_is_named(kind, same_weights):
    first, again, other = (kind.agent(seed=seed).learn(16) for seed in (5, np.uint8(5), 6))
    assert (same_weights(first, again), same_weights(first, other)) == (True, False)
    for seed in (-1, 1.5, "1"):
        with pytest.raises(InputError, match="seed should be"):
            kind.agent(seed=seed)
    try:
        assert kind.agent(seed=2**70).learn(8).seed == 2**70
    except InputError as error:
        assert "from 0 to 4294967295" in str(error)  # noqa: PT017


def test_predict_refuses_what_is_not_in_the_space(kind):
    agent = kind.agent()
    for obs, message in [
        ([0, 2], "is not in"),
        ([0.5, 1], "is not in"),
        ([np.nan, 0], "NaN"),
        ([0, 0, 0], "expected an observation of shape"),
        (([0, 0], {}), "observation alone"),
        (None, "numeric"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.predict(obs)


def test_small_pictures_are_refused_by_name_or_flattened(kind_of):
    kind, picture = kind_of("ppo"), spaces.Box(0, 255, (7, 7, 3), np.uint8)
    with pytest.raises(InputError, match=r"at least 36x36.*use MlpPolicy"):
        kind.agent(kind.env(observations=picture), "CnnPolicy")
    with pytest.raises(InputError, match="NatureCNN only with images"):
        kind.agent(kind.env(observations=BOX), "CnnPolicy")
    agent = kind.agent(kind.env(observations=spaces.Dict(view=picture, heading=spaces.Discrete(4))))
    assert agent.learn(4).policy.features_dim == 7 * 7 * 3 + 4


class Password(gym.Env):
    """Pays for repeating its observation, in an action with other starts."""

    observation_space = PAIR
    action_space = spaces.MultiDiscrete([3, 2], start=[-1, 7])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.word = self.np_random.integers([3, 2])
        return (self.word[0], self.word[1] + 4), {}

    def step(self, action):
        return (0, 4), np.mean(action - [-1, 7] == self.word), True, False, {}


@pytest.mark.parametrize(
    ("name", "steps", "settings"),
    [
        ("qvi", 100, {"gamma": 0}),
        (
            "dqn",
            600,
            {
                "net_arch": [32],
                "learning_rate": 0.03,
                "batch_size": 64,
                "learning_starts": 300,
                "buffer_size": 600,
            },
        ),
        (
            "ppo",
            640,
            {
                "net_arch": [32],
                "learning_rate": 0.02,
                "n_steps": 64,
                "batch_size": 64,
                "n_epochs": 4,
            },
        ),
    ],
)
def test_recoded_spaces_keep_their_meaning(kind_of, name, steps, settings, tmp_path):
    agent = kind_of(name).agent(Password(), **settings).learn(steps)
    agent.save(tmp_path / "model")
    for player in (agent, vepm_agents.load(tmp_path / "model")):
        assert player.predict((2, 4), deterministic=True)[0].tolist() == [1, 7]
        assert evaluate_policy(player, Password(), 30)[0] == 1
    assert evaluate_policy(agent, agent.get_env(), 30)[0] == 1


def test_a_model_learner_takes_a_log_of_recoded_spaces(kind_of):
    kind, log = kind_of("ve"), vepm_agents.Transitions.collect(Password(), 400)
    without_the_first = log.take(log.action_codes > 0)
    assert kind.agent(Password()).fit(without_the_first).predict((2, 5))[0].tolist() == [1, 8]
    for agent in (kind.agent(Password()).fit(log), kind.type.from_transitions(log, **kind.small)):
        assert evaluate_policy(agent, Password(), 30)[0] == 1
    with pytest.raises(InputError, match=r"shape \(2,\) is not in Discrete"):
        kind.agent(kind.env(observations=PAIR, actions=spaces.Discrete(9, start=-1))).fit(log)


def test_imagine_takes_the_envs_actions(kind_of):
    kind, obs = kind_of("tree_search"), np.array([[2, 4]])
    agent = kind.agent(Password())
    numbered = kind.agent(kind.env(observations=PAIR, actions=spaces.Discrete(6)))
    theirs = numbered.imagine(obs, [[3], [4]]).latents
    np.testing.assert_array_equal(agent.imagine(obs, [[[0, 8]], [[1, 7]]]).latents, theirs)
    with pytest.raises(InputError, match="outside"):
        numbered.imagine(obs, [[0.5]])


def counted_space(rng):
    dtype = rng.choice([np.int8, np.int32, np.int64])
    if rng.random() < 0.5:
        return spaces.Discrete(rng.integers(1, 4), start=rng.integers(-2, 3), dtype=dtype)
    shape = [(1,), (2,), (1, 2)][rng.integers(3)]
    sizes, starts = rng.integers(1, 4, shape), rng.integers(-2, 3, shape)
    return spaces.MultiDiscrete(sizes, dtype, start=starts)


def array_space(rng):
    shape = [(), (1,), (3,), (2, 2), (4, 5, 3)][rng.integers(5)]
    match rng.integers(6):
        case 0:
            return spaces.MultiBinary(shape[:2] or 2)
        case 1:
            return spaces.Box(0, rng.choice([3, 255]), shape, np.uint8)
        case 2:
            return spaces.Box(-5, 5, shape, rng.choice([np.float16, np.float64, np.int16]))
        case 3:
            return spaces.Box(-np.inf, np.inf, shape)
    return counted_space(rng)


def observation_space(rng, part):
    kind, parts = rng.integers(4), [part(rng) for _ in range(2)]
    return [spaces.Tuple(parts), spaces.Dict(list(zip("za", parts, strict=True))), *parts][kind]


def action_space(rng, like):
    if isinstance(like, spaces.Box):
        return spaces.Box(
            -2, 1, [(1,), (2,)][rng.integers(2)], rng.choice([np.float32, np.float64])
        )
    return (
        spaces.MultiBinary([2, (1, 2)][rng.integers(2)])
        if rng.random() < 0.2
        else counted_space(rng)
    )


@pytest.mark.parametrize("seed", range(6))
def test_generated_spaces_train_act_and_are_stored(kind, seed, tmp_path):
    rng, settings = np.random.default_rng([seed, *kind.name.encode()]), {}
    needs_counts = kind.name in ("qvi", "ve", "mle")
    observations = observation_space(rng, counted_space if needs_counts else array_space)
    if "dqn_steps" in kind.settings and seed % 2:
        while not isinstance(observations, spaces.Box):
            observations = array_space(rng)
        settings = NEURAL
    actions, way = action_space(rng, kind.actions), rng.choice(["object", "vector", "vec_env"])
    agent = kind.agent(kind.env(way, observations, actions), **settings).learn(16)
    agent.save(tmp_path / "model")
    loaded, env = vepm_agents.load(tmp_path / "model"), kind.env("object", observations, actions)
    assert loaded.fits(env)

    batched = batch_space(observations, 3)
    batched.seed(seed)
    chosen, _ = agent.predict(batch := batched.sample(), deterministic=True)
    env.reset()
    for obs, action in zip(iterate(batched, batch), chosen, strict=True):
        env.step(alone := loaded.predict(obs, deterministic=True)[0])
        np.testing.assert_allclose(alone, action, atol=1e-5)
    vepm_agents.load(tmp_path / "model", env).learn(4)
