"""Figure 3a (Question 1) of Alver and Precup: how much value is lost by planning in each partial
model of Squirrel's World? The loss is the largest over states, at discount 0.95, with ties broken
for the worst. It is computed exactly, so the seeds play no part.
"""

import pandas as pd

from vepm_agents.tabular import minimal_features, value_loss
from zoo.experiments import _squirrel as squirrel
from zoo.lab import Claim, Lab
from zoo.statistics import Verdict

SEEDS = 1
NO_LOSS = 1e-6
SERIOUS_LOSS = 1.0  # a tenth of the nut


def run(lab: Lab) -> None:
    rows = []
    for world in squirrel.WORLDS:
        models = squirrel.models(world, lab.quick)
        losses = {
            name: value_loss(models["m7"], model.features, squirrel.GAMMA)
            for name, model in models.items()
        }
        rows += [[world, name, models[name].n_states, loss] for name, loss in losses.items()]
        minimal = minimal_features(models["m7"], squirrel.GAMMA)
        is_m4 = minimal.proven_smallest and minimal.features == list(models["m4"].features)
        lab.claims += [
            *check_claims(world, losses),
            Claim(
                f"{world}: m4 is a smallest value-equivalent model",
                "assumed",
                ", ".join(minimal.features),
                _verdict(is_m4),
            ),
        ]
    data = pd.DataFrame(rows, columns=["panel", "model", "states", "loss"])
    bars = squirrel.over_seeds(data, ["panel", "model"], "loss")
    figure = squirrel.draw_bars(bars, "model", "value loss")
    lab.add_figure("value-loss", figure, data, "The largest loss over states.")


def check_claims(world: str, losses: dict[str, float]) -> list[Claim]:
    kept = [losses[name] for name in squirrel.EQUIVALENT]
    lost = [loss for name, loss in losses.items() if name not in squirrel.EQUIVALENT]
    return [
        Claim(
            f"{world}: m1 to m3 lose value (over {SERIOUS_LOSS:g})",
            "serious losses",
            "; ".join(f"{loss:.4f}" for loss in lost),
            _verdict(min(lost) > SERIOUS_LOSS),
        ),
        Claim(
            f"{world}: m4 to m7 lose none (under {NO_LOSS:g})",
            "none for m4",
            f"at most {max(kept):.2g}",
            _verdict(max(kept) < NO_LOSS),
        ),
    ]


def _verdict(holds: bool) -> Verdict:
    return Verdict.HELD if holds else Verdict.NOT_HELD
