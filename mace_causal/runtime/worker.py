"""One worker process, started by joblib's loky, and its pipe.

With a pipe to each process we know which chunk was lost, and can stop that process alone. The pools of
libraries fall short of that. loky's executor fails every pending task when a process dies, cannot stop one
task, and restarts a process whose memory grows. pebble's pool breaks for good when an idle process is killed.
"""

import ctypes
import gc
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing import Pipe, resource_tracker
from typing import Any

from mace_causal.runtime.chunks import Timed, Work, attempt
from mace_causal.runtime.waits import Wait, announce, announced_to
from mace_causal.spec.errors import RecourseError

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMBA_NUM_THREADS",
        "NUMEXPR_NUM_THREADS",
        "LOKY_MAX_CPU_COUNT",
    ),
    "1",
)
_LOADING_SECONDS = 600
_PR_SET_PDEATHSIG = 1


class WorkerLost(Exception):
    """The process died or overran. The message says which, in words for the user."""


def pickled(value: object) -> bytes:
    """With cloudpickle, which also takes classes defined in a script or a notebook."""
    from joblib.externals.loky.backend.reduction import dumps

    try:
        return bytes(dumps(value))
    except Exception as error:
        raise RecourseError(
            f"The model or a row cannot be pickled for the worker processes ({error}). Use n_jobs=1."
        ) from None


class Worker:
    """Starts at once, and imports the `modules` while its parent gets the work ready."""

    def __init__(self, modules: Sequence[str] = ()) -> None:
        from joblib.externals.loky.backend.process import LokyProcess

        self._pipe, theirs = Pipe()
        self._process = LokyProcess(
            target=_serve, args=(theirs, os.getpid(), modules), daemon=True, env=_ONE_THREAD
        )
        self._loaded: bytes | None = None
        with theirs, _sigint_blocked():
            self._process.start()

    def load(self, work: bytes) -> None:
        if work is not self._loaded:
            if fault := self._request("load", work, _LOADING_SECONDS):
                raise RecourseError(
                    f"A worker could not load the problem ({fault}). Every worker needs the packages, and "
                    "the versions, that are installed here."
                )
            self._loaded = work

    def run(self, items: list[Any], seconds: float) -> Timed:
        answers, taken = self._request("run", pickled(items), seconds)
        return [pickle.loads(answer) for answer in answers], taken

    def stop(self) -> None:
        if self._process.exitcode is None:
            with suppress(OSError):
                os.kill(self._process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self._process.join()

    def _request(self, command: str, message: bytes, seconds: float) -> Any:
        try:
            self._pipe.send((command, message))
            while isinstance(reply := self._reply(seconds), Wait):
                announce(reply)
                seconds += reply.longest
            return reply
        except (EOFError, OSError):
            self._process.join(1)
            code = self._process.exitcode
            cause = signal.strsignal(-code) if code and code < 0 else f"exit status {code}"
            raise WorkerLost(f"The worker process died ({cause})") from None

    def _reply(self, seconds: float) -> Any:
        # Counted in short waits, so that time spent suspended is not held against the solver.
        while not self._pipe.poll(min(seconds, 1.0)):
            seconds -= 1.0
            if seconds <= 0:
                raise WorkerLost("The solver ran far past its time limit, and was stopped")
        return self._pipe.recv()


@contextmanager
def _sigint_blocked() -> Iterator[None]:
    """A child inherits blocked signals, so it prints no traceback if Ctrl-C comes while it starts."""
    if sys.platform == "win32":
        yield
        return
    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    # Starting these would unblock the signal again.
    resource_tracker.ensure_running()
    loky_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _WorkWithPickledAnswers:
    """Pickling is part of the work, and can fail like it: that is when a result works out its conflict."""

    def __init__(self, work: Work[Any, Any]) -> None:
        self._work, self.seconds = work, work.seconds

    def __call__(self, items: list[Any]) -> list[bytes]:
        return [pickle.dumps(answer) for answer in self._work(items)]

    def failed(self, item: Any, reason: str) -> bytes:
        return pickle.dumps(self._work.failed(item, reason))


def _serve(pipe: Any, parent: int, modules: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _exit_with_parent(parent)
    for module in modules:
        import_module(module)
    work: Any = None
    # The parent speaks of a wait once for all its workers, and does not take it for a hang.
    with suppress(EOFError, ConnectionError), announced_to(pipe.send):
        while True:
            command, message = pipe.recv()
            if command == "run":
                pipe.send(attempt(_WorkWithPickledAnswers(work), pickle.loads(message)))
                continue
            try:
                work, fault = pickle.loads(message), None
            except Exception as error:
                fault = f"{type(error).__name__}: {error}"
            # The libraries and the model stay, and the collector need not go through them again and again.
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            pipe.send(fault)


def _exit_with_parent(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if sys.platform == "linux":
        # Unlike a thread, this works while native code holds the interpreter.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if sys.platform != "win32":
        threading.Thread(target=watch, daemon=True).start()
