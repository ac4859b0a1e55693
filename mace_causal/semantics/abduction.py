"""Abduction for the engines: what one row says about a variable's noise."""

from collections.abc import Set
from dataclasses import dataclass
from fractions import Fraction

from mace_causal.spec.expressions.evaluation import evaluate
from mace_causal.spec.expressions.inversion import with_noise_solved
from mace_causal.spec.expressions.tree import Expr, added_terms, names, weighted_sum
from mace_causal.spec.person import Person, explaining_failures


@dataclass(frozen=True)
class Mechanism:
    """One person's equation f, with no noise left in it, and its value at their present parents."""

    tree: Expr
    before: Fraction


def abduct(person: Person, name: str, moving: Set[str]) -> Mechanism:
    """How the variable responds when these of its parents move."""
    variable, equation, old = person.world.variables[name], person.equation(name, moving), person.old[name]
    assert old is not None
    tree, reads_unknowns = equation.tree, bool(equation.reads & person.unknown)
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
