"""The numbers in an ONNX network's tensors, as functions of the raw variables, with onnxruntime's rounding.

onnxruntime rewrites a graph before it runs it. It makes a bias part of the product before it, folds a batch
normalisation into that product's weights, and moves a single factor into the product next to it. Its kernels
add up in any order. The bounds here hold with and without each of those.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mace_causal.predictors.affine import Affine, Operation, compose, dense_layer
from mace_causal.predictors.columns import WIDE, Column, Mixture, is_narrow
from mace_causal.predictors.forms import Layer, Network
from mace_causal.predictors.size_limits import check_size
from mace_causal.predictors.terms import Term, Value
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats

_TO_MOVE_A_FACTOR = 2
"""Roundings: one for its reciprocal, and one for its product with another factor."""
_TO_NORMALISE = 8
"""Roundings in the factor and the shift that a batch normalisation works out from its four numbers."""
_UNDERFLOW = 2.0**-126
_CAST: Operation = ("cast", 32)


@dataclass(frozen=True, eq=False)
class Unit:
    """One number of a tensor."""

    value: Column | Mixture
    """Over the raw variables or, if there is a hidden layer below, over its outputs."""
    below: Network | None = None
    """The layers up to the last ReLU."""
    summands: int = 0
    """How many the last product added up. A constant that comes later may be rounded along with each."""
    owed: int = 0
    """Roundings that the next product gains if it takes over this unit's factors."""
    gaps: frozenset[str] = frozenset()
    """The raw columns from which a missing value reaches it."""

    @property
    def step(self) -> float:
        """The most that one rounding changes it by, as a share of its size. In float64, ours is added."""
        kind = self.value.dtype
        return float(np.finfo(kind).eps) / 2 if is_narrow(kind) else float(np.finfo(WIDE).eps)

    def then(self, operation: Operation) -> "Unit":
        return replace(self, value=self.value.then(operation))

    def loosened(self, share: float = 0.0, amount: float = 0.0) -> "Unit":
        """With a further error: this share of each of its summands, and this amount."""
        line = self.value.affine()
        weight_error = line.weight_error + share * (np.abs(line.weights) + line.weight_error)
        bias_error = line.bias_error + share * (abs(line.bias) + line.bias_error) + amount
        line = replace(line, weight_error=weight_error, bias_error=bias_error)
        return replace(self, value=Mixture(line, dtype=self.value.dtype))


def _error_of(roundings: int, unit: Unit) -> float:
    share = roundings * unit.step
    return share / (1 - min(share, 0.5))


def cast(unit: Unit, kind: np.dtype[Any]) -> Unit:
    value = unit.value
    is_cast = value.dtype == kind or (isinstance(value, Column) and value.operations[-1:] == (_CAST,))
    if is_narrow(kind) and not is_cast:
        value = replace(value, dtype=WIDE).then(_CAST)
        if isinstance(value, Column) and isinstance(unit.value, Column):  # Codes are still the user's own.
            value = replace(value, raw=unit.value.raw)
    return replace(unit, value=replace(value, dtype=kind))


def plus(unit: Unit, shift: float) -> Unit:
    unit = unit.then(("add", shift))
    return unit.loosened(amount=_error_of(unit.summands, unit) * abs(shift)) if unit.summands else unit


def scaled(unit: Unit, operation: Operation, *, may_move: bool) -> Unit:
    """After a multiplication or a division. Only a factor that a whole tensor shares may move."""
    unit = unit.then(operation)
    if not may_move:
        return unit
    unit = replace(unit, owed=unit.owed + _TO_MOVE_A_FACTOR)
    return unit.loosened(_error_of(_TO_MOVE_A_FACTOR, unit)) if unit.summands else unit


def normalised(unit: Unit, mean: float, factor: float, shift: float) -> Unit:
    """`(unit - mean) * factor + shift`, which onnxruntime multiplies out."""
    line = unit.value.affine().then(("multiply", factor))
    size = abs(mean * factor) + abs(shift)
    unit = replace(unit, value=Mixture(line, dtype=unit.value.dtype)).loosened(_error_of(_TO_NORMALISE, unit))
    line = unit.value.affine().then(("add", shift - mean * factor))
    unit = replace(unit, value=Mixture(line, dtype=unit.value.dtype))
    return unit.loosened(amount=_error_of(_TO_NORMALISE + unit.summands, unit) * size)


def _shared_below(units: Sequence[Unit]) -> Network | None:
    if any(unit.below is not units[0].below for unit in units):
        raise RecourseError(
            "This ONNX graph joins the outputs of different layers, which cannot be read. Use a network in "
            "which each layer feeds only the next."
        )
    return units[0].below


def _gaps(units: Sequence[Unit]) -> frozenset[str]:
    return frozenset().union(*(unit.gaps for unit in units))


def product(units: Sequence[Unit], weights: Floats) -> list[Unit]:
    """`units @ weights`."""
    check_size("weights", weights.size)
    below, gaps, kind = _shared_below(units), _gaps(units), units[0].value.dtype
    summands = len(units) + 1
    share = _error_of(summands + max(unit.owed for unit in units), units[0])
    layer = dense_layer(weights, np.zeros(weights.shape[1]), 0.0)
    layer = replace(layer, weight_error=share * np.abs(layer.weights))
    terms, layer = compose([unit.value.affine() for unit in units], layer)
    bias_errors = layer.bias_error + summands * _UNDERFLOW
    lines = zip(layer.weights.T, layer.weight_error.T, layer.bias, bias_errors, strict=True)
    return [Unit(Mixture(Affine(terms, *line), dtype=kind), below, summands, gaps=gaps) for line in lines]


def network(units: Sequence[Unit]) -> Network:
    """The network whose outputs are these units."""
    below, lines = _shared_below(units), [unit.value.affine() for unit in units]
    given = _outputs(below) if below else (term for line in lines for term in line.terms)
    rows = {term: row for row, term in enumerate(dict.fromkeys(given))}
    weights, weight_error = np.zeros((2, len(rows), len(lines)))
    for at, line in enumerate(lines):
        places = [rows[term] for term in line.terms]
        np.add.at(weights[:, at], places, line.weights)
        np.add.at(weight_error[:, at], places, line.weight_error)
    bias, bias_error = np.array([(line.bias, line.bias_error) for line in lines]).T
    # Evaluating the form rounds too.
    own = (len(rows) + 1) * float(np.finfo(WIDE).eps)
    layer = Layer(weights, bias, weight_error + own * np.abs(weights), bias_error + own * np.abs(bias))
    return Network(below.terms, (*below.layers, layer), "relu") if below else Network(tuple(rows), (layer,))


def _outputs(hidden: Network) -> list[Term]:
    """Stand-ins for a hidden layer's outputs, over which the next layer is a sum."""
    return [Value(str(index)) for index in range(hidden.output_count)]


def relu(units: Sequence[Unit]) -> list[Unit]:
    hidden, gaps, kind = network(units), _gaps(units), units[0].value.dtype
    lines = (Affine((term,), np.ones(1), np.zeros(1)) for term in _outputs(hidden))
    return [Unit(Mixture(line, dtype=kind), hidden, gaps=gaps) for line in lines]
