"""What a run's agent has kept, and first whether that is worth reading."""

from pathlib import Path
from typing import Any

from vepm_envs.errors import InputError, one_line
from zoo.reports.tables import printable
from zoo.runs.folder import Run
from zoo.runs.scoring import beats_random
lazy from zoo.reports.discovery.drawing import relevance_figure
lazy from zoo.reports.discovery.page import Section, write_page


class KeptInputs:
    def __init__(self, run: Run) -> None:
        if not hasattr(run.agent, "relevance"):
            raise InputError(
                f"{run.folder} holds a {run.config.algorithm} agent: try one of `minimal`"
            )
        self.relevance, self.doubts = run.agent.relevance(), []
        try:
            if not beats_random(run):
                self.doubts.append(
                    "This agent did no better than random play, so what it keeps says little about "
                    "what matters."
                )
        except InputError as error:
            self.doubts.append(
                f"This agent could not be set against random play: {one_line(error)}"
            )
        if not getattr(run.agent.settings, "select_inputs", True):
            self.doubts.append(
                "This agent does not select its inputs, so it keeps all that varied in training."
            )

    def print(self) -> None:
        print(*map(printable, [*self.doubts, *str(self.relevance).split("\n")]), sep="\n")

    def as_json(self) -> dict[str, Any]:
        doubts = [*self.doubts, *self.relevance.doubts]
        return {
            "features": self.relevance.features,
            "conclusive": not doubts,
            "doubts": doubts,
            "strengths": self.relevance.strengths,
        }

    def write_report(self, path: Path) -> None:
        kept, strengths = self.relevance.features, self.relevance.strengths
        text = f"{len(kept)} of {len(strengths)} inputs kept. The strongest has a strength of 1."
        table = ["Input", "Strength"], [(name, strengths[name]) for name in kept]
        figures = [("", relevance_figure(self.relevance))]
        section = Section(
            "What was kept", [*self.doubts, text], table, figures, self.relevance.doubts
        )
        write_page(path, "The inputs that the agent uses", [section])
