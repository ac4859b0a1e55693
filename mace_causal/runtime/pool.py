"""Worker processes on this machine. One that crashes or overruns is replaced, and costs one item at most."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any

from mace_causal.runtime.chunks import Timed, Work
from mace_causal.runtime.worker import Worker, WorkerLost, pickled
from mace_causal.spec.errors import RecourseError

# Seconds on top of an item's own, for a first and a second try. Importing a solver and compiling take some.
_GRACE = (20.0, 60.0)


def count_jobs(jobs: object, name: str) -> int:
    """As in joblib, -1 is one process per core and -2 is one fewer."""
    if not isinstance(jobs, Integral) or jobs == 0:
        raise RecourseError(f"{name} must be a number of processes, or -1 for one per core, not {jobs!r}.")
    if int(jobs) > 0:
        return int(jobs)
    from joblib import cpu_count

    return max(1, int(cpu_count()) + 1 + int(jobs))


class Crew:
    """Runs chunks for any number of threads, with a process for each."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._all: set[Worker] = set()
        self._idle: list[Worker] = []
        self._dismissed = False

    def start_one(self, modules: Sequence[str]) -> None:
        self._idle.append(self._take(modules))

    def run(self, work: Work[Any, Any], as_bytes: bytes, items: list[Any]) -> Timed:
        try:
            return self._try(as_bytes, items, work.seconds + _GRACE[0])
        except WorkerLost:
            pass
        # One at a time, to find the item at fault. There may be none, if the process was killed from outside.
        answers = []
        for item in items:
            try:
                answers += self._try(as_bytes, [item], work.seconds + _GRACE[1])[0]
            except WorkerLost as loss:
                answers.append(work.failed(item, str(loss)))
        return answers, 0.0

    def dismiss(self) -> None:
        with self._lock:
            self._dismissed = True
            for worker in self._all:
                worker.stop()

    def _try(self, work: bytes, items: list[Any], seconds: float) -> Timed:
        worker = self._with(work)
        try:
            timed = worker.run(items, seconds)
        except BaseException:
            self._drop(worker)
            raise
        self._idle.append(worker)
        return timed

    def _with(self, work: bytes) -> Worker:
        for _ in range(3):
            worker = self._take()
            try:
                worker.load(work)
            except WorkerLost as loss:
                self._drop(worker)
                reason = loss
            else:
                return worker
        raise RecourseError(f"{reason} while loading the problem. If memory is short, run fewer jobs.")

    def _take(self, modules: Sequence[str] = ()) -> Worker:
        with self._lock:
            if self._dismissed:
                raise RuntimeError("The pool is closed.")
            worker = self._idle.pop() if self._idle else Worker(modules)
            self._all.add(worker)
            return worker

    def _drop(self, worker: Worker) -> None:
        with self._lock:
            worker.stop()
            self._all.remove(worker)


class Processes:
    """A pool of at most `width` processes. Given `modules`, the first starts now and imports them."""

    def __init__(self, width: int, modules: Sequence[str] = ()) -> None:
        self.width = width
        self._crew, self._threads = Crew(), ThreadPoolExecutor(width)
        if modules:
            self._crew.start_one(modules)

    def assign(self, work: Work[Any, Any]) -> None:
        self._work = work, pickled(work)

    def submit(self, items: list[Any]) -> Future[Timed]:
        return self._threads.submit(self._crew.run, *self._work, items)

    def close(self) -> None:
        self._crew.dismiss()
        self._threads.shutdown(cancel_futures=True)
