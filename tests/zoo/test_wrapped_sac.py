import pandas as pd
import pytest

from zoo.experiments.wrapped_sac import CLEAN, DISCOVERED, NOISY, check_claims


def test_sac_sees_three_columns_after_discovery_and_pays_for_its_steps(vepm):
    flags = "--quick", "--seeds", 1, "--workers", 1, "--output", "out"
    assert vepm("reproduce", "wrapped-sac", *flags)[0] == 0
    runs = pd.read_csv("out/wrapped-sac.csv")
    assert runs["columns seen"].tolist() == [3, 3, 300]
    assert runs["env steps"].tolist() == [110, 1610, 110]


@pytest.mark.parametrize(
    ("steps", "last_return", "verdict"),
    [(6000, -150, "held"), (9000, -150, "not held"), (6000, -900, "unclear")],
)
def test_a_run_that_was_stopped_short_is_not_counted_as_quick(steps, last_return, verdict):
    def runs(steps, last_return):
        return pd.DataFrame({"env steps": [steps, steps + 250], "last return": last_return})

    by_case = {CLEAN: runs(5000, -150), DISCOVERED: runs(steps, last_return)}
    claims = check_claims(by_case | {NOISY: runs(10_000, -1200)})
    assert [claim.verdict for claim in claims] == [verdict, "held"]
