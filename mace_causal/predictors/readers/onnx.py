"""The reader for dense ReLU networks in ONNX, with onnxruntime as their judge."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Cells, Columns, raw_column
from mace_causal.predictors.readers import onnx_units
from mace_causal.predictors.readers.kinds import Family, FileFormat, Inputs, Library
from mace_causal.predictors.readers.onnx_graph import Input, graph_inputs, trace
from mace_causal.predictors.readers.onnx_nodes import Label, Logits, Share, class_count
from mace_causal.predictors.readers.onnx_units import Unit
from mace_causal.predictors.scores import Response, Scores, classification, either, expit, regression
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.variable import Variable

_SIGMOID_ERROR = 4
"""In units of the float's epsilon, times 1 plus the probability. onnxruntime's sigmoid is a ratio of
polynomials, whose error does not shrink with the probability. In float32 it was measured at 1.5."""
_ON_THE_CPU = ["CPUExecutionProvider"]


@dataclass(frozen=True)
class Head:
    """What the graph's outputs mean. Each name is that of an output, or None if there is no such output."""

    classes: tuple[Any, ...] | None
    """None for a regressor."""
    scores: str | None
    label: str | None
    probabilities: str | None
    positions: tuple[int, ...]
    """The classes whose probabilities that output holds."""
    is_logarithm: bool


def _several_outputs() -> RecourseError:
    return RecourseError(
        "This ONNX graph's outputs are not just the scores, the probabilities or the label of one "
        "prediction. Export it with only the output that decides."
    )


def _meaning(outputs: Mapping[str, Cells]) -> tuple[Logits, Head]:
    """The last layer's units, from which every output must come."""
    by_kind = {type(tensor.flat[0]): (name, tuple(tensor.flat)) for name, tensor in outputs.items()}
    is_uniform = all(type(entry) is kind for kind, (_, entries) in by_kind.items() for entry in entries)
    if len(by_kind) != len(outputs) or not is_uniform or not by_kind or by_kind.keys() - {Unit, Share, Label}:
        raise _several_outputs()
    (scores, units), (probabilities, shares), (label, labels) = (
        by_kind.get(kind, (None, ())) for kind in (Unit, Share, Label)
    )
    sources = {entry.logits for entry in (*shares, *labels)} | ({units} if units else set())
    namings = {entry.classes for entry in (*shares, *labels) if entry.classes}
    if len(sources) > 1 or len(namings) > 1 or len(labels) > 1 or len({s.is_logarithm for s in shares}) > 1:
        raise _several_outputs()
    (logits,), positions = sources, tuple(share.position for share in shares)
    count = class_count(logits)
    # Of two classes, the second's probability says it all. The first's alone would pass for the second's.
    if shares and positions != tuple(range(count)) and (positions, count) != ((1,), 2):
        raise _several_outputs()
    classes = next(iter(namings), tuple(range(count))) if shares or labels or len(logits) > 1 else None
    return logits, Head(classes, scores, label, probabilities, positions, any(s.is_logarithm for s in shares))


def _graph(model: Any) -> Any:
    """Of a ModelProto, or of the file or the bytes from which a session was made."""
    import onnx

    if isinstance(model, onnx.ModelProto):
        if any(map(onnx.external_data_helper.uses_external_data, _tensors(model))):
            raise RecourseError("This ONNX model's weights are in another file. Load both with onnx.load.")
        return model
    if model.get_providers() != _ON_THE_CPU:
        raise RecourseError(
            "Only the CPU's rounding is known, and this InferenceSession has other providers. Make it with "
            f"providers={_ON_THE_CPU}, or pass onnx.load(path)."
        )
    # A session has no public way to its graph. If its file has changed since, the self-check finds that.
    path = model._model_path
    return load(Path(path)) if path else _graph(onnx.load_model_from_string(model._model_bytes))


def inputs(model: Any) -> Inputs:
    """The columns have names only if each is an input of its own."""
    places = graph_inputs(_graph(model).graph)
    if len(places) == 1:
        return None, places[0].width
    names = [place.name for place in places]
    if not places or any(place.width > 1 for place in places):
        raise RecourseError(
            f"This ONNX graph has the inputs {listing(names)}. Export it with one input for all the columns, "
            "or one for each. Keras exports a Normalization layer's statistics as further inputs: use a "
            "Rescaling layer in its place."
        )
    return names, len(names)


def spelling(name: str) -> str:
    """As skl2onnx names the input for a column."""
    return re.sub(r"^(?=[0-9])|[^\w+]", "_", name)


def survey(model: Any, columns: Columns, usage: ColumnUsage) -> tuple[Logits, Head]:
    return _meaning(trace(_graph(model).graph, columns, usage))


def read(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    logits, head = survey(model, columns, usage)
    form, rounding = onnx_units.network(logits), float(np.finfo(logits[0].value.dtype).eps)
    if head.classes is None:
        return regression(form, rounding=rounding)
    if head.probabilities is None:
        # The label may have been picked from probabilities that are no output, and that round to a tie.
        scores = classification(
            form, head.classes, scale=None, rounding=8 * rounding, by_score=not head.label
        )
        return replace(scores, rounding=rounding)
    if len(logits) > 2:
        return classification(form, head.classes, rounding=2 * rounding, by_score=False)
    if len(logits) == 2:  # A softmax of two scores is the sigmoid of their difference.
        form = form.combined(np.array([[-1.0], [1.0]]), np.zeros(1), np.zeros(1))
    # A step's error is a share of its result, so one that does not shrink is taken at 1 plus the probability.
    first, second = (
        logit.then(expit).then(chains.plus(1), _SIGMOID_ERROR * rounding).then(chains.plus(-1))
        for logit in (Response().then(np.negative), Response())
    )
    at_most_half = second.then(np.negative).at_least(-0.5, 1)
    shares = {"predict_proba": (first, second)}
    return Scores(form, head.classes, either(at_most_half.opposite()), shares, rounding=rounding)


@dataclass(eq=False)
class OnnxRegressor:
    """A graph that onnxruntime runs, with scikit-learn's methods."""

    saved: bytes
    places: list[Input]
    head: Head
    unfilled: list[int]
    """The columns in which nothing fills a missing value. A ReLU would quietly make 0 of the NaN."""

    @cached_property
    def session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # Its errors are raised as well.
        return onnxruntime.InferenceSession(self.saved, options, providers=_ON_THE_CPU)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    def run(self, output: str | None, table: Any) -> Cells:
        """Rows by entries. Each row runs alone, as the graph was read, so no other row sways its rounding."""
        import pandas as pd

        rows = np.asarray(table)
        if pd.isna(rows[:, self.unfilled]).any():
            raise ValueError("the ONNX graph takes no missing value there")
        blocks = np.split(rows, np.cumsum([place.width for place in self.places])[:-1], axis=1)
        feeds = {
            place.name: np.ascontiguousarray(block, place.dtype).reshape(-1, *place.shape)
            for place, block in zip(self.places, blocks, strict=True)
        }
        try:
            answers = [
                self.session.run([output], {name: feed[row] for name, feed in feeds.items()})[0]
                for row in range(len(rows))
            ]
        except Exception as error:  # onnxruntime's errors have no base class of their own.
            raise ValueError(str(error)) from error
        if answers and isinstance(answers[0], list):  # From a ZipMap.
            answers = [[shares[label] for label in self.head.classes or ()] for (shares,) in answers]
        return np.array(answers).reshape(len(rows), -1)

    def predict(self, table: Any) -> Cells:
        return self.run(self.head.scores, table)[:, 0]


class OnnxClassifier(OnnxRegressor):
    """For a graph without probabilities."""

    def predict(self, table: Any) -> Cells:
        if self.head.label:
            return self.run(self.head.label, table)[:, 0]
        return np.array([(self.head.classes or ())[at] for at in self._ranked(table).argmax(axis=1)])

    def _ranked(self, table: Any) -> Cells:
        return self.run(self.head.scores, table)


class OnnxScorer(OnnxClassifier):
    """For a graph whose only output is a score for each class."""

    def decision_function(self, table: Any) -> Cells:
        return self._ranked(table)


class OnnxProbabilities(OnnxClassifier):
    def predict_proba(self, table: Any) -> Cells:
        shares = self.run(self.head.probabilities, table).astype(np.float64)
        shares = np.exp(shares) if self.head.is_logarithm else shares
        return np.hstack([1 - shares, shares]) if self.head.positions == (1,) else shares

    def _ranked(self, table: Any) -> Cells:
        return self.predict_proba(table)


def adapt(model: Any) -> OnnxRegressor:
    proto, names = _graph(model), [str(index) for index in range(inputs(model)[1] or 0)]
    blank = [raw_column(name, Variable(name, "categorical"), np.nan) for name in names]
    logits, head = survey(proto, blank, ColumnUsage())
    kind = OnnxRegressor
    if head.classes is not None:
        kind = OnnxProbabilities if head.probabilities else OnnxClassifier if head.label else OnnxScorer
    unfilled = sorted({int(name) for unit in logits for name in unit.gaps})
    judge = kind(proto.SerializeToString(), graph_inputs(proto.graph), head, unfilled)
    if proto is not model:
        judge.session = model
    return judge


# Files.


def _tensors(model: Any) -> Iterator[Any]:
    yield from model.graph.initializer
    yield from (setting.t for node in model.graph.node for setting in node.attribute if setting.HasField("t"))


def _without_weights(path: Path) -> Any:
    import onnx

    return onnx.load(path, format="protobuf", load_external_data=False)


def weight_files(path: Path) -> list[Path]:
    """The files of external data that a model names, which must lie beside it."""
    entries = (entry for tensor in _tensors(_without_weights(path)) for entry in tensor.external_data)
    files = [path.parent / name for name in sorted({e.value for e in entries if e.key == "location"})]
    for file in files:
        if file.resolve().parent != path.parent.resolve() or not file.is_file():
            raise RecourseError(
                f"{path} keeps its weights in {file}, which is no file in the model's own folder. Put the "
                "two side by side, or save the model as one file."
            )
    return files


def load(path: Path) -> Any:
    import onnx
    import onnxruntime  # noqa: F401  Without the judge, the error should name the extra.

    model = _without_weights(path)
    weight_files(path)
    for tensor in filter(onnx.external_data_helper.uses_external_data, _tensors(model)):
        onnx.external_data_helper.load_external_data_for_tensor(tensor, str(path.parent))
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]
    if not model.graph.output or not model.opset_import:
        raise ValueError("it is cut short")
    return model


# A file begins with its first field, which is the version of the format.
_FILE = FileFormat("an ONNX model", "an ONNX exporter (.onnx)", (b"\x08",), load, companions=weight_files)
_TYPES = ("onnx.ModelProto", "onnxruntime.InferenceSession")

LIBRARY = Library(
    "onnx",
    ("onnx", "onnxruntime"),
    (Family(_TYPES, read, survey, inputs, spelling, adapt, _FILE, title=lambda model: "ONNX network"),),
)
