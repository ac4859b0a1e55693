"""A function of one number as a library works it out, step by step in floats, and straight lines around it.

A transform of one column is such a chain, and so is the way from a model's score to its probability. Only
values are ever asked of a step, never slopes: a curve that is convex or concave strays from its chord by at
most twice what it does halfway along.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from mace_causal.predictors.float_search import last_true_between
from mace_causal.spec.expressions.curves import Undefined
from mace_causal.spec.numbers import Bools, Floats

LARGEST = float(np.finfo(np.float64).max)
_FEW_ROUNDINGS = 2.0**-50


@dataclass(frozen=True, eq=False)
class Step:
    """`function(x, *numbers)`, for arrays. It is pickled and hashed, so the function must have a name."""

    function: Callable[..., Any]
    numbers: tuple[Any, ...] = ()
    bends: Any = ()
    """Cuts on its input, each with the floats up to itself on its left. Between two of them the step is
    continuous, monotone, and convex or concave. Or else it has no finite value there at all."""
    noise: float = _FEW_ROUNDINGS
    """How far rounding can take a value from such an ideal curve, as a share of its size plus `floor`."""
    floor: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.function(x, *self.numbers), dtype=np.float64)


class Outline(NamedTuple):
    """Cells in rising order. In each, the function is within `error` of the line between its ends."""

    first: Floats
    last: Floats
    at_first: Floats
    at_last: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class Chain:
    steps: tuple[Step, ...] = ()

    def at(self, x: Any) -> Floats:
        values = np.asarray(x, dtype=np.float64)
        with np.errstate(all="ignore"):
            for step in self.steps:
                values = step(values)
        return values

    def __call__(self, x: Fraction) -> Fraction:
        """As the `curve` of an expression."""
        value = float(self.at([float(min(max(x, Fraction(-LARGEST)), Fraction(LARGEST)))])[0])
        if not math.isfinite(value):
            raise Undefined("a transform has no value there")
        return Fraction(value)

    def moved_by(self, share: float) -> "Chain":
        """With each value raised by this share of its size, or lowered if the share is negative."""
        steps = self.steps
        if share and steps and steps[-1].function is _moved and steps[-1].numbers[0] * share > 0:
            steps, share = steps[:-1], (share + steps[-1].numbers[0]) * (1 + abs(share))
        return Chain((*steps, Step(_moved, (share,), (0.0,)))) if share else self

    @cached_property
    def cuts(self) -> Floats:
        """The cuts on x between which no step meets a bend, so that the whole chain is monotone."""
        if not self.steps:
            return np.zeros(0)
        *earlier, step = self.steps
        before = shared_chain(tuple(earlier))
        # An input that overflows starts a new stretch too.
        bends = np.union1d(np.asarray(step.bends, dtype=np.float64), [-np.inf, LARGEST])
        return np.union1d(before.cuts, before.crossings(bends))

    def crossings(self, edges: Floats) -> Floats:
        """Every cut on x at which `value <= edge` flips within a stretch, for any of these sorted edges."""
        first, last = cells_between(self.cuts, -LARGEST, LARGEST)
        start, end = self.at(first), self.at(last)
        has_values = ~np.isnan(start) & ~np.isnan(end)
        lowest, highest = (np.searchsorted(edges, pick(start, end)) for pick in (np.fmin, np.fmax))
        counts = np.where(has_values, highest - lowest, 0)
        stretch = np.repeat(np.arange(len(first)), counts)
        edge = edges[lowest[stretch] + np.arange(len(stretch)) - (np.cumsum(counts) - counts)[stretch]]
        rises = (start < end)[stretch]
        return _flips(lambda x: (self.at(x) <= edge) == rises, first[stretch], last[stretch])

    def outline(self, cuts: Floats, low: float, high: float, *, whole: bool = False) -> Outline:
        """From low to high, in cells that end at these cuts and at its own."""
        return self._outline(*cells_between(np.union1d(self.cuts, cuts), low, high, whole=whole), whole)

    def fine_outline(
        self, cuts: Floats, low: float, high: float, tolerance: Callable[[Floats], Floats], *, whole: bool
    ) -> Outline:
        """The same, with cells halved until each is within the tolerance at its middle, or gains no more."""
        cells, done = self.outline(cuts, low, high, whole=whole), []
        while len(cells.first):
            middle = cells.first / 2 + cells.last / 2
            middle = np.floor(middle) if whole else middle
            left = self._outline(cells.first, middle, whole)
            right = self._outline(np.minimum(_after(middle, whole), cells.last), cells.last, whole)
            # Halving takes nothing off an error that is all noise.
            gains = np.minimum(left.error, right.error) < 0.9 * cells.error
            halved = (cells.error > tolerance(middle)) & gains & (middle < cells.last)
            done.append(np.array(cells)[:, ~halved])
            cells = Outline(*np.hstack([np.array(left)[:, halved], np.array(right)[:, halved]]))
        table = np.hstack([np.zeros((5, 0)), *done])
        return Outline(*table[:, np.argsort(table[0])])

    def _outline(self, first: Floats, last: Floats, whole: bool) -> Outline:
        start, end, error = first, last, np.zeros(len(first))
        with np.errstate(all="ignore"):
            for step in self.steps:
                middle = start / 2 + end / 2
                at_start, at_middle, at_end = step(start), step(middle), step(end)
                width, rise = np.abs(end - start), np.abs(at_end - at_start)
                # An input is never off its chord by more than the whole width, as the chain is monotone.
                carried = np.where(width > 0, rise * np.minimum(error / width, 1.0), 0.0)
                size = np.maximum(np.abs(at_start), np.abs(at_end)) + step.floor
                bulge = np.abs(at_middle - (at_start / 2 + at_end / 2))
                error = np.nan_to_num(carried + 2 * bulge + 6 * step.noise * size, nan=0.0, posinf=np.inf)
                start, end = at_start, at_end
            error = np.minimum(error, np.abs(end - start) + (2 * step.noise * size if self.steps else 0.0))
        return Outline(first, last, start, end, np.where(last <= _after(first, whole), 0.0, error))


def _moved(x: Floats, share: float) -> Floats:
    return np.asarray(x * (1 + share * np.sign(x)))


@lru_cache(maxsize=1 << 10)
def shared_chain(steps: tuple[Step, ...]) -> Chain:
    """One object for the same steps, so that its cuts are found once."""
    return Chain(steps)


def _flips(holds: Callable[[Floats], Bools], first: Floats, last: Floats) -> Floats:
    """Where each test stops holding, with any short decimal nearby on its right side.

    A library's function need not be monotone in its last digit, so a test can flip several times within a
    few floats. Of those, the short decimal is the one that a row or a plan will hold.
    """
    cuts = last_true_between(holds, first, last)
    with np.errstate(all="ignore"):
        for digits in (12, 6) if len(cuts) else ():
            scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(cuts))), 0, 22)
            short = np.clip(np.round(cuts * scale) / scale, first, last)
            below = np.nextafter(short, -np.inf)
            cuts = np.where(holds(short), np.maximum(cuts, short), np.minimum(cuts, below))
    return cuts


def _after(x: Floats, whole: bool) -> Floats:
    with np.errstate(over="ignore"):
        following = np.nextafter(x, np.inf)
    return np.maximum(following, x + 1) if whole else following


def cells_between(cuts: Floats, low: float, high: float, *, whole: bool = False) -> tuple[Floats, Floats]:
    """The first and the last number of each cell that these cuts make of a range."""
    if whole:
        cuts, low, high = np.floor(cuts), float(np.ceil(low)), float(np.floor(high))
    cuts = np.unique(cuts[(low <= cuts) & (cuts < high)])
    return np.append(low, _after(cuts, whole)), np.append(cuts, high)


# The steps that several readers need.


def times(factor: float) -> Step:
    return Step(np.multiply, (float(factor),))


def over(divisor: float) -> Step:
    return Step(np.divide, (float(divisor),))


def plus(shift: float) -> Step:
    return Step(np.add, (float(shift),))


def as_line(step: Step) -> tuple[float, float] | None:
    """The slope and the shift of a step made by `times`, `over` or `plus`."""
    if step.function is np.add:
        return 1.0, step.numbers[0]
    if step.function is np.multiply:
        return step.numbers[0], 0.0
    return (1 / step.numbers[0], 0.0) if step.function is np.divide else None


def clipped(low: float, high: float) -> Step:
    return Step(np.clip, (float(low), float(high)), (low, high), noise=0.0)


def interpolated(knots: Floats, levels: Floats) -> Step:
    """Straight between the knots, and level beyond them."""
    return Step(np.interp, (knots, levels), knots, floor=float(np.abs(levels).max()))


def exceeds(cut: float) -> Step:
    """1 above the cut, and else 0."""
    return Step(np.greater, (float(cut),), (cut,), noise=0.0)


def _in_type(x: Floats, kind: np.dtype[Any], step: Step) -> Any:
    return np.asarray(step.function(x.astype(kind), *step.numbers)).astype(kind)


def in_type(step: Step, kind: np.dtype[Any]) -> Step:
    """The step as it is worked out on an array of narrow floats."""
    unit = float(np.finfo(kind).eps)
    return Step(_in_type, (kind, step), step.bends, min(step.noise * 2**52, 8) * unit, step.floor)


def _expit(x: Floats) -> Any:
    from scipy import special

    return special.expit(x)


def _logit(p: Floats) -> Any:
    from scipy import special

    return special.logit(p)


BELOW_0 = -math.ulp(0.0)
EXP = Step(np.exp, bends=(math.log(LARGEST),))
LOG = Step(np.log, bends=(BELOW_0, 0.0))
EXPM1 = Step(np.expm1, bends=EXP.bends)
LOG2 = Step(np.log2, bends=LOG.bends)
LOG10 = Step(np.log10, bends=LOG.bends)
LOG1P = Step(np.log1p, bends=(math.nextafter(-1.0, -2.0), -1.0))
SQRT = Step(np.sqrt, bends=(BELOW_0,))
ABS = Step(np.abs, bends=(0.0,), noise=0.0)
SQUARE = Step(np.square, bends=(0.0,))
EXPIT = Step(_expit, bends=(0.0,))
LOGIT = Step(_logit, bends=(BELOW_0, 0.0, 0.5, math.nextafter(1.0, 0.0), 1.0), floor=1.0)
