"""Weighted sums of terms, with a running bound on how far the library's rounding can take it from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from mace_causal.predictors.forms import ROUNDING, Layer, Network
from mace_causal.predictors.size_limits import check_size
from mace_causal.predictors.terms import Term
from mace_causal.spec.numbers import Floats

Operation: TypeAlias = tuple[Literal["add", "multiply", "divide", "at least", "at most", "cast"], float]
"""A cast is to a float of that many bits."""


@dataclass(frozen=True, eq=False)
class Affine:
    """`terms @ weights + bias`. The library is within `|terms| @ weight_error + bias_error` of that."""

    terms: tuple[Term, ...]
    weights: Floats
    weight_error: Floats
    bias: float = 0.0
    bias_error: float = 0.0

    def then(self, operation: Operation) -> "Affine":
        """After one addition, multiplication or division, which rounds both here and in the library."""
        name, number = operation
        if name == "cast":
            return self._cast(np.finfo(f"float{number:.0f}"))
        if name == "add":
            factor, weights, bias = 1.0, self.weights, self.bias + number
        elif name == "multiply":
            factor, weights, bias = abs(number), self.weights * number, self.bias * number
        else:
            factor, weights, bias = 1 / abs(number), self.weights / number, self.bias / number
        grown = factor * (1 + 2 * ROUNDING)
        return Affine(
            self.terms,
            weights,
            self.weight_error * grown + ROUNDING * np.abs(weights),
            bias,
            self.bias_error * grown + ROUNDING * abs(bias),
        )

    def _cast(self, width: "np.finfo[Any]") -> "Affine":
        share, least = float(width.eps) / 2, float(width.smallest_subnormal)
        weight_error = self.weight_error + share * (np.abs(self.weights) + self.weight_error)
        bias_error = self.bias_error + share * (abs(self.bias) + self.bias_error) + least
        return Affine(self.terms, self.weights, weight_error, self.bias, bias_error)

    def network(self) -> Network:
        bias, bias_error = np.array([self.bias]), np.array([self.bias_error])
        # Evaluating the sum rounds too.
        own = (len(self.terms) + 1) * ROUNDING
        weight_error = self.weight_error + own * np.abs(self.weights)
        layer = Layer(self.weights[:, None], bias, weight_error[:, None], bias_error + own * np.abs(bias))
        return Network(self.terms, (layer,))


def dense_layer(weights: Any, bias: Any, rounding: float) -> Layer:
    """A matrix product that the library may add up in any order."""
    weights, bias = np.array(weights, dtype=np.float64), np.array(bias, dtype=np.float64)
    share = (len(weights) + 2) * rounding
    if rounding > ROUNDING:  # Each step is off by half of that at most, and in float32 the half matters.
        share = share / 2 / (1 - min(share, 0.5))
    return Layer(weights, bias, share * np.abs(weights), share * np.abs(bias))


def compose(inputs: Sequence[Affine], layer: Layer) -> tuple[tuple[Term, ...], Layer]:
    """The layer over the terms that its inputs are made of."""
    rows: dict[Term, int] = {}
    places = [[rows.setdefault(term, len(rows)) for term in source.terms] for source in inputs]
    check_size("weights", len(rows) * len(layer.bias))
    weights, weight_error = np.zeros((2, len(rows), len(layer.bias)))
    bias, bias_error = layer.bias.copy(), layer.bias_error.copy()
    for source, place, row, row_error in zip(inputs, places, layer.weights, layer.weight_error, strict=True):
        carried = np.abs(row) + row_error
        weights[place] += np.outer(source.weights, row)
        weight_error[place] += np.outer(np.abs(source.weights), row_error)
        weight_error[place] += np.outer(source.weight_error, carried)
        bias += source.bias * row
        bias_error += abs(source.bias) * row_error + source.bias_error * carried
    return tuple(rows), Layer(weights, bias, weight_error, bias_error)
