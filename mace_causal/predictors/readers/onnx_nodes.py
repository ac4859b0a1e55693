"""A node of an ONNX graph, and the tensors that it takes and gives.

Every tensor is a NumPy array in the shape that it has for a batch of one row. A constant holds numbers. Any
other holds a `Unit`, a `Share` or a `Label` in each place, so NumPy does the reshaping for all alike.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, cells
from mace_causal.predictors.readers.onnx_units import Unit
from mace_causal.spec.errors import RecourseError

Logits: TypeAlias = tuple[Unit, ...]
"""One for each class, or just one for the second of two."""


@dataclass(frozen=True)
class Share:
    """The probability of the class at this position."""

    logits: Logits
    position: int
    is_logarithm: bool = False
    classes: tuple[Any, ...] | None = None


@dataclass(frozen=True)
class Label:
    """The class with the highest score."""

    logits: Logits
    classes: tuple[Any, ...]


def class_count(logits: Logits) -> int:
    return max(len(logits), 2)


@dataclass(frozen=True)
class Node:
    kind: str
    inputs: list[Any]
    """With None for one that is left out."""
    settings: dict[str, Any]
    usage: ColumnUsage

    def refusal(self, use: str) -> RecourseError:
        return RecourseError(
            f"This ONNX graph {use} in a {self.kind} node, which cannot be read. Use dense layers with ReLU "
            "between them, each feeding only the next, and at most a Sigmoid or a Softmax at the end."
        )

    def holding(self, at: int, kind: type) -> list[Any]:
        """The entries of an input, which must all be of this kind."""
        entries = list(self.inputs[at].flat)
        if not entries or not all(isinstance(entry, kind) for entry in entries):
            is_late = any(isinstance(entry, Share | Label) for entry in entries)
            raise self.refusal("goes on after a Sigmoid or a Softmax" if is_late else "has an unusual input")
        return entries

    def constant(self, at: int, setting: str = "", default: Any = None) -> Any:
        """An input that no row can change. Older versions of ONNX hold some of them as settings."""
        if at >= len(self.inputs) or self.inputs[at] is None:
            return self.settings.get(setting, default)
        if not is_constant(self.inputs[at]):
            raise self.refusal("combines two computed tensors")
        return self.inputs[at]

    def each(self, change: Callable[..., Any], *constants: Any, at: int = 0) -> Cells:
        """Every unit of an input after a change, which also gets the matching entry of each constant."""
        self.holding(at, Unit)
        units, *others = np.broadcast_arrays(self.inputs[at], *constants)
        entries = zip(units.flat, *(other.ravel().tolist() for other in others), strict=True)
        return shaped([change(*entry) for entry in entries], units.shape)

    def row(self, kind: type, axis: int) -> list[Any]:
        """The entries of the first input, which must all lie along this axis."""
        entries = self.holding(0, kind)
        if self.inputs[0].shape[axis] != len(entries):
            raise self.refusal("works across rows")
        return entries


def is_constant(tensor: Cells) -> bool:
    return not any(isinstance(entry, Unit | Share | Label) for entry in tensor.flat[:1])


def shaped(entries: Sequence[Any], shape: Sequence[int]) -> Cells:
    return cells(entries).reshape(shape)


def decoded(labels: Any) -> tuple[Any, ...]:
    return tuple(label.decode() if isinstance(label, bytes) else label for label in labels)


def in_training(node: Node) -> RecourseError:
    return RecourseError(
        f"This ONNX graph's {node.kind} is in training mode. Call the model's eval method, and export it."
    )
