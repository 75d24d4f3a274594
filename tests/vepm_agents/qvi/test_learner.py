import numpy as np
import pytest

from vepm_agents.qvi.counts import CountModel
from vepm_agents.qvi.learner import Learner
from vepm_agents.qvi.planning import Outlook, Plan, best_actions
from vepm_agents.qvi.settings import QValueIterationSettings

N_STATES, N_ACTIONS, GAMMA = 300, 2, 0.9
STATES = np.arange(N_STATES)[:, None]


def random_steps(rng, n):
    """Moves along a ring, some of which end the episode."""
    obs = rng.integers(N_STATES, size=(n, 1))
    next_obs = (obs + rng.integers(-2, 3, size=(n, 1))) % N_STATES
    return obs, rng.integers(N_ACTIONS, size=n), rng.normal(size=n), next_obs, rng.random(n) < 0.1


def dense_q_values(batches, prior_value, prior_visits):
    """Algorithm 1 on dense tables, far past convergence."""
    obs, actions, rewards, next_obs, terminated = map(np.concatenate, zip(*batches, strict=True))
    visits, sums = np.zeros((2, N_STATES, N_ACTIONS))
    counts = np.zeros((N_STATES, N_ACTIONS, N_STATES))
    np.add.at(visits, (obs[:, 0], actions), 1)
    np.add.at(sums, (obs[:, 0], actions), rewards)
    np.add.at(counts, (obs[:, 0], actions, next_obs[:, 0]), ~terminated)
    q_values = np.zeros_like(visits)
    for _ in range(250):
        totals = sums + GAMMA * counts @ q_values.max(axis=1) + prior_visits * prior_value
        q_values = np.where(visits, totals / (visits + prior_visits + 1e-300), prior_value)
    return q_values


def learner(sizes=(N_STATES,), **settings):
    settings = QValueIterationSettings(gamma=GAMMA, **settings)
    return Learner(sizes, range(len(sizes)), N_ACTIONS, settings)


def test_warm_replanning_matches_dense_value_iteration():
    rng, model, batches = np.random.default_rng(0), CountModel([0], N_ACTIONS), []
    plan = Plan(model, Outlook(GAMMA, 30.0, 0.5))
    for size in (40, 1, 2000, 1, 3):
        batches.append(random_steps(rng, size))
        model.add(*batches[-1])
        plan.converge(model.states["changed"][: model.n_rows], tolerance=1e-8)
        expected = dense_q_values(batches, 30.0, 0.5)
        np.testing.assert_allclose(plan.q_values(model.find(STATES)), expected, rtol=0, atol=1e-8)


def test_the_greedy_plan_takes_what_is_untried_for_the_worst():
    steps, agent = random_steps(np.random.default_rng(0), 500), learner()
    agent.record(*steps, steps[-1])
    expected = dense_q_values([steps], steps[2].min() / (1 - GAMMA), 0)
    np.testing.assert_allclose(agent.q_values(STATES), expected, rtol=0, atol=1e-6)


def test_a_larger_reward_raises_the_value_of_everything_untried():
    rng, agent, batches = np.random.default_rng(0), learner(optimism=0.1), []
    for size, bonus in [(600, 0), (1, 50)]:
        obs, actions, rewards, next_obs, terminated = random_steps(rng, size)
        batches.append((obs, actions, rewards + bonus, next_obs, terminated))
        agent.record(*batches[-1], np.ones(size, bool))
    best = batches[-1][2].item()
    expected = dense_q_values(batches, best / (1 - GAMMA), 0.1).max(axis=1)
    values = agent.get_state()["values"][agent.model.find(STATES)]
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-3 * best)


def test_replanning_waits_for_its_episodes_but_not_for_ever():
    rng, agent = np.random.default_rng(0), learner(episodes_per_replan=2)
    ends = [True, False, True, True, False]
    replans = [agent.record(*random_steps(rng, 1), np.array([end])) for end in ends]
    assert replans == [False, False, True, False, False]
    assert agent.record(*random_steps(rng, 2000), np.zeros(2000, bool))


def test_ties_are_shared_evenly():
    q_values = np.tile([1.0, 3.0, 2.0, 3.0], (4, 1))
    assert best_actions(q_values, np.array([0, 0.49, 0.5, 0.99])).tolist() == [1, 1, 3, 3]


def test_auto_recounts_the_whole_log_and_then_stops_searching():
    rng, agent = np.random.default_rng(0), learner((2, 2, 2), features="auto", discovery_steps=300)

    def feed(n, column):
        obs, next_obs = rng.integers(2, size=(2, n, 3))
        actions, ended = rng.integers(2, size=n), np.ones(n, bool)
        agent.record(obs, actions, 1.0 * (obs[:, column] == actions), next_obs, ended, ended)
        return agent.model.columns.tolist()

    assert feed(100, column=1) == [0, 1, 2]
    assert feed(200, column=1) == [1]
    assert agent.model.pairs["visits"].sum() == 300
    assert feed(5000, column=2) == [1]


def test_stored_counts_that_point_nowhere_are_refused():
    model = CountModel([0], N_ACTIONS)
    model.add(*random_steps(np.random.default_rng(0), 20))
    state = model.get_state()
    state["edges"][2, 0] = model.n_rows
    with pytest.raises(ValueError, match="do not exist"):
        CountModel.from_state(state)
