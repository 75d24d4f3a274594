"""Which curves `plot` draws of each group of runs, and in which panel."""

from collections.abc import Sequence

import pandas as pd

from vepm_envs.errors import InputError
from zoo.reports.curves import curve, optimum
from zoo.reports.groups import Group, left_out
from zoo.reports.tables import printable

MAX_LINES = 30
_ON_TEST_WORLDS = ("steps_to_goal/", "mean_return/")
_ON_OWN_ENV = ("eval/steps_to_goal", "eval/mean_reward", "rollout/ep_rew_mean")


def learning_curves(
    groups: Sequence[Group], tags: Sequence[str] | None, show_seeds: bool
) -> tuple[pd.DataFrame, list[str]]:
    """The table that `draw_curves` takes, and notes on the runs that have nothing to draw."""
    drawn = dict.fromkeys(groups, tags) if tags else _default_tags(groups)
    # An agent keeps its colour from env to env, unless two envs meet in a test world's panel.
    shared = [(tag, group.env) for group in groups for tag in drawn[group] if _is_test_world(tag)]
    name_envs = len(set(shared)) > len({tag for tag, _ in shared})
    labels = {g: f"{g.agent}{f' env={g.env}' * name_envs} {g.setting}".strip() for g in groups}
    if (count := len(set(labels.values()))) > MAX_LINES:
        raise InputError(f"that is {count} lines, over the limit of {MAX_LINES}: name fewer runs")

    tables, undrawn = [], []
    for group, label in labels.items():
        for tag in drawn[group]:
            panel = printable(tag) + ("" if _is_test_world(tag) else f"\n{printable(group.env)}")
            tables.append(curve(group.runs, tag, panel, label))
            for run in group.runs if show_seeds else ():
                tables.append(curve([run], tag, panel, label).assign(run=str(run.folder)))
        undrawn += [
            run for run in group.runs if run.progress.filter(drawn[group]).isna().all(axis=None)
        ]
    if not any(map(len, tables)):
        raise InputError("these runs have logged no values to draw")
    table = pd.concat([table for table in tables if len(table)], ignore_index=True)
    return table, left_out("no values to draw", undrawn)


def _default_tags(groups: Sequence[Group]) -> dict[Group, Sequence[str]]:
    """The test worlds. Where a group has none, all groups on its env also show that env."""
    chosen: dict[Group, Sequence[str]] = {}
    for env in dict.fromkeys(group.env for group in groups):
        peers = [group for group in groups if group.env == env]
        logged = {group: _logged(group) for group in peers}
        meaningless = {
            tag for tag in set().union(*logged.values()) if _is_only_the_time_limit(tag, peers)
        }
        usable = {g: [tag for tag in logged[g] if tag not in meaningless] for g in peers}
        tests = {
            g: [tag for tag in usable[g] if _is_test_world(tag) and "/budget_" not in tag]
            for g in peers
        }
        in_all = [tag for tag in _ON_OWN_ENV if all(tag in usable[g] for g in peers)]
        for group in peers:
            own = in_all or [tag for tag in _ON_OWN_ENV[1:] if tag in usable[group]]
            chosen[group] = tests[group] if all(tests.values()) else own[:1] + tests[group]
    return chosen


def _logged(group: Group) -> list[str]:
    """The tags that every seed has or, if they have no score in common, that any has."""
    each = [run.progress.dropna(axis=1, how="all").columns for run in group.runs]
    in_any = list(dict.fromkeys(tag for tags in each for tag in tags))
    in_all = [tag for tag in in_any if all(tag in tags for tags in each)]
    return in_any if set(_ON_OWN_ENV).isdisjoint(in_all) else in_all


def _is_only_the_time_limit(tag: str, groups: Sequence[Group]) -> bool:
    """A missed goal counts as the time limit, so where success is to survive, all do."""
    if "steps_to_goal" not in tag:
        return False
    runs = [run for group in groups for run in group.runs if tag in run.progress]
    return all(run.progress[tag].nunique() <= 1 and optimum(run, tag) is None for run in runs)


def _is_test_world(tag: str) -> bool:
    return tag.startswith(_ON_TEST_WORLDS)
