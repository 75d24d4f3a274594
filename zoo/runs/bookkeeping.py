"""Logging, evaluating and saving a run while its agent learns."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from tqdm import tqdm

from vepm_agents.base.storable import StorableAgent
from vepm_agents.storage.archive import Tree, write_archive
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.runs.folder import Run, Saving
from zoo.runs.interruption import Interrupted, StopRequest
from zoo.runs.log import RunLog
from zoo.runs.scoring import Score, evaluate, searching_with
from zoo.runs.tags import scalars_of

_SECONDS_BETWEEN_CHECKPOINTS = 10
_LOG_POINTS, _EVALUATION_POINTS = 50, 10
_STEPS_PER_UPDATE = 3  # about the least that a gradient update costs


@dataclass(frozen=True)
class Exam:
    """What is scored at each evaluation: pairs of env id and search budget, None for the run's."""

    config: RunConfig
    cases: Sequence[tuple[str | None, int | None]]
    stored: Collection[str]

    def scores(self, agent: StorableAgent, n_episodes: int) -> list[Score]:
        """Also recorded in the agent's logger."""
        scores, seed = [], [self.config.seed, agent.num_timesteps]
        for env_id, budget in self.cases:
            with searching_with(agent, budget, None):
                score = evaluate(agent, self.config, n_episodes, seed, env_id, stored=self.stored)
            scores.append(score)
            for tag, value in scalars_of(score, env_id, budget).items():
                agent.logger.record(tag, value)
        return scores


def new_books(rows: Sequence[Tree] = ()) -> Tree:
    """What a checkpoint holds beside the agent, before any training."""
    spent = [row["scalars"].get("time/training_seconds", 0.0) for row in rows]
    clocks = {"seconds": 0.0, "training_seconds": max(spent, default=0.0)}
    return {"rows": list(rows), "recorded": [{}, {}, {}], "best": None, **clocks}


class Bookkeeper(BaseCallback):
    """It works between rollouts, where the agent's state is whole."""

    def __init__(
        self,
        run: Run,
        agent: StorableAgent,
        books: Tree,
        exam: Exam,
        saving: Saving,
        stop: StopRequest,
        bar: tqdm,
    ) -> None:
        super().__init__()
        self._run, self._agent, self._exam = run, agent, exam
        self._saving, self._stop, self._bar = saving, stop, bar
        self._log = RunLog(run, ["eval/mean_reward", "eval/mean_ep_length"], books["rows"])
        agent.set_logger(Logger(None, [self._log]))
        for table, stored in zip(self._recorded(), books["recorded"], strict=True):
            table.update(stored)
        self._best = books["best"]
        self._has_rollouts = False
        self._started = time.monotonic() - books["seconds"]
        self._save_at = time.monotonic() + _SECONDS_BETWEEN_CHECKPOINTS
        # Whatever was due up to this step has been done. Each evaluation leaves a row.
        self._seen = max((row["step"] for row in books["rows"]), default=-1)
        self._training_seconds = books["training_seconds"]
        self._training_since = time.process_time()

    def on_fit_step(self) -> bool:
        """Model learners ask this while they fit, and return from `learn` when told to stop."""
        return self._stop.number is None

    def _on_step(self) -> bool:
        if not self._has_rollouts:  # a user's own `learn` may report nothing but its steps
            self._keep_books()
        return True

    def _on_rollout_start(self) -> None:
        self._has_rollouts = True
        self._keep_books()

    def _keep_books(self) -> None:
        config, step, freq = self._run.config, self._agent.num_timesteps, self._saving.freq
        self._stop_the_clock()
        self._stop_if_asked()
        self._bar.update(step - self._bar.n)
        evaluating = self._passed(config.eval_freq or config.n_timesteps / _EVALUATION_POINTS)
        if evaluating:
            self._evaluate(config.n_eval_episodes or self._affordable(0.02, 2, 10))
        if evaluating or self._passed(config.n_timesteps / _LOG_POINTS):
            self._agent.dump_logs()
        is_due = self._passed(freq) if freq else time.monotonic() > self._save_at
        self._seen = step
        self._stop_if_asked()
        if is_due and step > 0:
            self._save()
        self._training_since = time.process_time()

    def finish(self) -> None:
        run, agent = self._run, self._agent
        self._stop_the_clock()
        self._stop_if_asked()
        self._bar.update(self._bar.total - self._bar.n)
        scores = self._evaluate(run.config.n_final_episodes or self._affordable(0.1, 10, 100))
        self._agent.dump_logs()
        self._log.close()
        self._stop.accept()  # what is left is quicker than stopping
        if self._saving.keep_checkpoint:
            self._save()
        else:
            agent.save(run.model_path)
        seconds = round(time.monotonic() - self._started, 1)
        run.finish({"timesteps": agent.num_timesteps, "seconds": seconds, "scores": scores})
        if not self._saving.keep_checkpoint:
            run.checkpoint_path.unlink(missing_ok=True)
        if number := self._stop.accept():
            raise Interrupted(f"Stopped, just as {run.folder} finished.", number)

    def _stop_the_clock(self) -> None:
        """Count the processor's time on training alone, which other work does not disturb."""
        self._training_seconds += time.process_time() - self._training_since
        self._agent.logger.record("time/training_seconds", self._training_seconds)

    def _passed(self, interval: float) -> bool:
        return self._agent.num_timesteps // interval > self._seen // interval

    def _affordable(self, share: float, fewest: int, most: int) -> int:
        """The episodes, as long as the last ones, whose steps are `share` of the whole run's work.

        No clock is asked, so a run repeats on any machine.
        """
        agent, logged = self._agent, (row["scalars"] for row in reversed(self._log.rows))
        length = next(filter(None, (row.get("eval/mean_ep_length") for row in logged)), math.inf)
        updates_per_step = getattr(agent, "_n_updates", 0) / max(agent.num_timesteps, 1)
        work = self._run.config.n_timesteps * (1 + _STEPS_PER_UPDATE * updates_per_step)
        return min(max(int(share * work / length), fewest), most)

    def _evaluate(self, n_episodes: int) -> list[Score]:
        """The best model has the highest return; of equals the quickest, and then the latest."""
        self._check_weights()
        try:
            scores = self._exam.scores(self._agent, n_episodes)
        except Interrupted:  # the agent is whole, and is evaluated again on resuming
            self._stop_if_asked()
            raise
        merit = [scores[0]["mean_return"], -(scores[0]["steps_to_goal"] or 0)]
        if self._best is None or merit >= self._best:
            self._best = merit
            self._agent.save(self._run.best_model_path)
        self._bar.set_postfix_str(f"return {merit[0]:.2f}", refresh=False)
        return scores

    def _check_weights(self) -> None:
        """A greedy policy goes on acting on NaN, and would finish with a score."""
        policy = getattr(self._agent, "policy", None)
        weights = policy.parameters() if isinstance(policy, torch.nn.Module) else ()
        if any(each.requires_grad and not each.isfinite().all() for each in weights):
            raise InputError(
                f"training diverged: by step {self._agent.num_timesteps:,} the weights are not "
                "finite. Lower learning_rate, or scale the rewards and observations"
            )

    def _stop_if_asked(self) -> None:
        if number := self._stop.accept():
            self._save()
            place = f"{self._run.folder} at step {self._agent.num_timesteps:,}"
            raise Interrupted(f"Saved {place}. Repeat the command to go on.", number)

    def _save(self) -> None:
        began = time.monotonic()
        checkpoint = {
            "agent": self._agent.training_state(),
            "rows": self._log.rows,
            "recorded": self._recorded(),
            "best": self._best,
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
