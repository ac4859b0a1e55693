"""Affine arithmetic: all that a number or a truth can be, over the cheap enough plans of a box.

The last axis of every array counts pairs of a box and a scenario, and may be 1 if all pairs agree. The axis
before it counts the numbers that are held together, such as a layer's units.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mace_causal.engines.scenarios.action_boxes import Budget
from mace_causal.spec.numbers import Bools, Floats

ROUNDING = 2.0**-44
"""Allowed for at each step, as a share of the numbers in it. That covers the replay's own floats too."""
_MOST_BLAME = 1e30


class Enclosure(NamedTuple):
    """It lies between `low` and `high`, and within `radius` of `centre + slopes @ steps from the corner`."""

    centre: Floats
    slopes: Floats
    """Levers first."""
    radius: Floats
    low: Floats
    high: Floats
    blame: Floats
    """Choices first: how much of its width each one causes. This only steers the search."""
    is_void: Bools
    """Whether it has no value for any plan in the box, as after a division by zero."""


class Truth(NamedTuple):
    """One that has no value can be neither."""

    can_hold: Bools
    can_fail: Bools
    blame: Floats
    """Shares that add up to 1 where it can do both, and else are 0."""

    @property
    def negated(self) -> "Truth":
        return Truth(self.can_fail, self.can_hold, self.blame)


class Arithmetic:
    """The operations, for one batch of pairs. NumPy's warnings must be off, as infinities are usual here."""

    def __init__(self, budget: Budget, choices: int) -> None:
        self._budget = budget
        self._flat, self._blameless = np.zeros((len(budget.up), 1, 1)), np.zeros((choices, 1, 1))

    # Making enclosures.

    def point(self, value: Any) -> Enclosure:
        """A float, or one for each pair. NaN has no value."""
        value = np.atleast_2d(np.asarray(value, dtype=float))
        is_void, value = np.isnan(value), np.where(np.isnan(value), 0.0, value)
        return Enclosure(value, self._flat, np.zeros((1, 1)), value, value, self._blameless, is_void)

    def number(self, value: Fraction) -> Enclosure:
        """The next step allows for its rounding, unless it takes the float for exact."""
        point = self.point(float(value))
        if _is_short(point.low).all() and float(value) != value:
            return self.between(np.nextafter(point.low, -np.inf), np.nextafter(point.low, np.inf))
        return point

    def between(
        self, low: Floats, high: Floats, blame: Floats | None = None, is_void: Any = False
    ) -> Enclosure:
        radius = high / 2 - low / 2 + ROUNDING * (np.abs(low) + np.abs(high))
        blame = self._blameless if blame is None else blame
        return self._tidy(Enclosure(low / 2 + high / 2, self._flat, radius, low, high, blame, is_void))

    def truth(self, can_hold: Any, can_fail: Any, blame: Floats | None = None) -> Truth:
        can_hold, can_fail = np.atleast_2d(can_hold, can_fail)
        blame = self._blameless if blame is None else blame
        return Truth(can_hold, can_fail, blame * ((can_hold & can_fail) / (blame.sum(axis=0) + 1e-300)))

    def _tidy(self, x: Enclosure) -> Enclosure:
        """Where infinities have met and left NaN, nothing is known. A point keeps no slope and no blame."""
        low, high = np.fmax(x.low, -np.inf), np.fmin(x.high, np.inf)
        is_point, is_lost = low == high, ~np.isfinite(x.centre + x.radius + x.slopes.sum(axis=0))
        centre = np.where(is_point, low, np.where(is_lost, 0.0, x.centre))
        radius = np.where(is_point, 0.0, np.where(is_lost, np.inf, x.radius))
        slopes = np.where(is_point | is_lost, 0.0, x.slopes)
        blame = np.fmin(x.blame, _MOST_BLAME) * ~is_point
        return Enclosure(centre, slopes, radius, low, high, blame, np.atleast_2d(x.is_void))

    def tightened(self, x: Enclosure) -> Enclosure:
        """With its ends drawn in to what its line can reach within the budget."""
        low, high = x.centre - x.radius - self._gain(-x.slopes), x.centre + x.radius + self._gain(x.slopes)
        return self._tidy(x._replace(low=np.fmax(x.low, low), high=np.fmin(x.high, high)))

    def _gain(self, slopes: Floats) -> Floats:
        """The most that steps within the budget can add: a knapsack, bounded through its dual.

        Any price of a unit of budget gives a bound, and the best is 0 or some lever's own rate of gain.
        """
        budget, rises = self._budget, slopes > 0
        room = np.where(rises, budget.up[:, None], budget.down[:, None])
        gains = np.abs(slopes) * room
        costs = np.where(rises, budget.price_up[:, None], budget.price_down[:, None]) * room
        rates = np.where(costs > 0, gains / costs, 0.0)
        if slopes.shape[1] > 1:  # For a whole layer, the best rate alone is worth its time.
            rates = rates.max(axis=0, keepdims=True, initial=0.0)
        bounds = rates * budget.spare + np.maximum(gains - rates[:, None] * costs, 0.0).sum(axis=1)
        whole = gains.sum(axis=0)
        return np.asarray(np.fmin(whole, bounds.min(axis=0, initial=np.inf)) + ROUNDING * whole)

    # Numbers from numbers.

    def sum(self, weights: Sequence[Any], terms: Sequence[Enclosure], error: Any = 0.0) -> Enclosure:
        """Each weight is a float, or one for each pair. The result may be off by `error` too."""
        centre, slopes, radius, low, high, blame, is_void = self.point(0.0)
        low_size, high_size = np.zeros((2, 1, 1))
        is_low_exact = is_high_exact = np.asarray(error == 0)
        for weight, x in zip(weights, terms, strict=True):
            size, is_simple = np.abs(weight), _is_short(weight) & (np.abs(weight) < 2**10)
            for_low, for_high = np.where(weight < 0, x.high, x.low), np.where(weight < 0, x.low, x.high)
            least, most = (np.where(weight == 0, 0.0, weight * end) for end in (for_low, for_high))
            low, low_size = low + least, low_size + np.abs(least)
            high, high_size = high + most, high_size + np.abs(most)
            is_low_exact = is_low_exact & is_simple & _is_short(for_low)
            is_high_exact = is_high_exact & is_simple & _is_short(for_high)
            centre, slopes = centre + weight * x.centre, slopes + weight * x.slopes
            radius = radius + size * (x.radius + ROUNDING * (np.abs(x.centre) + x.radius))
            blame, is_void = blame + size * x.blame, is_void | x.is_void
        radius = radius + error + ROUNDING * np.maximum(low_size, high_size)
        low = np.where(is_low_exact, low, low - error - ROUNDING * low_size)
        high = np.where(is_high_exact, high, high + error + ROUNDING * high_size)
        total = Enclosure(centre, slopes, radius, low, high, blame, is_void)
        return self.tightened(total) if slopes.any() else self._tidy(total)

    def layer(self, inputs: Enclosure, weights: Floats, bias: Floats, error: Floats) -> Enclosure:
        """`weights @ inputs + bias`, where the result may be off by `error` too."""
        sizes, rising, falling = np.abs(weights), np.maximum(weights, 0), np.minimum(weights, 0)
        error = error + ROUNDING * (sizes @ (magnitude(inputs) + np.abs(inputs.centre)) + np.abs(bias))
        result = Enclosure(
            centre=weights @ inputs.centre + bias,
            slopes=weights @ inputs.slopes,
            radius=sizes @ inputs.radius * (1 + ROUNDING) + error,
            low=rising @ inputs.low + falling @ inputs.high + bias - error,
            high=rising @ inputs.high + falling @ inputs.low + bias + error,
            blame=sizes @ inputs.blame,
            is_void=np.asarray(inputs.is_void.any(axis=0, keepdims=True)),
        )
        return self.tightened(result)

    def times(self, x: Enclosure, y: Enclosure) -> Enclosure:
        """Its tangent at the middle of both ranges, from which it strays by their half widths' product."""
        x_middle, y_middle = x.low / 2 + x.high / 2, y.low / 2 + y.high / 2
        stray = (x.high - x.low) * (y.high - y.low) / 4 + ROUNDING * magnitude(x) * magnitude(y)
        line = self.sum([y_middle, x_middle, -1.0], [x, y, self.point(x_middle * y_middle)], stray)
        corners = [
            np.nan_to_num(a * b, nan=0.0, posinf=np.inf, neginf=-np.inf)
            for a in (x.low, x.high)
            for b in (y.low, y.high)
        ]
        low, high = widened(reduce(np.minimum, corners), reduce(np.maximum, corners))
        line = line._replace(low=np.fmax(line.low, low), high=np.fmin(line.high, high))
        return self._tidy(
            line._replace(blame=line.blame + 1e-9 * (x.blame + y.blame), is_void=x.is_void | y.is_void)
        )

    def curve(self, x: Enclosure, function: Callable[[Floats], Floats], noise: float = ROUNDING) -> Enclosure:
        """For a function that is monotone, and convex or concave, on each side of 0.

        On each side, it strays from its chord by at most twice what it does halfway along.
        """
        knots = np.array(np.broadcast_arrays(x.low, np.clip(0.0, x.low, x.high), x.high))
        values = function(knots)
        slope = np.where(x.high > x.low, (values[2] - values[0]) / (x.high - x.low), 0.0)
        above = values - slope * knots
        least, most = np.minimum(above[:-1], above[1:]), np.maximum(above[:-1], above[1:])
        if noise:
            bulge = 2 * function(knots[:-1] / 2 + knots[1:] / 2) - values[:-1] - values[1:]
            least, most = least + np.minimum(bulge, 0.0), most + np.maximum(bulge, 0.0)
        least, most, size = least.min(axis=0), most.max(axis=0), np.abs(values).max(axis=0)
        rounding = ROUNDING * (size + np.abs(slope) * (magnitude(x) + np.abs(x.centre)))
        low, high = values.min(axis=0), values.max(axis=0)
        result = Enclosure(
            centre=slope * x.centre + least / 2 + most / 2,
            slopes=slope * x.slopes,
            radius=np.abs(slope) * x.radius + (most - least) / 2 + rounding,
            low=low - noise * np.abs(low) if noise else low,
            high=high + noise * np.abs(high) if noise else high,
            blame=shared_out(x.blame, high - low),
            is_void=x.is_void,
        )
        return self._tidy(result)

    def relu(self, x: Enclosure) -> Enclosure:
        return self.curve(x, lambda value: np.maximum(value, 0.0), noise=0.0)

    def maximum(self, x: Enclosure, y: Enclosure) -> Enclosure:
        line = self.sum([1.0, 1.0], [y, self.relu(self.sum([1.0, -1.0], [x, y]))])
        low, high = np.maximum(x.low, y.low), np.maximum(x.high, y.high)
        return self._tidy(line._replace(low=np.fmax(line.low, low), high=np.fmin(line.high, high)))

    def narrowed(self, x: Enclosure, low: Floats, high: Floats) -> Enclosure:
        return self._tidy(x._replace(low=low, high=high))

    def negative(self, x: Enclosure) -> Enclosure:
        return x._replace(centre=-x.centre, slopes=-x.slopes, low=-x.high, high=-x.low)

    def choose(self, test: Truth, then: Enclosure, otherwise: Enclosure) -> Enclosure:
        has_then, has_otherwise = test.can_hold & ~then.is_void, test.can_fail & ~otherwise.is_void
        picked = where(has_then, then, otherwise)._replace(is_void=~has_then & ~has_otherwise)
        if not (has_both := has_then & has_otherwise).any():
            return picked
        low, high = np.minimum(then.low, otherwise.low), np.maximum(then.high, otherwise.high)
        blame = shared_out(test.blame, 2 * (high - low)) + then.blame + otherwise.blame
        return where(has_both, self.between(low, high, blame), picked)

    # Truths.

    def compare(self, x: Enclosure, op: str) -> Truth:
        if op == "is_0":
            can_hold, can_fail = (x.low <= 0) & (x.high >= 0), (x.low < 0) | (x.high > 0)
        else:
            can_hold, can_fail = (x.high > 0, x.low <= 0) if op == "above_0" else (x.high >= 0, x.low < 0)
        return self.truth(can_hold & ~x.is_void, can_fail & ~x.is_void, x.blame)

    def all_of(self, truths: Sequence[Truth]) -> Truth:
        can_hold = reduce(np.logical_and, (truth.can_hold for truth in truths), np.ones((1, 1), dtype=bool))
        can_fail = reduce(np.logical_or, (truth.can_fail for truth in truths), np.zeros((1, 1), dtype=bool))
        return self.truth(can_hold, can_fail, sum((truth.blame for truth in truths), self._blameless))

    def any_of(self, truths: Sequence[Truth]) -> Truth:
        return self.all_of([truth.negated for truth in truths]).negated


def where(condition: Bools, x: Enclosure, y: Enclosure) -> Enclosure:
    if condition.all() or not condition.any():
        return x if condition.all() else y
    return Enclosure(*(np.where(condition, a, b) for a, b in zip(x, y, strict=True)))


def stacked(parts: Sequence[Enclosure], pairs: int) -> Enclosure:
    fields = zip(*parts, strict=True)
    whole = ([np.broadcast_to(array, (*array.shape[:-2], 1, pairs)) for array in field] for field in fields)
    return Enclosure(*(np.concatenate(arrays, axis=-2) for arrays in whole))


def unit(x: Enclosure, index: int) -> Enclosure:
    """One of the numbers that are held together."""
    return Enclosure._make(array[..., [min(index, array.shape[-2] - 1)], :] for array in x)


def magnitude(x: Enclosure) -> Floats:
    return np.asarray(np.maximum(np.abs(x.low), np.abs(x.high)))


def widened(low: Floats, high: Floats, share: float = ROUNDING) -> tuple[Floats, Floats]:
    return low * (1 - share * np.sign(low)), high * (1 + share * np.sign(high))


def shared_out(blame: Floats, width: Floats) -> Floats:
    """The same shares of the blame, for another width."""
    return np.asarray(blame / (blame.sum(axis=0) + 1e-300) * np.fmin(width, _MOST_BLAME))


def _is_short(x: Any) -> Any:
    """Whether it has so few bits that sums and small multiples of such numbers are exact."""
    return (np.abs(x) < 2**30) & (np.floor(16 * x) == 16 * x)
