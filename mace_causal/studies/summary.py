"""From an experiment's records to its tables. Seeds are pooled."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Any

import pandas as pd

from mace_causal.studies.baseline import NEAREST
from mace_causal.studies.formatting import Cell, Table

AXES = ("dataset", "model", "cost", "method", "epsilon", "engine")
TABLES = ("coverage", "improvement", "time", "summary")
COVERAGE, IMPROVEMENT, SECONDS = "coverage, %", "improvement, %", "median seconds"
_STATUSES = ("optimal", "feasible", "infeasible", "unknown", "error")
_MEASURES = ("people", *_STATUSES, COVERAGE, "mean cost", "compared", IMPROVEMENT, SECONDS, "most seconds")


def summarise(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """One row for each combination of `AXES`. Each baseline stands before the methods compared with it."""
    groups: dict[tuple[Any, ...], list[tuple[Any, str, float | None, float]]] = {}
    nearest: dict[Any, float | None] = {}
    for record in records:
        cell = record["cell"]
        person = (cell["dataset"], cell["model"], cell["cost"], cell["seed"], record["row"])
        answer = (person, record["status"], record["cost"], record["seconds"])
        groups.setdefault(tuple(cell[axis] for axis in AXES), []).append(answer)
        if cell["method"] == NEAREST:
            nearest[person] = record["cost"]
    rows = []
    for key, answers in groups.items():
        people, statuses, costs, seconds = zip(*answers, strict=True)
        planned = [cost for cost in costs if cost is not None]
        # A row that failed was not timed, and would pass for a quick one.
        times = [time for time, status in zip(seconds, statuses, strict=True) if status != "error"]
        gains = [
            1 - cost / other
            for person, cost in zip(people, costs, strict=True)
            if cost is not None and (other := nearest.get(person)) and key[AXES.index("method")] != NEAREST
        ]
        measures = (
            len(people),
            *map(statuses.count, _STATUSES),
            round(100 * len(planned) / len(people), 1),
            _rounded(sum(planned) / len(planned), 4) if planned else None,
            len(gains),
            round(100 * sum(gains) / len(gains), 1) + 0.0 if gains else None,
            _rounded(median(times), 2) if times else None,
            _rounded(max(times), 2) if times else None,
        )
        rows.append((*key, *measures))
    order = {key: at for at, key in enumerate(dict.fromkeys(key[:3] for key in groups))}
    rows.sort(key=lambda row: order[row[:3]])
    return pd.DataFrame(rows, columns=[*AXES, *_MEASURES], dtype=object)


def _rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def solved(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not the baseline's."""
    return summary[summary["method"] != NEAREST]


def finest(summary: pd.DataFrame) -> pd.DataFrame:
    """The baseline's rows, and those of the smallest epsilon."""
    smallest = min(solved(summary)["epsilon"], default=None)
    return summary[(summary["method"] == NEAREST) | (summary["epsilon"] == smallest)]


def varying(summary: pd.DataFrame, axes: Sequence[str]) -> list[str]:
    return [axis for axis in axes if summary[axis].nunique() > 1]


def tables(summary: pd.DataFrame) -> list[Table]:
    fine, ours = finest(summary), solved(summary)
    extra = varying(ours, ["method", "engine"])
    return [
        _across(
            "coverage",
            "Coverage: people with a plan, in %, at the smallest epsilon",
            fine,
            COVERAGE,
            ["dataset", "model", *varying(ours, ["engine"])],
            ["cost", "method"],
        ),
        _across(
            "improvement",
            "Improvement: mean saving over the nearest accepted row, in %, at the smallest epsilon",
            solved(fine),
            IMPROVEMENT,
            ["dataset", "model", *extra],
            ["cost"],
        ),
        _across(
            "time",
            "Time: median seconds per person, by cost and epsilon",
            ours,
            SECONDS,
            ["dataset", "model", *extra],
            ["cost", "epsilon"],
        ),
        Table("summary", "Every setting", list(summary.columns), summary.to_numpy().tolist()),
    ]


def _across(
    name: str, title: str, summary: pd.DataFrame, measure: str, down: list[str], across: list[str]
) -> Table:
    cells: dict[tuple[Any, ...], dict[str, Cell]] = {}
    for row in summary.to_dict("records"):
        heading = ", ".join(str(row[axis]) for axis in across)
        cells.setdefault(tuple(row[axis] for axis in down), {})[heading] = row[measure]
    headings = list(dict.fromkeys(heading for line in cells.values() for heading in line))
    rows = [[*key, *map(line.get, headings)] for key, line in cells.items()]
    return Table(name, title, [*down, *headings], rows)
