"""Asking a model whether it takes the points at which one of its transforms has no finite value."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.domain import Domain, Hazard, Stretch
from mace_causal.predictors.forms import Point
from mace_causal.predictors.native_predict import NativeModel
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats
from mace_causal.spec.variable import Variable

_ORDINARY = 12


def moved_out(name: str, values: Floats, hazards: Iterable[Hazard]) -> Floats:
    """A variable's sample values, with others of them in place of those that lie in a hazard."""
    inside = np.zeros(len(values), dtype=bool)
    for hazard in hazards:
        if isinstance(hazard, Stretch) and hazard.feature == name:
            inside |= (hazard.low < values) & (values <= hazard.high)
    return values if inside.all() else np.where(inside, np.resize(values[~inside], len(values)), values)


def ordinary_points(table: Mapping[str, Floats], usage: ColumnUsage) -> list[Point]:
    """A few sample points at which every column has a value, or if there is none, the first."""
    rows = np.column_stack([moved_out(name, values, usage.hazards) for name, values in table.items()])
    points = [dict(zip(table, row, strict=True)) for row in rows.tolist()]
    clear = (point for point in points if not any(hazard.contains(point) for hazard in usage.hazards))
    return [*islice(clear, _ORDINARY)] or [points[0]]


def find_domain(
    native: NativeModel, ordinary: Sequence[Point], variables: Mapping[str, Variable], usage: ColumnUsage
) -> tuple[Domain, list[Point]]:
    """The domain, and a point in each hazard that it includes."""
    summed = [hazard for hazard in dict.fromkeys(usage.summed) if variables.keys() >= set(hazard.features)]
    hazards = [
        hazard
        for hazard in {**usage.hazards, **dict.fromkeys(summed)}
        if variables.keys() >= set(hazard.features)
    ]
    excluded, examples = [], []
    for hazard in hazards:
        # At a point that is in another hazard too, the model may raise for that one's sake.
        tried = next(filter(None, map(hazard.examples, ordinary)), [])
        point = min(tried, key=lambda p: sum(each.contains(p) for each in hazards), default=None)
        if point is None or any(each.contains(point) for each in summed) or not _takes(native, point):
            excluded.append(hazard)
        else:
            examples.append(point)
    return Domain.without(excluded, variables), examples


def _takes(native: NativeModel, point: Point) -> bool:
    try:
        answer = native.call(
            "predict_proba" if hasattr(native.model, "predict_proba") else "predict", [point]
        )
    except RecourseError:
        return False
    return answer.dtype.kind != "f" or bool(np.isfinite(answer).all())
