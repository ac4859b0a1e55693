"""Abduction for the engines: what one row says about a variable's noise."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.inversion import with_noise_solved
from mace_causal.spec.expressions.tree import (
    Expr,
    added_terms,
    is_curved,
    names,
    operations,
    slopes_in,
    weighted_sum,
)
from mace_causal.spec.person import Person, explaining_failures

_FLATTEST = Fraction(1, 10**100)
"""Floats cannot stand in for a slope far below this, or far above its inverse."""


@dataclass(frozen=True)
class Mechanism:
    """One person's equation f, with no noise left in it, and its value at their present parents."""

    tree: Expr
    before: Fraction
    slopes: Mapping[str, float] | None = None
    """If f is linear in the parents that move: roughly what one unit of each adds."""


def abduct(person: Person, name: str, moving: Set[str]) -> Mechanism:
    """How the variable responds when these of its parents move."""
    variable, equation, old = person.world.variables[name], person.equation(name, moving), person.old[name]
    assert old is not None
    tree, reads_unknowns = equation.tree, bool(equation.reads & person.unknown)
    may_be_rounding = name in person.world.noiseless and variable.kind != "real"
    if not (variable.has_categories or may_be_rounding) and (linear := _linear_part(tree, frozenset(moving))):
        return Mechanism(linear.tree, evaluate(linear.tree, person.old), linear.slopes)
    if reads_unknowns:
        # The terms at rest cancel in f(new) - f(old), so what they read need not be known.
        tree = weighted_sum((w, term) for w, term in added_terms(tree) if names(term, "new") & moving)
    with explaining_failures(name):
        if equation.has_noise:
            tree = with_noise_solved(tree, person.old, variable.as_number(old))
        before = evaluate(tree, person.old)
    if name in person.world.noiseless and not reads_unknowns and variable.nearest(before) == old:
        # What separates the two is rounding, not noise, so it must not be carried along.
        before = variable.as_number(old)
    return Mechanism(tree, before)


class _LinearPart(NamedTuple):
    tree: Expr
    slopes: Mapping[str, float]


@lru_cache(maxsize=1024)
def _linear_part(equation: Expr, moving: frozenset[str]) -> _LinearPart | None:
    """The terms that move, if each is a multiple of a parent. The rest cancel in f(new) - f(old).

    None as well if the rest may have no value for some row, which has to be found out.
    """
    if is_curved(equation) or "noise" in operations(equation):
        return None
    terms = [(weight, term) for weight, term in added_terms(equation) if names(term, "new") & moving]
    if any(term.op != "new" for _, term in terms):
        return None
    slopes = slopes_in(tree := weighted_sum(terms))
    if any(slope and not _FLATTEST < abs(slope) < 1 / _FLATTEST for slope in slopes.values()):
        return None
    return _LinearPart(tree, {name: float(slope) for name, slope in slopes.items()})
