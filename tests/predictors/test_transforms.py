"""Transforms of one column at a time, in front of trees, linear models and networks."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_assurances, check_costs, check_thresholds

slow = partial(pytest.param, marks=pytest.mark.slow)


def above_0():
    return MinMaxScaler((0.5, 3))


def quantiles(**options):
    return QuantileTransformer(n_quantiles=40, **options)


TRANSFORMS = {
    "log1p": lambda: [FunctionTransformer(np.log1p)],
    "log": lambda: [above_0(), FunctionTransformer(np.log, validate=True)],
    "log2 of log10": lambda: [MinMaxScaler((2, 90)), *map(FunctionTransformer, (np.log10, np.log2))],
    "sqrt": lambda: [FunctionTransformer(np.sqrt), StandardScaler()],
    "exp": lambda: [StandardScaler(), FunctionTransformer(np.exp)],
    "expm1": lambda: [StandardScaler(), FunctionTransformer(np.expm1)],
    "abs": lambda: [StandardScaler(), FunctionTransformer(np.abs)],
    "square": lambda: [StandardScaler(), FunctionTransformer(np.square)],
    "clip": lambda: [FunctionTransformer(np.clip, kw_args={"a_min": 0.6, "a_max": [4, 1.5]})],
    "partial clip": lambda: [FunctionTransformer(partial(np.clip, a_min=None, a_max=1.7))],
    "yeo-johnson": lambda: [StandardScaler(), PowerTransformer()],
    "box-cox": lambda: [above_0(), PowerTransformer("box-cox", standardize=False)],
    "uniform": lambda: [quantiles()],
    "normal of log1p": lambda: [FunctionTransformer(np.log1p), quantiles(output_distribution="normal")],
    "binarizer": lambda: [Binarizer(threshold=1.2)],
    "bins of a square": lambda: [StandardScaler(), FunctionTransformer(np.square), KBinsDiscretizer(3)],
}
MODELS = {
    "lightgbm": lambda: LGBMClassifier(
        n_estimators=8, num_leaves=6, min_child_samples=5, n_jobs=1, verbose=-1
    ),
    "logistic": LogisticRegression,
    "forest": lambda: RandomForestClassifier(5, max_depth=5, random_state=0),
    "xgboost": lambda: XGBClassifier(n_estimators=6, n_jobs=1, max_depth=3),
    "network": lambda: MLPClassifier((3,), solver="lbfgs", max_iter=40, random_state=1),
}
QUICK = [("normal of log1p", "lightgbm")]
CASES = [(name, model) for name in TRANSFORMS for model in ("lightgbm", "logistic")] + [
    ("square", "forest"),
    ("yeo-johnson", "xgboost"),
    ("log1p", "network"),
    ("uniform", "network"),
]


def setup_of(steps, model, table=zoo.table):
    numbers = make_pipeline(SimpleImputer(), *steps)
    return Setup(
        zoo.fit(MODELS[model](), steps=[zoo.columns(numbers, sparse_threshold=0)], data=table), table()
    )


def library_cuts(setup):
    """Where the library's own score changes along each number, by bisection on its own predictions."""
    found, rows = {}, setup.table.dropna().head(4).to_dict("records")
    for name in setup.numbers:
        values, found[name] = np.array(setup.domains[name], dtype=float), list(setup.domains[name])
        if type(setup.domains[name][0]) is int:
            continue
        people, low, high = rows * (len(values) - 1), values[:-1].repeat(4), values[1:].repeat(4)
        frame = setup.frame(people)

        def score(x, frame=frame, name=name):
            return setup.model.predict_proba(frame.assign(**{name: x.astype(frame[name].dtype)}))[:, 1]

        start = score(low)
        for _ in range(56):
            same = score(middle := (low + high) / 2) == start
            low, high = np.where(same, middle, low), np.where(same, high, middle)
        found[name] += low.tolist()
    return found


def keeps_its_promises(setup, rows=2, engines=FASTEST_FIRST):
    has_cuts = compiled_of(setup.problem).model.decision.form.is_axis_aligned
    check_thresholds(setup, library_cuts(setup) if has_cuts else None, most_unsure=0.02 if has_cuts else 0.2)
    # Once a transform is folded into cuts, the engines see trees like any others.
    check_costs(setup, rows, ("boxes",) if has_cuts else engines)


@pytest.mark.parametrize(("name", "model"), [case if case in QUICK else slow(*case) for case in CASES])
def test_a_transform_is_read_as_the_library_has_it(name, model):
    engines = FASTEST_FIRST if name == "normal of log1p" else ("boxes", "milp")
    keeps_its_promises(setup_of(TRANSFORMS[name](), model), engines=engines)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lightgbm", "logistic"])
@pytest.mark.parametrize("name", ["log1p", "yeo-johnson", "normal of log1p", "binarizer"])
def test_narrow_columns_are_transformed_in_their_own_width(name, model):
    def table():
        return zoo.table().astype({"income": np.float32, "years": np.float32})

    setup = setup_of(TRANSFORMS[name](), model, table)
    check_thresholds(setup, library_cuts(setup) if model == "lightgbm" else None)
    for row in setup.rejected(2):
        result = setup.problem.solve(row)
        assert setup.accepts([result.counterfactual]).all()
        assert result.lower_bound <= setup.least_cost(row | {"income": round(row["income"], 1)}) + 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("model", ["lightgbm", "logistic"])
def test_certificates_and_ranges_hold_behind_quantiles(model):
    check_assurances(setup_of(TRANSFORMS["normal of log1p"](), model))


def test_a_monotone_transform_adds_no_node_to_trees():
    setup = setup_of(TRANSFORMS["normal of log1p"]()[1:], "forest")
    form = compiled_of(setup.problem).model.decision.form
    assert form.is_axis_aligned
    assert form.tree_nodes == sum(tree.tree_.node_count for tree in setup.model[-1].estimators_)


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("function", [np.log, np.log2, np.log10])
def test_a_number_right_at_a_cut_falls_on_the_side_that_the_library_puts_it(function, kind):
    """The threshold is midway between the logarithms of 2 and 8."""
    data = pd.DataFrame({"x": np.repeat([2, 8], 10).astype(kind)})
    booster = LGBMClassifier(n_estimators=3, min_child_samples=1, n_jobs=1, verbose=-1)
    model = make_pipeline(FunctionTransformer(function), booster).fit(data, data.x > 4)
    problem = mc.Problem(model, data=data, features={"x": mc.Feature(bounds=(1, 9), step=1)})
    least = 4 if model.predict(pd.DataFrame({"x": [4]}))[0] else 5
    assert problem.solve({"x": 2}).counterfactual == {"x": least}


def with_score(steps, data, weights, bias):
    """A logistic regression with these very numbers."""
    model = make_pipeline(*steps, LogisticRegression()).fit(data, np.arange(len(data)) % 2)
    model[-1].coef_, model[-1].intercept_ = np.array([weights], dtype=float), np.array([float(bias)])
    return model


@pytest.mark.slow
@pytest.mark.parametrize("engine", FASTEST_FIRST)
def test_the_optimum_behind_logarithms_is_the_one_on_paper(engine):
    """x * y >= 36 is cheapest at x = y = 6."""
    data = pd.DataFrame({"x": [0.5, 10.5], "y": [10.5, 0.5]})
    model = with_score([FunctionTransformer(np.log)], data, [1, 1], -math.log(36))
    result = mc.Problem(model, data=data).solve({"x": 1.5, "y": 2.5}, engine=engine)
    assert result.status == "optimal"
    assert result.lower_bound <= 0.8 <= result.cost <= 0.8001


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yeo-johnson", "box-cox", "uniform", "normal of log1p", "abs"])
def test_the_optimum_over_reals_is_that_of_a_fine_grid(name):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.lognormal(0, 0.6, (200, 2)).round(1), columns=["x", "y"])
    model = with_score(TRANSFORMS[name](), data, [1, 0.8], -1)
    axes = [np.linspace(data[column].min(), data[column].max(), 600) for column in data]
    grid = pd.DataFrame({c: x.ravel() for c, x in zip(data, np.meshgrid(*axes), strict=True)})
    row = data[model.predict(data) == 0].iloc[0]
    least = ((grid - row).abs() / (data.max() - data.min())).sum(axis=1)[model.predict(grid) == 1].min()
    for engine in ("auto", "milp", "smt"):
        result = mc.Problem(model, data=data).solve(row, engine=engine)
        assert result.status == "optimal"
        assert least - 0.004 <= result.lower_bound <= least
        assert model.predict(pd.DataFrame([result.counterfactual]))[0] == 1


def test_a_sparse_input_to_quantiles_is_refused_and_a_dense_one_is_read():
    def fitted(threshold):
        steps = [zoo.columns(SimpleImputer(), sparse_threshold=threshold), quantiles()]
        return zoo.fit(DecisionTreeClassifier(max_depth=3, random_state=0), steps=steps)

    with pytest.raises(mc.RecourseError, match="sparse_threshold=0"):
        mc.Problem(fitted(1), data=zoo.table())
    check_thresholds(Setup(fitted(0)))


def test_a_square_that_can_overflow_is_refused_and_read_as_floats():
    def problem(kind):
        data = pd.DataFrame({"x": np.array([1, 100, 50_000, 60_000], dtype=kind)})
        model = make_pipeline(FunctionTransformer(np.square), DecisionTreeClassifier()).fit(
            data, [0, 0, 1, 1]
        )
        return mc.Problem(model, data=data)

    with pytest.raises(mc.RecourseError, match=r"overflow its type, int32.*float64"):
        problem(np.int32)
    assert problem(np.float64).solve({"x": 1}).status == "optimal"


@pytest.mark.slow
def test_numpy_takes_the_logarithm_of_a_small_integer_in_a_narrow_float():
    data = pd.DataFrame({"x": np.arange(1, 120, dtype=np.int8)})
    model = with_score([FunctionTransformer(np.log)], data, [1], -math.log(100.02))
    least = data.x[model.predict(data) == 1].min()
    assert least == 100
    assert mc.Problem(model, data=data).solve({"x": 3}).counterfactual == {"x": least}


def test_squares_in_float32_are_not_refused_for_what_their_sum_does_near_overflow():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-3, 3, (200, 6)), columns=list("abcdef")).astype(np.float32)
    model = make_pipeline(FunctionTransformer(np.square), LogisticRegression(C=100))
    model.fit(data, (data**2).sum(axis=1) > 18)
    condition = compiled_of(mc.Problem(model, data=data)).model
    assert condition.accepts(data.to_dict("records")).tolist() == model.predict(data).tolist()
