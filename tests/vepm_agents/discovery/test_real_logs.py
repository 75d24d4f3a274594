"""Logs with the faults of real ones. The truth is known from how each is made."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from vepm_agents.data.transitions import Transitions
from vepm_agents.discovery import ThinDataWarning, relevance, relevant_features
from vepm_envs.wrappers import Distractors
from zoo.experiments._logs import KINDS, RELEVANT, simulated_log


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drifting(rng, n_rows, persistence=0.98):
    return lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], rng.normal(size=n_rows))


def quartiles(values):
    return np.digitize(values, np.quantile(values, [0.25, 0.5, 0.75]))


def table(columns, actions, rewards, length=100):
    frame = pd.DataFrame(columns).assign(a=actions, r=rewards, e=np.arange(len(rewards)) // length)
    return Transitions.from_frame(frame, action="a", reward="r", episode="e", terminated=False)


def discover(*arguments, **options):
    return relevant_features(table(*arguments), warn=False, **options)


def noises(rng, n_rows, count=3, whole=False):
    draw = (lambda: rng.integers(4, size=n_rows)) if whole else (lambda: drifting(rng, n_rows))
    return {f"noise_{i}": draw() for i in range(count)}


@pytest.mark.parametrize("kind", KINDS)
def test_each_trap_of_the_experiment(kind):
    found = relevant_features(simulated_log(kind, 8000, seed=0))
    assert found.features == RELEVANT
    assert found.graph.reward == ("position",) or kind in ("binned", "all at once")
    assert ("noise_0" in found.followed) == (kind in ("policy on noise", "all at once"))


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("exploring", "kept"), [(0, True), (0.005, True), (0.1, False)])
def test_a_cause_that_the_policy_hides(rng, exploring, kept, whole):
    marker = rng.integers(2, size=5000)
    actions = marker ^ (rng.random(5000) < exploring)
    helps = np.where(actions == marker, 0.7, 0.3) if kept else 0.7
    columns = {"level": rng.integers(3, size=5000), "marker": marker} | noises(rng, 5000, 3, whole)
    found = discover(columns, actions, columns["level"] + (rng.random(5000) < helps))
    assert found.features == ["level", "marker"][: 1 + kept]
    assert found.followed == ["marker"]
    assert any("other actions were not tried" in doubt for doubt in found.doubts) == kept


@pytest.mark.parametrize("n_rows", [5000, 50_000])
def test_slow_noise_in_bins(rng, n_rows):
    columns = {"temp": drifting(rng, n_rows)} | noises(rng, n_rows, 4)
    binned = {name: quartiles(values) for name, values in columns.items()}
    found = discover(binned, rng.integers(2, size=n_rows), -(columns["temp"] ** 2), n_rows)
    assert found.features == ["temp"]


def clustered(rng, unlogged):
    """50 episodes of 100 rows, with the five arrays' form."""
    obs = rng.integers(3, size=(50, 101, 4))
    obs[:, :, 1], obs[:, :, 2] = rng.integers(5, size=(50, 1)), rng.integers(20, 45, (50, 1))
    now, following = obs[:, :-1].reshape(-1, 4), obs[:, 1:].reshape(-1, 4)
    actions = rng.integers(3, size=5000)
    rewards = (now[:, 0] == actions) + 0.5 * unlogged + rng.normal(0, 0.3, 5000)
    return now, actions, rewards, following, np.zeros(5000, bool)


@pytest.mark.parametrize("drifts", [False, True])
def test_what_an_episode_shares_is_not_blamed_on_its_constants(rng, drifts):
    for _ in range(4):
        unlogged = drifting(rng, 5000, 0.995) if drifts else rng.normal(size=50).repeat(100)
        found = relevant_features(*clustered(rng, unlogged), warn=False)
        assert found.features == ["feature_0"]


def test_episodes_that_cannot_be_recovered_are_doubted_where_that_matters(rng):
    log, order = clustered(rng, rng.normal(size=50).repeat(100)), rng.permutation(5000)
    with pytest.warns(ThinDataWarning, match="episodes could not be recovered"):
        relevant_features(*(column[order] for column in log))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_constant_of_an_episode_that_does_matter(rng, is_sorted):
    site = rng.integers(4, size=80)
    site = (np.sort(site) if is_sorted else site).repeat(50)
    columns = {"site": np.array(list("abcd"))[site], "patient": np.arange(4000) // 50 * 37 % 80}
    rewards = 2 * (site == 1) + rng.normal(0, 0.3, 80).repeat(50) + rng.normal(size=4000)
    assert discover(columns, rng.integers(2, size=4000), rewards, 50).features == ["site"]


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize("n_rows", [5000, 20_000])
def test_a_rare_huge_effect_is_kept_or_doubted(rng, n_rows, whole):
    for _ in range(2):
        (level, risk), actions = rng.integers(4, size=(2, n_rows)), rng.integers(2, size=n_rows)
        costs = 1000 * ((risk == 2) & (actions == 1) & (rng.random(n_rows) < 0.02))
        level = level if whole else level + rng.uniform(0, 0.2, n_rows)
        columns = {"level": level, "risk": risk} | noises(rng, n_rows, 3, whole)
        found = discover(columns, actions, level + rng.normal(0, 0.1, n_rows) - costs)
        assert found.features == ["level", "risk"] or (found.features == ["level"] and found.doubts)


@pytest.mark.parametrize("whole", [True, False])
def test_a_joint_effect_beside_a_single_one(rng, whole):
    values, actions = rng.normal(size=(10, 20_000)), rng.integers(2, size=20_000)
    f = (values > 0).astype(int)
    rewards = (f[0] == actions) + 10 * ((f[1] ^ f[2] ^ f[3]) == actions)
    found = discover({f"f{i}": v for i, v in enumerate(f if whole else values)}, actions, rewards)
    assert (found.features, found.conclusive) == (["f0", "f1", "f2", "f3"], True)
    assert f"groups of up to {found.scope.group_size}" in str(found.scope)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda x, y, noise: np.sin(4 * x) + noise, "x"),
        (lambda x, y, noise: 2 * (x > 2) + noise, "x"),
        (lambda x, y, noise: x * y + noise, "xy"),
        (lambda x, y, noise: (x**2 - 1) * y + noise, "xy"),
        (lambda x, y, noise: x + noise * np.exp(y / 2), "xy"),
        (lambda x, y, noise: 1000 * x + y, "xy"),
        (lambda x, y, noise: x + noise / noise[::-1], "x"),
    ],
)
def test_shapes_of_effect(rng, rule, expected):
    x, y, noise = rng.normal(size=(3, 4000))
    columns = {"x": x, "y": y} | noises(rng, 4000)
    assert discover(columns, rng.normal(size=4000), rule(x, y, noise)).features == list(expected)


@pytest.mark.parametrize("whole", [True, False])
def test_a_twin_is_named_as_a_stand_in(rng, whole):
    x = quartiles(drifting(rng, 4000, 0.5)) if whole else drifting(rng, 4000, 0.5)
    columns = {"x": x, "copy": x, "scaled": 32 + 2 * x} | noises(rng, 4000, 2, whole)
    found = discover(columns, rng.integers(2, size=4000), x + rng.normal(size=4000))
    assert (found.features, found.stand_ins) == (["x"], {"x": ["copy", "scaled"]})
    assert found.scores["x"] > found.threshold


@pytest.mark.parametrize("whole", [True, False])
def test_the_unused_rows_of_a_buffer(rng, whole):
    obs = rng.integers(1, 4, (1001, 4)) if whole else rng.normal(size=(1001, 4))
    actions = rng.integers(2, size=1000)
    log = obs[:-1], actions, obs[:-1, 1] * (1 + actions), obs[1:], np.zeros(1000, bool)
    padded = (np.concatenate([each, *[np.zeros_like(each)] * 3]) for each in log)
    assert relevant_features(*padded).features == ["feature_1"]


def test_frames_as_people_have_them(rng):
    dose, actions = rng.integers(3, size=2001), rng.choice(["wait", "treat"], 2000)
    frame = pd.DataFrame(
        {"ward": rng.choice(["east", "west"], 2001), "dose": pd.array(dose, "Int64")}
    ).assign(alert=rng.random(2001) < 0.5)
    ended, next_obs = rng.random(2000) < 0.1, frame[1:][["alert", "dose", "ward"]].astype(object)
    next_obs[ended] = np.nan
    rewards = dose[:-1] * (actions == "treat")
    found = relevant_features(frame[:-1], actions, rewards, next_obs, ended, names=frame.columns)
    assert found.features == ["dose"]
    assert found.scope.ranges == {"ward": ["east", "west"], "dose": [0, 1, 2], "alert": [0, 1]}


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_column_that_is_either_ticked_or_empty(rng):
    ticked = rng.random(2000) < 0.4
    columns = {"box": np.where(ticked, "x", None)} | noises(rng, 2000)
    found = discover(columns, rng.integers(2, size=2000), ticked + rng.normal(size=2000))
    assert found.features == ["box"]


def test_copied_measurements_count_once():
    log = simulated_log("white noise", 2000, seed=0)
    rows = np.random.default_rng(0).integers(2000, size=10_000)
    found = relevant_features(*(column[rows] for column in log.columns), log.names, warn=False)
    assert found.features == RELEVANT


@pytest.mark.parametrize("leaked", ["reward", "next level", "reward of the state"])
def test_a_column_recorded_after_the_action(rng, leaked):
    actions = rng.integers(2, size=5001)
    level = lfilter([0, 1], [1, -0.7], actions - 0.5 + rng.normal(0, 0.3, 5001))
    rewards = level * (2 * actions - 1 if leaked == "reward" else 1) + rng.normal(0, 0.5, 5001)
    after = (np.roll(level, -1) if leaked == "next level" else rewards) + rng.normal(0, 0.02, 5001)
    found = discover({"level": level, "after": after} | noises(rng, 5001), actions, rewards)
    assert (found.features, found.leaks) == (["level"], ["after"])
    assert "after gives away the" in found.doubts[0]


@pytest.mark.parametrize("controlled", [0, 1])
def test_a_state_that_fixes_the_reward_is_no_leak(rng, controlled):
    level, actions = np.zeros(4001), np.zeros(4001, int)
    for t in range(4000):
        actions[t] = (level[t] < 0) ^ (rng.random() < 0.2)
        level[t + 1] = 0.8 * level[t] + controlled * (actions[t] - 0.5) + rng.normal()
    columns = {"level": level, "sensor": level + rng.normal(size=4001)}
    found = discover(columns, actions, -(level**2) + level)
    assert (found.features, found.conclusive) == (["level"], True)


@pytest.mark.parametrize("whole", [True, False])
def test_an_effect_of_the_reported_size_is_found(rng, whole):
    hits = 0
    for _ in range(6):
        x, weak = rng.integers(2, size=(2, 4000)) * 2 - 1 if whole else rng.normal(size=(2, 4000))
        log = {"x": x, "weak": weak} | noises(rng, 4000, 2, whole), rng.integers(2, size=4000)
        rewards = x + rng.normal(size=4000)
        effect = discover(*log, rewards).scope.effect
        assert 0.002 < effect < 0.1
        hits += "weak" in discover(*log, rewards + np.sqrt(effect / (1 - effect)) * weak).features
    assert hits >= 5


def test_an_effect_that_only_just_shows_is_doubted(rng):
    x, noise = rng.normal(size=(2, 2000))
    noise -= x * (x @ noise) / (x @ x)
    found = discover({"x": x} | noises(rng, 2000), rng.integers(2, size=2000), 0.12 * x + noise)
    assert found.features == ["x"]
    assert "x only just shows" in found.doubts[0]


def test_a_short_log_is_doubted_with_the_rows_that_it_needs(rng):
    columns = {"x": rng.normal(size=100)} | noises(rng, 100)
    found = discover(columns, rng.integers(2, size=100), 3 * columns["x"] + rng.normal(size=100))
    assert any("too few rows show what the reward depends on; log" in d for d in found.doubts)


@pytest.mark.parametrize(
    ("env_id", "n_steps", "expected"),
    [("Pendulum-v1", 2000, [0, 1, 2]), ("CartPole-v1", 3000, [2, 3])],
)
def test_an_env_without_noise_of_its_own_among_echoes_and_a_clock(env_id, n_steps, expected):
    log = Transitions.collect(
        Distractors(gym.make(env_id), 50, persistence=0.98), n_steps
    ).in_order()
    ages = np.arange(n_steps) - np.searchsorted(log.episodes, log.episodes)
    echoes = np.where(ages[:, None] > 0, np.roll(log.obs, 1, axis=0), log.obs)[:, expected]
    obs = np.column_stack([log.obs, echoes, ages])
    next_obs = np.column_stack([log.next_obs, log.obs[:, expected], ages + 1])
    found = relevant_features(obs, log.actions, log.rewards, next_obs, log.terminations, warn=False)
    assert found.features == [f"feature_{i}" for i in expected]


def test_the_wrapped_env_shows_only_what_was_found():
    env = Distractors(gym.make("Pendulum-v1"), 10)
    found = relevant_features(Transitions.collect(env, 1000))
    whole, _ = env.reset(seed=1)
    assert np.array_equal(found.wrap(env).reset(seed=1)[0], whole[:3])


def test_a_long_search_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(relevance, "_QUIET_SECONDS", 0)
    log = simulated_log("white noise", 1000, seed=0)
    relevant_features(log, warn=False, progress=False)
    assert not capsys.readouterr().err
    relevant_features(log, warn=False)
    assert "outcomes so far" in capsys.readouterr().err
