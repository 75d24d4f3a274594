"""Wall-clock times of the training commands as users type them, start-up included."""

import subprocess
import sys
import tempfile
import time

SWEEP = "sweep --agent reg ves --seeds 3"
COMMANDS = [
    "train --agent ves_me",
    "train --agent ves_me --env vepm/2RDO-16x16-MixedBalls-v0",
    f"{SWEEP} --workers 1",
    f"{SWEEP} --workers 2",
    "sweep --agent reg ves --seeds 5000 --dry-run",
    "reproduce transfer --quick",
    "reproduce compounding --quick",
]


def seconds_of(command: str) -> float:
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        words = [sys.executable, "-m", "zoo", *command.split()]
        subprocess.run(words, cwd=empty, check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    seconds_of("train --agent ves -n 2560")  # compiles
    print("| Command | Seconds |\n| --- | --- |")
    for command in COMMANDS:
        print(f"| `vepm {command}` | {seconds_of(command):.1f} |", flush=True)


if __name__ == "__main__":
    main()
