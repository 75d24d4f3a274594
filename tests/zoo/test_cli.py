import importlib.util
import subprocess
import sys

import pytest

from zoo.__main__ import COMMANDS

RUN_EACH = """
import contextlib, io, sys
from zoo.__main__ import main

for command in sys.argv[1:]:
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        assert main(command.split()) == 2
print(*sys.modules)
"""

MISTAKES = [
    "trian",
    "train --agent vesme",
    "train --agent ves --hyperparams gamma:2",
    "train --agent dqn --env Taxi",
    "sweep --agent qvi --seeds 0",
    "evaluate nowhere",
    "enjoy nowhere",
    "plot nowhere",
    "reproduce everything",
    "discover --env Taxi",
    "discover --data nothing.npz",
    "discover --env Taxi-v4 --gamma 1",
]


@pytest.mark.parametrize(
    ("commands", "slow"),
    [
        ([f"{name} --help" for name in ["", *COMMANDS]], {"numpy", "pydantic"}),
        (MISTAKES, {"matplotlib", "numba", "pandas", "scipy", "torch"}),
    ],
)
def test_help_and_mistakes_load_nothing_slow(commands, slow, tmp_path):
    loaded = subprocess.check_output(
        [sys.executable, "-c", RUN_EACH, *commands], text=True, cwd=tmp_path
    )
    assert slow.isdisjoint(loaded.split())
    assert "zoo.discover" in loaded.split()


@pytest.mark.parametrize("before", ["", "import triton"], ids=["alone", "beside triton"])
def test_a_command_that_built_an_optimiser_ends_quietly(before, tmp_path):
    if before and not importlib.util.find_spec("triton"):
        pytest.skip("this build of torch comes without triton")
    script = f"{before}\nfrom zoo.train import main\nmain()"
    flags = "--agent dqn --env CartPole-v1 -n 64 -params n_final_episodes:1 n_eval_episodes:1"
    ended = subprocess.run(
        [sys.executable, "-c", script, *flags.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=tmp_path,
    )
    assert ended.stdout.splitlines()[-1].startswith("Curves:")
