"""The actions that the engines may choose from (section 5.2)."""

import math
from fractions import Fraction
from typing import NamedTuple

from mace_causal.semantics.cost import Price, Prices
from mace_causal.spec.actions import Action, Add, Set
from mace_causal.spec.numbers import Bound, exact, to_fraction
from mace_causal.spec.variable import Variable

_ONE = Fraction(1)


class Lever(NamedTuple):
    """What this person may do to one feature. An action is a change, counted from the old value."""

    variable: Variable
    old: Fraction
    low: Bound
    high: Bound
    unit: Fraction | None
    """Changes are whole multiples of this; None if they are continuous."""
    options: tuple[int, ...] | None
    """The other positions that it may take, where `low`, `high` and `unit` do not say it all."""
    can_hold: bool
    """Whether a change of 0 is an action that can matter."""
    prices: Prices

    @property
    def least_price(self) -> Price:
        """Of the directions that are open. A bound on the cost may rest on it."""
        if self.prices.down is self.prices.up or self.low >= 0:
            return self.prices.up
        return self.prices.down if self.high <= 0 else self.prices.cheaper

    def price_of(self, action: Action) -> Price:
        is_down = self.prices.down is not self.prices.up and self.change(action) < 0
        return self.prices.down if is_down else self.prices.up

    @property
    def fee(self) -> Fraction:
        return self.prices.up.fee

    @property
    def is_soft(self) -> bool:
        return self.variable.intervention == "soft"

    def action(self, change: Fraction) -> Action:
        return Add(change) if self.is_soft else Set(self.old + change)

    def change(self, action: Action) -> Fraction:
        return to_fraction(action.amount if isinstance(action, Add) else action.value - self.old)

    def in_steps(self, change: float) -> Fraction:
        """The nearest change that is a whole number of steps, if it has any."""
        if self.unit is _ONE:
            return Fraction(round(change))
        return round(exact(change) / self.unit) * self.unit if self.unit else exact(change)

    def within_range(self, change: Fraction) -> Fraction:
        """The change, or the end of the range if it lies beyond that."""
        return to_fraction(min(change, self.high) if change.numerator > 0 else max(change, self.low))

    def between(self, low: Bound, high: Bound) -> "Lever | None":
        """The lever with its changes kept to a range that holds 0; None if that leaves nothing to do."""
        low, high, options = max(low, self.low), min(high, self.high), self.options
        if self.unit is not None:
            low = math.ceil(low / self.unit) * self.unit if isinstance(low, Fraction) else low
            high = math.floor(high / self.unit) * self.unit if isinstance(high, Fraction) else high
        low = low if low <= -self.variable.min_change else Fraction(0)
        high = high if high >= self.variable.min_change else Fraction(0)
        if options is not None:
            options = tuple(position for position in options if low <= position - self.old <= high)
            changes = [Fraction(0), *(position - self.old for position in options)]
            low, high = min(changes), max(changes)
        return self._replace(low=low, high=high, options=options) if low < high or self.can_hold else None


def limits_of(variable: Variable, old: Fraction) -> tuple[Bound, Bound]:
    """What the variable's bounds and direction leave open for its new value."""
    if variable.kind == "categorical":
        return Fraction(0), Fraction(len(variable.categories) - 1)
    low, high = bounds_of(variable, old)
    return old if variable.direction == "increase" else low, old if variable.direction == "decrease" else high


def bounds_of(variable: Variable, old: Fraction) -> tuple[Bound, Bound]:
    """Its bounds, widened to hold a row that starts outside them."""
    low, high = variable.bounds or (-math.inf, math.inf)
    return min(low, old), max(high, old)


def lever_of(
    variable: Variable,
    old: Fraction,
    limit: tuple[Bound, Bound],
    prices: Prices,
    *,
    driven: bool,
    watched: bool,
) -> Lever | None:
    """None if there is nothing to do. A `driven` variable can move unasked; `acts` reads a `watched` one."""
    soft = variable.intervention == "soft"
    low: Bound = limit[0] - old
    high: Bound = limit[1] - old
    if soft and driven:
        # What is added may have to make up for what the parents take away.
        low = Fraction(0) if variable.direction == "increase" else -math.inf
        high = Fraction(0) if variable.direction == "decrease" else math.inf
    most = variable.max_change
    if variable.has_no_range:
        most = Fraction(0)  # With no range, a change has no size to be charged for.
    if most is not None:
        low, high = max(low, -most), min(high, most)
    unit = variable.step or (None if variable.kind == "real" else _ONE)
    allowed = variable.transitions.get(int(old)) if variable.has_categories else None
    options = None
    if variable.kind == "categorical" or allowed is not None:
        options = tuple(
            position
            for position in (range(len(variable.categories)) if allowed is None else sorted(allowed))
            if position != old
            and abs(position - old) >= variable.min_change
            and (position - old) % (unit or 1) == 0
        )
    can_hold = not soft and not variable.min_change and (driven or watched)
    is_plain = options is None and not variable.step and not variable.min_change
    if is_plain and low < high and (unit is None or (_is_whole(low) and _is_whole(high))):
        # The common case, spared the rounding below: in a quick query, that is a good part of the time.
        return Lever(variable, old, low, high, unit, None, can_hold, prices)
    return Lever(variable, old, low, high, unit, options, can_hold, prices).between(low, high)


def _is_whole(end: Bound) -> bool:
    return isinstance(end, float) or end.denominator == 1
