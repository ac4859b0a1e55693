"""The columns of a results table that the first release lacks: the decision, probability, evidence and such.

They come last, so that every other column keeps its place. Where a file has no such column, `details` holds
the field instead.
"""

import json
from collections.abc import Mapping
from typing import Any

from mace_causal.results.evidence import TEXT_FIELDS

_PREDICTION: dict[str, type] = {"before": float, "after": float, "measure": str}
_PROBABILITY = ("estimate", "at_least", "accepted")
"""For reading only: `details` holds the whole."""
_BETWEEN = "; "

ADDED: dict[str, type] = {
    "rejected_by": str,
    **{f"prediction_{key}": kind for key, kind in _PREDICTION.items()},
    **{f"probability_{key}": float for key in _PROBABILITY},
    "preferences": str,
    **{f"evidence_{key}": str for key in (*TEXT_FIELDS, "files")},
}


def added_columns(prediction: bool, preferences: bool, probability: bool) -> dict[str, type]:
    is_wanted = {"prediction": prediction, "preferences": preferences, "probability": probability}
    return {name: kind for name, kind in ADDED.items() if is_wanted.get(name.partition("_")[0], True)}


def added_cells(saved: Mapping[str, Any]) -> dict[str, Any]:
    evidence = saved.get("evidence", {})
    return {
        "rejected_by": _BETWEEN.join(saved.get("rejected_by", ())) or None,
        **{f"prediction_{key}": value for key, value in saved.get("prediction", {}).items()},
        **{f"probability_{key}": saved.get("probability", {}).get(key) for key in _PROBABILITY},
        "preferences": _as_json(saved.get("preferences")),
        **{f"evidence_{key}": evidence.get(key) for key in TEXT_FIELDS},
        "evidence_files": _as_json(evidence.get("files")),
    }


def added_fields(cells: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a saved result that these cells spell."""
    saved: dict[str, Any] = {}
    if cells.get("rejected_by"):
        saved["rejected_by"] = cells["rejected_by"].split(_BETWEEN)
    if cells.get("prediction_measure"):
        saved["prediction"] = {key: cells[f"prediction_{key}"] for key in _PREDICTION}
    if cells.get("preferences"):
        saved["preferences"] = json.loads(cells["preferences"])
    if cells.get("evidence_model"):
        files = json.loads(cells["evidence_files"] or "{}")
        saved["evidence"] = {key: cells[f"evidence_{key}"] for key in TEXT_FIELDS} | {"files": files}
    return saved


def _as_json(value: Mapping[str, Any] | None) -> str | None:
    return json.dumps(value, ensure_ascii=False) if value else None
