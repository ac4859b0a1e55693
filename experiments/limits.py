"""Where proofs stop: mace-causal alone on ever larger models. It writes experiments/tables/limits.md."""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import make_classification

from experiments.contest import compiled_code, enter
from experiments.pages import duration, figure, provenance, table, write_page
from experiments.records import Record, Run, read_records
from experiments.workloads import CHECKOUT, Workload, all_real, credit_table, fit, forest, load, network

MEGABYTES = 1000

# The title, the number of synthetic features (None for the credit table), and the model.
SIZES: dict[str, tuple[str, int | None, Callable[[], Any]]] = {
    "trees-1000": ("1,000 trees of depth 5, 14 features", None, partial(forest, 5, 1000)),
    "depth-10": ("100 trees of depth 10, 14 features", None, partial(forest, 10)),
    "both": ("1,000 trees of depth 10, 14 features", None, partial(forest, 10, 1000)),
    "features-25": ("100 trees of depth 5, 25 features", 25, partial(forest, 5)),
    "features-50": ("100 trees of depth 5, 50 features", 50, partial(forest, 5)),
    "relus-150": ("3 x 50 ReLUs, 14 features", None, partial(network, 50, 50, 50)),
    "relus-300": ("3 x 100 ReLUs, 14 features", None, partial(network, 100, 100, 100)),
}

_METHOD = """
## Method

Each model has its own process on one core, and solves the first held-out rows that it rejects through
`solve_many`, with every feature real and free and the cost `l1`. The 14 features are the credit table's.
The wider tables are 10,000 rows of scikit-learn's `make_classification`, with half of the features
informative.

Time is the geometric mean, with an unproved row counted at the limit. The gap is the median, over unproved
rows with a plan, of the share of its cost that the lower bound does not reach. Memory is the peak resident
size of the whole process, the fitted model included. Set-up is reading the model and loading the compiled
code.
"""


def workload(name: str, data_dir: Path, rows: int) -> Workload:
    _, width, make = SIZES[name]
    if width is None:
        return fit(all_real(credit_table(data_dir)), make(), rows)
    values, labels = make_classification(10_000, width, n_informative=width // 2, random_state=0)
    return fit(pd.DataFrame(values).add_prefix("x").assign(label=labels), make(), rows)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data-dir", type=Path, required=True, help="the folder that holds credit.csv.gz")
    add(
        "--only", nargs="+", choices=SIZES, default=list(SIZES), help="these models; the others' records stay"
    )
    add("--rows", type=int, default=5)
    add("--time-limit", type=float, default=8.0, help="seconds for each row")
    add("--out", type=Path, default=CHECKOUT, help="where to write, in place of the checkout")
    given = parser.parse_args()
    if given.rows < 1:
        parser.error("--rows must be at least 1")
    folder, run = given.out / "build" / "experiments" / "limits", Run.now("limits", given.time_limit)
    if not compiled_code().exists():
        enter("forest-5", load("forest-5", given.data_dir, 0), "ours", run)
    failed = []
    for name in given.only:
        large = workload(name, given.data_dir, given.rows)
        try:
            (record := enter(name, large, "ours", run, warm_up=1)).save(folder)
            print(f"{name}: {record.proofs} of {len(record.rows)} proved", file=sys.stderr)
        except SystemExit as failure:
            (folder / f"{name}.ours.json").unlink(missing_ok=True)
            print(f"{name}: FAILED. {failure}", file=sys.stderr)
            failed.append(name)
    saved = read_records(folder)
    records = [saved[name, "ours"] for name in SIZES if (name, "ours") in saved]
    missing = [title for name, (title, _, _) in SIZES.items() if (name, "ours") not in saved]
    header = (
        "model",
        "limit",
        "proved",
        "valid plan",
        "gap",
        "time",
        "slowest",
        "set-up",
        "memory",
        "under 1 GB",
    )
    write_page(
        given.out,
        "limits",
        "# Where proofs stop",
        table(header, map(_line, records)),
        f"**Not measured:** {'; '.join(missing)}." if missing else "",
        _METHOD,
        "## Conditions",
        provenance(records),
    )
    return 1 if failed else 0


def _line(record: Record) -> list[object]:
    gaps = [1 - row.lower_bound / row.cost for row in record.rows if row.cost and not row.proved]
    return [
        SIZES[record.workload][0],
        duration(record.run.limit),
        f"{record.proofs} of {len(record.rows)}",
        f"{sum(row.valid for row in record.rows)} of {len(record.rows)}",
        f"{statistics.median(gaps):.0%}" if gaps else "",
        duration(record.seconds),
        duration(max(row.seconds for row in record.rows)),
        duration(record.setup),
        f"{figure(record.megabytes)} MB",
        "yes" if record.megabytes < MEGABYTES else "**no**",
    ]


if __name__ == "__main__":
    sys.exit(main())
