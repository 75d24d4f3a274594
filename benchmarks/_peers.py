"""Finding the peers that run in a virtual environment of their own."""

import subprocess
from argparse import ArgumentParser
from pathlib import Path

_FIND = "import importlib.util as u, sys; print(*filter(u.find_spec, sys.argv[1:]))"


def add_peers_flag(parser: ArgumentParser) -> None:
    default = Path(__file__).parents[1] / ".venv-peers/bin/python"
    parser.add_argument("--peers-python", type=Path, default=default)


def installed(python: Path, modules: set[str]) -> set[str]:
    """Those of `modules` that `python` has. It names the others."""
    command = [python, "-c", _FIND, *modules]
    found = set(subprocess.check_output(command, text=True).split() if python.exists() else ())
    if missing := sorted(modules - found):
        print(f"\nSkipping {', '.join(missing)}: not installed. See benchmarks/peers.txt.")
    return found
