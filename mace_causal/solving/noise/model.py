"""From an SCM's laws, fits and classifiers to each equation with its noise spelled out."""

from fractions import Fraction
from typing import Any

from mace_causal.predictors.member_outputs import reported
from mace_causal.predictors.reading import read_checked
from mace_causal.predictors.to_expression import output_expressions
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.expressions.tree import Expr, number, weighted_sum
from mace_causal.spec.expressions.type_check import bind_number
from mace_causal.spec.feature import as_label
from mace_causal.spec.noise.equations import NOISE, NoiseModel, NoisyEquation
from mace_causal.spec.noise.fits import Fit, is_classifier
from mace_causal.spec.noise.laws import Law, StatedLaw
from mace_causal.spec.numbers import exact
from mace_causal.spec.scm import SCM, equation_source, fits_of, laws_of, parents_in
from mace_causal.spec.variable import Label, Variable
from mace_causal.spec.world import World

_LEAST_PROBABILITY = Fraction(1, 10**6)
"""A user's own classifier may give a class no chance at all, and a row may hold that class even so."""


def noise_model(world: World, scm: SCM, data: Any) -> NoiseModel:
    laws, model = laws_of(scm), {}
    for name, law in laws.items():
        if name not in world.equations:
            model[name] = _root(world, name, law)
    for name, given in scm.equations.items():
        has_classes = is_classifier(given) or bool((fit := fits_of(scm).get(name)) and fit.classes)
        if has_classes and name in scm.noise:
            raise RecourseError(
                f"The equation of {name!r} is a classifier, whose probabilities are its law. Take it out of "
                "noise."
            )
        try:
            model[name] = _child(world, scm, name, data)
        except RecourseError as problem:
            # Only a query with a confidence needs this, so only such a query is refused.
            why = f"the equation of {name!r} cannot be drawn: {str(problem).rstrip('.')}."
            kind: Any = "classes" if has_classes else "compared"
            model[name] = NoisyEquation(kind, world.equations[name].tree, obstacle=why)
        if name in scm.noise and model[name].obstacle:
            raise RecourseError(
                f"{name!r} has a law, but is categorical, so no noise can be added to it. Compare the noise "
                'in its equation, as in "sigmoid(x) >= noise".'
            )
    return model


def _root(world: World, name: str, law: Law) -> NoisyEquation:
    if world.parents[name]:
        return NoisyEquation("added", NOISE, obstacle=f"{name!r} has parents, but no equation. Add one.")
    variable = world.variables[name]
    if variable.kind != "categorical":
        return NoisyEquation("added", NOISE, law)
    if variable.numbers is None or not (isinstance(law, StatedLaw) and law.is_discrete):
        why = f"{name!r} is categorical, so its law must be a discrete one over its categories."
        return NoisyEquation("added", NOISE, obstacle=why)
    shares = (max(exact(law.frozen.pmf(float(worth))), Fraction(1, 10**300)) for worth in variable.numbers)
    log_odds = tuple(Expr("curve", (number(share),), Curve("log")) for share in shares)
    return NoisyEquation.of_classes(log_odds, tuple(map(Fraction, range(len(log_odds)))), None)


def _child(world: World, scm: SCM, name: str, data: Any) -> NoisyEquation:
    variable, equation, given = world.variables[name], world.equations[name], scm.equations[name]
    fit, law = fits_of(scm).get(name), laws_of(scm).get(name)
    if name in world.noiseless and not equation.has_noise:
        return NoisyEquation("none", equation.tree)
    if fit and fit.classes:
        log_odds = (number(0), *(_drawn(world, name, fit, k) for k in range(len(fit.classes) - 1)))
        return NoisyEquation.of_classes(log_odds, tuple(class_worth(variable, c) for c in fit.classes), fit)
    if is_classifier(given):
        classes = tuple(class_worth(variable, as_label(label)) for label in given.classes_)
        return NoisyEquation.of_classes(_log_probabilities(world, name, given, data), classes, None)
    if equation.compares_noise:
        return NoisyEquation("compared", equation.tree, law)
    is_rounded = variable.kind in ("integer", "ordinal") and law is not None
    if equation.has_noise:
        return NoisyEquation("inside", equation.tree, law, is_rounded=is_rounded)
    if variable.kind == "categorical":
        return NoisyEquation("none", equation.tree, obstacle="It has no noise." if law else None)
    if fit and fit.is_exact and name not in scm.noise:
        return NoisyEquation("none", equation.tree, is_exact=True)
    fit = None if fit and fit.is_exact else fit
    function = _drawn(world, name, fit, 0) if fit else equation.tree
    return NoisyEquation("added", weighted_sum([(1, function), (1, NOISE)]), law, fit, is_rounded=is_rounded)


def class_worth(variable: Variable, label: Label) -> Fraction:
    """What an equation yields for this class."""
    if not variable.has_categories:
        return exact(label)
    if label not in variable.categories:
        raise RecourseError(f"it was fitted on the class {label!r}, which is none of its categories")
    return variable.as_number(Fraction(variable.categories.index(label)))


def _drawn(world: World, name: str, fit: Fit, output: int) -> Expr:
    inputs = (bind_number(equation_source(name, text), world.variables) for text in fit.inputs)
    return Expr("drawn", tuple(inputs), output)


def _log_probabilities(world: World, name: str, classifier: Any, data: Any) -> tuple[Expr, ...]:
    scores = read_checked(classifier, parents_in(name, classifier), world.variables, data).scores
    shares = (reported(scores, "predict_proba", position) for position in range(len(classifier.classes_)))
    floored = (Expr("max", (*output_expressions(share), number(_LEAST_PROBABILITY))) for share in shares)
    return tuple(Expr("curve", (share,), Curve("log")) for share in floored)
