"""Following one row through an ONNX graph, node by node."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Columns
from mace_causal.predictors.readers import onnx_layers, onnx_preprocessing, onnx_reshaping
from mace_causal.predictors.readers.onnx_nodes import (
    Node,
    in_training,
    is_constant,
    shaped,
)
from mace_causal.spec.errors import RecourseError, listing

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_OPERATORS = onnx_reshaping.OPERATORS | onnx_preprocessing.OPERATORS | onnx_layers.OPERATORS
_ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": lambda a, b: (a / b).astype(a.dtype),
    "Sqrt": np.sqrt,
    "Reciprocal": np.reciprocal,
    "Neg": np.negative,
    "Max": lambda *tensors: np.maximum.reduce(np.broadcast_arrays(*tensors)),
}
"""Each is rounded correctly, so NumPy gets the very numbers that onnxruntime does."""


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """For one row."""

    @property
    def width(self) -> int:
        return math.prod(self.shape)


def graph_inputs(graph: Any) -> list[Input]:
    from onnx.helper import tensor_dtype_to_np_dtype

    weights, found = {tensor.name for tensor in graph.initializer}, []
    for given in (given for given in graph.input if given.name not in weights):
        tensor = given.type.tensor_type
        sizes = [size.dim_value for size in tensor.shape.dim]
        if not sizes or 0 in sizes[1:] or (len(sizes) > 1 and sizes[0] > 1):
            raise RecourseError(
                f"The ONNX input {given.name!r} must have a known number of columns, and a batch size that "
                "is free or 1. Export the model again, with one row as its example."
            )
        kind = np.dtype(tensor_dtype_to_np_dtype(tensor.elem_type))
        if kind.name not in ("float32", "float64", "int32", "int64", "bool", "object"):
            raise RecourseError(f"The ONNX input {given.name!r} is {kind}. Export the model in float32.")
        found.append(Input(given.name, kind, (sizes[0] or 1, *sizes[1:])))
    return found


def _result(node: Node, domain: str) -> Cells:
    if domain in _DOMAINS and node.kind in _ON_CONSTANTS and all(map(is_constant, node.inputs)):
        return np.asarray(_ON_CONSTANTS[node.kind](*node.inputs))
    if domain in _DOMAINS and node.kind in _OPERATORS:
        return np.asarray(_OPERATORS[node.kind](node))
    raise RecourseError(
        f"This ONNX graph has a {node.kind} node, which cannot be read. Only dense networks with ReLU "
        "between their layers can. Give a model of any other kind in its own library's format."
    )


def trace(graph: Any, columns: Columns, usage: ColumnUsage) -> dict[str, Cells]:
    """The graph's outputs by name, for a row of these columns."""
    from onnx.helper import get_attribute_value
    from onnx.numpy_helper import to_array

    tensors, pending = {tensor.name: to_array(tensor) for tensor in graph.initializer}, iter(columns)
    for place in graph_inputs(graph):
        units = [onnx_preprocessing.entering(next(pending), place.dtype, usage) for _ in range(place.width)]
        tensors[place.name] = shaped(units, place.shape)

    def known(names: Sequence[str]) -> list[Any]:
        if absent := [name for name in names if name and name not in tensors]:
            raise RecourseError(
                f"This ONNX graph uses {listing(absent)}, which is no node's first output. Call the model's "
                "eval method, and export it again."
            )
        return [tensors.get(name) for name in names]

    for given in graph.node:
        settings = {setting.name: get_attribute_value(setting) for setting in given.attribute}
        node = Node(given.op_type, known(given.input), settings, usage)
        if node.kind == "BatchNormalization" and len(given.output) > 1:  # How older versions say so.
            raise in_training(node)
        tensors[given.output[0]] = _result(node, given.domain)
    names = [output.name for output in graph.output]
    return dict(zip(names, known(names), strict=True))
