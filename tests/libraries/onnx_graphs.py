"""ONNX graphs in the shapes that PyTorch's and Keras's exporters write, with random weights."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

MEAN, SPREAD = [3.0, 1.05], [2.0, 0.7]
"""Of the zoo's years and income."""


class Graph:
    """A chain of nodes, each of which takes the output of the one before."""

    def __init__(self, shape=(None, 2), dtype=np.float32, seed=0):
        self.shape, self.dtype, self.rng = shape, np.dtype(dtype), np.random.default_rng(seed)
        self.nodes, self.weights, self.last, self.width = [], [], "x", shape[-1]

    def constant(self, values, dtype=None):
        name = f"c{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.array(values, dtype or self.dtype), name))
        return name

    def then(self, kind, *others, **settings):
        """Each of the other inputs is a tensor's name, or numbers."""
        inputs = [self.last, *(other if isinstance(other, str) else self.constant(other) for other in others)]
        self.last = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [self.last], **settings))
        return self

    def standardised(self):
        return self.then("Sub", MEAN).then("Div", SPREAD)

    def _draw(self, width):
        weights = self.rng.normal(size=(self.width, width)) / np.sqrt(self.width)
        self.width = width
        return weights, self.rng.normal(size=width) / 4

    def gemm(self, width, **settings):
        weights, bias = self._draw(width)
        return self.then("Gemm", weights.T, bias, transB=1, **settings)

    def matmul(self, width):
        weights, bias = self._draw(width)
        return self.then("MatMul", weights).then("Add", bias)

    def normalised(self, **settings):
        scale, variance = self.rng.uniform(0.5, 2, (2, self.width))
        return self.then(
            "BatchNormalization", scale, *self.rng.normal(size=(2, self.width)), variance, **settings
        )

    def relu(self):
        return self.then("Relu")

    def model(self, *outputs):
        kind = helper.np_dtype_to_tensor_dtype(self.dtype)
        given = [helper.make_tensor_value_info("x", kind, self.shape)]
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs or [self.last]]
        graph = helper.make_graph(self.nodes, "network", given, outputs, self.weights)
        versions = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 3)]
        return helper.make_model(graph, opset_imports=versions, ir_version=9)


def body(**options):
    return Graph(**options).standardised().gemm(5).relu()


def session(model, optimised=True):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if hasattr(model, "graph") else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run(model, rows, optimised=True):
    """The first output, from all the rows at once if the graph takes that."""
    given, running = model.graph.input[0].type.tensor_type, session(model, optimised)
    rows = np.asarray(rows, helper.tensor_dtype_to_np_dtype(given.elem_type))
    batches = rows[:, None] if given.shape.dim[0].dim_value else [rows]
    answers = [running.run(None, {"x": batch})[0] for batch in batches]
    return np.concatenate(answers).reshape(len(rows), -1).astype(np.float64)
