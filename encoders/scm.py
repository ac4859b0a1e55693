"""The structural counterfactual of unknown actions: Eq. 7 and 8."""

import math
from fractions import Fraction
from itertools import pairwise

from mace_causal.encoders.expression import EncodedScenario, Quantity
from mace_causal.encoders.feasibility import Actions
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, Formula, Linear, plus
from mace_causal.semantics.query import Query, Slip
from mace_causal.spec.actions import Add, Set
from mace_causal.spec.person import as_number
from mace_causal.spec.variable import Variable

_HALF = Fraction(1, 2)


def encode_scm(encoded: EncodedScenario, actions: Actions, query: Query) -> Formula:
    """Give each variable that can move its new value, parents first. Returns when all of these exist."""
    formulas, exists = encoded.formulas, []
    for name, (low, high) in query.limits.items():
        variable = query.world.variables[name]
        with formulas.group(f"the new value of {name}{encoded.name}"):
            natural, defined = _natural(encoded, query, variable)
            joint = actions.joint_effects(name)
            natural += Linear.sum((e.amount, formulas.indicator(t)) for t, e in joint if isinstance(e, Add))
            if actions.query is query:
                soft = variable.intervention == "soft"
                actions.declare(name, *((plus(low, -natural.high), plus(high, -natural.low)) if soft else ()))
            value, is_set = _intervened(encoded, actions, name, natural)
            exists.append(formulas.any([is_set, defined]))
            if name in query.slips:
                value = _slipped(formulas, value, query.slips[name])
        with formulas.group(f"bounds and direction of {name}{encoded.name}"):
            if not query.slips:
                value = formulas.kept_within(value, low, high)
            elif variable.has_categories:
                value = formulas.largest(f"{name}, kept to its levels", [value, Linear.of(0)])
                last = Linear.of(len(variable.categories) - 1)
                value = formulas.smallest(f"{name}, kept to its levels", [value, last])
        with formulas.group(f"the new value of {name}{encoded.name}"):
            value = _bounded(formulas, f"new {name}{encoded.name}", value)
            is_at = _positions(encoded, actions, query, variable, value) if variable.has_categories else {}
            is_plain = name not in query.slips and not any(isinstance(effect, Set) for _, effect in joint)
            encoded.moved[name] = Quantity(value, is_at, natural if is_plain else None)
    return formulas.all(exists)


def _natural(encoded: EncodedScenario, query: Query, variable: Variable) -> tuple[Linear, Formula]:
    """What the parents make of the variable, old + f(new parents) - f(old parents), and when that exists."""
    formulas, name, old = encoded.formulas, variable.name, encoded.old[variable.name]
    assert old is not None
    if name not in query.mechanisms:
        return Linear.of(old), formulas.true
    mechanism = query.mechanisms[name]
    after, defined = encoded.encode(mechanism.tree)
    if variable.kind == "categorical":
        unchanged = formulas.is_0(after - mechanism.before)
        return formulas.choice(f"{name} by its parents", unchanged, Linear.of(old), after), defined
    return _nearest(formulas, variable, after + (as_number(variable, old) - mechanism.before)), defined


def _intervened(
    encoded: EncodedScenario, actions: Actions, name: str, natural: Linear
) -> tuple[Linear, Formula]:
    """The value once actions have had their say, and whether one of them cuts it off from its parents."""
    formulas, move = encoded.formulas, actions.moves.get(name)
    settings = [(t, Linear.of(e.value)) for t, e in actions.joint_effects(name) if isinstance(e, Set)]
    value, cut_off = natural, [taken for taken, _ in settings]
    if move and move.lever.is_soft:
        value = natural + move.change
    elif move:
        value = move.change + move.lever.old
        if move.acts is not None:
            cut_off.append(move.acts)
        if natural.terms or natural.constant != move.lever.old:
            value = formulas.choice(f"new {name}{encoded.name}", move.acts, value, natural)
    for taken, setting in settings:
        value = formulas.choice(f"new {name}{encoded.name}", taken, setting, value)
    return value, formulas.any(cut_off)


def _nearest(formulas: Formulas, variable: Variable, value: Linear) -> Linear:
    """The nearest whole number, or the position of the nearest level; halves go up."""
    if variable.kind == "integer" and not value.is_whole:
        raised = value + _HALF
        low = Fraction(math.floor(raised.low)) if isinstance(raised.low, Fraction) else raised.low
        whole = formulas.number(f"{variable.name}, rounded", low, raised.high, whole=True)
        formulas.require(formulas.at_least_0(raised - whole, edge=True))
        formulas.require(formulas.at_least_0(whole - raised + 1, strict=True, edge=True))
        return whole
    if variable.kind == "ordinal" and variable.numbers:
        levels = sorted((number, at) for at, number in enumerate(variable.numbers))
        steps = [
            (
                Fraction(up - down),
                formulas.indicator(formulas.at_least_0(value - (below + above) / 2, edge=True)),
            )
            for (below, down), (above, up) in pairwise(levels)
        ]
        return Linear.sum(steps, Fraction(levels[0][1])).known_within(Fraction(0), Fraction(len(levels) - 1))
    return value


def _bounded(formulas: Formulas, name: str, value: Linear) -> Linear:
    """A bounded value in terms of bounded symbols, as a network needs: a ratio's own range may be endless."""
    ends = (end for symbol in value.terms for end in formulas.ranges[symbol])
    if value.magnitude == math.inf or not any(isinstance(end, float) for end in ends):
        return value
    symbol = formulas.number(name, value.low, value.high, whole=value.is_whole)
    formulas.require(formulas.is_0(symbol - value))
    return symbol


def _slipped(formulas: Formulas, value: Linear, slip: Slip) -> Linear:
    if slip.aim is None:
        return value + formulas.number("a slip", -slip.radius, slip.radius)
    if isinstance(slip.aim, float):
        return value + (slip.radius if slip.aim > 0 else -slip.radius)
    nearer = formulas.largest("a slip", [Linear.of(slip.aim), value - slip.radius])
    landed = formulas.smallest("a slip", [nearer, value + slip.radius])
    return landed.known_within(plus(value.low, -slip.radius), plus(value.high, slip.radius))


def _positions(
    encoded: EncodedScenario, actions: Actions, query: Query, variable: Variable, value: Linear
) -> dict[int, Formula]:
    formulas, name = encoded.formulas, variable.name
    if not value.terms:
        return {min(max(int(value.constant), 0), len(variable.categories) - 1): formulas.true}
    move = actions.moves.get(name)
    if move and move.picks and name not in query.mechanisms and not actions.joint_effects(name):
        stays = formulas.any(move.picks.values()) if move.lever.can_hold else move.acts
        return {**move.picks, int(move.lever.old): formulas.negation(stays)}
    first, last = math.ceil(max(value.low, 0)), math.floor(min(value.high, len(variable.categories) - 1))
    is_at = {
        at: formulas.boolean(f"new {name} is {variable.categories[at]}{encoded.name}")
        for at in range(first, last + 1)
    }
    flags = {at: formulas.indicator(symbol) for at, symbol in is_at.items()}
    formulas.require(formulas.is_0(Linear.sum((ONE, flag) for flag in flags.values()) - 1))
    formulas.require(formulas.is_0(Linear.sum((Fraction(at), flag) for at, flag in flags.items()) - value))
    return is_at or {0: formulas.true}
