"""Every engine reads a term through its one expression, which must say what the term itself says."""

import math

import pytest

from mace_causal.predictors.terms import Above, Is, Missing, Value
from mace_causal.predictors.to_expression import term_expression
from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.numbers import exact

NEAR_CUTS = [math.nextafter(cut, side) for cut in (0.1, 0.3) for side in (-math.inf, cut, math.inf)]


@pytest.mark.parametrize(
    ("term", "values"),
    [
        (Value("x"), NEAR_CUTS),
        (Value("x", 0.1, 0.3), NEAR_CUTS),
        (Above("x", 0.1), NEAR_CUTS),
        (Above("x", math.inf), NEAR_CUTS),
        (Above("x", -math.inf), NEAR_CUTS),
        (Is("x", 1), [0.0, 1.0, 2.0]),
        (Missing("x"), [0.0]),
    ],
    ids=repr,
)
def test_the_expression_agrees_on_each_cut_and_a_float_step_from_it(term, values):
    for value in values:
        assert float(evaluate(term_expression(term), {"x": exact(value)})) == term.at(value)
    assert evaluate(term_expression(term, True), {"x": None}) == term.at(math.nan)
