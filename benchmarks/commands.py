"""Wall-clock times of the commands as users type them, start-up included."""

import subprocess
import sys
import tempfile
import time

from _output import print_header, print_row

MISTAKES = {
    "train": "--agent ves --hyperparams gamma:2",
    "evaluate": "no-such-run",
    "enjoy": "no-such-run",
    "sweep": "--agent ves --env Taxi",
    "plot": "no-such-folder",
    "compare": "no-such-folder",
    "plan": "--data no-such.csv",
    "reproduce": "everything",
    "discover": "--env Taxi",
}
BASELINES = {
    "Importing Stable-Baselines3": "import stable_baselines3",
    "That, and building a DQN": "import stable_baselines3 as s; s.DQN('MlpPolicy', 'CartPole-v1')",
}
SWEEP = "sweep --agent ves --seeds 2 -n 6400"
JOBS = [
    "train --agent dqn --env CartPole-v0 -n 1000",
    "train --agent ves_me --run-dir run",
    "evaluate run",
    "enjoy run --gif run.gif",
    "plot run",
    "compare run",
    f"{SWEEP} --workers 1 -f one",
    f"{SWEEP} --workers 2 -f two",
    "sweep --agent reg ves --seeds 500 --dry-run",
    "sweep --agent reg ves --seeds 5000 --dry-run",
    "discover --env vepm/SquirrelWorld-Stoch-v0",
    "discover --env vepm/Catch-v0 --distractors 20 --transitions 200000",
    "reproduce value-loss",
]


def seconds_of(arguments: list[str], folder: str, status: int = 0) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{arguments} ended with status {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:

        def vepm(command: str, status: int = 0) -> float:
            return seconds_of(["-m", "zoo", *command.split()], folder, status)

        print_header("Command", "`--help`, s", "A mistake", "Its answer, s")
        for name, mistake in MISTAKES.items():
            print_row(name, vepm(f"{name} --help"), f"`{mistake}`", vepm(f"{name} {mistake}", 2))

        vepm("train --agent ves -n 2560 -f first -params eval_freq:2560 eval_envs:[]")  # compiles
        print_header("Command", "Seconds")
        for name, code in BASELINES.items():
            print_row(f"*{name}*", f"{seconds_of(['-c', code], folder):.1f}")
        for command in JOBS:
            print_row(f"`vepm {command}`", f"{vepm(command):.1f}")


if __name__ == "__main__":
    main()
