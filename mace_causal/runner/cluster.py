"""A pool on a Dask cluster.

Each thread of a Dask worker hands its chunks to a process of ours. The solvers cannot share a process, and
one that crashes or hangs must not take down a worker that other people use too.
"""

import multiprocessing
import pickle
import threading
import time
import warnings
import weakref
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from typing import Any

from mace_causal.pool import Crew
from mace_causal.spec.errors import RecourseError
from mace_causal.work import Timed, Work
from mace_causal.worker import pickled

_CONNECTING_SECONDS = 10
_WAITING_SECONDS = 120
_MOST_IN_FLIGHT = 1024


class _Assignment:
    """The work, as data that Dask copies to each worker once. Its processes end when Dask lets go of it."""

    def __init__(self, work: bytes, release: str) -> None:
        self._bytes, self._release = work, release
        self._crew = Crew()
        weakref.finalize(self, self._crew.dismiss)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Assignment, (self._bytes, self._release)

    @cached_property
    def _work(self) -> Any:
        if (theirs := version("mace-causal")) != self._release:
            raise RecourseError(f"A Dask worker has mace-causal {theirs}. Install {self._release} on each.")
        # Dask's workers are daemons, which may not have children lest they be orphaned. Ours see to that.
        multiprocessing.current_process().daemon = False
        return pickle.loads(self._bytes)

    def run(self, items: bytes) -> bytes:
        return pickled(self._crew.run(self._work, self._bytes, pickle.loads(items)))


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise RecourseError("--scheduler needs Dask: pip install 'mace-causal[dask]'.") from None
        try:
            self._client = Client(address, timeout=_CONNECTING_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RecourseError(
                f"Cannot reach a Dask scheduler at {address} ({error}). Give the address that it printed."
            ) from None
        self._address = address
        self._threads = ThreadPoolExecutor(_MOST_IN_FLIGHT)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._load: Counter[str] = Counter()
        self._workers: dict[str, int] = {}
        self._counted = 0.0

    @property
    def width(self) -> int:
        return max(1, sum(self._workers.values()))

    def assign(self, work: Work[Any, Any]) -> None:
        with self._failures(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # A task and not scattered data, so that the scheduler can make it again if every worker dies.
            self._work = self._client.submit(_Assignment, pickled(work), version("mace-causal"), pure=False)
            try:
                self._client.wait_for_workers(1, timeout=_WAITING_SECONDS)
            except TimeoutError:
                raise RecourseError(
                    f"The scheduler has no workers. Start some with: dask worker {self._address}"
                ) from None

    def submit(self, items: list[Any]) -> Future[Timed]:
        with self._failures():
            if time.monotonic() - self._counted > 2:
                self._workers, self._counted = self._client.nthreads(), time.monotonic()
            # Left to itself, Dask would favour the first worker to hold the model.
            with self._lock:
                name = min(self._workers, key=lambda w: self._load[w] / self._workers[w], default="")
                self._load[name] += 1
            place = {"workers": [name], "allow_other_workers": True} if name else {}
            task = self._client.submit(_Assignment.run, self._work, pickled(items), pure=False, **place)
        return self._threads.submit(self._collect, task, name)

    def close(self) -> None:
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)
        with suppress(OSError):
            self._client.close(timeout=_CONNECTING_SECONDS)

    def _collect(self, task: Any, name: str) -> Timed:
        with self._failures():
            while not self._closed.is_set():
                with suppress(TimeoutError):
                    timed: Timed = pickle.loads(task.result(timeout=0.5))
                    with self._lock:
                        self._load[name] -= 1
                    return timed
        raise CancelledError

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
