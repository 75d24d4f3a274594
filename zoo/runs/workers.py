"""Running many tasks: in local processes, or on a Dask cluster. Both survive a killed worker."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from tqdm import tqdm

from vepm_envs.errors import InputError
from zoo.runs.garbage import collect_between_tasks, collect_rarely
from zoo.runs.interruption import Interrupted, stop_requests
lazy from vepm_envs.errors import one_line

_ATTEMPTS = 3
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_DIED = "its worker crashed or was killed each time it was tried"

Task = Callable[[], Any]
"""Picklable, such as a `functools.partial`, and safe to start again after a kill."""


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str | None = None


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
        with stop_requests() as requests, tqdm(total=len(tasks), desc=title, unit="run") as bar:
            if self.scheduler is None:
                stream = _run_locally(tasks, self.count or os.process_cpu_count() or 1, requests)
            else:
                stream = _run_on_dask(tasks, self.scheduler, requests)
            with closing(stream):
                for index, outcome in stream:
                    outcomes[index] = outcome
                    bar.update()
        if requests:
            raise Interrupted("Stopped. Repeat the command to go on.", requests[0])
        return [outcomes[index] for index in range(len(tasks))]


def _attempt(task: Task) -> Outcome:
    try:
        return Outcome(task())
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {one_line(error)}")


def _run_locally(tasks: Sequence[Task], count: int, stop: list[int]) -> _Stream:
    # A process pool would fail every task when one worker dies; here each death has one task.
    queue = deque((index, 1) for index in range(len(tasks)))
    processes: dict[Any, Any] = {}
    busy: dict[Any, tuple[int, int]] = {}
    try:
        while (queue or busy) and not stop:
            while queue and len(busy) < count:
                idle = processes.keys() - busy.keys()
                pipe = idle.pop() if idle else _start_worker(processes)
                busy[pipe] = queue.popleft()
                with suppress(OSError):  # a dead worker shows when its pipe is read
                    pipe.send(tasks[busy[pipe][0]])
            ready: list[Any] = wait(list(busy), timeout=0.2)
            for pipe in ready:
                index, attempt = busy.pop(pipe)
                try:
                    yield index, pipe.recv()
                except EOFError, OSError:
                    processes.pop(pipe).join()
                    if attempt < _ATTEMPTS:
                        queue.appendleft((index, attempt + 1))
                    else:
                        yield index, Outcome(error=_DIED)
    finally:
        for pipe, process in processes.items():
            pipe.close()
            process.terminate()  # a run in progress saves first
        for process in processes.values():
            process.join()


def _start_worker(processes: dict[Any, Any]) -> Any:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,))
    before = dict(os.environ)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))  # read as the child imports numpy
    try:
        process.start()
    finally:
        os.environ.clear()
        os.environ.update(before)
    theirs.close()
    processes[ours] = process
    return ours


def _serve(pipe: Connection) -> None:
    def stop_with_parent() -> None:
        parent: Any = multiprocessing.parent_process()
        parent.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a named semaphore, which a kill would leak
    collect_rarely()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            pipe.send(_attempt(pipe.recv()))
            collect_between_tasks()


def _run_on_dask(tasks: Sequence[Task], address: str, stop: list[int]) -> _Stream:
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler needs the cluster extra: pip install ".[cluster]"') from None

    with distributed.Client(address, set_as_default=False) as client:
        futures = client.map(_attempt, tasks, pure=False)
        index_of = {future.key: index for index, future in enumerate(futures)}
        finished = distributed.as_completed(futures, loop=client.loop)
        while not finished.is_empty() and not stop:
            if not finished.has_ready():
                time.sleep(0.1)
                continue
            future = next(finished)
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = Outcome(error=_DIED)
            except Exception as error:  # the cluster's own trouble, such as a lost scheduler
                outcome = Outcome(error=f"{type(error).__name__}: {one_line(error)}")
            yield index_of[future.key], outcome
