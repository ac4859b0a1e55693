"""Worker processes on this machine. One that crashes or overruns is replaced, and costs one item at most."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any

from mace_causal.runtime.chunks import Timed, Work
from mace_causal.runtime.worker import Worker, WorkerLost, pickled
from mace_causal.spec.errors import RecourseError

# Seconds on top of an item's own, for a first and a second try. Importing a solver takes some.
_GRACE = (20.0, 60.0)
_LOADING_TRIES = 3


def count_jobs(jobs: object, name: str) -> int:
    """As in joblib, -1 is one process per core and -2 is one fewer."""
    if not isinstance(jobs, Integral) or jobs == 0:
        raise RecourseError(f"{name} must be a number of processes, or -1 for one per core, not {jobs!r}.")
    if int(jobs) > 0:
        return int(jobs)
    from joblib import cpu_count

    return max(1, int(cpu_count()) + 1 + int(jobs))


class WorkerPool:
    """Runs chunks for any number of threads. Each call blocks, and has a worker process to itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._closed = False

    def start_worker(self, modules: Sequence[str]) -> None:
        self._idle.append(self._acquire(modules))

    def run(self, work: Work[Any, Any], pickled_work: bytes, items: list[Any]) -> Timed:
        try:
            return self._run_once(pickled_work, items, work.seconds + _GRACE[0])
        except WorkerLost:
            pass
        # One at a time, to find the item at fault. There may be none, if the process was killed from outside.
        answers = []
        for item in items:
            try:
                answers += self._run_once(pickled_work, [item], work.seconds + _GRACE[1])[0]
            except WorkerLost as loss:
                answers.append(work.failed(item, str(loss)))
        return answers, 0.0

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._all:
                worker.stop()

    def _run_once(self, pickled_work: bytes, items: list[Any], seconds: float) -> Timed:
        worker = self._loaded_worker(pickled_work)
        try:
            timed = worker.run(items, seconds)
        except BaseException:
            self._discard(worker)
            raise
        self._idle.append(worker)
        return timed

    def _loaded_worker(self, pickled_work: bytes) -> Worker:
        for _ in range(_LOADING_TRIES):
            worker = self._acquire()
            try:
                worker.load(pickled_work)
            except WorkerLost as loss:
                self._discard(worker)
                reason = loss
            else:
                return worker
        raise RecourseError(f"{reason} while loading the problem. If memory is short, run fewer jobs.")

    def _acquire(self, modules: Sequence[str] = ()) -> Worker:
        with self._lock:
            if self._closed:
                raise RuntimeError("The pool is closed.")
            worker = self._idle.pop() if self._idle else Worker(modules)
            self._all.add(worker)
            return worker

    def _discard(self, worker: Worker) -> None:
        with self._lock:
            worker.stop()
            self._all.remove(worker)


class Processes:
    """The `Pool` on this machine: `width` threads, each of which waits for a chunk in a `WorkerPool`.

    Given `modules`, the first worker starts now and imports them.
    """

    def __init__(self, width: int, modules: Sequence[str] = ()) -> None:
        self.width = width
        self._workers, self._threads = WorkerPool(), ThreadPoolExecutor(width)
        if modules:
            self._workers.start_worker(modules)

    def assign(self, work: Work[Any, Any]) -> None:
        self._work = work, pickled(work)

    def submit(self, items: list[Any]) -> Future[Timed]:
        return self._threads.submit(self._workers.run, *self._work, items)

    def close(self) -> None:
        self._workers.close()
        self._threads.shutdown(cancel_futures=True)
