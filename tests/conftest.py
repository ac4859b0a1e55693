import gc
import os
from contextlib import closing
from dataclasses import dataclass

import pytest

from mace_causal.cli import main
from mace_causal.runtime.pool import Processes, WorkerPool
from mace_causal.runtime.waits import announced_to

# On models as small as these Python would run the kernel, and the compiled one would go untested.
os.environ["_MACE_CAUSAL_ALWAYS_COMPILE"] = "1"


@pytest.hookimpl(trylast=True)  # after `-m` has deselected, or the middle is elsewhere
def pytest_collection_modifyitems(items):
    """Of two workers, the second starts at the middle. It only reads models while the first compiles."""
    reading = [item for item in items if item.path.name == "test_zoo.py"]
    middle = len(items) // 2
    others = [item for item in items if item.path.name != "test_zoo.py"]
    items[:] = [*others[:middle], *reading, *others[middle:]]


def pytest_collection_finish():
    """The libraries stay to the end, so the garbage collector need not go through them again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _silent_compiling():
    """Which test has to compile depends on their order, so the notice is no part of what any prints."""
    with announced_to(lambda wait: None):
        yield


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def lasting_processes():
    """`Processes` whose worker serves one command after another, since its imports take seconds."""
    with closing(WorkerPool()) as workers:

        class Lasting(Processes):
            def __init__(self, width, modules):
                super().__init__(width)
                self._workers = workers
                if not workers._idle:
                    workers.start_worker(modules)

            def close(self):
                self._threads.shutdown(cancel_futures=True)

        yield Lasting


@pytest.fixture
def cli(capsys, monkeypatch, lasting_processes):
    """Run `mace-causal` in this process."""
    monkeypatch.setattr("mace_causal.cli.workers.Processes", lasting_processes)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code, *capsys.readouterr())

    return run
