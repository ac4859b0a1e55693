"""The new values that a fitted model's own `predict` must treat as it treated a given state."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from mace_causal.encoders.expression import EncodedScenario
from mace_causal.encoders.linear import Formula
from mace_causal.encoders.network import is_above
from mace_causal.predictors.forms import Network, Trees, as_point
from mace_causal.predictors.terms import Value, features_of
from mace_causal.spec.variable import State


def alike_to_network(
    encoded: EncodedScenario, network: Network, state: State, accepted: bool
) -> list[Formula]:
    """If the model is monotone, all that is worse than a rejected state, or better than an accepted one."""
    sign = -1 if accepted else 1
    return same_floats(encoded, state, {name: sign * w for name, w in _monotone_weights(network).items()})


def alike_to_trees(encoded: EncodedScenario, trees: Trees, state: State, accepted: bool) -> list[Formula]:
    return _same_leaves(encoded, trees, state) if trees.is_axis_aligned else same_floats(encoded, state, {})


def _monotone_weights(network: Network) -> dict[str, float]:
    if not network.monotone or network.output_count > 1:
        return {}
    features = [name for term in network.terms for name in features_of(term)]
    return {
        term.feature: float(weight)
        for term, (weight,) in zip(network.terms, network.layers[0].weights, strict=True)
        if isinstance(term, Value)
        and term == Value(term.feature, centre=term.centre)
        and features.count(term.feature) == 1
    }


def same_floats(encoded: EncodedScenario, state: State, weights: Mapping[str, float]) -> list[Formula]:
    known = {name: value for name, value in state.items() if value is not None}
    return [_no_better(encoded, name, value, weights.get(name)) for name, value in known.items()]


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
