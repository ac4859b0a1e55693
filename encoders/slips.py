"""Where a variable lands when it slips, or its action overshoots."""

import math
from fractions import Fraction

from mace_causal.encoders.feasibility import EncodedAction
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ZERO, Linear, plus
from mace_causal.semantics.action_space import bounds_of
from mace_causal.semantics.request import Slip
from mace_causal.spec.variable import Variable

_NAME = "a slip"


def landed(
    formulas: Formulas, variable: Variable, move: EncodedAction | None, value: Linear, slip: Slip
) -> Linear:
    """The landing nearest to the slip's aim, or with no aim, any landing."""

    def room(sign: int) -> Linear | None:
        """How far it can land above the value, or for a sign of -1, below it. None if there is no end."""
        if not move or not slip.moves_action:
            return Linear.of(slip.radius)
        further = _further(formulas, move, value, slip, sign)
        return None if further is None else further + slip.radius

    if slip.aim is None:
        return value + _any_slip(formulas, room(-1), room(1), whole=variable.kind != "real")
    if isinstance(slip.aim, float):
        sign = 1 if slip.aim > 0 else -1
        whole_way = room(sign)
        assert whole_way is not None, "A slip that has no end is given a finite aim."
        return value + whole_way * sign
    below = room(-1) if value.high > slip.aim else Linear.of(0)
    above = room(1) if value.low < slip.aim else Linear.of(0)
    if all(side is not None and not side.high for side in (below, above)):
        return value
    nearest = Linear.of(slip.aim)
    if below is not None:
        nearest = formulas.largest(_NAME, [nearest, value - below])
    if above is not None:
        nearest = formulas.smallest(_NAME, [nearest, value + above])
    return nearest.known_within(
        -math.inf if below is None else plus(value.low, -below.high),
        math.inf if above is None else plus(value.high, above.high),
    )


def _any_slip(formulas: Formulas, below: Linear | None, above: Linear | None, *, whole: bool) -> Linear:
    least, most = (math.inf if side is None else side.high for side in (below, above))
    slip = formulas.number(_NAME, -least, most, whole=whole)
    for side, toward in ((below, -slip), (above, slip)):
        if side is not None:
            formulas.require(formulas.at_least_0(side - toward))
    return slip


def _further(formulas: Formulas, move: EncodedAction, value: Linear, slip: Slip, sign: int) -> Linear | None:
    """How much further the action may go in one direction. None if there is no end."""
    variable, change = slip.stopped_by or move.lever.variable, move.change * sign
    limits = []
    if slip.changes:
        limits.append(-change + slip.changes[sign > 0] * sign)
    elif change.high <= 0:
        return Linear.of(0)
    else:
        if isinstance(slip.overshoot, Fraction):
            limits.append(formulas.positive_part(_NAME, change) * slip.overshoot)
        if variable.max_change is not None:
            limits.append(formulas.positive_part(_NAME, -change + variable.max_change))
    bound = bounds_of(variable, move.lever.old)[sign > 0]
    if slip.stops_at_bounds and isinstance(bound, Fraction):
        limits.append(formulas.positive_part(_NAME, (-value + bound) * sign))
    if slip.overshoot == math.inf and not slip.changes:
        if not limits and not change.terms:
            return None
        goes_this_way = formulas.at_least_0(change, strict=True)
        whole_way = formulas.smallest(_NAME, limits) if limits else _to_aim(formulas, value, slip, sign)
        limits = [formulas.choice("an overshoot", goes_this_way, whole_way, Linear.of(0))]
    further = formulas.smallest(_NAME, limits).known_within(ZERO, math.inf)
    if variable.kind == "real" or further.is_whole:
        return further
    return formulas.rounded("a whole overshoot", further - Fraction(1, 2))


def _to_aim(formulas: Formulas, value: Linear, slip: Slip, sign: int) -> Linear:
    """For an overshoot that nothing limits: just enough to reach the aim."""
    assert isinstance(slip.aim, Fraction), "A slip that has no end is given a finite aim."
    return formulas.positive_part(_NAME, (-value + slip.aim) * sign)
