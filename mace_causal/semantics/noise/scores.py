"""An uncertain condition as one score that must clear a hurdle, if it can be put that way."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from mace_causal.predictors.conditions import Condition, Predictor, TextRule
from mace_causal.predictors.forms import Network, as_point
from mace_causal.predictors.to_expression import term_in_state
from mace_causal.semantics.noise.draws import chances_of_values
from mace_causal.semantics.noise.hurdles import OwnNoise
from mace_causal.semantics.noise.uncertainty import Uncertainty
from mace_causal.spec.expressions.curves import Curve, Undefined
from mace_causal.spec.expressions.evaluation import MissingValue, evaluate, holds
from mace_causal.spec.expressions.tree import (
    Expr,
    Predicate,
    added_terms,
    difference,
    names,
    nodes,
    number,
    operations,
    substitute,
    weighted_sum,
)
from mace_causal.spec.noise.evaluation import as_floats, evaluate_over_draws, is_drawn
from mace_causal.spec.noise.laws import StatedLaw
from mace_causal.spec.numbers import exact


class NoClosedForm(Exception):
    """Scenarios must be drawn."""


@dataclass(frozen=True)
class Score:
    tree: Expr
    is_strict: bool = False
    own: OwnNoise | None = None
    """The outcome's noise, if the score is what its parents do for the goal."""
    outcome: str | None = None
    chance_now: float = 0.0
    """That the outcome meets its goal as the row stands."""

    def clears(self, threshold: float) -> Expr:
        gap = difference(self.tree, number(exact(threshold)))
        return Expr("above_0" if self.is_strict and not threshold else "at_least_0", (gap,))


def linear_parts(tree: Expr, variables: Collection[str]) -> dict[str, float]:
    """The weight of each of these variables, and under "" that of the noise. They must enter linearly."""
    weights: dict[str, float] = defaultdict(float)
    for weight, term in added_terms(tree):
        if term.op == "noise" or (term.op == "new" and term.value in variables):
            weights[term.value or ""] += float(weight)
        elif "noise" in operations(term) or not names(term, "new").isdisjoint(variables):
            raise NoClosedForm
    return dict(weights)


def score_of_model(uncertainty: Uncertainty, condition: Condition) -> Score:
    """For one comparison in text, or a linear model's one margin."""
    if isinstance(condition, TextRule):
        return _compared(condition.predicate.tree)
    assert isinstance(condition, Predictor)
    form, old = condition.decision.form, uncertainty.person.old
    if not (isinstance(form, Network) and form.is_affine and form.output_count == 1):
        raise NoClosedForm
    if condition.is_coarse or condition.predicates or len(form.layers) > 1:
        raise NoClosedForm
    terms = zip(
        map(exact, form.layers[0].weights[:, 0]), (term_in_state(t, old) for t in form.terms), strict=True
    )
    # From the generous side of the library's rounding, wherever a plan may take the score.
    generous = form.layers[0].bias[0] + 1000 * form.outputs(as_point(old))[1][0]
    return Score(weighted_sum([*((w, term) for w, term in terms if w), (1, number(exact(generous)))]))


def _compared(truth: Expr) -> Score:
    while truth.op == "and" and len(truth.args) == 1:
        (truth,) = truth.args
    if truth.op not in ("at_least_0", "above_0"):
        raise NoClosedForm
    return Score(truth.args[0], is_strict=truth.op == "above_0")


def score_of_goal(uncertainty: Uncertainty, goal: Predicate) -> Score:
    """For an outcome whose equation has a known law, and whose causes are observed."""
    person, name = uncertainty.person, uncertainty.person.world.outcome or ""
    equation, unseen = uncertainty.noisy.get(name), person.unknown.union(uncertainty.latent)
    if equation is None or equation.fit or not isinstance(law := equation.law, StatedLaw) or law.is_discrete:
        raise NoClosedForm
    if unseen & person.world.causes or set(uncertainty.latent) - {name}:
        raise NoClosedForm
    if names(goal.tree, "new") != {name} or any(uncertainty.model[w].fit for w in uncertainty.witnesses):
        raise NoClosedForm
    uncertainty.check_response(name, set(person.world.parents[name]))
    if equation.kind == "compared":
        lead, values = _lead_of_two_values(uncertainty, name, goal)
    elif person.world.variables[name].kind == "real" and not uncertainty.witnesses:
        reads = (node for node in nodes(goal.tree) if node.op == "new")
        lead, values = substitute(_compared(goal.tree).tree, dict.fromkeys(reads, equation.tree)), None
    else:
        raise NoClosedForm
    tree, own = _apart_from_noise(lead, law)
    try:
        p = float(own.chance(float(evaluate(tree, person.old))))
    except (Undefined, MissingValue):
        raise NoClosedForm from None
    if name not in uncertainty.latent:
        q = float(holds(goal, person.old))
    else:
        q = p if values is None else float(chances_of_values(uncertainty, values)[0])
    if not uncertainty.is_fresh:
        if (q > 0 and p == 0) or (q < 1 and p == 1):
            raise NoClosedForm  # The row is impossible, and drawing it says so.
        own = replace(own, before=(p, q))
    return Score(tree, own=own, outcome=name, chance_now=q)


def _lead_of_two_values(uncertainty: Uncertainty, name: str, goal: Predicate) -> tuple[Expr, np.ndarray]:
    """What must be above 0 for the good value, and that value and the other."""
    variable, equation = uncertainty.person.world.variables[name], uncertainty.noisy[name]
    if len(equation.comparisons) != 1 or (test := equation.comparisons[0]).op == "is_0":
        raise NoClosedForm
    try:
        sides = (substitute(equation.tree, {test: Expr("truth", value=side)}) for side in (True, False))
        numbers = [evaluate_over_draws(side, defaultdict(lambda: None)) for side in sides]
    except MissingValue:
        raise NoClosedForm from None
    if any(map(is_drawn, numbers)):
        raise NoClosedForm
    values = [variable.nearest(Fraction(each)) for each in numbers]
    is_good = [holds(goal, {name: value}) for value in values]
    if is_good[0] == is_good[1]:
        raise NoClosedForm
    return weighted_sum([(1 if is_good[0] else -1, test.args[0])]), as_floats(
        values if is_good[0] else values[::-1]
    )


def _apart_from_noise(lead: Expr, law: StatedLaw) -> tuple[Expr, OwnNoise]:
    """Inside a sigmoid, the score is taken to be its argument, which is mostly linear."""
    if not (weight := linear_parts(lead, ()).get("")):
        raise NoClosedForm
    terms = [(w, term) for w, term in added_terms(lead) if term.op != "noise"]
    varying = [(w, term) for w, term in terms if term.op != "number"]
    if len(varying) != 1 or varying[0][1].value != Curve("sigmoid"):
        return weighted_sum(terms), OwnNoise(law, weight)
    ((scale, sigmoid),) = varying
    shift = sum(w * term.value for w, term in terms if term.op == "number")
    if scale < 0:  # sigmoid(x) is 1 - sigmoid(-x), and the score must help as it rises.
        return weighted_sum([(-1, sigmoid.args[0])]), OwnNoise(
            law, weight, True, float(-scale), float(shift + scale)
        )
    return sigmoid.args[0], OwnNoise(law, weight, True, float(scale), float(shift))
