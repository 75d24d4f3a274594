"""Running many tasks: in local processes, or on a Dask cluster. Both survive a killed worker."""

import multiprocessing
import os
import queue
import signal
import threading
import traceback
import uuid
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm
lazy import distributed

from zoo.runs.faults import is_for_the_user
from zoo.runs.garbage import collect_between_tasks, collect_rarely
from zoo.runs.interruption import Interrupted, StopRequest, signal_main_thread, stop_requests
from zoo.runs.threads import ONE_THREAD
lazy from vepm_envs.errors import InputError, one_line  # a worker limits threads before numpy loads

_ATTEMPTS = 3
_POLL_SECONDS = 0.2

Task = Callable[[], Any]
"""Picklable, such as a `functools.partial`, and safe to start again after a kill."""


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str | None = None  # one line
    traceback: str | None = None  # where the error is a bug

    def raise_error(self, subject: str) -> None:
        if self.traceback:
            raise RuntimeError(f"{subject} failed in its worker:\n{self.traceback}")
        if self.error:
            raise InputError(f"{subject} failed: {self.error}")


_DIED = Outcome(error="its worker crashed or was killed each time it was tried")
_Stream = Generator[tuple[int, Outcome]]


@dataclass(frozen=True)
class Workers:
    """`count` local processes, by default one for each core; or a Dask `scheduler`'s workers."""

    count: int | None = None
    scheduler: str | None = None

    def run(self, tasks: Sequence[Task], title: str) -> list[Outcome]:
        """One outcome for each task, in order, behind one progress bar."""
        if not tasks:
            return []
        outcomes = {}
        with stop_requests() as stop, tqdm(total=len(tasks), desc=title, unit="run") as bar:
            if self.scheduler is None:
                stream = _run_locally(tasks, self.count or os.process_cpu_count() or 1, stop)
            else:
                stream = _run_on_dask(tasks, self.scheduler, stop)
            with closing(stream):
                for index, outcome in stream:
                    outcomes[index] = outcome
                    bar.update()
        if stop.number:
            raise Interrupted("Stopped. Repeat the command to go on.", stop.number)
        return [outcomes[index] for index in range(len(tasks))]


def _attempt(task: Task) -> Outcome:
    try:
        return Outcome(task())
    except Exception as error:
        if is_for_the_user(error):
            return Outcome(error=one_line(error))
        return Outcome(None, f"{type(error).__name__}: {one_line(error)}", traceback.format_exc())


def _run_locally(tasks: Sequence[Task], count: int, stop: StopRequest) -> _Stream:
    """Each worker has a pipe of its own, so a death costs one task and can leave no lock held.

    Workers save and end when the lifeline closes, as it also does if this process is killed.
    """
    context = multiprocessing.get_context("spawn")
    their_lifeline, lifeline = context.Pipe(duplex=False)
    waiting = deque((index, 1) for index in range(len(tasks)))
    processes: dict[Any, Any] = {}
    busy: dict[Any, tuple[int, int]] = {}

    def start_worker() -> Any:
        ours, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_serve, args=(theirs, their_lifeline))
            process.start()
        processes[ours] = process
        return ours

    try:
        while (waiting or busy) and not stop.accept():
            while waiting and len(busy) < count:
                idle = processes.keys() - busy.keys()
                pipe = idle.pop() if idle else start_worker()
                busy[pipe] = waiting.popleft()
                with suppress(OSError):  # a dead worker shows when its pipe is read
                    pipe.send(tasks[busy[pipe][0]])
            ready: list[Any] = wait(list(busy), _POLL_SECONDS)
            for pipe in ready:
                index, attempt = busy.pop(pipe)
                try:
                    yield index, pipe.recv()
                except EOFError, OSError:
                    processes.pop(pipe).join()
                    if attempt < _ATTEMPTS:
                        waiting.appendleft((index, attempt + 1))
                    else:
                        yield index, _DIED
    finally:
        for connection in (*processes, lifeline, their_lifeline):
            connection.close()
        for process in processes.values():
            process.join()


def _serve(pipe: Connection, lifeline: Connection) -> None:
    def stop_with_parent() -> None:
        wait([lifeline])
        signal_main_thread(signal.SIGTERM)

    os.environ.update(ONE_THREAD)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which a kill would leak
    collect_rarely()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        try:
            threading.Thread(target=stop_with_parent, daemon=True).start()
            while True:
                pipe.send(_attempt(pipe.recv()))
                collect_between_tasks()
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _run_on_dask(tasks: Sequence[Task], address: str, stop: StopRequest) -> _Stream:
    try:
        client = distributed.Client(address, set_as_default=False)
    except ImportError:
        raise InputError('--scheduler needs the cluster extra: pip install ".[cluster]"') from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler {address}: {error}") from error

    batch, done = uuid.uuid4().hex, queue.SimpleQueue[Any]()
    index_of: dict[Any, int] = {}

    def submit(indices: Sequence[int]) -> None:
        chosen, keys = [tasks[i] for i in indices], [f"{batch} {i}" for i in indices]
        futures = client.map(_attempt_on_dask, chosen, keys, pure=False)
        for index, future in zip(indices, futures, strict=True):
            index_of[future] = index
            future.add_done_callback(done.put)

    with client:
        submit(range(len(tasks)))
        while index_of and not stop.accept():
            try:
                future = done.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            index = index_of.pop(future)
            try:
                yield index, future.result()
            except distributed.KilledWorker:
                submit([index])
            except Exception as error:  # the cluster's own trouble, such as a lost scheduler
                yield index, Outcome(error=f"{type(error).__name__}: {one_line(error)}")


def _attempt_on_dask(task: Task, key: str) -> Outcome:
    """Dask blames a death on every task queued on the worker, so each counts its own starts."""
    client = distributed.get_client()
    starts = client.get_metadata(["vepm", key], 0)
    if starts == _ATTEMPTS:
        return _DIED
    client.set_metadata(["vepm", key], starts + 1)
    return _attempt(task)
