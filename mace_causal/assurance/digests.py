"""SHA-256 of a model, a problem or rows that are in memory, the same in every process.

A pickle will not do: it varies with the order of sets and the identity of objects, and holds padding bytes.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.expressions.tree import Expr, nodes
from mace_causal.spec.noise.laws import StatedLaw
from mace_causal.spec.rows import as_record


def model_digest(compiled: CompiledProblem) -> str:
    """Of a rule's text, or of a fitted model's decision as it was read."""
    model = compiled.model
    return _digest(_spelled(_decision(model, compiled)) if model.forms else model.describe())


def problem_digest(compiled: CompiledProblem) -> str:
    """Of all but the model that decides which plans are allowed, what they lead to and what they cost."""
    world = compiled.world
    variables = {n: replace(v, label=None, unit=None, originals={}) for n, v in world.variables.items()}
    stated = replace(world, variables=variables, edges=tuple(sorted(world.edges)), inputs=frozenset())
    forests = [_decision(forest, compiled) for forest in compiled.plausibility]
    laws = {name: e.law.quantiles for name, e in compiled.noise.items() if isinstance(e.law, StatedLaw)}
    return _digest(_spelled((stated, forests, laws) if laws else (stated, forests)))


def frame_digest(rows: pd.DataFrame) -> str:
    """That of the file which `rows.to_csv(path, index=False)` writes on Linux."""
    return _digest(rows.to_csv(index=False, lineterminator="\n"))


class RowsDigest:
    """Of rows that may come only once: each is a line of JSON, with its keys sorted."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, row: Any) -> Any:
        """Gives the row back."""
        is_record = isinstance(row, Mapping | pd.Series) or (isinstance(row, pd.DataFrame) and len(row) == 1)
        cells = {str(name): _cell(cell) for name, cell in as_record(row).items()} if is_record else str(row)
        self._hash.update(json.dumps(cells, sort_keys=True).encode() + b"\n")
        return row

    def __str__(self) -> str:
        return self._hash.hexdigest()


def row_digest(row: Any) -> str:
    digest = RowsDigest()
    digest.add(row)
    return str(digest)


def _cell(cell: Any) -> object:
    plain = cell.item() if isinstance(cell, np.generic) else cell
    return plain if plain is None or isinstance(plain, str | int | float) else str(plain)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _decision(model: Condition, compiled: CompiledProblem) -> object:
    """A form knows a category only by its position."""
    assert isinstance(model, Predictor)
    return model.decision, {name: compiled.world.variables[name].categories for name in model.features}


def _spelled(value: Any) -> str:
    """Text that two values share only if they are equal."""
    if type(value) is Fraction:
        return str(value)
    if value is None or isinstance(value, str | int | float | np.generic):
        return repr(_cell(value))
    if isinstance(value, tuple | list):
        are_numbers = set(map(type, value)) <= {int, float, Fraction}
        return _joined(map(str if are_numbers else _spelled, value))
    if isinstance(value, frozenset | set):
        return _joined(sorted(map(_spelled, value)))
    if isinstance(value, Mapping):
        return _joined(sorted(map(_spelled, value.items())))
    if isinstance(value, np.ndarray):
        return f"{value.dtype.name}{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, Expr):
        return _joined(_steps(value))
    if is_dataclass(value):
        parts = (f"{each.name}={_spelled(getattr(value, each.name))}" for each in fields(value))
        return type(value).__name__ + _joined(parts)
    if callable(value) and hasattr(value, "__name__"):  # The function of a step.
        return str(value.__name__)
    return repr(str(value))  # A user's own object, such as an interval that is a default.


def _steps(tree: Expr) -> Iterator[str]:
    """Flat, since a fitted tree can be deeper than the stack."""
    places: dict[Expr, int] = {}
    for node in nodes(tree):
        places[node] = len(places)
        yield f"{node.op}{[places[child] for child in node.args]}{_spelled(node.value)}"


def _joined(parts: Iterable[str]) -> str:
    return f"({','.join(parts)})"
