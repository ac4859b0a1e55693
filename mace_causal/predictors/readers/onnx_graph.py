"""Following one row through an ONNX graph, node by node.

Every tensor is a NumPy array in the shape that it has for a batch of one row. A constant holds numbers. Any
other holds a `Unit`, a `Share` or a `Label` in each place, so NumPy does the reshaping for all alike.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Cells, Column, Columns, Mixture, cells, is_gap, unmixed
from mace_causal.predictors.readers import onnx_units
from mace_causal.predictors.readers.onnx_units import Unit
from mace_causal.spec.errors import RecourseError, listing

_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_WRITTEN_GAPS = ("nan", "None")
"""What skl2onnx makes of a missing value among an encoder's categories."""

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


@dataclass(frozen=True)
class Input:
    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """For one row."""

    @property
    def width(self) -> int:
        return math.prod(self.shape)


def class_count(logits: Logits) -> int:
    return max(len(logits), 2)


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
        return _shaped([change(*entry) for entry in entries], units.shape)

    def row(self, kind: type, axis: int) -> list[Any]:
        """The entries of the first input, which must all lie along this axis."""
        entries = self.holding(0, kind)
        if self.inputs[0].shape[axis] != len(entries):
            raise self.refusal("works across rows")
        return entries


def is_constant(tensor: Cells) -> bool:
    return not any(isinstance(entry, Unit | Share | Label) for entry in tensor.flat[:1])


def _shaped(entries: Sequence[Any], shape: Sequence[int]) -> Cells:
    return cells(entries).reshape(shape)


def _decoded(labels: Any) -> tuple[Any, ...]:
    return tuple(label.decode() if isinstance(label, bytes) else label for label in labels)


# Moving entries about.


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
    classes = _decoded(node.constant(0)[list(label.classes)].tolist())
    return _shaped([replace(label, classes=classes)], node.inputs[1].shape)


def _extract(node: Node) -> Any:
    places = node.inputs[1].ravel()
    return np.atleast_2d(_gather(replace(node, inputs=[node.inputs[0], places]), -1))


def _dropout(node: Node) -> Any:
    if node.constant(2, default=False):
        raise _in_training(node)
    return node.inputs[0]


def _in_training(node: Node) -> RecourseError:
    return RecourseError(
        f"This ONNX graph's {node.kind} is in training mode. Call the model's eval method, and export it."
    )


def _constant(node: Node) -> Any:
    from onnx.numpy_helper import to_array

    ((name, value),) = node.settings.items()
    if name == "value":
        return to_array(value)
    return np.array(value, np.float32 if name.startswith("value_float") else None)


# Preparing the columns.


def _whole(unit: Unit, kind: np.dtype[Any], what: str) -> Unit:
    """As an integer or a boolean, which must leave every value as it is."""
    column = unmixed(unit.value, "A cast to integers")
    levels = np.nan_to_num(column.numeric().levels[~column.sloped])
    is_whole = column.variable.kind == "integer" and column.raw if column.sloped.any() else True
    if kind.kind == "b":
        bounds = column.variable.bounds
        fits = not column.sloped.any() or (bounds is not None and bounds[0] >= 0 and bounds[1] <= 1)
        is_whole = is_whole and fits and set(levels) <= {0, 1}
    if not is_whole or (levels % 1 > 0).any():
        raise RecourseError(
            f"{what} takes {column.source!r} as {kind}, but the feature has other values. Declare it with "
            f"""{"the categories false and true" if kind.kind == "b" else 'kind="integer"'}."""
        )
    return replace(unit, value=replace(column, dtype=kind))


def _entering(given: Column | Mixture, place: Input, usage: ColumnUsage) -> Unit:
    column = unmixed(given, "An ONNX graph")
    unit = Unit(column, gaps=frozenset([column.source]))
    if place.dtype.kind == "O":
        usage.objects.add(column.source)
        return replace(unit, value=replace(column, dtype=place.dtype))
    if place.dtype.kind != "f":
        return _whole(unit, place.dtype, "The ONNX graph")
    return onnx_units.cast(replace(unit, value=column.numeric()), place.dtype)


def _cast(node: Node) -> Any:
    from onnx.helper import tensor_dtype_to_np_dtype

    tensor, kind = node.inputs[0], np.dtype(tensor_dtype_to_np_dtype(node.settings["to"]))
    if is_constant(tensor):
        return tensor.astype(kind)
    if isinstance(label := tensor.flat[0], Label):
        classes = np.array(label.classes).astype(str if kind.kind == "O" else kind)
        return _shaped([replace(label, classes=tuple(classes.tolist()))], tensor.shape)
    if kind.name in ("int32", "int64") and isinstance(tensor.flat[0], Unit):
        return node.each(lambda unit: _whole(unit, kind, "A Cast in the ONNX graph"))
    if kind.name not in ("float32", "float64"):
        raise node.refusal(f"turns numbers into {kind}")
    if isinstance(share := tensor.flat[0], Share):
        if kind.itemsize < share.logits[0].value.dtype.itemsize:
            raise node.refusal("narrows its probabilities")
        return tensor
    return node.each(lambda unit: onnx_units.cast(unit, kind))


def _imputer(node: Node) -> Any:
    marker = node.settings.get("replaced_value_float", 0.0)
    if "imputed_value_floats" not in node.settings or marker == marker:
        raise node.refusal("fills in something other than NaN")

    def filled(unit: Unit, fill: float) -> Unit:
        column = unmixed(unit.value, "An Imputer")
        levels = np.where(column.where(is_gap), fill, column.levels)
        return replace(unit, value=replace(column, levels=levels), gaps=frozenset())

    return node.each(filled, node.settings["imputed_value_floats"])


def _one_hot(node: Node) -> Any:
    categories = _decoded(node.settings.get("cats_int64s") or node.settings["cats_strings"])
    known, usage, encoded = [label for label in categories if label not in _WRITTEN_GAPS], node.usage, []
    for unit in node.holding(0, Unit):
        if unit.value.dtype.kind == "f":  # onnxruntime cuts off the fraction.
            unit = _whole(unit, np.dtype(np.int64), "A OneHotEncoder in the ONNX graph")
        column = unmixed(unit.value, "A OneHotEncoder").single_out(categories)
        usage.learn(column, known)
        usage.check_spelling(column, known, "OneHotEncoder")
        usage.encoded.add(column.source)
        if not node.settings.get("zeros", 1):
            usage.require(column, column.where(categories.__contains__), "OneHotEncoder")
        for label in categories:
            dummy = column.holding(column.where({label}.__contains__).astype(np.float64))
            encoded.append(replace(unit, value=replace(dummy, dtype=np.dtype(np.float32))))
    return _shaped(encoded, (*node.inputs[0].shape, len(categories)))


def _scaler(node: Node) -> Any:
    def scaled(unit: Unit, offset: float, scale: float) -> Unit:
        # It works in float64 only on float64, and always answers in float32.
        unit = unit if unit.value.dtype == WIDE else onnx_units.cast(unit, np.dtype(np.float32))
        return onnx_units.cast(unit.then(("add", -offset)).then(("multiply", scale)), np.dtype(np.float32))

    return node.each(scaled, node.settings["offset"], node.settings["scale"])


# The layers.


def _in_floats(node: Node, at: int = 0) -> None:
    if any(unit.value.dtype.kind != "f" for unit in node.holding(at, Unit)):
        raise node.refusal("does arithmetic in integers")


def _arithmetic(node: Node) -> Any:
    at = 1 if is_constant(node.inputs[0]) else 0
    numbers, tensor = node.constant(1 - at), node.inputs[at]
    if node.kind == "Sub" and at == 1 and isinstance(share := tensor.flat[0], Share) and tensor.size == 1:
        is_complement = numbers.size == 1 and numbers.item() == 1 and not share.is_logarithm
        if is_complement and share.position == 1 and len(share.logits) == 1:
            return _shaped([replace(share, position=0)], np.broadcast(tensor, numbers).shape)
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
    result = _shaped(units, (*tensor.shape[:-1], *weights.shape[1:]))
    if (bias := node.constant(2)) is None:
        return result
    return replace(node, inputs=[result]).each(
        onnx_units.plus, bias * bias.dtype.type(settings.get("beta", 1))
    )


def _batch_normalisation(node: Node) -> Any:
    if node.settings.get("training_mode"):
        raise _in_training(node)
    units = node.row(Unit, 1)
    scale, shift, mean, variance = (node.constant(at).astype(np.float64) for at in range(1, 5))
    factor = scale / np.sqrt(variance + node.settings.get("epsilon", float(np.float32(1e-5))))
    return _shaped(list(map(onnx_units.normalised, units, mean, factor, shift)), node.inputs[0].shape)


def _relu(node: Node) -> Any:
    return _shaped(onnx_units.relu(node.holding(0, Unit)), node.inputs[0].shape)


# From scores to probabilities and labels.


def _sigmoid(node: Node) -> Any:
    if len(logits := tuple(node.holding(0, Unit))) > 1:
        raise node.refusal("has a hidden layer, or several outputs,")
    return _shaped([Share(logits, 1)], node.inputs[0].shape)


def _softmax(node: Node) -> Any:
    if len(logits := tuple(node.row(Unit, node.settings.get("axis", -1)))) < 2:
        raise node.refusal("has only one class")
    shares = [Share(logits, position, node.kind == "LogSoftmax") for position in range(len(logits))]
    return _shaped(shares, node.inputs[0].shape)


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
    return _shaped([Label(logits, tuple(range(tensor.size)))], shape)


def _zip_map(node: Node) -> Any:
    classes = _decoded(node.settings.get("classlabels_int64s") or node.settings["classlabels_strings"])
    return _shaped([replace(share, classes=classes) for share in _all_shares(node, -1)], (1, -1))


_OPERATORS: dict[str, Callable[[Node], Any]] = {
    "Add": _arithmetic,
    "ArgMax": _argmax,
    "ArrayFeatureExtractor": _extract,
    "BatchNormalization": _batch_normalisation,
    "Cast": _cast,
    "Concat": _concat,
    "Constant": _constant,
    "Div": _arithmetic,
    "Dropout": _dropout,
    "Flatten": _flatten,
    "Gather": lambda node: _gather(node, node.settings.get("axis", 0)),
    "Gemm": _product,
    "Identity": lambda node: node.inputs[0],
    "Imputer": _imputer,
    "LogSoftmax": _softmax,
    "MatMul": _product,
    "Mul": _arithmetic,
    "OneHotEncoder": _one_hot,
    "Relu": _relu,
    "Reshape": _reshape,
    "Scaler": _scaler,
    "Shape": lambda node: np.array(
        node.inputs[0].shape[node.settings.get("start") : node.settings.get("end")]
    ),
    "Sigmoid": _sigmoid,
    "Slice": _slice,
    "Softmax": _softmax,
    "Squeeze": lambda node: node.inputs[0].squeeze(_axes(node)),
    "Sub": _arithmetic,
    "Transpose": lambda node: node.inputs[0].transpose(node.settings.get("perm")),
    "Unsqueeze": lambda node: np.expand_dims(node.inputs[0], _axes(node)),
    "ZipMap": _zip_map,
}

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
        units = [_entering(next(pending), place, usage) for _ in range(place.width)]
        tensors[place.name] = _shaped(units, place.shape)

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
            raise _in_training(node)
        tensors[given.output[0]] = _result(node, given.domain)
    names = [output.name for output in graph.output]
    return dict(zip(names, known(names), strict=True))
