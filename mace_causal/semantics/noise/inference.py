"""What one variable's value says about its noise, in many scenarios at once, and how likely that value is."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import Expr, operations
from mace_causal.spec.noise.equations import NoisyEquation
from mace_causal.spec.noise.evaluation import (
    DrawnState,
    as_floats,
    evaluate_over_draws,
    nearest_over_draws,
    plus,
)
from mace_causal.spec.noise.functions import Functions
from mace_causal.spec.noise.laws import StatedLaw
from mace_causal.spec.numbers import Bools, Floats
from mace_causal.spec.variable import Variable

_HALVINGS = 60
_CLOSE = 1e-8
_FAR_OUT = 1e-12
"""An interval with less probability than this is lost in the rounding of a law's distribution function."""
_WIDE = np.concatenate([-np.logspace(12, -6, 19), [0.0], np.logspace(-6, 12, 19)])
"""Where to look for a noise that has no law."""


@dataclass(frozen=True)
class Response:
    """A variable's equation at given parents, as a function of its noise."""

    variable: Variable
    equation: NoisyEquation
    state: DrawnState
    functions: Functions | None
    count: int

    def at(self, noise: Any, tree: Expr | None = None) -> Floats:
        """The equation's number, or that of a part of it."""
        noise = as_floats(noise)
        value = evaluate_over_draws(
            tree or self.equation.tree, self.state, noise=noise, functions=self.functions
        )
        return np.broadcast_to(as_floats(value), self.count)

    def value(self, noise: Any) -> Floats:
        """The variable's value: that number, rounded if need be."""
        return as_value(self.variable, self.at(noise))

    def fresh_noise(self, rng: np.random.Generator) -> Floats:
        if self.equation.kind == "classes":
            return rng.gumbel(size=(self.count, len(self.equation.classes)))
        return self.equation.law.draw(self.count, rng) if self.equation.law else np.zeros(self.count)

    def likelihood(self, value: Any) -> Floats:
        """The probability of this value, or for a real variable, a multiple of its density."""
        seen = as_number(self.variable, value)
        match self.equation.kind:
            case "none":
                chance = as_floats(_is_close(self.value(0.0), as_floats(value)))
            case "classes":
                chance = (np.exp(self._log_shares()) * self._is_class(seen)).sum(axis=1)
            case "compared":
                chance = self._cells(value)[1].sum(axis=0)
            case _:
                chance = self._density(seen)
                if (is_interval := self._is_interval(seen)).any():
                    whole = self._cells(value)[1].sum(axis=0)
                    whole = np.where(whole > _FAR_OUT, whole, np.fmin(chance, _FAR_OUT))
                    chance = np.where(is_interval, whole, chance)
        return np.nan_to_num(chance, nan=0.0)

    def hides_noise(self, value: Any) -> bool:
        """Whether solving the equation for its noise would miss some noise that gives this value."""
        law, seen = self.equation.law, as_number(self.variable, value)
        if self.equation.is_rounded and law and law.is_discrete:
            return bool((self.likelihood(value) > np.nan_to_num(self._density(seen)) + _FAR_OUT).any())
        return bool(self._is_interval(seen).any())

    def own_noise(self, value: Any, rng: np.random.Generator) -> Floats:
        """Noise that gives this value, drawn from all that does. NaN where none does."""
        seen = as_number(self.variable, value)
        match self.equation.kind:
            case "none":
                return np.zeros(self.count)
            case "classes":
                return self._gumbels(seen, rng)
            case "compared":
                return self._from_cells(value, rng)
        if self.equation.law is None or not (is_interval := self._is_interval(seen)).any():
            return self._inverted(seen)
        # Far out in a tail no interval can be drawn from, and the residual stands for it.
        noise = self._from_cells(value, rng)
        fits = is_interval & _is_close(self.value(noise), as_floats(value))
        return np.where(fits, noise, self._inverted(seen))

    def _is_interval(self, seen: Floats) -> Bools:
        """Where an interval of noise gives this number: by rounding, or as `max(0, x + noise)` gives 0."""
        if self.equation.is_rounded or self.equation.kind != "inside":
            return np.full(self.count, self.equation.is_rounded)
        first = np.nan_to_num(self._root(self.equation.tree, seen), posinf=0.0, neginf=0.0)
        law = self.equation.law
        size = law.width + 1e-9 * np.abs(first) if isinstance(law, StatedLaw) else 1 + np.abs(first)
        near, far = (self.at(first + step * size) for step in (5e-4, 1e-3))
        return np.asarray((near == far) & _is_close(near, seen))

    def _density(self, seen: Floats) -> Floats:
        """At the one noise that gives this number."""
        law, noise = self.equation.law, self._inverted(seen)
        assert law is not None
        if self.equation.kind == "added" or law.is_discrete:
            return law.density(noise)
        # As the probability of a tiny interval, so that a value with a chance of its own outweighs it.
        step, width = 1e-6 * (1 + np.abs(noise)), 1.0 if self.equation.is_rounded else _CLOSE
        with np.errstate(all="ignore"):
            slope = np.abs(self.at(noise + step) - self.at(noise - step)) / (2 * step)
            return np.asarray(law.density(noise) * width / slope)

    def _from_cells(self, value: Any, rng: np.random.Generator) -> Floats:
        assert self.equation.law is not None
        starts, widths = self._cells(value)
        ends = widths.cumsum(axis=0)
        along = rng.random(self.count) * ends[-1]
        cell, each = (ends[:-1] <= along).sum(axis=0), np.arange(self.count)
        share = starts[cell, each] + (ends[cell, each] - along)
        return np.where(ends[-1] > 0, self.equation.law.ppf(np.clip(share, 1e-300, 1 - 2**-53)), np.nan)

    def _log_shares(self) -> Floats:
        odds = np.column_stack([self.at(0.0, tree) for tree in self.equation.log_odds])
        return np.asarray(odds - np.logaddexp.reduce(odds, axis=1, keepdims=True))

    def _is_class(self, seen: Floats) -> Any:
        return np.broadcast_to(seen, self.count)[:, None] == as_floats(self.equation.classes)

    def _gumbels(self, seen: Floats, rng: np.random.Generator) -> Floats:
        """The winner's score is a standard Gumbel variable, and each other's is cut off below it."""
        shares, is_winner = self._log_shares(), self._is_class(seen)
        top = rng.gumbel(size=(self.count, 1))
        others = -np.logaddexp(-top, -shares - rng.gumbel(size=shares.shape))
        noise = np.where(is_winner, top, np.minimum(others, top - _CLOSE)) - shares
        return np.where(is_winner.any(axis=1, keepdims=True), noise, np.nan)

    def _cells(self, value: Any) -> tuple[Floats, Floats]:
        """The law's quantiles, cut where the value may jump: each cell's start, and its width if it fits."""
        law = self.equation.law
        assert law is not None
        if self.equation.kind != "compared":
            flips = np.array([self._crossing(edge) for edge in _edges_around(self.variable, value)])
        else:
            flips = np.array([self._root(node.args[0], 0.0) for node in self.equation.comparisons])
        if law.is_discrete:  # A flip may lie on a value that has a chance of its own.
            flips = np.vstack([flips - 1e-6, flips + 1e-6])
        inner = np.sort(np.nan_to_num(law.cdf(flips)), axis=0)
        starts, ends = np.vstack([np.zeros(self.count), inner]), np.vstack([inner, np.ones(self.count)])
        fits = [_is_close(self.value(noise), as_floats(value)) for noise in law.ppf(starts / 2 + ends / 2)]
        return starts, (ends - starts) * fits

    def _inverted(self, seen: Floats) -> Floats:
        noise = self._crossing(seen)
        if self.equation.kind == "added":
            return noise
        return np.where(_is_close(self.at(noise), seen), noise, np.nan)

    def _crossing(self, level: Floats) -> Floats:
        if self.equation.kind == "added":
            return as_floats(plus(as_floats(level), -self.at(0.0)))
        return self._root(self.equation.tree, level)

    def _root(self, tree: Expr, level: Any) -> Floats:
        """The noise at which the tree crosses the level. NaN where it does not."""
        with np.errstate(all="ignore"):
            if _is_linear_in_noise(tree):
                at_0 = self.at(0.0, tree)
                return as_floats(plus(as_floats(level), -at_0) / plus(self.at(1.0, tree), -at_0))
            law = self.equation.law
            grid = law.quantiles if isinstance(law, StatedLaw) else _WIDE
            heights = np.array([self.at(noise, tree) - level for noise in grid])
            steps = np.diff(heights, axis=0)
            if ((steps > 0).any(axis=0) & (steps < 0).any(axis=0)).any():
                raise RecourseError(
                    f"The equation of {self.variable.name!r} both rises and falls with its noise, so a row "
                    "does not tell that noise. Let each comparison, or the whole, go one way only."
                )
            crosses = np.sign(heights[:-1]) * np.sign(heights[1:]) <= 0
            first = crosses.argmax(axis=0)
            low, high, side = grid[first], grid[first + 1], np.sign(heights[first, np.arange(self.count)])
            for _ in range(_HALVINGS):
                middle = low / 2 + high / 2
                is_short = (self.at(middle, tree) - level) * side > 0
                low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
            return np.where(crosses.any(axis=0), high, np.nan)


def _is_linear_in_noise(tree: Expr) -> bool:
    from_noise = [arg for arg in tree.args if "noise" in operations(arg)]
    if tree.op == "sum" or (tree.op == "times" and len(from_noise) < 2):
        return all(map(_is_linear_in_noise, from_noise))
    return not from_noise


def _edges_around(variable: Variable, value: Any) -> list[Floats]:
    """Numbers at which the value may jump, among them those on either side of this one."""
    if variable.kind == "ordinal" and variable.numbers:
        return [as_floats((below + above) / 2) for below, above in pairwise(sorted(variable.numbers))]
    value = as_floats(value)
    half = 0.5 if variable.kind == "integer" else _CLOSE * (1 + np.abs(value)) / 2
    return [value - half, value + half]


def _is_close(value: Floats, seen: Floats) -> Any:
    return np.abs(value - seen) <= _CLOSE * (1 + np.abs(seen))


def as_number(variable: Variable, value: Any) -> Floats:
    """As the variable's equation counts it."""
    if variable.kind == "ordinal" and variable.numbers:
        return as_floats(as_floats(variable.numbers)[as_floats(value).astype(int)])
    return as_floats(value)


def as_value(variable: Variable, number: Floats) -> Floats:
    """The nearest whole number or level, halves up."""
    if variable.kind == "ordinal" and variable.numbers:
        return nearest_over_draws(variable.numbers, number)
    return np.floor(number + 0.5) if variable.kind == "integer" else number


def possible_values(variable: Variable, equation: NoisyEquation) -> Floats | None:
    """If the noise only picks among a few values that are written out: those."""
    if equation.kind not in ("compared", "classes"):
        return None
    if variable.has_categories:
        return np.arange(len(variable.categories), dtype=float)
    ends, pending = [], [equation.tree]
    while pending:
        if (node := pending.pop()).op == "if":
            pending += node.args[1:]
        elif operations(node).isdisjoint(("new", "noise")):
            ends.append(float(evaluate_over_draws(node, {})))
        else:
            return None
    return np.unique(as_value(variable, np.array(ends)))
