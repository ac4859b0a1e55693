"""A scenario's statement as formulas: the new value of each variable, and the constraints on those."""

import math
from fractions import Fraction

from mace_causal.encoders.expression import EncodedScenario, Quantity
from mace_causal.encoders.feasibility import Actions, EncodedAction
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, Formula, Linear, plus
from mace_causal.encoders.slips import landed
from mace_causal.semantics.statement import Assignment, Constraint
from mace_causal.spec.variable import Variable


def encode_scm(encoded: EncodedScenario, actions: Actions, *, declares: bool) -> Formula:
    """Give each variable that can move its new value, parents first. Returns when all of these exist.

    One scenario `declares` the actions on its way, as a soft one's range depends on what the parents do.
    """
    formulas, scenario, exists = encoded.formulas, encoded.scenario, []
    for name, assignment in actions.query.statement(scenario).assignments.items():
        variable, slip = scenario.person.world.variables[name], scenario.slips.get(name)
        with formulas.group(f"the new value of {name}{encoded.name}"):
            natural, has_value = encoded.encode(assignment.natural)
            if declares and variable.intervention == "soft":
                actions.declare(
                    name, plus(assignment.low, -natural.high), plus(assignment.high, -natural.low)
                )
            elif declares:
                actions.declare(name)
            move = actions.moves.get(name)
            value, is_set = _intervened(encoded, move, natural)
            exists.append(formulas.any([is_set, has_value]))
            if slip and (slip.radius or (move and slip.moves_action)):
                value, move = landed(formulas, variable, move, value, slip), None
            else:
                slip = None
        with formulas.group(f"bounds and direction of {name}{encoded.name}"):
            value = _within_limits(encoded, variable, assignment, value)
        with formulas.group(f"the new value of {name}{encoded.name}"):
            value = _bounded(formulas, f"new {name}{encoded.name}", value)
            is_at = _positions(encoded, variable, move, natural, value) if variable.has_categories else {}
            encoded.moved[name] = Quantity(value, is_at, None if slip else natural)
    return formulas.all(exists)


def encode_constraints(encoded: EncodedScenario, constraints: tuple[Constraint, ...]) -> None:
    for constraint in constraints:
        with encoded.formulas.group(constraint.name + encoded.name):
            encoded.formulas.require(encoded.holds(constraint.predicate))


def _intervened(
    encoded: EncodedScenario, move: EncodedAction | None, natural: Linear
) -> tuple[Linear, Formula]:
    """The value once its own action has had its say, and when that cuts it off from its parents."""
    formulas = encoded.formulas
    if move is None:
        return natural, formulas.false
    if move.lever.is_soft:
        return natural + move.change, formulas.false
    value = move.change + move.lever.old
    if not _is_at_rest(move, natural):
        value = formulas.choice(f"new {move.lever.variable.name}{encoded.name}", move.acts, value, natural)
    return value, formulas.false if move.acts is None else move.acts


def _is_at_rest(move: EncodedAction, natural: Linear) -> bool:
    """Whether nothing but its own action can move the variable."""
    return not natural.terms and natural.constant == move.lever.old


def _within_limits(
    encoded: EncodedScenario, variable: Variable, assignment: Assignment, value: Linear
) -> Linear:
    formulas = encoded.formulas
    if encoded.scenario.is_intended:
        return formulas.kept_within(value, assignment.low, assignment.high)
    if not variable.has_categories:
        return value
    name, last = f"{variable.name}, kept to its levels", len(variable.categories) - 1
    return formulas.smallest(name, [formulas.largest(name, [value, Linear.of(0)]), Linear.of(last)])


def _bounded(formulas: Formulas, name: str, value: Linear) -> Linear:
    """A bounded value in terms of bounded symbols, as a network needs: a ratio's own range may be endless."""
    ends = (end for symbol in value.terms for end in formulas.ranges[symbol])
    if value.magnitude == math.inf or not any(isinstance(end, float) for end in ends):
        return value
    symbol = formulas.number(name, value.low, value.high, whole=value.is_whole)
    formulas.require(formulas.is_0(symbol - value))
    return symbol


def _positions(
    encoded: EncodedScenario, variable: Variable, move: EncodedAction | None, natural: Linear, value: Linear
) -> dict[int, Formula]:
    formulas, name = encoded.formulas, variable.name
    if not value.terms:
        return {min(max(int(value.constant), 0), len(variable.categories) - 1): formulas.true}
    if move and move.picks and _is_at_rest(move, natural):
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
