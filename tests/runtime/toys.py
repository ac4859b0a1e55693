"""Work that is quick to start and misbehaves on request, and a small real problem."""

import ctypes
import os
import signal
import time
from pathlib import Path

from mace_causal.runtime.waits import Wait, announce

RULE = """\
format = 1
[model]
rule = "salary + 5 * balance >= 225000"
[features.salary]
bounds = [0, 200000]
[features.balance]
bounds = [0, 60000]
[scm.equations]
balance = "0.3 * salary"
"""


class Doubling:
    """Doubles numbers. Each time that it is unpickled, it notes the process in a file."""

    seconds = 30.0

    def __init__(self, arrivals=None):
        self.arrivals = arrivals

    def __setstate__(self, state):
        vars(self).update(state)
        if self.arrivals:
            with open(self.arrivals, "a") as file:
                print(os.getpid(), file=file)

    def __call__(self, items):
        return [self.one(item) for item in items]

    def one(self, item):
        if item == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if isinstance(item, Path):
            item.write_text(str(os.getpid()))
        if item == "hang" or isinstance(item, Path):
            # Native code that holds the interpreter, as a stuck solver may.
            ctypes.PyDLL(None).sleep(100)
        if item == "raise":
            raise ZeroDivisionError("on purpose")
        if item == "nap":
            time.sleep(0.05)
            return os.getpid()
        if item == "compile":
            announce(Wait("a toy", "Wait.", 60))
            time.sleep(1.5 * self.seconds)
            return "compiled"
        if item == "threads":
            return os.environ["OMP_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"]
        return 2 * item

    def failed(self, item, reason):
        return reason


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
