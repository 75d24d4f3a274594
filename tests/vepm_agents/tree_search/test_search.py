import numpy as np
import pytest

from vepm_agents.tree_search.search import Prediction, search
from vepm_agents.tree_search.tree import RULES, Strategy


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


@pytest.mark.parametrize("rule", RULES)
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
    budget = 5000 if rule == "mcts" else 3 + 9 + 27  # PUCT spends most on endings that it knows
    result = run(following, rewards, ends, wrong_q, roots=range(12), budget=budget, rule=rule)
    np.testing.assert_allclose(result.action_values, exact)
