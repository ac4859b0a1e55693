"""What was measured, row by row, and under what conditions. Tables are built from these alone."""

import json
import os
import platform
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from experiments.contenders import EPSILON
from experiments.workloads import CHECKOUT

FORMAT = 1

_BLUR = 1e-5
"""What the baselines' margins and float32 steps can add to a cost."""
_LIBRARIES = ("numpy", "sklearn", "xgboost", "lightgbm", "numba", "highspy", "z3")
_PLACEHOLDERS = {"--data-dir": "DIR", "--lender-dir": "LENDER", "--peer-python": "PYTHON", "--out": "OUT"}


@dataclass(frozen=True)
class Run:
    started: str
    command: str
    commit: str
    hardware: str
    versions: str
    limit: float

    @classmethod
    def now(cls, module: str, limit: float = 0.0, others: Sequence[str] = ()) -> "Run":
        """`others` are the pinned requirements of another environment."""
        owners = packages_distributions()
        ours = [f"{owners[name][0]} {version(owners[name][0])}" for name in _LIBRARIES if name in owners]
        versions = [f"Python {platform.python_version()}", *ours, *(pin.replace("==", " ") for pin in others)]
        described = subprocess.run(
            ["git", "describe", "--always", "--dirty"], cwd=CHECKOUT, capture_output=True, text=True
        )
        return cls(
            started=datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"),
            command=shlex.join(["python", "-m", f"experiments.{module}", *_without_paths(sys.argv[1:])]),
            commit=described.stdout.strip() or "unknown",
            hardware=_hardware(),
            versions=", ".join(versions),
            limit=limit,
        )


@dataclass(frozen=True)
class Row:
    label: int
    """The row's position in the whole table."""
    seconds: float
    proved: bool = False
    lower_bound: float = 0.0
    cost: float | None = None
    valid: bool = False
    engine: str | None = None
    killed: bool = False


@dataclass(frozen=True)
class Record:
    workload: str
    contender: str
    run: Run
    setup: float
    megabytes: float
    rows: list[Row]

    def is_proved(self, row: Row) -> bool:
        return row.proved and row.seconds <= self.run.limit

    def charged(self, row: Row) -> float:
        """A contender that runs out of time counts at the limit. Our search winds down just before it."""
        timed_out = row.engine is not None and not row.proved
        return self.run.limit if timed_out else min(row.seconds, self.run.limit)

    @property
    def proofs(self) -> int:
        return sum(map(self.is_proved, self.rows))

    @property
    def seconds(self) -> float:
        return statistics.geometric_mean(map(self.charged, self.rows))

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        saved = folder / f"{self.workload}.{self.contender}.json"
        (partly := saved.with_suffix(".part")).write_text(json.dumps({"format": FORMAT, **asdict(self)}))
        partly.replace(saved)


def read_records(folder: Path) -> dict[tuple[str, str], Record]:
    """By workload and contender."""
    records = {}
    for path in sorted(folder.glob("*.json")):
        saved = json.loads(path.read_text())
        if saved.pop("format", None) != FORMAT:
            raise SystemExit(f"{path} is not a record of format {FORMAT}. Delete it and measure again.")
        record = Record(**saved | {"run": Run(**saved["run"]), "rows": [Row(**row) for row in saved["rows"]]})
        records[record.workload, record.contender] = record
    return records


def pairs(ours: Record, theirs: Record) -> list[tuple[Row, Row]]:
    others = {row.label: row for row in theirs.rows}
    return [(row, others[row.label]) for row in ours.rows if row.label in others]


def speed_up(ours: Record, theirs: Record) -> float:
    return statistics.geometric_mean(theirs.charged(b) / ours.charged(a) for a, b in pairs(ours, theirs))


def disagreements(ours: Record, theirs: Record) -> list[str]:
    """Rows on which the two cannot both be right. Even a contender that timed out has a plan or a bound."""
    found = []
    for a, b in pairs(ours, theirs):
        reasons = ["our plan is invalid"] if a.cost is not None and not a.valid else []
        if b.valid and b.cost is not None and b.cost < a.lower_bound - 1e-9:
            reasons.append(f"their plan costs {b.cost:.7g}, below our bound of {a.lower_bound:.7g}")
        if a.cost is not None and a.cost < b.lower_bound - _BLUR:
            reasons.append(f"our plan costs {a.cost:.7g}, below their bound of {b.lower_bound:.7g}")
        if a.proved and b.proved and not same_optimum(a, b):
            reasons.append(f"our optimum is {a.cost} and theirs is {b.cost}")
        if reasons:
            found.append(f"{ours.workload}, {theirs.contender}, row {a.label}: {'; '.join(reasons)}")
    return found


def same_optimum(a: Row, b: Row) -> bool:
    if a.cost is None or b.cost is None:
        return a.cost is b.cost
    return abs(a.cost - b.cost) <= EPSILON + _BLUR


def _without_paths(arguments: Iterable[str]) -> list[str]:
    words = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return [_PLACEHOLDERS.get(before, word) for before, word in zip(["", *words], words, strict=False)]


def _hardware() -> str:
    processor, details = platform.processor(), Path("/proc/cpuinfo")
    if details.exists() and "model name" in (text := details.read_text()):
        processor = text.split("model name")[1].split(":")[1].splitlines()[0].strip()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return f"{processor}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()} {platform.machine()}"


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    """What the call returns, and the seconds that it took."""
    started = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - started
