"""Planes over the program's variables: some that lie above a network's outputs, and some that touch them.

Those above come from back-substitution, as in CROWN: Zhang, Weng, Chen, Hsieh and Daniel, NeurIPS 2018.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from mace_causal.engines.linear.changes import Changes
from mace_causal.engines.linear.program import ROUNDING, VAST, Program
from mace_causal.engines.networks.activations import Lines, lines_around, slope_at, touching
from mace_causal.engines.networks.regions import Region
from mace_causal.engines.protocol import Undecided
from mace_causal.predictors.forms import Network, activate, as_point
from mace_causal.predictors.terms import value_of
from mace_causal.spec.numbers import Bools, Floats

_BLAME_BELOW_RELU = 0.1
_NEARLY = 1e-6
"""A candidate may miss by this share of the row's shortfall. Rounding it to a plan makes up for that."""


class Planes(NamedTuple):
    slopes: Floats
    """Planes by the program's variables."""
    heights: Floats
    """Where nothing changes."""

    def at(self, point: Floats) -> Floats:
        return np.asarray(self.slopes @ point + self.heights)

    def picked(self, which: Bools) -> "Planes":
        return Planes(self.slopes[which], self.heights[which])

    def joined(self, others: "Planes") -> "Planes":
        return Planes(np.vstack([self.slopes, others.slopes]), np.append(self.heights, others.heights))

    def required_in(self, program: Program) -> Program:
        """A copy of the program in which each plane must reach 0. May raise `Undecided`."""
        if not (np.abs(np.append(self.slopes, self.heights)) < VAST).all():
            raise Undecided
        program = program.copy()
        for slopes, height in zip(self.slopes.tolist(), self.heights.tolist(), strict=True):
            program.row({column: slopes[column] for column in program.costs if slopes[column]}, low=-height)
        return program


class Relaxation(NamedTuple):
    """What is proved of the neurons over one region, as the library works them out. Lists go by layer."""

    ranges: list[Floats]
    """The least and the most that goes into each neuron."""
    lines: list[Lines]
    errors: list[Floats]
    """How far rounding may move what goes into each neuron, and last the outputs."""
    shares: list[Floats]
    """Neurons by free variables: how much of a neuron's range each one causes."""


class Above(NamedTuple):
    planes: Planes
    """In the region, no output lies above its plane."""
    allowance: Floats
    """How much of each plane's height is there for rounding."""
    blame: Floats
    """For each free variable: how much of the space between planes and outputs its width causes."""


class ChangedNetwork:
    """A network as a function of the program's variables."""

    def __init__(self, network: Network, changes: Changes, variables: int) -> None:
        self._layers, self._activation = network.layers, network.activation
        old, first = as_point(changes.query.old), network.layers[0]
        inputs = np.array([value_of(term, old) for term in network.terms])
        effects = np.zeros((variables, len(inputs)))
        for place, term in enumerate(network.terms):
            for column, amount in changes.change_of(term).items():
                effects[column, place] = amount
        self._input_sizes, self._effect_sizes = np.abs(inputs), np.abs(effects)
        self._first_slopes, self._first_now = effects @ first.weights, inputs @ first.weights + first.bias
        self._units = [np.eye(len(layer.bias)) for layer in network.layers]
        # Each layer's error holds the library's rounding, doubled for that of a curve before it, and ours.
        # No sum of ours has more terms than this.
        share = ROUNDING * (len(effects) + sum(len(layer.weights) + 4 for layer in network.layers))
        self._errors = [
            (
                2 * layer.weight_error + share * np.abs(layer.weights),
                2 * layer.bias_error + share * np.abs(layer.bias),
            )
            for layer in network.layers
        ]
        self.shortfall = max(abs(self.misses(self.vector({}))), 1 / VAST)
        """How far the row itself is from the boundary."""
        self.tolerance = _NEARLY * self.shortfall

    def vector(self, point: Mapping[int, float]) -> Floats:
        return np.array([point.get(variable, 0.0) for variable in range(len(self._first_slopes))])

    def misses(self, point: Floats) -> float:
        """By how much the lowest output falls short of 0."""
        *_, outputs = self._sums(point)
        return -float(outputs.min())

    def tangents(self, point: Floats) -> Planes:
        *hidden, outputs = self._sums(point)
        slopes = self._units[-1]
        for layer, sums in zip(self._layers[:0:-1], hidden[::-1], strict=True):
            slopes = slopes @ layer.weights.T * slope_at(self._activation, sums)
        slopes = slopes @ self._first_slopes.T
        return Planes(slopes, outputs - slopes @ point)

    def _sums(self, point: Floats) -> Iterator[Floats]:
        """What goes into each layer's neurons, and last the outputs."""
        yield (sums := self._first_now + point @ self._first_slopes)
        for layer in self._layers[1:]:
            yield (sums := activate(self._activation, sums) @ layer.weights + layer.bias)

    def relaxed(self, region: Region, wider: Relaxation | None) -> Relaxation:
        """`wider` is for some region that holds this one."""
        first_slopes = region.free.effects @ self._first_slopes
        at_corner = self._first_now + region.corner @ first_slopes
        reach = (np.abs(region.corner) + region.widths) @ region.free.effect_sizes
        found = Relaxation([], [], [self._error(0, self._input_sizes + reach @ self._effect_sizes)], [])
        for depth, each in enumerate(self._units[:-1]):
            ends = wider.ranges[depth].copy() if wider else np.outer([-np.inf, np.inf], np.ones(len(each)))
            # A ReLU that is known to be on, or off, is a line already.
            is_bent = ~((ends[0] >= 0) | (ends[1] <= 0)) | (self._activation != "relu")
            bent = each[is_bent]
            weights, heights, _, _ = self._substituted(np.vstack([-bent, bent]), found.lines, found.errors)
            slopes = weights @ first_slopes.T
            down, up = (heights + weights @ at_corner + region.greatest_rise(slopes)).reshape(2, -1)
            ends[:, is_bent] = np.maximum(ends[0, is_bent], -down), np.minimum(ends[1, is_bent], up)
            spread = (np.abs(slopes[: len(bent)]) + np.abs(slopes[len(bent) :])) * region.widths
            found.ranges.append(ends)
            found.lines.append(lines_around(self._activation, *ends))
            found.errors.append(self._error(depth + 1, self._sizes(ends)))
            found.shares.append(bent.T @ (spread / (spread.sum(axis=1, keepdims=True) + 1e-300)))
        return found

    def above(self, relaxation: Relaxation, near: Floats | None = None) -> Above:
        """Planes above the outputs. Given a point, they are as low there as the lines below ReLUs allow."""
        lines = relaxation.lines
        if near is not None and self._activation == "relu":
            lines = [touching(*layer) for layer in zip(lines, self._sums(near), strict=False)]
        weights, heights, allowance, passed = self._substituted(self._units[-1], lines, relaxation.errors)
        planes = Planes(weights @ self._first_slopes.T, heights + weights @ self._first_now)
        # Another plane can mend a poor line below a ReLU, but only a narrower range mends the chord above it.
        below = _BLAME_BELOW_RELU if self._activation == "relu" else 1.0
        blame = sum(
            (np.maximum(on, -below * on).sum(axis=0) * (around.upper_offset - around.lower_offset)) @ shares
            for on, around, shares in zip(passed, lines, relaxation.shares, strict=True)
        )
        return Above(planes, allowance, np.asarray(blame))

    def _substituted(
        self, weights: Floats, lines: Sequence[Lines], errors: Sequence[Floats]
    ) -> tuple[Floats, Floats, Floats, list[Floats]]:
        """Weighted sums over the layer after these lines, bounded from above by sums over the first layer.

        Returns their weights and heights, the part of each height that is for rounding, and the weights that
        each layer's activations had on the way.
        """
        heights, allowance = np.zeros(len(weights)), np.abs(weights) @ errors[len(lines)]
        passed: list[Floats] = []
        for depth, around in reversed(list(enumerate(lines))):
            layer = self._layers[depth + 1]
            heights += weights @ layer.bias
            passed.insert(0, weights := weights @ layer.weights.T)
            rising, falling = np.maximum(weights, 0.0), np.minimum(weights, 0.0)
            heights += rising @ around.upper_offset + falling @ around.lower_offset
            weights = rising * around.upper_slope + falling * around.lower_slope
            allowance += np.abs(weights) @ errors[depth]
        return weights, heights + allowance, allowance, passed

    def _sizes(self, ends: Floats) -> Floats:
        """At least as large as all that goes into the neurons, and all that comes out."""
        return np.asarray(np.abs(ends).max(axis=0) + (self._activation == "sigmoid"))

    def _error(self, depth: int, input_sizes: Floats) -> Floats:
        weight_error, bias_error = self._errors[depth]
        return np.asarray(input_sizes @ weight_error + bias_error)
