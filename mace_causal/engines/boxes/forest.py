"""A model in the tables of the compiled search. This is done once for each model, whatever the rows."""

import math
from fractions import Fraction
from weakref import WeakKeyDictionary

import numpy as np

from mace_causal.engines.boxes.kernel import arrays
from mace_causal.engines.boxes.kernel.arrays import Forest
from mace_causal.predictors.forms import Decision, Trees

_SCORE_BITS = 34  # leaves room for the rounding of sums of shares of scores
_FORESTS: WeakKeyDictionary[Decision, Forest] = WeakKeyDictionary()
_REJECTING: WeakKeyDictionary[Decision, list[Forest]] = WeakKeyDictionary()


def forest_of(decision: Decision) -> Forest:
    if decision not in _FORESTS:
        _FORESTS[decision] = _forest(decision)
    return _FORESTS[decision]


def rejecting_forests(decision: Decision) -> list[Forest]:
    """For each output: a forest that accepts wherever that output may reject."""
    if decision not in _REJECTING:
        form, outputs = decision.form, np.eye(len(decision.strict))
        none = np.zeros(1)
        _REJECTING[decision] = [
            _forest(Decision(form.combined(-outputs[:, [at]], none, none), (not strict,)))
            for at, strict in enumerate(decision.strict)
        ]
    return _REJECTING[decision]


def _forest(decision: Decision) -> Forest:
    trees = decision.form
    assert isinstance(trees, Trees)
    nodes = np.zeros(len(trees.axis), arrays.NODE)
    for name in arrays.NODE.names or ():
        nodes[name] = getattr(trees, name)
    leaves, count = (trees.axis < 0)[:, None], len(trees.roots)
    errors = np.where(leaves, trees.errors, 0.0)
    best = np.where(errors > 0, np.nextafter(trees.values + errors, np.inf), trees.values * leaves)
    scale = 2.0 ** (_SCORE_BITS - np.frexp(count * np.abs(best).max(axis=0, initial=0.0))[1].clip(-900))
    zeros = [
        -(Fraction(base) + Fraction(error)) * Fraction(factor)
        for base, error, factor in zip(trees.base, trees.base_error, scale, strict=True)
    ]
    needed = [math.floor(z) + 1 if s else math.ceil(z) for z, s in zip(zeros, decision.strict, strict=True)]
    return Forest(
        nodes,
        np.array(trees.roots, np.int64),
        np.array(trees.left_sets, bool, order="C", ndmin=2),
        np.ascontiguousarray(np.ceil(best * scale)),
        np.array(needed, float),
        3 * scale * (count * errors.max(axis=0, initial=0.0) + trees.base_error + decision.odds_error)
        + (count + 2),
        scale,
        math.inf if decision.odds is None else (decision.odds + decision.odds_error) * (1 + 1e-12),
    )
