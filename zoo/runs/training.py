"""Training one run to its end, from its checkpoint if it has one."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from vepm_agents.algorithms import agent_class
from vepm_agents.base.storable import StorableAgent
from vepm_agents.storage.archive import Tree, blaming, read_archive, write_archive
from vepm_envs.errors import InputError
from zoo.runs.envs import make_vector_env
from zoo.runs.folder import Run
from zoo.runs.garbage import triton_only_for_a_gpu
from zoo.runs.interruption import Interrupted, stop_requests
from zoo.runs.log import RunLog
from zoo.runs.scoring import Score, evaluate, searching_with, usable_test_worlds
from zoo.runs.tags import scalars_of

_SECONDS_BETWEEN_CHECKPOINTS = 10
_LOG_POINTS, _EVALUATION_POINTS = 50, 10
_PROCESS = threading.Lock()

Say = Callable[[str], None]


def train(run: Run, save_freq: int | None = None, show_progress: bool = False) -> list[str]:
    """Finish `run`, and return notes for the user on how that went.

    Raises `Interrupted` after saving, on Ctrl-C or SIGTERM.
    """
    config, notes = run.config, []

    def say(note: str) -> None:
        notes.append(note)
        if show_progress:
            tqdm.write(note, file=sys.stdout)

    with _one_run_on_one_thread(), closing(make_vector_env(config, config.n_envs)) as envs:
        # All that bad settings can break comes before the folder is made.
        build: Any = agent_class(config.algorithm)
        agent = build("MlpPolicy", envs, seed=config.seed, device=run.device, **config.hyperparams)
        cases = _evaluation_cases(run, agent, say)
        if config.n_timesteps < config.flat().get("learning_starts", 0):
            say("n_timesteps is below learning_starts, so the agent will learn nothing.")
        if run.device.startswith("cuda") and agent.device.type != "cuda":
            raise InputError(f"device {run.device!r} is not available; the nearest is 'cpu'")
        with stop_requests() as requests, run.claim():
            if run.finished:
                return notes
            checkpoint = _restore(run, agent, say)
            with tqdm(
                total=config.n_timesteps,
                initial=agent.num_timesteps,
                unit="step",
                desc=config.agent,
                disable=not show_progress,
                mininterval=0.1 if sys.stderr.isatty() else 5,
            ) as bar:
                keeper = _Bookkeeper(run, agent, checkpoint, cases, save_freq, requests, bar)
                steps_left = config.n_timesteps - agent.num_timesteps
                agent.learn(steps_left, keeper, log_interval=None, reset_num_timesteps=False)
                keeper.finish()
            if show_progress and hasattr(agent, "features"):
                say(f"Features modelled: {', '.join(agent.features)}.")
    return notes


@contextmanager
def _one_run_on_one_thread() -> Iterator[None]:
    """Results then depend neither on the number of cores nor on another run's global seeding."""
    with _PROCESS, triton_only_for_a_gpu():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def _evaluation_cases(
    run: Run, agent: StorableAgent, say: Say
) -> list[tuple[str | None, int | None]]:
    """Pairs of env id and search budget, in which None is the run's own."""
    config, worlds = run.config, usable_test_worlds(agent, run.config)
    if unlike := [env_id for env_id in config.eval_envs if env_id not in worlds]:
        say(f"Not testing on {', '.join(unlike)}: the observations or actions differ.")
    for budget in config.eval_budgets:
        with searching_with(agent, budget, None):
            pass
    first = worlds[0] if worlds else None
    return [(world, None) for world in [None, *worlds]] + [(first, b) for b in config.eval_budgets]


def _restore(run: Run, agent: StorableAgent, say: Say) -> Tree:
    if not run.checkpoint_path.exists():
        return {"rows": [], "recorded": [{}, {}, {}], "seconds": 0.0, "training_seconds": 0.0}
    try:
        checkpoint = read_archive(run.checkpoint_path)
    except ValueError as error:
        raise InputError(f"{error}; restore a copy, or delete it to train from the start") from None
    with blaming(run.checkpoint_path):
        agent.set_training_state(checkpoint["agent"])
    say(f"Resuming from step {agent.num_timesteps:,}.")
    if checkpoint.pop("agent")["env"] is None:
        say(f"The state of {run.config.env} cannot be stored, so new episodes start here.")
    return checkpoint


class _Bookkeeper(BaseCallback):
    """Logs, evaluates and saves between rollouts, where the agent's state is whole."""

    def __init__(
        self,
        run: Run,
        agent: StorableAgent,
        checkpoint: Tree,
        cases: list[tuple[str | None, int | None]],
        save_freq: int | None,
        stop_signals: list[int],
        bar: tqdm,
    ) -> None:
        super().__init__()
        self._run, self._agent, self._cases = run, agent, cases
        self._save_freq, self._stop_signals, self._bar = save_freq, stop_signals, bar
        self._log = RunLog(run, ["eval/mean_reward", "eval/mean_ep_length"], checkpoint["rows"])
        agent.set_logger(Logger(None, [self._log]))
        for table, stored in zip(self._recorded(), checkpoint["recorded"], strict=True):
            table.update(stored)
        self._started = time.monotonic() - checkpoint["seconds"]
        self._save_at = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        self._seen = agent.num_timesteps if self._log.rows else -1  # the last step dealt with
        self._training_seconds = checkpoint["training_seconds"]
        self._training_since = time.process_time()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        config, step = self._run.config, self._agent.num_timesteps
        self._stop_the_clock()
        self._bar.update(step - self._bar.n)
        evaluating = self._passed(config.eval_freq or config.n_timesteps / _EVALUATION_POINTS)
        if evaluating:
            self._evaluate(config.n_eval_episodes)
        if evaluating or self._passed(config.n_timesteps / _LOG_POINTS):
            self._agent.dump_logs()
        due = self._passed(self._save_freq) if self._save_freq else time.monotonic() > self._save_at
        stopping = self._stop_signals[:1]
        if stopping or (due and step > 0):
            self._save()
        if stopping:
            message = f"Saved {self._run.folder} at step {step:,}. Repeat the command to go on."
            raise Interrupted(message, stopping[0])
        self._seen, self._training_since = step, time.process_time()

    def finish(self) -> None:
        agent = self._agent
        self._stop_the_clock()
        self._bar.update(self._bar.total - self._bar.n)
        scores = self._evaluate(self._run.config.n_final_episodes)
        agent.dump_logs()
        agent.save(self._run.model_path)
        seconds = round(time.monotonic() - self._started, 1)
        self._run.finish({"timesteps": agent.num_timesteps, "seconds": seconds, "scores": scores})

    def _stop_the_clock(self) -> None:
        """Count the processor's time on training alone, which other work does not disturb."""
        self._training_seconds += time.process_time() - self._training_since
        self._agent.logger.record("time/training_seconds", self._training_seconds)

    def _passed(self, interval: float) -> bool:
        return self._agent.num_timesteps // interval > self._seen // interval

    def _evaluate(self, n_episodes: int) -> list[Score]:
        agent, config, scores = self._agent, self._run.config, []
        for env_id, budget in self._cases:
            with searching_with(agent, budget, None):
                score = evaluate(
                    agent, config, n_episodes, [config.seed, agent.num_timesteps], env_id
                )
            scores.append(score)
            for tag, value in scalars_of(score, env_id, budget).items():
                agent.logger.record(tag, value)
        self._bar.set_postfix_str(f"return {scores[0]['mean_return']:.2f}", refresh=False)
        return scores

    def _save(self) -> None:
        began = time.monotonic()
        checkpoint = {
            "agent": self._agent.training_state(),
            "rows": self._log.rows,
            "recorded": self._recorded(),
            "seconds": began - self._started,
            "training_seconds": self._training_seconds,
        }
        write_archive(self._run.checkpoint_path, checkpoint)
        self._agent.save(self._run.model_path)
        now = time.monotonic()  # a large replay is saved less often, to cost at most 3% of the time
        self._save_at = now + max(_SECONDS_BETWEEN_CHECKPOINTS, 30 * (now - began))

    def _recorded(self) -> list[dict[str, Any]]:
        """What the logger has gathered since it last wrote."""
        logger = self._agent.logger
        return [logger.name_to_value, logger.name_to_count, logger.name_to_excluded]
