"""The ONNX operators of a dense network: its layers, and the way from its scores to a label."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.readers import onnx_units
from mace_causal.predictors.readers.onnx_nodes import (
    Label,
    Node,
    Share,
    class_count,
    decoded,
    in_training,
    is_constant,
    shaped,
)
from mace_causal.predictors.readers.onnx_units import Unit
from mace_causal.spec.errors import RecourseError


def _in_floats(node: Node, at: int = 0) -> None:
    if any(unit.value.dtype.kind != "f" for unit in node.holding(at, Unit)):
        raise node.refusal("does arithmetic in integers")


def _arithmetic(node: Node) -> Any:
    at = 1 if is_constant(node.inputs[0]) else 0
    numbers, tensor = node.constant(1 - at), node.inputs[at]
    if node.kind == "Sub" and at == 1 and isinstance(share := tensor.flat[0], Share) and tensor.size == 1:
        is_complement = numbers.size == 1 and numbers.item() == 1 and not share.is_logarithm
        if is_complement and share.position == 1 and len(share.logits) == 1:
            return shaped([replace(share, position=0)], np.broadcast(tensor, numbers).shape)
    _in_floats(node, at)
    if not np.isfinite(numbers).all() or (node.kind == "Div" and not numbers.all()):
        raise RecourseError(
            f"A {node.kind} node of this ONNX graph divides by 0, or holds a number that is not finite. If a "
            "column never varies, scale it by 1."
        )
    if node.kind == "Add" or (node.kind == "Sub" and at == 0):
        return node.each(onnx_units.plus, numbers if node.kind == "Add" else -numbers, at=at)
    if node.kind == "Sub":
        return node.each(lambda unit, x: onnx_units.plus(unit.then(("multiply", -1.0)), x), numbers, at=1)
    if node.kind == "Div" and at == 1:
        raise node.refusal("divides by a computed tensor")

    def scaled(unit: Unit, x: float) -> Unit:
        name: Any = "multiply" if node.kind == "Mul" else "divide"
        return onnx_units.scaled(unit, (name, x), may_move=numbers.size == 1)

    return node.each(scaled, numbers, at=at)


def _product(node: Node) -> Any:
    """MatMul or Gemm."""
    _in_floats(node)
    settings, weights = node.settings, node.constant(1).astype(np.float64)
    tensor = node.inputs[0].T if settings.get("transA") else node.inputs[0]
    if weights.ndim > 2 or tensor.shape[-1] != tensor.size or not np.isfinite(weights).all():
        raise node.refusal("has weights that are no finite matrix, or several rows for each person,")
    weights = weights.T if settings.get("transB") else weights
    units = onnx_units.product(list(tensor.flat), weights.reshape(len(weights), -1))
    if (alpha := settings.get("alpha", 1.0)) != 1:
        units = [onnx_units.scaled(unit, ("multiply", alpha), may_move=True) for unit in units]
    result = shaped(units, (*tensor.shape[:-1], *weights.shape[1:]))
    if (bias := node.constant(2)) is None:
        return result
    return replace(node, inputs=[result]).each(
        onnx_units.plus, bias * bias.dtype.type(settings.get("beta", 1))
    )


def _batch_normalisation(node: Node) -> Any:
    if node.settings.get("training_mode"):
        raise in_training(node)
    units = node.row(Unit, 1)
    scale, shift, mean, variance = (node.constant(at).astype(np.float64) for at in range(1, 5))
    factor = scale / np.sqrt(variance + node.settings.get("epsilon", float(np.float32(1e-5))))
    return shaped(list(map(onnx_units.normalised, units, mean, factor, shift)), node.inputs[0].shape)


def _relu(node: Node) -> Any:
    return shaped(onnx_units.relu(node.holding(0, Unit)), node.inputs[0].shape)


# From scores to probabilities and labels.


def _sigmoid(node: Node) -> Any:
    if len(logits := tuple(node.holding(0, Unit))) > 1:
        raise node.refusal("has a hidden layer, or several outputs,")
    return shaped([Share(logits, 1)], node.inputs[0].shape)


def _softmax(node: Node) -> Any:
    if len(logits := tuple(node.row(Unit, node.settings.get("axis", -1)))) < 2:
        raise node.refusal("has only one class")
    shares = [Share(logits, position, node.kind == "LogSoftmax") for position in range(len(logits))]
    return shaped(shares, node.inputs[0].shape)


def _all_shares(node: Node, axis: int) -> list[Share]:
    shares: list[Share] = node.row(Share, axis)
    if shares != [replace(shares[0], position=at) for at in range(class_count(shares[0].logits))]:
        raise node.refusal("leaves out or reorders classes")
    return shares


def _argmax(node: Node) -> Any:
    tensor, axis = node.inputs[0], node.settings.get("axis", 0)
    is_bare = isinstance(tensor.flat[0], Unit)
    logits = tuple(node.row(Unit, axis)) if is_bare else _all_shares(node, axis)[0].logits
    if node.settings.get("select_last_index") or tensor.size < 2:
        raise node.refusal("gives a tie to the last class, or has only one,")
    shape = [1] * (tensor.ndim - (not node.settings.get("keepdims", 1)))
    return shaped([Label(logits, tuple(range(tensor.size)))], shape)


def _zip_map(node: Node) -> Any:
    classes = decoded(node.settings.get("classlabels_int64s") or node.settings["classlabels_strings"])
    return shaped([replace(share, classes=classes) for share in _all_shares(node, -1)], (1, -1))


OPERATORS: dict[str, Callable[[Node], Any]] = {
    "Add": _arithmetic,
    "ArgMax": _argmax,
    "BatchNormalization": _batch_normalisation,
    "Div": _arithmetic,
    "Gemm": _product,
    "LogSoftmax": _softmax,
    "MatMul": _product,
    "Mul": _arithmetic,
    "Relu": _relu,
    "Sigmoid": _sigmoid,
    "Softmax": _softmax,
    "Sub": _arithmetic,
    "ZipMap": _zip_map,
}
