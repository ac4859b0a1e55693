"""Ruling out a candidate that the formulas allow but the replay rejects, and all that must fail with it."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.linear import Formula
from mace_causal.encoders.network import is_above
from mace_causal.predictors.forms import Form, Network, Trees, Value
from mace_causal.semantics.replay import as_point
from mace_causal.spec.variable import State
from mace_causal.spec.world import World


@dataclass(frozen=True)
class Rejected:
    """New values that the model's own `predict` turned down, in the scene with this index."""

    encoded: int
    state: State


def elsewhere(encoded: EncodedScenario, world: World, form: Form, state: State) -> Formula:
    """That the new values are not among those which `predict` must treat as it did this state."""
    known = {name: value for name in sorted(world.inputs) if (value := state[name]) is not None}
    if isinstance(form, Trees) and all(isinstance(axis, str) for axis in form.axes):
        same = _same_leaves(encoded, form, state)
    else:
        weights = _monotone_weights(form)
        same = [_no_better(encoded, name, value, weights.get(name)) for name, value in known.items()]
    return encoded.formulas.negation(encoded.formulas.all(same))


def _monotone_weights(form: Form) -> dict[str, float]:
    if not isinstance(form, Network) or not form.monotone or len(form.layers[0].bias) > 1:
        return {}
    features = [term.feature for term in form.terms]
    return {
        term.feature: float(weight)
        for term, (weight,) in zip(form.terms, form.layers[0].weights, strict=True)
        if term == Value(term.feature) and features.count(term.feature) == 1
    }


def _no_better(encoded: EncodedScenario, name: str, value: Fraction, weight: float | None) -> Formula:
    """That the variable rounds to the same float, or lies on the side where the score can only be lower."""
    number, formulas = encoded.quantity(name).number, encoded.formulas
    not_above = formulas.negation(is_above(encoded, number, float(value)))
    not_below = is_above(encoded, number, float(np.nextafter(float(value), -np.inf)))
    if weight is None:
        return formulas.all([not_above, not_below])
    return formulas.true if weight == 0 else not_above if weight > 0 else not_below


def _same_leaves(encoded: EncodedScenario, trees: Trees, state: State) -> list[Formula]:
    formulas, point, same = encoded.formulas, as_point(state), []
    for node in trees.roots:
        while trees.axis[node] >= 0:
            name = trees.axes[trees.axis[node]]
            assert isinstance(name, str)
            if state[name] is None:
                left = bool(trees.missing_left[node])
            elif trees.left_set[node] >= 0:
                members = trees.left_sets[trees.left_set[node]]
                left = bool(members[int(point[name])])
                same.append(
                    formulas.any(f for at, f in encoded.quantity(name).is_at.items() if members[at] == left)
                )
            else:
                left = point[name] <= trees.cut[node]
                above = is_above(encoded, encoded.quantity(name).number, float(trees.cut[node]))
                same.append(formulas.negation(above) if left else above)
            node = trees.left[node] if left else trees.right[node]
    return same
