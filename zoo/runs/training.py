"""Training one run to its end, from its checkpoint if it has one."""

import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from typing import Any

from tqdm import tqdm

from vepm_agents.algorithms import agent_class
from vepm_agents.base.storable import StorableAgent
from vepm_agents.storage.archive import Tree, blaming, read_archive
from vepm_agents.storage.paths import diverted
from vepm_envs.errors import InputError
from zoo.recipes.config import RunConfig
from zoo.runs.bookkeeping import Bookkeeper, Exam, new_books
from zoo.runs.envs import for_evaluation, make_vector_env
from zoo.runs.folder import Run, Saving, own_policy
from zoo.runs.garbage import triton_only_for_a_gpu
from zoo.runs.interruption import stop_requests
from zoo.runs.log import new_row
from zoo.runs.scoring import check_fits, searching_with, usable_test_worlds
from zoo.runs.stored_paths import guarded
from zoo.runs.threads import one_thread

_GLOBAL_GENERATORS = threading.Lock()  # Stable-Baselines3 seeds them, so one run at a time
_NOT_OF_LEARNING = {"n_timesteps", "continues", "n_final_episodes"}
_NOT_OF_LEARNING |= {name for name in RunConfig.model_fields if "eval" in name}

type Say = Callable[[str], None]


def train(
    run: Run,
    saving: Saving = Saving(),  # noqa: B008
    *,
    show_progress: bool = False,
    stored: Collection[str] = (),
    parent: Run | None = None,
) -> list[str]:
    """Finish `run`, and return notes for the user on how that went.

    `stored` are the texts in its config that came from a run's folder. It starts from the agent of
    `parent`, if it continues one. Raises `Interrupted` after saving, on Ctrl-C or SIGTERM.
    """
    config, notes = run.config, []

    def say(note: str) -> None:
        notes.append(note)
        if show_progress:
            tqdm.write(note, file=sys.stdout)

    with (
        _GLOBAL_GENERATORS,
        triton_only_for_a_gpu(),
        one_thread(),
        _saying_warnings(say),
        closing(make_vector_env(config, config.n_envs, None, stored)) as envs,
    ):
        # All that bad settings can break comes before the folder is made.
        if parent:
            check_fits(parent.agent, envs, config.env)
        agent = _new_agent(run, envs, stored)
        exam = Exam(config, _evaluation_cases(config, agent, stored, say), stored)
        if config.n_timesteps < config.flat().get("learning_starts", 0):
            say("n_timesteps is below learning_starts, so the agent will learn nothing.")
        books = _inherit(run, parent, agent, say) if not run.checkpoint_path.exists() else {}
        with stop_requests() as stop, run.claim():
            if run.finished:
                if run.model_path.exists():
                    return notes
                say(f"{run.model_path} is gone, so the run is trained again.")
                run.result_path.unlink()
            if run.checkpoint_path.exists():
                books = _restore(run, agent)
                say(f"Resuming from step {agent.num_timesteps:,}.")
                if books.pop("agent")["env"] is None:
                    say(f"The state of {config.env} cannot be stored, so new episodes start here.")
            with tqdm(
                total=config.n_timesteps,
                initial=agent.num_timesteps,
                unit="step",
                desc=config.agent,
                disable=not show_progress,
                mininterval=0.1 if sys.stderr.isatty() else 5,
            ) as bar:
                keeper = Bookkeeper(run, agent, books, exam, saving, stop, bar)
                steps_left = max(config.n_timesteps - agent.num_timesteps, 0)
                guarded(stored, agent.learn, run.folder)(
                    steps_left, callback=keeper, log_interval=None, reset_num_timesteps=False
                )
                keeper.finish()
            if show_progress and isinstance(features := getattr(agent, "features", None), list):
                say(f"Features modelled: {', '.join(map(str, features))}.")
    return notes


@contextmanager
def _saying_warnings(say: Say) -> Iterator[None]:
    """vepm's own kinds of warning are sentences for the user, and become notes."""
    show = warnings.showwarning

    def sort(message: Any, category: type[Warning], *place: Any) -> None:
        is_ours = category.__module__.startswith("vepm_")
        say(str(message)) if is_ours else show(message, category, *place)

    with warnings.catch_warnings():
        warnings.showwarning = sort  # type: ignore[assignment]
        yield


def _new_agent(run: Run, envs: Any, stored: Collection[str]) -> Any:
    config = run.config
    build: Any = guarded(stored, agent_class(config.algorithm))
    hyperparams = diverted(config.hyperparams, stored)
    policy = own_policy(config).get("policy", config.policy)
    agent = build(policy, envs, seed=config.seed, device=run.device, **hyperparams)
    if run.device.startswith("cuda") and agent.uses_device and agent.device.type != "cuda":
        raise InputError(f"device {run.device!r} is not available; the nearest is 'cpu'")
    return agent


def _evaluation_cases(
    config: RunConfig, agent: StorableAgent, stored: Collection[str], say: Say
) -> list[tuple[str | None, int | None]]:
    worlds = usable_test_worlds(agent, config, stored)
    if unlike := [env_id for env_id in config.eval_envs if env_id not in worlds]:
        say(f"Not testing on {', '.join(unlike)}: the observations or actions differ.")
    for budget in config.eval_budgets:
        with searching_with(agent, budget, None):
            pass
    if config.eval_env_kwargs:
        with closing(make_vector_env(for_evaluation(config, 0), 1, None, stored)) as envs:
            check_fits(agent, envs, f"{config.env} with these eval_env_kwargs")
    first = worlds[0] if worlds else None
    return [(world, None) for world in [None, *worlds]] + [(first, b) for b in config.eval_budgets]


def _restore(run: Run, agent: StorableAgent) -> Tree:
    try:
        checkpoint = read_archive(run.checkpoint_path)
    except InputError as error:
        raise InputError(f"{error}; restore a copy, or delete it to train from the start") from None
    with blaming(run.checkpoint_path):
        agent.set_training_state(checkpoint["agent"])
    return checkpoint


def _inherit(run: Run, parent: Run | None, agent: StorableAgent, say: Say) -> Tree:
    """Give the agent what `parent` learnt, and return books that start with its curves."""
    if parent is None:
        if run.config.continues:
            raise InputError(f"{run.folder} has no checkpoint: repeat its --trained-agent command")
        return new_books()
    changed = parent.config.differences(run.config)
    if changed.keys() <= _NOT_OF_LEARNING and parent.checkpoint_path.exists() and not parent.best:
        _restore(parent, agent)
    else:
        overrides = {name: x for name, x in run.config.hyperparams.items() if name in changed}
        overrides |= own_policy(parent.config)
        with blaming(parent.agent_path):  # whose attributes must not undo the new settings
            agent.set_model_state(agent._overridden(read_archive(parent.agent_path), overrides))
        if hasattr(agent.settings, "buffer_size") or hasattr(type(agent), "transitions"):
            say("The transitions that it had gathered were not kept; see --save-replay-buffer.")
    say(f"Going on from step {agent.num_timesteps:,} of {parent.folder}.")
    curves = parent.progress[parent.progress.index <= agent.num_timesteps]
    return new_books(
        [new_row(int(step), row.dropna().to_dict()) for step, row in curves.iterrows()]
    )
