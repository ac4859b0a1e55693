"""Polynomials and splines, and transforms of columns that mix variables."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    PolynomialFeatures,
    PowerTransformer,
    SplineTransformer,
    StandardScaler,
)

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.predictors.readers.versions import at_least
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_assurances, check_thresholds
from tests.predictors.test_transforms import MODELS, keeps_its_promises, quantiles, setup_of, slow, with_score

BASES = {
    "quadratic": lambda: [StandardScaler(), PolynomialFeatures()],
    "cubic": lambda: [PolynomialFeatures((2, 3), include_bias=False), StandardScaler()],
    "spline": lambda: [SplineTransformer(n_knots=3, degree=2, include_bias=False)],
    "log of a component": lambda: [PCA(2), MinMaxScaler(clip=True), FunctionTransformer(np.log1p)],
    "quantiles of a component": lambda: [PCA(2), quantiles(), PowerTransformer(), Binarizer()],
    "bins of a product": lambda: [
        PolynomialFeatures(include_bias=False),
        KBinsDiscretizer(3, strategy="uniform"),
    ],
}


@pytest.mark.parametrize(
    ("name", "model"),
    [
        *(slow(name, "lightgbm") for name in BASES),
        *(slow(name, "logistic") for name in ("quadratic", "spline", "log of a component")),
        slow("cubic", "network"),
    ],
)
def test_a_basis_is_read_as_the_library_has_it(name, model):
    keeps_its_promises(setup_of(BASES[name](), model), engines=("boxes", "milp"))


@pytest.mark.slow
def test_numbers_and_categories_interact():
    steps = [zoo.columns(sparse_threshold=0), PolynomialFeatures(interaction_only=True)]
    setup = Setup(zoo.fit(MODELS["logistic"](), steps=steps))
    keeps_its_promises(setup)
    check_assurances(setup)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["auto", "smt"])
def test_the_optimum_behind_a_product_is_the_one_on_paper(engine):
    """x * y >= 36 is cheapest at x = y = 6."""
    data = pd.DataFrame({"x": [0.5, 10.5], "y": [10.5, 0.5]})
    model = with_score([PolynomialFeatures(interaction_only=True)], data, [0, 0, 0, 1], -36)
    result = mc.Problem(model, data=data).solve({"x": 1.5, "y": 2.5}, engine=engine)
    assert result.status == "optimal"
    assert result.lower_bound <= 0.8 <= result.cost <= 0.8001


def with_splines(**options):
    data = pd.DataFrame({"x": np.random.default_rng(0).uniform(0, 4, 60).round(1)})
    count = SplineTransformer(**options).fit(data).n_features_out_
    model = with_score([SplineTransformer(**options)], data, np.cos(2.3 * np.arange(count)), -0.1)
    return model, data


@pytest.mark.parametrize("degree", [slow(1), 3, slow(5)])
@pytest.mark.parametrize("extrapolation", ["constant", "linear", "continue", "error"])
def test_a_spline_is_within_its_outline_on_both_sides_of_its_knots(extrapolation, degree):
    model, data = with_splines(degree=degree, extrapolation=extrapolation, knots="quantile")
    read = compiled_of(mc.Problem(model, data=data, features={"x": mc.Feature(bounds=(-2, 6))})).model
    x = np.linspace(-2, 6, 4001)
    inside = (data.x.min() <= x) & (x <= data.x.max()) | (extrapolation != "error")
    assert [read.domain.contains({"x": each}) for each in x] == inside.tolist()
    x = x[inside]
    for term, truth in zip(
        read.decision.form.terms, model[0].transform(pd.DataFrame({"x": x})).T, strict=True
    ):
        cells = term.chain.outline(np.zeros(0), -2.0, 6.0)
        first, last, at_first, at_last, error = np.array(cells)[:, np.searchsorted(cells.last, x)]
        line = at_first + (x - first) / np.where(last > first, last - first, 1) * (at_last - at_first)
        assert (np.abs(line - truth) <= error + 1e-12).all()


@pytest.mark.slow
@pytest.mark.parametrize("extrapolation", ["linear", "continue", "error"])
def test_the_optimum_behind_a_spline_is_that_of_a_fine_grid(extrapolation):
    model, data = with_splines(extrapolation=extrapolation, n_knots=4)
    problem = mc.Problem(model, data=data, features={"x": mc.Feature(bounds=(-2, 6))})
    ends = (data.x.min(), data.x.max()) if extrapolation == "error" else (-2, 6)
    grid = pd.DataFrame({"x": np.linspace(*ends, 200_001)})
    accepted = grid.x[model.predict(grid) == 1]
    for x in data.x[model.predict(data) == 0].agg(["min", "max"]):
        result = problem.solve({"x": x})
        assert result.status == "optimal"
        assert result.cost == pytest.approx((accepted - x).abs().min() / 8, abs=1.1e-4)


@pytest.mark.skipif(not at_least("sklearn", "1.8"), reason="handle_missing is new in 1.8")
def test_a_spline_may_take_a_gap_for_zeros():
    steps = [zoo.columns(SplineTransformer(n_knots=2, degree=2, handle_missing="zeros"))]
    check_thresholds(Setup(zoo.fit(MODELS["logistic"](), steps=steps)))


@pytest.mark.parametrize(
    ("refused", "message", "way_out"),
    [
        ([SplineTransformer(extrapolation="periodic")], '"constant"', [SplineTransformer(2, 1)]),
        ([SplineTransformer(degree=0, extrapolation="continue")], "KBins", [KBinsDiscretizer(3)]),
        (
            [SplineTransformer(degree=1, extrapolation="linear")],
            '"continue"',
            [SplineTransformer(2, 1, extrapolation="continue")],
        ),
        ([PCA(2), quantiles()], "only in front of trees. Move", [quantiles(), PCA(2)]),
    ],
)
def test_what_cannot_be_read_is_refused_with_a_way_out(refused, message, way_out):
    with pytest.raises(mc.RecourseError, match=message):
        compiled_of(setup_of(refused, "logistic").problem)
    check_thresholds(setup_of(way_out, "logistic"))


def test_every_transform_loads_from_a_skops_file(tmp_path):
    clip = FunctionTransformer(np.clip, kw_args={"a_min": 0, "a_max": 5})
    steps = [clip, *map(FunctionTransformer, (np.abs, np.log1p)), quantiles(), PowerTransformer()]
    model = setup_of(
        [make_pipeline(*steps, SplineTransformer(), PolynomialFeatures(), Binarizer())], "forest"
    ).model
    skops.io.dump(model, tmp_path / "model.skops")
    assert (load_model(tmp_path / "model.skops").predict(zoo.table()) == model.predict(zoo.table())).all()
