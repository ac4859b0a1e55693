"""The numbers that the range of one action can end on: within its limits, and short enough to read."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

from mace_causal.semantics.action_space import bounds_of
from mace_causal.semantics.counterfactual import changes_with_overshoot
from mace_causal.semantics.rounding import action_value, decimal_grid
from mace_causal.spec.actions import Action, Add, Set
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import Bound, exact
from mace_causal.spec.rows import read_action, show_action
from mace_causal.spec.variable import Variable

Ends: TypeAlias = tuple[Fraction, Fraction]
"""A low and a high end, in the action's own terms: values for `Set`, and amounts for `Add`."""

LOW, HIGH = 0, 1

_PRECISION = Fraction(1, 1000)
"""Of a range's width or its action's size, whichever is larger."""
_VAST = 10**9
"""An action that nothing limits is tried up to this many times its size."""


@dataclass(frozen=True)
class ActionRange:
    variable: Variable
    action: Action
    old: Fraction
    new: Fraction | None
    """Where the feature ends if the plan goes as intended."""

    @cached_property
    def number(self) -> Fraction:
        return action_value(self.action)

    @cached_property
    def origin(self) -> Fraction:
        """What the action's number would be if it changed nothing."""
        return self.old if isinstance(self.action, Set) else Fraction(0)

    @property
    def far_side(self) -> int:
        return HIGH if self.number > self.origin else LOW

    @cached_property
    def limits(self) -> Ends:
        """As far as the feature's bounds, direction and `max_change` allow."""
        variable, origin, (low, high) = self.variable, self.origin, self._at_bounds
        most = variable.max_change
        if most is None:
            most = _VAST * (abs(self.number - origin) or Fraction(1))
        low = origin if variable.direction == "increase" else max(low, origin - most)
        high = origin if variable.direction == "decrease" else min(high, origin + most)
        return self._written(min(low, self.number)), self._written(max(high, self.number))

    def with_overshoot(self, overshoot: Bound) -> Ends:
        down, up = changes_with_overshoot(self.variable, self.number - self.origin, overshoot)
        low, high = self.limits
        return self._written(max(self.origin + down, low)), self._written(min(self.origin + up, high))

    def shortened(self, ends: Ends) -> Ends:
        """The ends rounded inward to a few digits, unless they are the limits."""
        grid = self._grid(100 * _PRECISION * abs(self.number - self.origin))
        low = ends[LOW] if ends[LOW] == self.limits[LOW] else math.ceil(ends[LOW] / grid) * grid
        high = ends[HIGH] if ends[HIGH] == self.limits[HIGH] else math.floor(ends[HIGH] / grid) * grid
        return self._written(min(low, self.number)), self._written(max(high, self.number))

    def next_to(self, ends: Ends, side: int) -> Fraction:
        """The first number past one end that is worth telling from it."""
        grid = self._finest(ends)
        return (math.floor(ends[HIGH] / grid) + 1 if side == HIGH else math.ceil(ends[LOW] / grid) - 1) * grid

    def between(self, ends: Ends, side: int, beyond: Fraction) -> Fraction | None:
        """A short decimal about halfway from one end to a number beyond it. None if the two are close."""
        finest, (low, high) = self._finest(ends), sorted((ends[side], beyond))
        grid = max(10 * decimal_grid(high - low), finest)
        while grid >= finest:
            first, last = math.floor(low / grid) + 1, math.ceil(high / grid) - 1
            if first <= last:
                middle = (first + last) // 2 * grid
                return middle if exact(float(middle)) == middle else None
            grid /= 10
        return None

    def changes(self, ends: Ends) -> Ends:
        return ends[LOW] - self.origin, ends[HIGH] - self.origin

    def is_open_ended(self, ends: Ends) -> bool:
        """Whether the range runs on to the feature's bound."""
        bound = self._at_bounds[self.far_side]
        has_room = self.number != self.origin and ends[LOW] < ends[HIGH] and isinstance(bound, Fraction)
        return has_room and ends[self.far_side] == self._written(bound)

    def endless(self, ends: Ends) -> Ends:
        """With the far end so far out that only the feature's bound stops the action."""
        far = self.origin + _VAST * (ends[self.far_side] - self.origin)
        return (ends[LOW], far) if self.far_side == HIGH else (far, ends[HIGH])

    @property
    def is_in_levels(self) -> bool:
        """Whether its ends are an ordinal's labels, and those are not numbers in rising order."""
        labels: tuple[Any, ...] = self.variable.categories if isinstance(self.action, Set) else ()
        return not (all(map(is_number, labels)) and list(labels) == sorted(labels))

    def shown(self, ends: Ends) -> tuple[Any, Any]:
        actions = (show_action(self.variable, type(self.action)(end)) for end in ends)
        low, high = (action.amount if isinstance(action, Add) else action.value for action in actions)
        return low, high

    def read(self, shown: tuple[Any, Any]) -> Ends:
        low, high = (action_value(read_action(self.variable, type(self.action)(end))) for end in shown)
        if not low <= self.number <= high:
            raise RecourseError(f"The range of {self.variable.name!r} does not hold its action.")
        return low, high

    @cached_property
    def _at_bounds(self) -> tuple[Bound, Bound]:
        """The numbers that take the feature to its bounds, if the other actions go as intended."""
        low, high = bounds_of(self.variable, self.old)
        if isinstance(self.action, Set):
            return low, high
        start = self.old if self.new is None else exact(float(self.new - self.number))
        return low - start, high - start

    def _finest(self, ends: Ends) -> Fraction:
        size = max(ends[HIGH] - ends[LOW], abs(self.number - self.origin))
        return self._grid(_PRECISION * (size or (self.limits[HIGH] - self.limits[LOW]) / _VAST))

    def _grid(self, size: Fraction) -> Fraction:
        return decimal_grid(size if self.variable.kind == "real" else max(size, Fraction(1)))

    def _written(self, end: Bound) -> Fraction:
        """The end as a number of the feature's kind, and no further from the action than it was."""
        if end == self.number:
            return self.number
        if self.variable.kind != "real":
            return Fraction(math.floor(end) if end > self.number else math.ceil(end))
        written = float(end)
        while abs(exact(written) - self.number) > abs(Fraction(end) - self.number):
            written = math.nextafter(written, float(self.number))
        return exact(written)
