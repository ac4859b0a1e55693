"""A pool on a Dask cluster.

Each thread of a Dask worker hands its chunks to a process of ours. The solvers cannot share a process, and
one that crashes or hangs must not take down a worker that other people use too.

A chunk names its work by a token. A worker that does not know the token says so, and is sent the work. As an
ordinary dependency it would be dropped and sent again whenever the worker was idle for a moment.
"""

import logging
import multiprocessing
import pickle
import threading
import time
import warnings
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any
from uuid import uuid4

from mace_causal.runtime.chunks import Timed, Work
from mace_causal.runtime.pool import WorkerPool
from mace_causal.runtime.worker import pickled
from mace_causal.spec.errors import RecourseError

_CONNECTING_SECONDS = 10
_WAITING_SECONDS = 120


class _Assignment:
    """The work on one Dask worker. Its processes end when Dask lets go of it, as when the client is gone."""

    def __init__(self, work: bytes) -> None:
        self.work, self.pickled_work, self.pool = pickle.loads(work), work, WorkerPool()
        weakref.finalize(self, self.pool.close)

    def __reduce__(self) -> tuple[Any, ...]:
        # Processes cannot be spilled to disk. The next chunk asks for the work again.
        return str, ()


_ASSIGNMENTS: weakref.WeakValueDictionary[str, _Assignment] = weakref.WeakValueDictionary()
_ASSIGNING = threading.Lock()


def _assign(token: str, work: bytes, release: str) -> _Assignment:
    if (theirs := version("mace-causal")) != release:
        raise RecourseError(f"A Dask worker has mace-causal {theirs}. Install {release} on each.")
    # Dask's workers are daemons, which may not have children lest they be orphaned. Ours end by themselves.
    multiprocessing.current_process().daemon = False
    with _ASSIGNING:
        _ASSIGNMENTS[token] = assignment = _ASSIGNMENTS.get(token) or _Assignment(work)
    return assignment


def _solve(token: str, items: bytes) -> bytes | str:
    """The pickled answers, or else the address of this worker, which has yet to get the work."""
    from distributed import get_worker

    if (assignment := _ASSIGNMENTS.get(token)) is None:
        return str(get_worker().address)
    return pickled(assignment.pool.run(assignment.work, assignment.pickled_work, pickle.loads(items)))


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise RecourseError("--scheduler needs Dask: pip install 'mace-causal[dask]'.") from None
        # A failure reaches the user as our own error, and Dask would log its tracebacks on top.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RecourseError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Give the address that it printed."
            ) from None
        self._address, self._width_read_at = address, 0.0
        self.width = 1

    def assign(self, work: Work[Any, Any]) -> None:
        with self._failures(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._token = uuid4().hex
            self._assignments: list[Any] = []
            # A task and not scattered data, so that the scheduler can make it again if its worker dies.
            self._work = self._client.submit(bytes, pickled(work), pure=False)
            try:
                self._client.wait_for_workers(1, timeout=_WAITING_SECONDS)
            except TimeoutError:
                raise RecourseError(
                    f"The scheduler has no workers. Start some with: dask worker {self._address}"
                ) from None

    def submit(self, items: list[Any]) -> Future[Timed]:
        if time.monotonic() - self._width_read_at > 2:
            with self._failures():
                self.width, self._width_read_at = (
                    max(1, sum(self._client.nthreads().values())),
                    time.monotonic(),
                )
        answered: Future[Timed] = Future()
        chunk = self._token, self._work, pickled(items)

        def follow() -> None:
            try:
                with self._failures():
                    answered.set_result(self._run(*chunk))
            except BaseException as error:
                answered.set_exception(error)

        # A daemon, since a wait for Dask cannot be cut short safely and must not hold up Ctrl-C.
        threading.Thread(target=follow, daemon=True).start()
        return answered

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=_CONNECTING_SECONDS)

    def _run(self, token: str, work: Any, items: bytes) -> Timed:
        place: dict[str, Any] = {"pure": False}
        while isinstance(reply := self._client.submit(_solve, token, items, **place).result(), str):
            place |= {"workers": [reply], "allow_other_workers": True}
            assignment = self._client.submit(_assign, token, work, version("mace-causal"), **place)
            self._assignments.append(assignment)
            if error := assignment.exception():
                raise error
        timed: Timed = pickle.loads(reply)
        return timed

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except RecourseError:
            raise
        except Exception as error:
            raise RecourseError(
                f"The Dask cluster at {self._address} failed ({type(error).__name__}: {error}). Check that "
                "it runs, with mace-causal on the scheduler and every worker. Then go on with --resume."
            ) from None
