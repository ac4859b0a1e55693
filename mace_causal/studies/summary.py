"""From an experiment's records to its tables. Seeds are pooled."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import Any

import pandas as pd

from mace_causal.studies.baseline import NEAREST
from mace_causal.studies.formatting import Cell, Table

AXES = ("dataset", "model", "cost", "requirement", "scm", "method", "epsilon", "engine")
"""A run has the fourth and the fifth only if it sets them."""
SERIES = ("requirement", "scm", "method", "engine")
TABLES = ("coverage", "improvement", "time", "summary")
COVERAGE, IMPROVEMENT, SECONDS = "coverage, %", "improvement, %", "median seconds"
_STATUSES = ("optimal", "feasible", "infeasible", "unknown", "error")
_MEASURES = ("people", *_STATUSES, COVERAGE, "mean cost", "compared", IMPROVEMENT, SECONDS, "most seconds")


def by_setting(
    records: Iterable[Mapping[str, Any]], keys: Sequence[str]
) -> tuple[list[str], dict[tuple[Any, ...], list[dict[str, Any]]]]:
    """The run's axes, and for each combination its records, cut down to these keys and their `person`.

    Each baseline stands before the methods compared with it.
    """
    axes: list[str] = []
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for record in records:
        cell = record["cell"]
        axes = [axis for axis in AXES if axis in cell]
        person = (cell["dataset"], cell["model"], cell["cost"], cell["seed"], record["row"])
        kept = {"person": person, **{key: record.get(key) for key in keys}}
        groups.setdefault(tuple(cell[axis] for axis in axes), []).append(kept)
    shared = 4 if "requirement" in axes else 3
    order = {key: at for at, key in enumerate(dict.fromkeys(key[:shared] for key in groups))}
    return axes, dict(sorted(groups.items(), key=lambda group: order[group[0][:shared]]))


def summarise(records: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """One row for each combination of the axes."""
    axes, groups = by_setting(records, ("status", "cost", "seconds"))
    baselines = {key for key in groups if key[axes.index("method")] == NEAREST}
    nearest = {answer["person"]: answer["cost"] for key in baselines for answer in groups[key]}
    rows = []
    for key, answers in groups.items():
        people, statuses, costs, seconds = zip(*(answer.values() for answer in answers), strict=True)
        planned = [cost for cost in costs if cost is not None]
        # A row that failed was not timed, and would pass for a quick one.
        times = [time for time, status in zip(seconds, statuses, strict=True) if status != "error"]
        gains = [
            1 - cost / other
            for person, cost in zip(people, costs, strict=True)
            if cost is not None and (other := nearest.get(person)) and key not in baselines
        ]
        measures = (
            len(people),
            *map(statuses.count, _STATUSES),
            round(100 * len(planned) / len(people), 1),
            rounded(sum(planned) / len(planned), 4) if planned else None,
            len(gains),
            round(100 * sum(gains) / len(gains), 1) + 0.0 if gains else None,
            rounded(median(times), 2) if times else None,
            rounded(max(times), 2) if times else None,
        )
        rows.append((*key, *measures))
    return pd.DataFrame(rows, columns=[*axes, *_MEASURES], dtype=object)


def rounded(value: float, digits: int) -> float:
    return float(f"{value:.{digits}g}")


def solved(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows that are not the baseline's."""
    return summary[summary["method"] != NEAREST]


def finest(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows of the smallest epsilon, and those of the methods that take none."""
    smallest = min(summary["epsilon"].dropna(), default=None)
    return summary[summary["epsilon"].isna() | (summary["epsilon"] == smallest)]


def varying(summary: pd.DataFrame, axes: Sequence[str]) -> list[str]:
    return [axis for axis in axes if axis in summary and summary[axis].nunique() > 1]


def tables(summary: pd.DataFrame) -> list[Table]:
    fine, ours = finest(summary), solved(summary)
    extra = varying(ours, SERIES)
    return [
        _across(
            "coverage",
            "Coverage: people with a plan, in %, at the smallest epsilon",
            fine,
            COVERAGE,
            ["dataset", "model", *varying(ours, ["requirement", "scm", "engine"])],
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
        heading = ", ".join(str(row[axis]) for axis in across if row[axis] is not None)
        cells.setdefault(tuple(row[axis] for axis in down), {})[heading] = row[measure]
    headings = list(dict.fromkeys(heading for line in cells.values() for heading in line))
    rows = [[*key, *map(line.get, headings)] for key, line in cells.items()]
    return Table(name, title, [*down, *headings], rows)
