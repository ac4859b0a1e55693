"""The wait for the first plan after installing, beside release 0.1.0: python -m experiments.first_use"""

import argparse
import compileall
import json
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.tree import DecisionTreeClassifier

from experiments.contenders import EPSILON
from experiments.environments import RELEASE, released
from experiments.pages import conditions, duration, table, write_page
from experiments.records import Run
from experiments.workloads import CHECKOUT, ROWS, forest, real_credit

MANY_ROWS = 100
MODELS = {
    "tree, depth 4": partial(DecisionTreeClassifier, max_depth=4, class_weight="balanced", random_state=0),
    "100 trees, depth 5": partial(forest, 5),
    "100 trees, depth 8": partial(forest, 8),
}

_START = """
import json, pickle, time
import mace_causal as mc
with open("job", "rb") as file:
    model, data, rows = pickle.load(file)
problem = mc.Problem(model, data=data)
"""
_SOLVE = """
results = [problem.solve(rows.iloc[0])]
first = time.process_time()
results += problem.solve_many(rows.iloc[1:])
costs = [result.cost if result.status == "optimal" else None for result in results]
print(json.dumps({"first": first, "total": time.process_time(), "costs": costs}))
"""
_COUNT_SPARED = f"""
from mace_causal.engines.boxes import launch
from mace_causal.runtime.waits import announced_to

def stop(wait):
    raise InterruptedError

spared = 0
for _, row in rows.head({ROWS}).iterrows():
    launch.ALLOWANCE = launch.Allowance(None)
    try:
        with announced_to(stop):
            problem.solve(row)
        spared += 1
    except InterruptedError:
        pass
print(spared)
"""
_METHOD = f"""\
## Method

The models are fitted on 70% of the credit table, with all 14 features real and free. The rows are the first
{MANY_ROWS} held-out ones that each rejects. A run is a new process with one thread, which loads the model,
solves the first row, and then the others with `solve_many`. Its times are CPU seconds from the start of the
process, so they include the imports. Each is measured once, and on a busy machine the same work can take
half as long again.

A first run has an empty `NUMBA_CACHE_DIR`, and Python's bytecode in place, as `pip` leaves it. The second
run finds what the first left there. The release is commit {RELEASE}, with the same libraries.

A row is *spared* if it would get its plan with no compiling, had it come first. One that is not waits for
the compiler, as a first run of many rows does. Optima are the same if both sides prove all of them, and
they agree to within `epsilon`.
"""


@dataclass(frozen=True)
class Measure:
    first: float
    total: float
    costs: list[float | None]


def output_of(script: str, source: Path, folder: Path, cache: str) -> Any:
    """What a script prints, with the package in `source` and the job in `folder`."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("_MACE_CAUSAL")}
    variables |= {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(folder / cache)}
    variables |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    check = f"assert mc.__file__.startswith({str(source / 'mace_causal')!r})\n"
    command = [sys.executable, "-c", _START + check + script]
    return json.loads(subprocess.check_output(command, cwd=folder, env=variables))


def same_optima(ours: Measure, theirs: Measure) -> bool:
    pairs = zip(ours.costs, theirs.costs, strict=True)
    return all(a is not None and b is not None and abs(a - b) <= EPSILON for a, b in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True, help="the folder that holds credit.csv.gz")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="the folder that holds experiments/tables")
    given = parser.parse_args()
    run, release = Run.now("first_use"), released()
    for source in (release, CHECKOUT):
        for package in ("mace_causal", "encoders"):
            compileall.compile_dir(source / package, quiet=1)

    first_plans, later, is_met = [], [], True
    for title, make in MODELS.items():
        workload = real_credit(make, given.data_dir, MANY_ROWS)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "job").write_bytes(pickle.dumps((workload.model, workload.data, workload.rows)))
            old, old_again = (Measure(**output_of(_SOLVE, release, folder, "old")) for _ in range(2))
            new, new_again = (Measure(**output_of(_SOLVE, CHECKOUT, folder, "new")) for _ in range(2))
            spared = output_of(_COUNT_SPARED, CHECKOUT, folder, "empty")
        speed, same = old.first / new.first, same_optima(new, old) and new.costs == new_again.costs
        is_met &= speed >= 2 and same
        times = duration(old.first), duration(new.first), f"{speed:.1f}"
        first_plans.append((title, *times, "yes" if same else "**no**", f"{spared} of {ROWS}"))
        later.append((title, *(duration(measure.total) for measure in (old, new, old_again, new_again))))

    write_page(
        given.out,
        "first_use",
        "# The first use",
        "## The first plan",
        f"The aim, at least twice the speed with the same optima, is {'met' if is_met else '**missed**'}.",
        table(("model", "release", "now", "times as fast", "same optima", "rows spared"), first_plans),
        f"## {MANY_ROWS} rows",
        "Someone who goes on to solve many rows on a forest still waits for the compiler, once.",
        table(
            ("model", "first run, release", "first run, now", "second run, release", "second run, now"), later
        ),
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
