"""The ONNX operators that move a tensor's entries about, or hand them on as they are."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.readers.onnx_nodes import (
    Label,
    Node,
    decoded,
    in_training,
    is_constant,
    shaped,
)


def _reshape(node: Node) -> Any:
    tensor, sizes = node.inputs[0], node.constant(1).tolist()
    return tensor.reshape([size or tensor.shape[axis] for axis, size in enumerate(sizes)])


def _flatten(node: Node) -> Any:
    return node.inputs[0].reshape(math.prod(node.inputs[0].shape[: node.settings.get("axis", 1)]), -1)


def _axes(node: Node) -> Any:
    axes = node.constant(1, "axes")
    return None if axes is None else tuple(np.ravel(axes).tolist())


def _slice(node: Node) -> Any:
    starts, ends = node.constant(1, "starts"), node.constant(2, "ends")
    axes, steps = node.constant(3, "axes", range(len(starts))), node.constant(4, "", [1] * len(starts))
    chosen = [slice(None)] * node.inputs[0].ndim
    for axis, *span in zip(axes, starts, ends, steps, strict=True):
        chosen[axis] = slice(*map(int, span))
    return node.inputs[0][tuple(chosen)]


def _concat(node: Node) -> Any:
    if len(set(map(is_constant, node.inputs))) > 1:
        raise node.refusal("adds a constant column")
    return np.concatenate(node.inputs, node.settings["axis"])


def _gather(node: Node, axis: int) -> Any:
    """Entries by their places. A place that is the winning class's picks that class's label."""
    if is_constant(node.inputs[1]):
        return np.take(node.inputs[0], node.inputs[1], axis)
    label, *others = node.holding(1, Label)
    if others or node.constant(0).ndim != 1:
        raise node.refusal("looks up several labels")
    classes = decoded(node.constant(0)[list(label.classes)].tolist())
    return shaped([replace(label, classes=classes)], node.inputs[1].shape)


def _extract(node: Node) -> Any:
    places = node.inputs[1].ravel()
    return np.atleast_2d(_gather(replace(node, inputs=[node.inputs[0], places]), -1))


def _dropout(node: Node) -> Any:
    if node.constant(2, default=False):
        raise in_training(node)
    return node.inputs[0]


def _constant(node: Node) -> Any:
    from onnx.numpy_helper import to_array

    ((name, value),) = node.settings.items()
    if name == "value":
        return to_array(value)
    return np.array(value, np.float32 if name.startswith("value_float") else None)


OPERATORS: dict[str, Callable[[Node], Any]] = {
    "ArrayFeatureExtractor": _extract,
    "Concat": _concat,
    "Constant": _constant,
    "Dropout": _dropout,
    "Flatten": _flatten,
    "Gather": lambda node: _gather(node, node.settings.get("axis", 0)),
    "Identity": lambda node: node.inputs[0],
    "Reshape": _reshape,
    "Shape": lambda node: np.array(
        node.inputs[0].shape[node.settings.get("start") : node.settings.get("end")]
    ),
    "Slice": _slice,
    "Squeeze": lambda node: node.inputs[0].squeeze(_axes(node)),
    "Transpose": lambda node: node.inputs[0].transpose(node.settings.get("perm")),
    "Unsqueeze": lambda node: np.expand_dims(node.inputs[0], _axes(node)),
}
