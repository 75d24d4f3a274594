import numpy as np
import pytest

from vepm_agents.search.loop import Prediction, search
from vepm_agents.search.tree import RULES, Strategy


def run(following, rewards, ends, q, *, roots=(0,), budget, rule, gamma=0.5, trust=1.0, calls=None):
    """Search a table of shape (states, actions) whose latent is the state's number."""
    following, rewards, ends, q = map(np.array, (following, rewards, ends, q))

    def model(latents, actions):
        at = (latents[:, 0].astype(int), actions)
        if calls is not None:
            calls.append((at[0][0], actions[0]))
        after = following[at]
        return Prediction(after[:, None] * 1.0, rewards[at] * 1.0, ends[at] * 1.0, q[after] * 1.0)

    roots = np.array(roots)
    draws = np.random.default_rng(0).random((budget, len(roots)))
    strategy = Strategy(RULES.index(rule), gamma, trust)
    return search(roots[:, None] * 1.0, q[roots] * 1.0, model, strategy, draws)


@pytest.mark.parametrize("rule", RULES)
def test_no_budget_gives_the_q_values(rule):
    result = run([[0, 0]], [[9, 9]], [[0, 0]], [[1.0, 2.0]], budget=0, rule=rule)
    assert result.action_values.tolist() == [[1, 2]]
    assert result.depths.tolist() == [0]


@pytest.mark.parametrize("rule", RULES)
def test_a_reward_beyond_a_terminal_node_does_not_reach_the_root(rule):
    tables = [[1, 1], [1, 1]], [[1, 2], [100, 100]], [[1, 1], [0, 0]], [[0, 0], [100, 100]]
    assert run(*tables, budget=20, rule=rule).action_values.tolist() == [[1, 2]]


def test_an_uncertain_ending_discounts_what_follows():
    tables = [[1], [1]], [[1], [0]], [[0.25], [0]], [[0], [8]]
    assert run(*tables, budget=1, rule="best_first").action_values[0] == 1 + 0.5 * 0.75 * 8


def test_best_first_expands_the_best_leaf_and_corrects_a_wrong_q():
    # Q prefers action 0, which leads nowhere; action 1 leads to a reward of 8.
    following, rewards = [[1, 2], [1, 1], [1, 1]], [[0, 0], [0, 0], [0, 8]]
    calls, q = [], [[3, 2], [0, 0], [1, 2]]
    result = run(following, rewards, np.zeros((3, 2)), q, budget=3, rule="best_first", calls=calls)
    assert calls == [(0, 0), (0, 1), (2, 1)]
    assert result.action_values.tolist() == [[0, 4]]
    assert result.depths.tolist() == [2]


@pytest.mark.parametrize("rule", ["best_first", "random"])  # PUCT may never try a poor action
@pytest.mark.parametrize("seed", range(5))
def test_a_whole_tree_gives_the_values_of_backward_induction(rule, seed):
    rng = np.random.default_rng(seed)
    layer = np.repeat(np.arange(3), 4)[:, None]  # 3 layers of 4 states; the last one ends
    following = np.minimum(layer + 1, 2) * 4 + rng.integers(4, size=(12, 3))
    rewards, ends = rng.normal(size=(12, 3)), np.broadcast_to(layer == 2, (12, 3))
    exact = np.zeros((12, 3))
    for _ in range(3):
        exact = rewards + 0.5 * ~ends * exact.max(axis=1)[following]
    wrong_q = rng.normal(size=(12, 3))
    result = run(following, rewards, ends, wrong_q, roots=range(12), budget=3 + 9 + 27, rule=rule)
    np.testing.assert_allclose(result.action_values, exact)


def test_less_trust_keeps_a_share_of_q_at_each_level():
    tables = [[1], [2], [2]], [[1], [0], [0]], np.zeros((3, 1)), [[10], [4], [16]]
    below = 0.75 * 4 + 0.25 * (0 + 0.5 * 16)
    values = run(*tables, budget=2, rule="best_first", trust=0.25).action_values
    assert values[0] == 0.75 * 10 + 0.25 * (1 + 0.5 * below)


def test_mcts_visits_as_a_plain_puct_does():
    rng = np.random.default_rng(0)
    following, (rewards, q) = rng.integers(9, size=(9, 3)), rng.normal(size=(2, 9, 3))
    returns, seen, expected = {}, list(q[0]), []

    def simulate(path, state):
        tried = [returns.get((*path, action), []) for action in range(3)]
        visits = np.array([len(each) for each in tried])
        means = np.array(
            [np.mean(each or guess) for each, guess in zip(tried, q[state], strict=True)]
        )
        prior, n = np.exp(q[state] / np.ptp(q[state])), visits.sum() + 1
        weight = np.sqrt(n) * (1.25 + np.log((n + 19653) / 19652)) / (1 + visits)
        action = np.argmax(means / np.ptp(seen) + prior / prior.sum() * weight)
        after = following[state, action]
        if visits[action]:
            value = simulate((*path, action), after)
        else:
            expected.append((state, action))
            seen.extend(q[after])
            value = q[after].max()
        returns.setdefault((*path, action), []).append(rewards[state, action] + 0.5 * value)
        seen.append(np.mean(returns[*path, action]))
        return returns[*path, action][-1]

    for _ in range(40):
        simulate((), 0)
    calls = []
    run(following, rewards, np.zeros((9, 3)), q, budget=40, rule="mcts", calls=calls)
    assert calls == expected
