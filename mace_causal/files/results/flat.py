"""A saved result as one row of a table, and back.

The cells come first: they are what a person reads and may edit. What they cannot hold goes into `details`.
"""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from mace_causal.files.results.added_columns import ADDED, added_cells, added_columns, added_fields
from mace_causal.results.conflict import conflict_in_a_cell
from mace_causal.results.result import Result
from mace_causal.results.text import plan_in_words
from mace_causal.spec.variable import Variable

Columns: TypeAlias = Mapping[str, type]

_TYPES: dict[str, type] = {
    "row": int,
    "id": str,
    "alternative": int,
    "status": str,
    "cost": float,
    "lower_bound": float,
    "message": str,
    "method": str,
    "epsilon": float,
    "engine": str,
    "seconds": float,
    "format": int,
}
_LAST = ("method", "epsilon", "engine", "seconds", "format", "actions", "ranges", "details")
_SIDES = {"factual": "old.", "counterfactual": "new."}
_USUAL: dict[str, Any] = {
    "joint_actions": [],
    "outcome": None,
    "robust": None,
    "avoids": [],
    "conflict": None,
    "conflict_is_minimal": None,
    "warnings": [],
}
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,308})")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def columns_for(
    names: Sequence[str],
    variables: Mapping[str, Variable],
    *,
    ranked: bool = False,
    robust: bool = False,
    ranges: bool = False,
    prediction: bool = False,
    preferences: bool = False,
    probability: bool = False,
) -> dict[str, type]:
    """The layout follows from the problem and the options, whatever the rows turn out to be."""
    first = ["row", "id", *["alternative"] * ranked, "status", "cost", "lower_bound"]
    columns = {name: _TYPES[name] for name in first} | ({"price_of_robustness": float} if robust else {})
    columns |= dict.fromkeys(("plan", "conflict", "outcome", "warnings", "message"), str)
    for name in names:
        # A name that is no variable's is a dummy column.
        kind = _type_of(variables[name]) if name in variables else int
        columns |= {f"old.{name}": kind, f"new.{name}": kind}
    columns |= {name: _TYPES.get(name, str) for name in _LAST if ranges or name != "ranges"}
    return columns | added_columns(prediction, preferences, probability)


def _type_of(variable: Variable) -> type:
    if not variable.has_categories:
        return int if variable.kind == "integer" else float
    kinds: set[type] = {type(label) for label in variable.categories}
    return kinds.pop() if len(kinds) == 1 else float if kinds == {int, float} else str


def flatten(saved: Mapping[str, Any], columns: Columns, stored: Callable[[str, Any], Any]) -> dict[str, Any]:
    """`stored(column, value)` is the value as it will be read back from the file."""
    result = Result.from_dict(saved)
    cells = dict.fromkeys(columns) | {name: saved[name] for name in _TYPES if name in columns}
    cells["lower_bound"] = result.lower_bound
    cells |= {name: cell for name, cell in added_cells(saved).items() if name in columns}
    implied = _USUAL | added_fields(cells)
    details = {
        key: value
        for key, value in saved.items()
        if key not in (*_TYPES, *_SIDES, "actions") and (key not in implied or value != implied[key])
    }
    for key, prefix in _SIDES.items():
        cells |= {prefix + n: v for n, v in (saved[key] or {}).items() if prefix + n in columns}
    details |= {key: saved[key] for key, side in _sides(cells).items() if side != saved[key]}
    altered = {
        name: value
        for name, value in cells.items()
        if (back := stored(name, value)) != value or type(back) is not type(value)
    }
    if altered:
        details["cells"] = altered
    if result.robust and "price_of_robustness" in columns:
        cells["price_of_robustness"] = result.robust.price
    if "ranges" in columns and "ranges" in details:
        cells["ranges"] = json.dumps(details.pop("ranges"), ensure_ascii=False)
    return cells | {
        "plan": plan_in_words(result) or None,
        "conflict": None if result.conflict is None else conflict_in_a_cell(result.conflict) or None,
        "outcome": result.outcome.verdict if result.outcome else None,
        "warnings": " ".join(result.warnings) or None,
        "actions": json.dumps(saved["actions"], ensure_ascii=False),
        "details": json.dumps(details, ensure_ascii=False) if details else None,
    }


def unflatten(cells: Mapping[str, Any]) -> dict[str, Any]:
    details = json.loads(cells["details"] or "{}")
    cells = {**cells, **details.pop("cells", {})}
    saved = {name: cells[name] for name in _TYPES if name in cells}
    if saved["lower_bound"] == math.inf:
        saved["lower_bound"] = None
    if cells.get("ranges"):
        saved["ranges"] = json.loads(cells["ranges"])
    saved |= added_fields(cells)
    return {**_USUAL, **saved, **_sides(cells), "actions": json.loads(cells["actions"]), **details}


def _sides(cells: Mapping[str, Any]) -> dict[str, Any]:
    old, new = (
        {name.removeprefix(prefix): value for name, value in cells.items() if name.startswith(prefix)}
        for prefix in _SIDES.values()
    )
    return {
        "factual": {} if cells["status"] == "error" else old,
        "counterfactual": None if cells["cost"] is None else new,
    }


def from_text(column: str, text: str) -> Any:
    """The value of a CSV cell."""
    if not text:
        return None
    if not column.startswith(tuple(_SIDES.values())):
        return (_TYPES.get(column) or ADDED.get(column, str))(text)
    if _DECIMAL.fullmatch(text):
        return int(text) if _WHOLE.fullmatch(text) else text if text.isdigit() else float(text)
    return {"True": True, "TRUE": True, "False": False, "FALSE": False}.get(text, text)
