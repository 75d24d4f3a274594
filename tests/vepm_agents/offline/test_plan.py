import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vepm_agents import InputError, Transitions, load
from vepm_agents.offline import plan_from_log
from vepm_agents.storage.archive import read_archive, write_archive

PATIENTS = pd.DataFrame({"noise": [0.0, 0.0], "illness": ["mild", "severe"]})


@pytest.fixture(scope="module")
def plan(clinic, read):
    return plan_from_log(read(clinic(3000)), gamma=1)


def test_it_changes_what_helps_and_nothing_else(plan):
    assert (plan.features, plan.actions) == (["illness"], ["drug", "rest", "wait"])
    assert_allclose(
        plan.action_probabilities(PATIENTS), [[0.25, 0.375, 0.375], [1, 0, 0]], atol=0.03
    )
    for estimate, truth in (plan.value, 1.3), (plan.logged_value, 1.0), (plan.gain, 0.3):
        assert truth - 0.15 < estimate.low < truth < estimate.high < truth + 0.15
    assert "nothing unlogged drove" in str(plan)


def test_the_table_gives_the_evidence_in_the_logs_own_names(plan, clinic):
    table, log = plan.table(), clinic(3000)
    assert table.index.names == ["illness"]
    mild, severe = table.itertuples()
    assert (mild.Index, mild.action, severe.Index, severe.action) == (
        ("mild",),
        None,
        ("severe",),
        "drug",
    )
    assert severe.steps == (log.illness == "severe").sum()
    assert severe.tried == ((log.illness == "severe") & (log.action == "drug")).sum()
    assert 0.2 < severe.low < 0.3 < severe.high < 0.4


def test_predict_draws_labels_from_the_probabilities(plan):
    drawn = plan.predict(PATIENTS.iloc[[0, 1] * 2000])
    assert set(drawn[1::2]) == {"drug"}
    assert np.mean(drawn[::2] == "drug") == pytest.approx(0.25, abs=0.04)
    assert len(set(plan.predict(PATIENTS.iloc[[0] * 50], deterministic=True))) == 1
    for one in PATIENTS.iloc[1], {"illness": "severe"}, ["severe", 0.0]:
        assert plan.predict(one) == "drug"
    assert plan.predict(PATIENTS.iloc[:0]).shape == (0,)


@pytest.mark.parametrize("illness", ["critical", None])
def test_a_category_never_logged_gets_the_average_logged_behaviour(plan, illness):
    probabilities = plan.action_probabilities(pd.DataFrame({"illness": [illness, "severe"]}))
    assert_allclose(probabilities, [[0.25, 0.19, 0.56], [1, 0, 0]], atol=0.03)


def test_far_from_the_log_it_does_as_the_log_did_and_a_missing_value_is_a_state():
    rng = np.random.default_rng(0)
    x, actions = (
        np.where(rng.random(4000) < 0.2, np.nan, rng.random(4000)),
        rng.integers(2, size=4000),
    )
    rewards = (actions == (x > 0.5)) + 2 * np.isnan(x) * actions + rng.normal(0, 0.1, 4000)
    log = Transitions(x[:, None], actions + 5, rewards, x[:, None], np.ones(4000))
    plan = plan_from_log(log, 1)
    assert plan.predict(np.array([[0.2], [0.8], [np.nan]])).tolist() == [5, 6, 6]
    assert_allclose(plan.action_probabilities(np.array([[-3], [50]])), 0.5, atol=0.2)
    assert plan.table().index[0] == ("missing",)


def test_a_saved_plan_is_the_same_plan(plan, tmp_path):
    plan.save(tmp_path / "plans" / "plan")
    loaded = load(tmp_path / "plans" / "plan.zip")
    assert (repr(loaded), loaded.gain, loaded.actions) == (repr(plan), plan.gain, plan.actions)
    assert_array_equal(loaded.action_probabilities(PATIENTS), plan.action_probabilities(PATIENTS))
    pd.testing.assert_frame_equal(loaded.table(), plan.table())


def test_an_action_in_parts_keeps_its_labels(clinic):
    table = clinic(500).assign(dose=lambda rows: 10 * (rows.action == "drug"))
    roles = {"reward": "reward", "episode": "episode", "terminated": "ended"}
    plan_from_log(Transitions.from_frame(table, action=["action", "dose"], **roles), 1).save(
        file := io.BytesIO()
    )
    plan = load(file)
    assert plan.predict({"illness": "severe"}) == ("drug", 10)
    assert plan.predict(PATIENTS)[1].tolist() == ["drug", 10]


@pytest.mark.parametrize("node", [[0, 0, 0], [0, 1, 99], [7, 1, 2]])
def test_a_file_whose_tree_leads_nowhere_is_refused(plan, node):
    plan.save(file := io.BytesIO())
    saved = read_archive(file)
    saved["rules"]["regions"]["nodes"][0] = node
    write_archive(damaged := io.BytesIO(), saved)
    with pytest.raises(InputError, match="not a tree"):
        load(damaged)
