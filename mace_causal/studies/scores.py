"""The table of how each method's plans were judged. Seeds are pooled."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from mace_causal.studies.formatting import Cell, Table
from mace_causal.studies.summary import by_setting, rounded

TABLE = "scores"

_ALWAYS = ("dataset", "model", "method")
_MEASURES = ("people", "judged", "allowed, %", "valid, %", "improving, %", "mean cost", "mean gap")
_TITLE = "Scores: shares of the judged plans; the gap is that of those that are allowed and valid"


def tables(records: Iterable[Mapping[str, Any]]) -> list[Table]:
    """None for a run that is older than its scores. An axis that has one value is left out."""
    axes, groups = by_setting(records, ["score"])
    if not any(record["score"] for group in groups.values() for record in group):
        return []
    shown = [
        at for at, axis in enumerate(axes) if axis in _ALWAYS or len({k[at] for k in groups} - {None}) > 1
    ]
    rows = [[*(key[at] for at in shown), *_measures(group)] for key, group in groups.items()]
    return [Table(TABLE, _TITLE, [*(axes[at] for at in shown), *_MEASURES], rows)]


def _measures(records: Sequence[Mapping[str, Any]]) -> list[Cell]:
    scores = [score for record in records if "allowed" in (score := record["score"] or {})]
    gaps = [s["gap"] for s in scores if s["allowed"] and s["valid"] and s["gap"] is not None]
    return [
        len(records),
        len(scores),
        *(percentage([score[key] for score in scores]) for key in ("allowed", "valid", "improving")),
        rounded(fmean(score["cost"] for score in scores), 4) if scores else None,
        rounded(round(fmean(gaps), 6), 4) + 0.0 if gaps else None,
    ]


def percentage(verdicts: Sequence[bool | None]) -> float | None:
    known = [verdict for verdict in verdicts if verdict is not None]
    return round(100 * fmean(known), 1) if known else None
