"""Run one contender on one workload, in a process of its own on one core, and referee what it returns."""

import hashlib
import json
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import mace_causal as mc
from experiments.contenders import Task
from experiments.environments import RELEASE, released
from experiments.records import Record, Row, Run
from experiments.workloads import BUILD, CHECKOUT, Workload

GRACE = 3.0
"""Seconds past the limit in which a baseline may still hand in its best plan, before it is killed."""
_SETUP_SECONDS = 600
_THREADS = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")


@dataclass(frozen=True)
class Contender:
    title: str
    module: str
    """Under experiments/contenders/."""
    engine: str = "auto"
    is_peer: bool = False
    is_released: bool = False
    """Whether it runs the released version of the package."""
    is_slow: bool = False
    """Whether it takes so long that the benchmark gives it fewer rows."""


CONTENDERS = {
    "ours": Contender("mace-causal", "ours"),
    "smt": Contender("mace-causal, smt", "ours", engine="smt"),
    "released": Contender(f"mace-causal at {RELEASE}", "ours", is_released=True),
    "veritas": Contender("Veritas", "veritas_linf", is_peer=True),
    "treecf": Contender("treecf", "treecf_exact", is_peer=True),
    "oceanpy": Contender("oceanpy", "ocean_cp", is_peer=True, is_slow=True),
    "dice": Contender("DiCE", "dice", is_peer=True, is_slow=True),
    "forest-milp": Contender("whole-forest MILP", "forest_milp", is_slow=True),
    "network-milp": Contender("big-M MILP", "network_milp", is_slow=True),
    "textbook": Contender("textbook loop", "textbook_loop"),
}


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else [0]


def compiled_code() -> Path:
    """numba's cache for the engines as they are now, so that nothing stale is ever timed."""
    sources = sorted((CHECKOUT / "mace_causal" / "engines").rglob("*.py"))
    return BUILD / "numba" / hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]


def enter(
    name: str,
    workload: Workload,
    contender: str,
    run: Run,
    *,
    peers: Path | None = None,
    core: int | None = None,
    warm_up: int = 3,
) -> Record:
    """`peers` is the interpreter of the peers' environment."""
    entrant, rows, setups = CONTENDERS[contender], list[Row](), list[float]()
    python = peers if entrant.is_peer and peers else Path(sys.executable)
    peak, core = 0.0, cores()[-1] if core is None else core
    source = released() if entrant.is_released else CHECKOUT
    while not setups or len(rows) < len(workload.rows):
        left, patience = replace(workload, rows=workload.rows.iloc[len(rows) :]), run.limit + GRACE
        if entrant.module == "ours":
            sample = workload.train.head(200)
            spare = sample[workload.model.predict(sample) == 0].head(warm_up)
            arguments: tuple[Any, ...] = (left, entrant.engine, run.limit, spare)
            patience = 2 * patience * len(left.rows) + 1
        else:
            arguments = (task_of(left, run.limit),)
        events = list(events_of(python, (entrant.module, arguments), core, patience, source))
        setups.append(events[0]["setup"])
        peak = max(peak, *(event["megabytes"] for event in events))
        rows += [_referee(left, index, event) for index, event in enumerate(events[1:])]
        if len(rows) < len(workload.rows):
            if entrant.module == "ours":
                raise SystemExit(f"{entrant.title} ran far past its time limit on {name}.")
            rows.append(Row(int(workload.rows.index[len(rows)]), run.limit + GRACE, killed=True))
    return Record(name, contender, run, setups[0], peak, rows)


def events_of(
    python: Path, job: object, core: int, patience: float, source: Path = CHECKOUT
) -> Iterator[dict[str, Any]]:
    """The set-up, then the rows. It ends early if the contender keeps silent for `patience` seconds.

    `source` is the folder that holds the package.
    """
    variables = os.environ | {f"{library}_NUM_THREADS": "1" for library in _THREADS}
    variables["NUMBA_CACHE_DIR"] = str(compiled_code())
    variables["PYTHONPATH"] = os.pathsep.join(map(str, (source, CHECKOUT)))
    lines: queue.Queue[str] = queue.Queue()
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "log"), "w") as errors:
        (saved := Path(folder, "job")).write_bytes(pickle.dumps(job))
        command = [str(python), "-P", "-m", "experiments.contenders", str(saved), str(core)]
        process = subprocess.Popen(
            command, cwd=CHECKOUT, env=variables, stdout=subprocess.PIPE, stderr=errors, text=True
        )

        def listen() -> None:
            for line in process.stdout or ():
                lines.put(line)
            lines.put("")

        threading.Thread(target=listen, daemon=True).start()
        is_ready = False
        try:
            while line := lines.get(timeout=patience if is_ready else _SETUP_SECONDS):
                is_ready = True
                yield json.loads(line)
            if process.wait():
                raise SystemExit(
                    f"The contender ended with status {process.poll()}:\n{log.read_text()[-3000:]}"
                )
        except queue.Empty:
            if not is_ready:
                raise SystemExit(f"The contender was not ready after {_SETUP_SECONDS} s.") from None
        finally:
            process.kill()
            process.wait()


def task_of(workload: Workload, limit: float) -> Task:
    names, train = list(workload.data.columns), workload.train
    slopes = {}
    for child, parents in workload.graph.items():
        fitted = LinearRegression().fit(train[parents], train[child])
        slopes[names.index(child)] = dict(zip(map(names.index, parents), fitted.coef_.tolist(), strict=True))
    return Task(
        model=workload.model,
        names=names,
        integers=_integers(workload),
        low=workload.data.min().to_numpy(float),
        high=workload.data.max().to_numpy(float),
        rows=workload.rows.to_numpy(float),
        train=train.to_numpy(float),
        labels=np.asarray(workload.labels, dtype=float),
        slopes=slopes,
        soft=_is_soft(workload),
        limit=limit,
        isolation=workload.plausibility,
    )


def _integers(workload: Workload) -> list[str]:
    declared = {name for name, feature in workload.features.items() if feature.kind == "real"}
    return [name for name in workload.data.select_dtypes("integer").columns if name not in declared]


def _is_soft(workload: Workload) -> bool:
    return any(feature.intervention == "soft" for feature in workload.features.values())


def _referee(workload: Workload, index: int, event: dict[str, Any]) -> Row:
    """A plan is valid if it ends within the bounds, whole where it must be, and each `predict` gives 1."""
    old, numbers = workload.rows.iloc[index], workload.data.select_dtypes("number")
    low, high = numbers.min(), numbers.max()
    new, cost = event.get("counterfactual"), event.get("cost")
    if event.get("point") is not None:
        new = dict(zip(workload.data.columns, event["point"], strict=True))
        sizes = (pd.Series(new) - old).abs() / (high - low)
        cost = float(sizes.max() if workload.cost == "linf" else sizes.sum())
    elif (plan := event.get("actions")) is not None:
        soft = _is_soft(workload)
        # Only the SCM is at work here, so a rule can stand in for the model, which is slow to read.
        world = replace(workload, model=f"{numbers.columns[-1]} >= 0").problem()
        new = world.simulate(old, {name: (mc.Add if soft else mc.Set)(to) for name, to in plan.items()})
        cost = float(
            sum(abs(to if soft else to - old[name]) / (high - low)[name] for name, to in plan.items())
        )
    valid = False
    if new is not None:
        point = pd.DataFrame([new])[workload.data.columns]
        texts = workload.data.dtypes.drop(numbers.columns)
        point = point.astype(texts.to_dict())
        values = point[numbers.columns].iloc[0]
        is_allowed = np.all((low <= values) & (values <= high)) and not any(values[_integers(workload)] % 1)
        judges = [judge for judge in (workload.model, workload.plausibility) if judge is not None]
        valid = bool(is_allowed and all(judge.predict(point)[0] == 1 for judge in judges))
    label = int(workload.rows.index[index])
    return Row(
        label, event["seconds"], event["proved"], event["lower_bound"], cost, valid, event.get("engine")
    )
