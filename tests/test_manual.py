"""The README and every page of the manual: their examples run, and their links lead somewhere."""

import ast
import contextlib
import re
import shlex
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
from stable_baselines3.common.base_class import BaseAlgorithm

from vepm_agents.settings import Settings
from zoo.__main__ import main
from zoo.cli.flags import Parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
# The tutorial's Python needs its commands to have run: zoo/test_tutorial.py runs both in order.
STANDALONE_PAGES = [page for page in PAGES if page.name != "tutorial.md"]
SAVED_RUN = ROOT / "tests/zoo/saved_runs/format_1/tree_search"
NEEDS_A_CLUSTER = "dask_jobqueue"

BRIEF_STEPS = 512
BRIEF_SETTINGS = {"fit_steps": 5, "n_rounds": 2, "dqn_steps": 256, "n_checkpoints": 1}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    """Each with blank lines before it, so that its line numbers are the page's."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, match.start(1)) + match[1] for match in found]


@pytest.fixture
def cut_short(monkeypatch):
    """Makes all learning brief but `qvi`'s, which is quick. Lists what it has cut short."""
    agents, set_up, parse = [], BaseAlgorithm._setup_learn, Settings.parse.__func__

    def set_up_briefly(agent, total_timesteps, *arguments):
        if getattr(agent, "algorithm", None) != "qvi":
            agents.append(agent)
            total_timesteps = min(total_timesteps, BRIEF_STEPS)
        return set_up(agent, total_timesteps, *arguments)

    def parse_briefly(cls, values):
        brief = {name: value for name, value in BRIEF_SETTINGS.items() if name in cls.model_fields}
        agents.extend([cls] * bool(brief))
        return parse(cls, values).model_copy(update=brief)

    monkeypatch.setattr(BaseAlgorithm, "_setup_learn", set_up_briefly)
    monkeypatch.setattr(Settings, "parse", classmethod(parse_briefly))
    return agents


def promised_value(line):
    """The number, list or text in a comment such as `# [1, 2]`, or else None."""
    try:
        value = ast.literal_eval(line.partition("  # ")[2])
    except SyntaxError, TypeError, ValueError:
        return None
    return value if isinstance(value, int | float | list | str) and "..." not in line else None


@pytest.mark.parametrize("page", STANDALONE_PAGES, ids=lambda page: page.name)
def test_the_python_examples_run_and_give_what_they_say(page, tmp_path, monkeypatch, cut_short):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(SAVED_RUN, "my-run")
    names, registered = {"__name__": "example"}, set(gym.registry)
    source = f"<{page.name}>"  # not a file, as in a notebook, so numba caches nothing from it
    try:
        for block in blocks(page, "python"):
            statements = ast.parse(block).body
            for statement in [] if NEEDS_A_CLUSTER in block else statements:
                if not isinstance(statement, ast.Expr):
                    exec(compile(ast.Module([statement], []), source, "exec"), names)
                    continue
                value = eval(compile(ast.Expression(statement.value), source, "eval"), names)
                line = block.splitlines()[statement.end_lineno - 1]
                if (promised := promised_value(line)) is not None and not cut_short:
                    is_rounded = isinstance(promised, float)
                    assert value == (pytest.approx(promised, 0.01) if is_rounded else promised), (
                        line
                    )
    finally:
        for env_id in set(gym.registry) - registered:
            del gym.registry[env_id]


@every_page
def test_the_commands_have_the_flags_that_are_shown(page, monkeypatch, capsys):
    def parse_and_stop(parser, arguments):
        parsed = parse(parser, arguments)
        if parser.prog != "vepm":
            raise SystemExit
        return parsed

    parse = Parser.parse_args
    monkeypatch.setattr(Parser, "parse_args", parse_and_stop)
    for block in blocks(page, "sh"):
        for command in re.findall(r"^vepm ([^$\n]*)$", block.replace("\\\n", " "), re.MULTILINE):
            with contextlib.suppress(SystemExit):
                main(shlex.split(command.partition(" > ")[0], comments=True))
                pytest.fail(f"vepm {command}: {capsys.readouterr().err}")


@every_page
def test_links_and_named_files_exist(page):
    text = page.read_text(encoding="utf-8")
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if heading:
            titles = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
    for path in re.findall(r"`((?:benchmarks|tests|vepm_agents|vepm_envs|zoo)/[\w/.]*)`", text):
        assert (ROOT / path).exists(), path
