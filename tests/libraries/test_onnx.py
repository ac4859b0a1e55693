"""ONNX networks, against onnxruntime."""

import pickle
import sys

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import helper
from scipy.special import expit
from skl2onnx import to_onnx
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler

import mace_causal as mc
from mace_causal.files.models import load_model, saved_digest
from mace_causal.predictors.reading import read_regressor
from mace_causal.problem import compiled_of
from mace_causal.spec.variable import Variable
from tests.libraries.onnx_graphs import MEAN, SPREAD, Graph, body, run, session
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = zoo.table()[zoo.NUMBERS].dropna()
DOMAINS = {name: ZOO_DOMAINS[name] for name in NUMBERS}
ROW = {"years": 1, "income": 0.3}


def like_torchscript():
    """With `x.view(x.size(0), -1)`, for which the older exporter works out a shape."""
    graph = Graph()
    graph.then("Shape").then("Gather", graph.constant(0, np.int64))
    graph.then("Unsqueeze", graph.constant([0], np.int64))
    graph.nodes.append(helper.make_node("Constant", [], ["rest"], value_ints=[-1]))
    shape, graph.last = graph.then("Concat", "rest", axis=0).last, "x"
    graph.then("Reshape", shape).standardised().then("Flatten").gemm(5).normalised().relu().then("Dropout")
    return graph.gemm(1).then("Sigmoid").then("Squeeze", graph.constant([-1], np.int64))


def like_keras():
    graph = Graph(seed=1)
    graph.last = graph.constant(np.square([SPREAD]))
    spread, graph.last = graph.then("Sqrt").then("Max", 1e-7).last, "x"
    graph.then("Sub", [MEAN]).then("Div", spread).matmul(5).then("Mul", [0.5, 2, 1, -1, 3]).then("Add", 0.1)
    return graph.relu().then("Identity").matmul(3).relu().matmul(1).then("Sigmoid")


def second_of_a_softmax():
    graph = body().gemm(2).then("Softmax", axis=1)
    return graph.then("Gather", graph.constant(1, np.int64), axis=1)


def of_two(p):
    return np.hstack([1 - p, p])


CLASSIFIERS = {
    "torchscript": (like_torchscript, of_two),
    "keras": (like_keras, of_two),
    "batch of 1": (lambda: body(shape=(1, 2)).normalised().gemm(2).then("LogSoftmax", axis=1), np.exp),
    "softmax of three": (lambda: body().gemm(3).then("Softmax"), np.asarray),
    "second of a softmax": (second_of_a_softmax, of_two),
    "float64": (lambda: body(dtype=np.float64).gemm(1).then("Sigmoid"), of_two),
}
"""Each with the way from its output to every class's probability."""


def setup_of(model, target, accepts):
    return Setup(model, NUMBERS, target, DOMAINS, lambda frame: accepts(run(model, frame)))


def between(values):
    """A level that splits the values, and is near none."""
    distinct = np.unique(values.round(4))
    return float(distinct[len(distinct) // 2 :][:2].mean())


def likely(name):
    build, shares = CLASSIFIERS[name]
    model = build().model()
    level = between(shares(run(model, NUMBERS))[:, 1])
    return setup_of(model, mc.Target(1, level), lambda output: shares(output)[:, 1] >= level)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_probability_is_reached_at_the_cost_of_brute_force(name):
    setup = likely(name)
    check_thresholds(setup)
    check_costs(setup, rows=2)


def test_certificates_and_ranges_hold():
    check_assurances(likely("keras"))


@pytest.mark.parametrize(
    ("count", "last"), [(1, "Sigmoid"), (2, "Softmax"), (2, "Identity"), (3, "Identity")]
)
def test_the_class_is_the_one_with_the_highest_output(count, last):
    model = body(seed=2).gemm(count).then(last).model()

    def winner(output):
        return (of_two(output) if count == 1 else output).argmax(axis=1)

    label = int(np.bincount(winner(run(model, NUMBERS))).argmax())
    setup = setup_of(model, mc.Target(label), lambda output: winner(output) == label)
    check_thresholds(setup)
    check_costs(setup, rows=2)


def test_a_single_bare_output_is_a_value():
    model = body().gemm(1).model()
    with pytest.raises(mc.RecourseError, match="interval"):
        mc.Problem(model, data=NUMBERS)
    level = between(run(model, NUMBERS))
    check_costs(setup_of(model, mc.Target(low=level), lambda output: output[:, 0] >= level), rows=2)


def test_bare_scores_have_no_probabilities_until_a_softmax_is_added():
    with pytest.raises(mc.RecourseError, match="class only"):
        mc.Problem(body().gemm(2).model(), data=NUMBERS, target=mc.Target(1, 0.6))
    mc.Problem(body().gemm(2).then("Softmax").model(), data=NUMBERS, target=mc.Target(1, 0.6))


@pytest.mark.parametrize(
    "build",
    [
        lambda: Graph((None, 2)).then("Mul", 1 / 3).matmul(1).then("Div", 7.0),
        lambda: (
            Graph((None, 2)).then("Sub", [1000.1, 999.7]).then("Div", SPREAD).gemm(1, alpha=0.3, beta=1.7)
        ),
        lambda: Graph((None, 2)).normalised().gemm(1),
        lambda: (
            Graph((None, 2)).then("MatMul", [[1.1], [-0.9]]).then("BatchNormalization", [3], [1], [200], [7])
        ),
        lambda: Graph((None, 300)).then("Sub", 1000.0).matmul(1).then("Add", 1e4),
        lambda: Graph((None, 40)).then("Sub", 1000.0).matmul(64).normalised().relu().normalised().matmul(1),
    ],
)
def test_the_error_bound_holds_whether_or_not_nodes_are_fused(build):
    graph = build()
    model, names = graph.model(), [f"x{index}" for index in range(graph.shape[1])]
    form = read_regressor(model, names, {name: Variable(name, "real") for name in names}, None)
    rows = 1000 + np.random.default_rng(0).normal(size=(300, len(names)))
    values, errors = np.array([form.outputs(dict(zip(names, row, strict=True))) for row in rows])[:, :, 0].T
    for optimised in (True, False):
        gaps = np.abs(run(model, rows, optimised)[:, 0] - values)
        # The form reports twice its bound.
        assert (gaps <= errors / 2).all()
        assert gaps.max() > errors.max() / 1000


def test_onnxruntimes_sigmoid_is_as_close_as_the_reader_takes_it_to_be():
    logits = np.linspace(-25, 25, 500_001, dtype=np.float32)[:, None]
    exact = expit(logits.astype(np.float64))
    assert (
        np.abs(run(Graph((None, 1)).then("Sigmoid").model(), logits) - exact) < 2**-22 * (1 + exact)
    ).all()


def test_a_plan_on_real_features_is_proved_and_accepted():
    setup = likely("torchscript")
    problem = mc.Problem(setup.model, data=NUMBERS.astype(float) + 0.01, target=setup.target)
    for row in setup.rejected(3):
        result = problem.solve(row)
        assert result.status == "optimal"
        assert run(setup.model, [list(result.counterfactual.values())]) >= setup.target.probability


def converted(last, kind):
    """A whole pipeline from skl2onnx, with an input for each column, and its table."""
    table = zoo.table().assign(job=lambda t: t.job.fillna("clerk"), grade=lambda t: t.grade.astype(str))
    table = table.astype({"income": np.float32, "owner": np.int64}).rename(columns={"income": "net income"})
    parts = [
        ("gaps", zoo.imputed(StandardScaler()), ["net income"]),
        ("whole", MinMaxScaler(), ["years"]),
        ("labels", OneHotEncoder(drop="first"), ["job", "owner"]),
        ("grades", OneHotEncoder(handle_unknown="ignore"), ["grade"]),
    ]
    pipeline = make_pipeline(ColumnTransformer(parts), last).fit(table, zoo.outcome(kind))
    return to_onnx(pipeline, table.head(1)), table


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        ("text", mc.Target("ok")),
        ("binary", mc.Target(1, 0.7)),
        ("three", mc.Target(2)),
        ("value", mc.Target(low=3.6)),
    ],
)
def test_a_pipeline_from_skl2onnx_keeps_its_names_gaps_and_categories(kind, target):
    last = MLPRegressor if kind == "value" else MLPClassifier
    model, table = converted(last(hidden_layer_sizes=(4,), solver="lbfgs", max_iter=30, random_state=0), kind)
    running = session(model)

    def judge(frame):
        feeds = {name.replace(" ", "_"): frame[[name]].to_numpy() for name in frame}
        first, *others = running.run(None, feeds)
        if target.probability:
            return [shares[target.label] >= target.probability for shares in others[0]]
        return first.ravel() >= target.low if target.is_interval else first == target.label

    domains = {"net income" if name == "income" else name: values for name, values in ZOO_DOMAINS.items()}
    setup = Setup(model, table.astype({"net income": float}).round(6), target, domains, judge)
    setup.frame = lambda rows: pd.DataFrame(rows)[list(table)].astype(table.dtypes.to_dict())
    check_thresholds(setup)
    check_costs(setup, rows=2)


def test_one_matrix_from_skl2onnx_is_read_by_position():
    steps = ColumnTransformer([("a", RobustScaler(), [1]), ("b", OneHotEncoder(), [0])])
    network = MLPClassifier((4,), solver="lbfgs", max_iter=30, random_state=0)
    pipeline = make_pipeline(steps, network).fit(NUMBERS.to_numpy(), zoo.outcome("binary")[NUMBERS.index])
    model = to_onnx(pipeline, NUMBERS.to_numpy(np.float32)[:1], options={"zipmap": False})
    running = session(model)
    setup = Setup(model, NUMBERS, None, DOMAINS, lambda f: running.run(None, {"X": f.to_numpy("float32")})[0])
    check_thresholds(setup)
    check_costs(setup, rows=2)


def test_an_integer_input_refuses_a_real_feature():
    model, table = converted(MLPClassifier((2,), max_iter=2), "binary")
    with pytest.raises(mc.RecourseError, match=r"'years' as int64.*integer"):
        mc.Problem(model, data=table, features={"years": mc.Feature(kind="real")})
    mc.Problem(model, data=table, features={"years": mc.Feature(kind="integer")})


def test_a_gap_that_nothing_fills_is_an_error_of_its_row():
    with pytest.raises(mc.RecourseError, match="income"):
        likely("keras").problem.solve(ROW | {"income": None})


def test_a_session_is_read_from_its_bytes_or_its_file_and_can_be_pickled(tmp_path):
    setup, path = likely("keras"), tmp_path / "model.onnx"
    onnx.save(setup.model, path)
    (row,) = setup.rejected(1)
    for source in (setup.model, str(path)):
        problem = mc.Problem(session(source), data=NUMBERS, target=setup.target)
        plan = problem.solve(row).counterfactual
        assert setup.accepts([plan]).all()
        copied = pickle.loads(pickle.dumps(compiled_of(problem).model))
        assert copied.accepts([row, plan]).tolist() == [False, True]

    stale = session(str(path))
    onnx.save(like_torchscript().model(), path)
    with pytest.raises(mc.RecourseError, match="disagrees"):
        mc.Problem(stale, data=NUMBERS)


def test_a_session_off_the_cpu_is_refused_and_its_model_is_read(monkeypatch):
    model = like_keras().model()
    running = session(model)
    monkeypatch.setattr(running, "get_providers", lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"])
    with pytest.raises(mc.RecourseError, match=r"other providers.*onnx\.load"):
        mc.Problem(running, data=NUMBERS)
    mc.Problem(model, data=NUMBERS)


@pytest.mark.parametrize("library", ["onnx", "onnxruntime"])
def test_a_missing_library_is_named_with_its_extra(library, tmp_path, monkeypatch):
    onnx.save(like_keras().model(), tmp_path / "model.onnx")
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(mc.RecourseError, match=rf"needs {library},.*mace-causal\[onnx\]"):
        load_model(tmp_path / "model.onnx")


def saved_in_two_files(folder):
    folder.mkdir()
    path = folder / "model.bin"
    onnx.save(
        like_keras().model(), path, "protobuf", save_as_external_data=True, location="w", size_threshold=0
    )
    return path


def test_weights_beside_the_model_are_loaded_and_hashed(tmp_path):
    path = saved_in_two_files(tmp_path / "here")
    assert (run(load_model(path), NUMBERS) == run(like_keras().model(), NUMBERS)).all()
    before, weights = saved_digest(path), path.with_name("w")
    weights.write_bytes(weights.read_bytes()[::-1])
    assert saved_digest(path) != before

    with pytest.raises(mc.RecourseError, match=r"another file.*onnx\.load"):
        mc.Problem(onnx.load(path, "protobuf", load_external_data=False), data=NUMBERS)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_weights_elsewhere_are_refused(way, tmp_path):
    path = saved_in_two_files(tmp_path / "here")
    outside = path.with_name("w").rename(tmp_path / "w")
    model = onnx.load(path, "protobuf", load_external_data=False)
    if way == "link":
        path.with_name("w").symlink_to(outside)
    else:
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = "../w" if way == "relative" else str(outside)
        path.write_bytes(model.SerializeToString())
    with pytest.raises(mc.RecourseError, match="side by side"):
        load_model(path)


@pytest.mark.parametrize("kept", [2, 200])
def test_a_file_that_is_cut_short_is_refused(kept, tmp_path):
    (tmp_path / "model.onnx").write_bytes(like_keras().model().SerializeToString()[:kept])
    with pytest.raises(mc.RecourseError, match="cannot be read as an ONNX model"):
        load_model(tmp_path / "model.onnx")


def with_a_shortcut():
    graph = body()
    earlier = graph.last
    return graph.gemm(5).relu().then("Add", earlier).gemm(1).model()


def with_two_heads():
    graph = body()
    hidden, first = graph.last, graph.gemm(1).then("Sigmoid").last
    graph.last, graph.width = hidden, 5
    return graph.model(first, graph.gemm(1).last)


def with_its_mean_as_an_input():
    """As Keras exports a Normalization layer."""
    model = Graph().then("Sub", "mean").gemm(1).model()
    model.graph.input.append(helper.make_tensor_value_info("mean", onnx.TensorProto.FLOAT, [1, 2]))
    return model


def dropping_out():
    graph = body()
    return graph.then("Dropout", 0.5, graph.constant(True, bool)).gemm(1).model()


def first_of_a_softmax():
    graph = body().gemm(2).then("Softmax")
    return graph.then("Gather", graph.constant(0, np.int64), axis=1).model()


@pytest.mark.parametrize(
    ("message", "build"),
    [
        ("Tanh node.*ReLU", lambda: body().gemm(3).then("Tanh").gemm(1).model()),
        ("hidden layer.*ReLU", lambda: body().gemm(3).then("Sigmoid").gemm(1).model()),
        ("goes on after a Sigmoid", lambda: body().gemm(1).then("Sigmoid").then("Mul", 100.0).model()),
        ("two computed tensors.*only the next", with_a_shortcut),
        ("only the output that decides", with_two_heads),
        ("only the output that decides", first_of_a_softmax),
        ("training mode.*eval", dropping_out),
        ("training mode.*eval", lambda: body().normalised(training_mode=1).gemm(1).model()),
        ("'x', 'mean'.*Rescaling", with_its_mean_as_an_input),
        ("across rows", lambda: body().gemm(2).then("Softmax", axis=0).model()),
        ("batch size", lambda: body(shape=(32, 2)).gemm(1).model()),
        ("float16.*float32", lambda: body(dtype=np.float16).gemm(1).model()),
        ("divides by 0", lambda: Graph().then("Div", [1.0, 0.0]).gemm(1).model()),
    ],
)
def test_what_is_refused_is_read_once_it_is_a_plain_network(message, build):
    with pytest.raises(mc.RecourseError, match=message):
        mc.Problem(build(), data=NUMBERS)
    mc.Problem(body().gemm(1).then("Sigmoid").model(), data=NUMBERS)


def test_another_kind_of_model_is_refused_and_read_in_its_own_format():
    model = LogisticRegression().fit(NUMBERS, NUMBERS.years > 3)
    with pytest.raises(mc.RecourseError, match=r"LinearClassifier.*own library"):
        mc.Problem(to_onnx(model, NUMBERS.to_numpy(np.float32)[:1]), data=NUMBERS)
    mc.Problem(model, data=NUMBERS)
