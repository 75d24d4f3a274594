import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from vepm_agents import InputError, Transitions
from vepm_agents.discovery import ThinDataWarning
from vepm_agents.offline import plan_from_log, planning
from vepm_agents.tabular import policy_values, solve
from vepm_envs.mdp import FactoredMDP

STATES = pd.DataFrame({"state": np.arange(12)})


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.fixture(scope="module")
def finite(play):
    """A random MDP that starts in state 0, and a way to log it under uniform actions."""

    def build(n_actions=3, spread=1.0, ending=0.0):
        rng = np.random.default_rng(0)
        moves = rng.dirichlet(np.full(12, 0.3), (n_actions, 12))
        rewards, ends = spread * rng.normal(size=(12, n_actions)), np.full((12, n_actions), ending)
        mdp = FactoredMDP.from_arrays((1 - ending) * moves, rewards, None, ends)

        def step(rows, rng):
            states, n = rows["state"], len(rows["state"])
            rows["action"] = actions = rng.integers(n_actions, size=n)
            rows["reward"], rows["ended"] = (
                rng.normal(rewards[states, actions]),
                rng.random(n) < ending,
            )
            return {"state": rng.multinomial(1, moves[actions, states]).argmax(axis=1)}

        return mdp, lambda *size: play(lambda n, _: {"state": np.zeros(n, int)}, step, *size)

    return build


def values_of(plan, mdp):
    """The true values of the plan and of uniform actions."""
    policies = plan.action_probabilities(STATES), np.full(mdp.rewards.shape, 1 / mdp.n_actions)
    return [policy_values(mdp, policy, plan.gamma)[0] for policy in policies]


@pytest.mark.parametrize(
    ("ending", "gamma", "n_episodes", "length"),
    [
        (0.2, 1, 2000, 100),
        (0, 0.9, 1, 10_000),
        (0, 0.9, 4, 2500),
        (0, 0.9, 3000, 4),
        (0.2, 1, 4000, 4),
    ],
    ids=["ended", "one long", "few long", "cut short", "some cut short"],
)
def test_it_nears_the_optimum_and_knows_its_value(finite, read, ending, gamma, n_episodes, length):
    mdp, write = finite(ending=ending)
    plan = plan_from_log(read(write(n_episodes, length)), gamma)
    value, logged = values_of(plan, mdp)
    gap = solve(mdp, gamma).values[0] - logged
    assert value - logged > 0.9 * gap
    assert (holds(plan.value, value), holds(plan.logged_value, logged)) == (True, True)
    assert gap / 2 < plan.gain.low < value - logged < plan.gain.high


def test_intervals_hold_the_truth_where_the_fitted_model_flatters_the_policy(finite, read):
    mdp, write = finite(n_actions=10, spread=0.3, ending=0.2)
    errors, held, gains = [], [], []
    for seed in range(30):
        plan = plan_from_log(read(write(400, 60, seed)), 1, features=["state"], warn=False)
        value, logged = values_of(plan, mdp)
        errors.append(plan.value.mean - value)
        held.append([holds(plan.value, value), holds(plan.gain, value - logged)])
        if plan.gain.mean:  # otherwise it is the logged behaviour, and promises nothing
            gains.append(value - logged)
    assert (np.sum(held, axis=0) >= 27).all()
    assert len(gains) >= 20
    assert min(gains) > 0
    assert abs(np.mean(errors)) < 3 * np.std(errors) / np.sqrt(30)


def test_the_logged_value_of_whole_episodes_is_their_mean_return(clinic, read):
    table = clinic(500)
    returns = (0.9 ** table.groupby("episode").cumcount() * table.reward).sum() / 500
    assert plan_from_log(read(table), 0.9).logged_value.mean == pytest.approx(returns)


def test_no_episode_helps_to_choose_the_features_that_it_scores(clinic, read, monkeypatch):
    seen, discover = [], planning.relevant_features

    def spy(log, **options):
        seen.append(set(log.values[:, 1]))
        return discover(log, **options)

    monkeypatch.setattr(planning, "relevant_features", spy)
    plan_from_log(read(clinic(300)), 1, warn=False)
    whole, *folds = seen
    assert sorted(noise for fold in folds for noise in whole - fold) == sorted(whole)


def test_a_weak_confounder_is_kept_because_the_policy_followed_it(play, read):
    def step(rows, rng):
        rows["action"] = 1 * (rng.random(2000) < expit(rows["wealth"]))
        rows["reward"], rows["ended"] = rng.normal(0.04 * rows["wealth"]), np.ones(2000, bool)
        return {}

    log = read(play(lambda n, rng: {"wealth": rng.normal(size=n)}, step, 2000, 1))
    plan = plan_from_log(log, 1, warn=False)
    assert ("wealth" in plan.found.features, plan.features) == (False, ["wealth"])
    assert plan.gain.mean == 0


def test_a_fixed_horizon_is_not_taken_for_a_chance_of_ending(play, read):
    """Investing pays 3 at each later step, so always doing it is worth 3 * 3 in 4 steps."""

    def step(rows, rng):
        n, actions = len(rows["rich"]), 1 * (rng.random(len(rows["rich"])) < 0.3)
        rows |= {
            "action": actions,
            "reward": rng.normal(3.0 * rows["rich"]),
            "ended": np.zeros(n, bool),
        }
        return {"rich": rows["rich"] | (actions == 1)}

    table = play(lambda n, _: {"rich": np.zeros(n, bool)}, step, 3000, 4)
    plan = plan_from_log(read(table, terminated=True), 1)
    assert 8 < plan.value.low < 9 < plan.value.high < 10
    assert "counts the steps" in plan.doubts[0]


@pytest.mark.parametrize("decimals", [2, 12])
def test_continuous_features_need_no_bins(play, read, decimals):
    """The reward is 1 for the action that matches the sign of x, which drifts whatever is done."""

    def step(rows, rng):
        x, actions = rows["x"], rng.integers(2, size=len(rows["x"]))
        rows |= {"action": actions, "reward": rng.normal(actions == (x > 0)), "ended": x > np.inf}
        return {name: rng.normal(0.8 * rows[name], 0.6) for name in ("x", "noise")}

    start = lambda n, rng: {"noise": rng.normal(size=n), "x": rng.normal(size=n)}  # noqa: E731
    plan = plan_from_log(read(play(start, step, 300, 30).round(decimals)), 0.8)
    x = np.random.default_rng(1).normal(size=20_000)
    chances = plan.action_probabilities(pd.DataFrame({"x": x}))[np.arange(len(x)), 1 * (x > 0)]
    value = chances.mean() / (1 - 0.8)
    assert (plan.features, holds(plan.value, value), holds(plan.logged_value, 2.5)) == (
        ["x"],
        True,
        True,
    )
    assert value > 4.7
    assert plan.gain.low > 1.5


def test_numbers_that_only_name_states_are_never_merged():
    rng = np.random.default_rng(0)
    states, actions, best = rng.integers(200, size=6000), *rng.integers(2, size=(2, 6000))
    table = pd.DataFrame({"state": states, "action": actions, "episode": np.arange(6000)})
    table["reward"] = rng.normal(rng.normal(size=200)[states] + (actions == best[states]), 0.3)
    roles = {name: name for name in ("action", "reward", "episode")}
    plan = plan_from_log(Transitions.from_frame(table, **roles, terminated=True), 1)
    assert (plan.predict(np.arange(200)[:, None]) == best[:200]).mean() > 0.99


def test_a_state_may_be_logged_as_many_measurements_that_determine_it(finite, read):
    write = finite(ending=0.2)[1]
    centres = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 30))).add_prefix("m")
    table = write(1000, 60)
    plan = plan_from_log(read(table.join(centres, on="state").drop(columns="state")), 1)
    by_number = plan_from_log(read(table), 1).action_probabilities(STATES)
    assert (plan.features, "29 columns were left out" in plan.doubts[0]) == (["m0"], True)
    assert_allclose(plan.action_probabilities(centres.astype("float32")), by_number)


def test_an_action_is_not_chosen_on_a_few_lucky_tries_or_on_none(finite, read):
    table = finite()[1](600, 20)
    table = table[(table.state != 5) | (table.action != 0)]
    table.loc[table.index[table.state == 7][:4], ["action", "reward"]] = 3, 100
    plan = plan_from_log(read(table), 0.9, features=["state"])
    probabilities = plan.action_probabilities(STATES)
    assert probabilities[5, 0] == 0
    assert probabilities[7, 3] < 0.05
    assert not np.delete(probabilities[:, 3], 7).any()


@pytest.mark.parametrize("n_episodes", [2, 3, 12])
def test_with_too_little_data_it_returns_the_logged_behaviour(clinic, read, n_episodes):
    table = clinic(n_episodes)
    with pytest.warns(ThinDataWarning, match="logged behaviour.*too little data"):
        plan = plan_from_log(read(table), 1)
    shares = table.action.value_counts(normalize=True).sort_index()
    assert_allclose(plan.action_probabilities(table).mean(axis=0), shares)
    assert (plan.value, plan.gain.mean) == (plan.logged_value, 0)
    assert holds(plan.value, 1.0)


def test_a_policy_that_never_tried_anything_else_is_returned_as_it_is(clinic, read):
    table = clinic(1000).assign(action=lambda rows: np.where(rows.noise > 0.5, "drug", "wait"))
    with pytest.warns(ThinDataWarning, match="try different actions"):
        plan = plan_from_log(read(table), 1)
    assert (plan.predict(table) == table.action).all()


def test_actions_on_either_side_of_a_slanting_rule_were_not_tried_in_the_same_states():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 2))
    actions = 1 * (x.sum(axis=1) > 0)
    log = Transitions(x, actions, rng.normal(3 * x.sum(axis=1), 0.1), x, np.ones(8000))
    plan = plan_from_log(log, 1, features=log.names, warn=False)
    assert plan.gain.mean == 0
    assert (plan.predict(x) == actions).mean() > 0.95


def test_it_asks_how_episodes_ended_unless_that_is_plain(clinic, finite, read):
    assumed = plan_from_log(read(clinic(300), terminated=None), 1, warn=False)
    assert any("--terminated" in doubt for doubt in assumed.doubts)
    for table, gamma in (clinic(300), 0.9), (finite()[1](50, 10), 1):
        with pytest.raises(InputError, match=r"unclear whether episodes ended.*--terminated"):
            plan_from_log(read(table, terminated=None), gamma)


def test_discount_one_is_refused_where_episodes_may_not_end(clinic, finite, read, play):
    def step(rows, rng):
        actions = rng.integers(2, size=len(rows["x"]))
        rows |= {"action": actions, "reward": np.ones(len(actions)), "ended": actions == 1}
        return {}

    for table, cause in [
        (finite()[1](50, 10), "no episode of the log ended"),
        (play(lambda n, _: {"x": np.zeros(n)}, step, 500, 30), "may never end"),
    ]:
        with pytest.raises(InputError, match=f"gamma must be below 1.*{cause}"):
            plan_from_log(read(table), 1)


def test_bad_arguments_are_named(clinic, read):
    table, rng = clinic(100), np.random.default_rng(0)
    scattered = rng.normal(size=(2, 50, 2))
    for log, options, message in [
        (table, {}, "Transitions.from_frame"),
        (read(table), {"gamma": 1.5}, "gamma"),
        (read(table), {"features": ["ilness"]}, "nearest is 'illness'"),
        (read(table.assign(action=table.noise)), {}, "needs discrete actions"),
        (read(table.iloc[:1]), {}, "more than one step"),
        (read(table.drop_duplicates("episode"), terminated=False), {}, "after one step"),
        (read(table.assign(reward=table.ended), terminated=False), {}, "only as episodes are cut"),
        (Transitions(scattered[0], [0] * 50, [0] * 50, scattered[1], [0] * 50), {}, "episodes="),
    ]:
        with pytest.raises(InputError, match=message):
            plan_from_log(log, **options)
