"""The ONNX operators that prepare a network's columns: casts, imputers, encoders and scalers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import WIDE, Column, Mixture, is_gap, unmixed
from mace_causal.predictors.readers import onnx_units
from mace_causal.predictors.readers.onnx_nodes import Label, Node, Share, decoded, is_constant, shaped
from mace_causal.predictors.readers.onnx_units import Unit
from mace_causal.spec.errors import RecourseError

_WRITTEN_GAPS = ("nan", "None")
"""What skl2onnx makes of a missing value among an encoder's categories."""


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


def entering(given: Column | Mixture, kind: np.dtype[Any], usage: ColumnUsage) -> Unit:
    """A column as an entry of a graph's input of this type."""
    column = unmixed(given, "An ONNX graph")
    unit = Unit(column, gaps=frozenset([column.source]))
    if kind.kind == "O":
        usage.objects.add(column.source)
        return replace(unit, value=replace(column, dtype=kind))
    if kind.kind != "f":
        return _whole(unit, kind, "The ONNX graph")
    return onnx_units.cast(replace(unit, value=column.numeric()), kind)


def _cast(node: Node) -> Any:
    from onnx.helper import tensor_dtype_to_np_dtype

    tensor, kind = node.inputs[0], np.dtype(tensor_dtype_to_np_dtype(node.settings["to"]))
    if is_constant(tensor):
        return tensor.astype(kind)
    if isinstance(label := tensor.flat[0], Label):
        classes = np.array(label.classes).astype(str if kind.kind == "O" else kind)
        return shaped([replace(label, classes=tuple(classes.tolist()))], tensor.shape)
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
    categories = decoded(node.settings.get("cats_int64s") or node.settings["cats_strings"])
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
    return shaped(encoded, (*node.inputs[0].shape, len(categories)))


def _scaler(node: Node) -> Any:
    def scaled(unit: Unit, offset: float, scale: float) -> Unit:
        # It works in float64 only on float64, and always answers in float32.
        unit = unit if unit.value.dtype == WIDE else onnx_units.cast(unit, np.dtype(np.float32))
        return onnx_units.cast(unit.then(("add", -offset)).then(("multiply", scale)), np.dtype(np.float32))

    return node.each(scaled, node.settings["offset"], node.settings["scale"])


OPERATORS: dict[str, Callable[[Node], Any]] = {
    "Cast": _cast,
    "Imputer": _imputer,
    "OneHotEncoder": _one_hot,
    "Scaler": _scaler,
}
