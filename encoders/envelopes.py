"""What an action of a given size can do: the most that it adds to a scorecard, and the cuts that it crosses.

These follow from the other formulas, and rule out no solution. But bins and curves say nothing to a solver's
linear arithmetic until it has chosen one, so without these it tries every way of sharing out the budget.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from mace_causal.encoders.cost import discounts, distance_of
from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.linear import ONE, Linear
from mace_causal.predictors.chains import cells_between
from mace_causal.predictors.terms import Above, Curved, Term, Value
from mace_causal.spec.numbers import Floats, exact_cut

GROUP = "the most that each feature adds, by the size of its action"

_SAMPLES = 512
_MOST_LINES = 12
_ROUNDING = 2.0**-40
_WAVER = 2.0**-20
"""Even in float32, a monotone curve turns back by less than this share of its size."""
_VAST = 1e12

_Weighted = tuple[Above | Curved | Value, float, Linear]
"""A term, its weight, and its value."""


def enveloped_sum(
    encoded: EncodedScenario,
    actions: Actions,
    terms: Sequence[Term],
    weights: Floats,
    inputs: Sequence[Linear],
) -> Linear:
    """The weighted sum of the inputs, with a symbol of its own for each feature that has bins or curves."""
    parts, by_feature = [], defaultdict[str, list[_Weighted]](list)
    for term, weight, value in zip(terms, weights.tolist(), inputs, strict=True):
        if isinstance(term, Above | Curved | Value) and _moves_alone(encoded, actions, term.feature):
            by_feature[term.feature].append((term, weight, value))
        else:
            parts.append((Fraction(weight), value))
    parts += [(ONE, _share(encoded, actions, name, own)) for name, own in by_feature.items()]
    return Linear.sum(parts)


def state_distance_to_cut(encoded: EncodedScenario, actions: Actions, name: str, cut: float) -> None:
    """For a certificate: how large an action it takes to cross a cut, so that crossing has a cost at once."""
    formulas = encoded.formulas
    if not (formulas.spelled_out and math.isfinite(cut) and _moves_alone(encoded, actions, name)):
        return
    move, value, (edge, strict) = actions.moves[name], encoded.moved[name].number, exact_cut(cut)
    if move.lever.variable.has_categories:
        return
    last_below = first_above = edge
    if value.is_whole:
        first_above = Fraction(math.floor(edge) + 1 if strict else math.ceil(edge))
        last_below = first_above - 1
    above, old = formulas.at_least_0(value - edge, strict=strict), move.lever.old
    distance, (down, up) = distance_of(actions, move), discounts(move.lever)
    for side, least in (
        (above, (first_above - old) * up),
        (formulas.negation(above), (old - last_below) * down),
    ):
        if least > 0:
            formulas.require(formulas.implies(side, formulas.at_least_0(distance - least)))


def _moves_alone(encoded: EncodedScenario, actions: Actions, name: str) -> bool:
    """Whether its new value is its old one plus its own action, within a modest range."""
    move, old = actions.moves.get(name), encoded.old[name]
    if move is None or old is None or not move.change.terms or name not in encoded.moved:
        return False
    value = encoded.moved[name].number
    return (value.terms, value.constant) == (
        move.change.terms,
        move.change.constant + old,
    ) and value.magnitude < _VAST


def _share(encoded: EncodedScenario, actions: Actions, name: str, own: list[_Weighted]) -> Linear:
    formulas, total = encoded.formulas, Linear.sum((Fraction(weight), value) for _, weight, value in own)
    if not total.terms or total.magnitude > _VAST or all(isinstance(term, Value) for term, _, _ in own):
        return total
    move, value = actions.moves[name], encoded.moved[name].number
    first, last, heights = _cells([(term, weight) for term, weight, _ in own], value)
    old, (down, up) = float(move.lever.old), map(float, discounts(move.lever))
    # An exact value may lie half a float outside its cell.
    nearest = np.maximum(
        np.maximum((first - old) * up, (old - last) * down) - _ROUNDING * float(value.magnitude), 0.0
    )
    share = formulas.number(f"what {name} adds{encoded.name}", total.low, total.high, whole=total.is_whole)
    distance = distance_of(actions, move)
    formulas.require(formulas.is_0(share - total))
    for term, _, _ in own:
        if isinstance(term, Above):
            state_distance_to_cut(encoded, actions, name, term.cut)
    with formulas.group(GROUP):
        for slope in _slopes(nearest, heights):
            offset = (heights - slope * nearest).max() + _ROUNDING * (np.abs(heights) + slope * nearest).max()
            formulas.require(formulas.at_least_0(distance * Fraction(slope) + Fraction(offset) - share))
    return share


def _cells(terms: list[tuple[Above | Curved | Value, float]], value: Linear) -> tuple[Floats, Floats, Floats]:
    """Where each cell of the value's range begins and ends, and the most that the terms add up to in it."""
    low, high = float(value.low), float(value.high)
    cuts = [np.linspace(low, high, _SAMPLES)] if any(not isinstance(t, Above) for t, _ in terms) else []
    for term, _ in terms:
        cuts.append(term.chain.cuts if isinstance(term, Curved) else np.array([getattr(term, "cut", low)]))
    first, last = cells_between(np.concatenate(cuts), low, high, whole=value.is_whole)
    heights = np.zeros(len(first))
    for term, weight in terms:  # Each is monotone within a cell, but for its rounding.
        ends = [_values(term, x) for x in (first, last)]
        heights += np.maximum(weight * ends[0], weight * ends[1]) + _WAVER * abs(weight) * np.abs(ends).max()
    return first, last, heights


def _values(term: Above | Curved | Value, x: Floats) -> Floats:
    return term.chain.at(x) if isinstance(term, Curved) else np.array([term.at(each) for each in x.tolist()])


def _slopes(x: Floats, y: Floats) -> list[float]:
    """Of the rising edges of these points' upper hull, as short numbers, and 0."""
    hull: list[tuple[float, float]] = []
    for point in sorted(zip(x.tolist(), y.tolist(), strict=True), key=lambda point: (point[0], -point[1])):
        if hull and point[1] <= hull[-1][1]:
            continue
        while len(hull) > 1 and _slope(hull[-2], hull[-1]) <= _slope(hull[-1], point):
            hull.pop()
        hull.append(point)
    slopes = [_slope(left, right) for left, right in pairwise(hull)]
    kept = slopes[:: -(-len(slopes) // _MOST_LINES) or 1]
    return sorted({0.0, *(float(np.float32(slope)) for slope in kept if slope < _VAST)})


def _slope(left: tuple[float, float], right: tuple[float, float]) -> float:
    return (right[1] - left[1]) / (right[0] - left[0])
