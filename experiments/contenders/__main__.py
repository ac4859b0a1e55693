"""One contender in a process of its own: reads a pickled job, and prints a JSON line for each event."""

import gc
import json
import os
import pickle
import resource
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from typing import Any

from experiments.contenders import Task


def baseline(module: str, task: Task) -> Iterator[dict[str, Any]]:
    started = time.perf_counter()
    solve = import_module(f"experiments.contenders.{module}").prepare(task)
    yield {"setup": time.perf_counter() - started}
    for row in task.rows:
        started = time.perf_counter()
        answer = solve(row)
        yield {"seconds": time.perf_counter() - started, **asdict(answer)}


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():
        # On Linux `getrusage` would report the parent's peak, if that was higher.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def main() -> None:
    job, core = sys.argv[1:]
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {int(core)})
    warnings.simplefilter("ignore")
    # Libraries print too, some from native code: keep standard output for the events.
    with os.fdopen(os.dup(1), "w") as channel:
        os.dup2(2, 1)
        module, arguments = pickle.loads(Path(job).read_bytes())
        if module in ("ours", "ours_robust"):
            events = import_module(f"experiments.contenders.{module}").events(*arguments)
        else:
            events = baseline(module, *arguments)
        for event in events:
            if "setup" in event:
                gc.collect()  # A sweep of what the set-up left can take longer than 50 easy rows.
            print(json.dumps(event | {"megabytes": peak_megabytes()}), file=channel, flush=True)


main()
