"""The way in which each feature helps, where the model leaves no doubt about it.

Each feature is swept through its usual values, for a sample of people who keep all their other values.
The model's own predictions say what that does to their prospects.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from mace_causal.predictors.forms import Point, as_point
from mace_causal.predictors.reading import Reading
from mace_causal.predictors.targets import class_position
from mace_causal.spec.cost import Cost
from mace_causal.spec.goals import Target
from mace_causal.spec.numbers import Floats
from mace_causal.spec.rows import read_state
from mace_causal.spec.variable import Direction, Variable
from mace_causal.spec.world import World

_ROWS = 1000
"""How many rows give the usual values of the features."""
_PEOPLE = 200
"""How many of those are swept."""
_QUANTILES = (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95)
_ONE_WAY = 0.8
"""The share of all movement in the prospects that must go the same way."""
_LEAST_EFFECT = 0.05
"""What a whole sweep must do on average, in standard deviations of people's prospects."""


def sampled_rows(reading: Reading, variables: Mapping[str, Variable], data: pd.DataFrame) -> list[Point]:
    """Rows that the model takes, in a random order that is the same each time."""
    world = World(variables, frozenset(variables), Cost.of("l1"))
    rows = data.dropna(subset=list(reading.refuses_missing))
    chosen = rows.iloc[np.random.default_rng(0).permutation(len(rows))[:_ROWS]]
    points = (as_point(read_state(world, record)) for record in chosen.to_dict("records"))
    return list(filter(reading.domain.contains, points))


def trends(
    reading: Reading, target: Target, variables: Iterable[Variable], rows: Sequence[Point]
) -> dict[str, Direction]:
    """For the variables with a clear trend: the direction that leads to the target, a class or one bound."""
    if not rows:
        return {}
    spread = float(np.std(prospects_of(reading, target, rows)))
    found: dict[str, Direction] = {}
    for variable in variables:
        name = variable.name
        codes = set(map(float, variable.codes))
        uncoded = [row for row in rows if row[name] not in codes]
        people, values = uncoded[:_PEOPLE], _usual_values(np.array([row[name] for row in uncoded]))
        people = [p for p in people if all(reading.domain.contains({**p, name: v}) for v in values)]
        if variable.kind == "categorical" or len(values) < 2 or not people:
            continue
        swept = prospects_of(reading, target, [{**person, name: v} for person in people for v in values])
        if (direction := _trend(swept.reshape(len(people), len(values)), spread)) != "any":
            found[name] = direction
    return found


def _usual_values(column: Floats) -> list[float]:
    """Values that people have, in order. The extremes are left out, unless all the others are alike."""
    seen = column[~np.isnan(column)]
    if not len(seen):
        return []
    values = np.unique(np.quantile(seen, _QUANTILES, method="nearest"))
    return [float(value) for value in (values if len(values) > 1 else np.unique([seen.min(), seen.max()]))]


def prospects_of(reading: Reading, target: Target, points: Sequence[Point]) -> Floats:
    """For each point, a number that is greater the better it stands with the model."""
    native, position = reading.native, class_position(reading.scores.classes, target)
    if position is None:
        return native.numbers("predict", points)[:, 0] * (-1 if target.low is None else 1)
    if hasattr(native.model, "predict_proba"):
        return native.numbers("predict_proba", points)[:, position]
    if "decision_function" in reading.scores.responses and hasattr(native.model, "decision_function"):
        scores = native.numbers("decision_function", points)
        if scores.shape[1] == 1:  # Two classes share one score, which is the second's.
            return scores[:, 0] * (1 if position else -1)
        return np.asarray(scores[:, position] - np.delete(scores, position, axis=1).max(axis=1))
    return np.asarray(native.call("predict", points).ravel() == target.label, dtype=np.float64)


def _trend(prospects: Floats, spread: float) -> Direction:
    """`prospects` are people by rising values of one feature."""
    overall = prospects[:, -1] - prospects[:, 0]
    if abs(overall.mean()) <= _LEAST_EFFECT * spread:
        return "any"
    sign = np.sign(overall.mean())
    # The first rules out a U-shape, and the second a feature that helps some people and harms others.
    steps = np.diff(prospects.mean(axis=0))
    if _share_upward(sign * steps) < _ONE_WAY or _share_upward(sign * overall) < _ONE_WAY:
        return "any"
    return "increase" if sign > 0 else "decrease"


def _share_upward(changes: Floats) -> float:
    return float(changes[changes > 0].sum() / np.abs(changes).sum())
