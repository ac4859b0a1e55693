"""How `mace-causal solve` scales with workers and with rows: python -m experiments.portfolio"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil
import skops.io

from experiments.environments import RELEASE, released
from experiments.pages import conditions, duration, figure, table, write_page
from experiments.records import CHECKOUT, Run
from experiments.workloads import german_tree

_PROBLEM = """\
format = 1
data = "data.csv"

[model]
path = "model.skops"

[features]
sex = { role = "immutable" }
age = { direction = "increase" }
credit = { kind = "real" }
duration = { role = "mutable" }

[scm.fit]
credit = ["sex", "age"]
duration = ["credit"]
"""
_METHOD = """\
## Method

The model is a decision tree of depth 6 with balanced classes, fitted on 70% of German credit over sex, age,
credit and duration. Sex is immutable, age can only rise, and duration follows credit. The applicants are
German credit's, drawn with replacement, with age moved by up to 2 years and credit by about 10%. Only those
whom the tree rejects are kept, and no two are alike. A smaller batch is the start of a larger one.

Each line is one run of `mace-causal solve problem.toml rows.csv --out results.jsonl --jobs N`, with the
default options, timed from start to exit. Memory is the largest sum of resident memory over the command and
all its child processes, sampled twice a second. An untimed run of 20 rows comes first, so that compiled code
is cached.
"""


@dataclass(frozen=True)
class Measure:
    rows: int
    jobs: int
    seconds: float
    megabytes: float
    answers: Counter[str]
    digest: str
    """Of the results, apart from their `seconds` and the time in their evidence."""


def rejected(model: Any, data: pd.DataFrame, count: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    found: list[pd.DataFrame] = []
    while not found or len(found[0]) < count:
        drawn = data.sample(50_000, replace=True, random_state=random)
        drawn["age"] += random.integers(-2, 3, len(drawn))
        drawn["credit"] = (drawn["credit"] * random.lognormal(0, 0.1, len(drawn))).round(2)
        drawn = drawn[((drawn >= data.min()) & (drawn <= data.max())).all(axis=1)]
        found = [pd.concat([*found, drawn[model.predict(drawn) == 0]]).drop_duplicates()]
    return found[0].head(count)


def measure(folder: Path, people: pd.DataFrame, jobs: int, source: Path = CHECKOUT) -> Measure:
    """`source` is the folder that holds the package."""
    people.to_csv(folder / "rows.csv", index=False)
    arguments = f"solve problem.toml rows.csv --out results.jsonl --overwrite --jobs {jobs}".split()
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, "-m", "mace_causal", *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source)},
    ) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(command.pid)
                peak = max(peak, sum(p.memory_info().rss for p in (parent, *parent.children(recursive=True))))
            with suppress(subprocess.TimeoutExpired):
                command.wait(0.5)
    seconds = time.perf_counter() - started
    if command.returncode not in (0, 1):
        raise SystemExit(f"mace-causal solve ended with status {command.returncode}.")
    answers: Counter[str] = Counter()
    digest = hashlib.sha256()
    with (folder / "results.jsonl").open() as file:
        for row, saved in zip(range(len(people)), map(json.loads, file), strict=True):
            if saved["row"] != row:
                raise SystemExit(f"Line {row + 1} of the results is for row {saved['row']}.")
            answers[f"{saved['status']} ({saved['engine']})"] += 1
            digest.update(
                json.dumps(
                    saved | {"seconds": 0, "evidence": {**saved.get("evidence", {}), "time": 0}}
                ).encode()
            )
    return Measure(len(people), jobs, seconds, peak / 1e6, answers, digest.hexdigest())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="the large batch; the small is a tenth")
    parser.add_argument("--long", type=int, default=30_000, help="the batch for one worker against two")
    parser.add_argument("--out", type=Path, default=CHECKOUT, help="the folder that holds experiments/tables")
    given = parser.parse_args()
    run = Run.now("portfolio")
    workload = german_tree()
    people = rejected(workload.model, workload.data, max(given.rows, given.long))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "problem.toml").write_text(_PROBLEM)
        workload.data.to_csv(folder / "data.csv", index=False)
        skops.io.dump(workload.model, folder / "model.skops")
        measure(folder, people.head(20), 1)
        sizes = ((given.long, 1), (given.long, 2), (given.rows // 10, 2), (given.rows, 2))
        one, two, small, large = runs = [measure(folder, people.head(rows), jobs) for rows, jobs in sizes]
        measure(folder, people.head(20), 1, released())
        before = measure(folder, people.head(given.rows), 2, released())

    speed, longer, larger = (
        one.seconds / two.seconds,
        large.seconds / small.seconds,
        large.megabytes / small.megabytes,
    )
    same, growth = one.digest == two.digest, f"from {small.rows:,} to {large.rows:,} rows"
    faster, memory = before.seconds / large.seconds, large.megabytes / before.megabytes
    checks = [
        (f"Speed over {RELEASE}, on {large.rows:,} rows", f"{faster:.2f}", "at least 4", faster >= 4),
        (f"Peak memory over that of {RELEASE}", f"{memory:.2f}", "at most 1", memory <= 1),
        (
            f"Speed of two workers over one, on {one.rows:,} rows",
            f"{speed:.2f}",
            "at least 1.7",
            speed >= 1.7,
        ),
        (f"Growth in time {growth}", f"{longer:.2f}", "at most 11", longer <= 11),
        (f"Growth in peak memory {growth}", f"{larger:.2f}", "at most 1.3", larger <= 1.3),
        ("Results of one worker and of two", "the same" if same else "different", "the same", same),
    ]
    write_page(
        given.out,
        "portfolio",
        "# A whole portfolio",
        table(("what", "measured", "aim", "met"), ((*c[:3], "yes" if c[3] else "**no**") for c in checks)),
        table(
            ("version", "rows", "workers", "time", "rows a second", "peak memory", "status (engine)"),
            [*(["this", *_line(each)] for each in runs), [RELEASE, *_line(before)]],
        ),
        _METHOD,
        "## Conditions",
        conditions(run),
    )
    return 0 if all(check[3] for check in checks) else 1


def _line(run: Measure) -> list[object]:
    return [
        f"{run.rows:,}",
        run.jobs,
        duration(run.seconds),
        figure(run.rows / run.seconds),
        f"{figure(run.megabytes)} MB",
        ", ".join(f"{count:,} {answer}" for answer, count in run.answers.most_common()),
    ]


if __name__ == "__main__":
    sys.exit(main())
