"""feature-engine. The truth is the pipeline's own `predict`."""

from contextlib import suppress

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from feature_engine import discretisation as bins
from feature_engine import encoding, imputation, outliers, selection, transformation
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

SCORE = zoo._sample()[1]
GOOD = (np.median(SCORE) < SCORE).astype(int)
EDGES = {"years": [0, 2, 3, 6], "income": [0, 0.6, 1.2, 2.1]}


def filled():
    return [
        imputation.MeanMedianImputer(variables=zoo.NUMBERS),
        imputation.CategoricalImputer(variables=["job"]),
    ]


def fitted(*steps, final=None, table=None):
    table = zoo.table() if table is None else table
    return make_pipeline(*steps, final or LogisticRegression()).fit(table, GOOD)


def trees():
    return HistGradientBoostingClassifier(max_iter=6, max_depth=3, learning_rate=0.5)


def thresholds(model):
    """Every edge, split and cap that the library holds, by column."""
    found = {name: [] for name in zoo.NUMBERS}
    for step in model[:-1]:
        for name, binner in getattr(step, "binner_dict_", {}).items():
            found[name] += list(binner.best_estimator_.tree_.threshold if hasattr(binner, "cv") else binner)
        for caps in (getattr(step, "left_tail_caps_", {}), getattr(step, "right_tail_caps_", {})):
            for name, cap in caps.items():
                found[name].append(cap)
    return found


def by_tree(**settings):
    return bins.DecisionTreeDiscretiser(
        regression=False, scoring="roc_auc", param_grid={"max_depth": [2]}, **settings
    )


def capped(**settings):
    return outliers.Winsorizer("quantiles", fold=0.2, **settings)


def above_zero():
    return outliers.ArbitraryOutlierCapper(min_capping_dict={"years": 1, "income": 0.25})


WOE = encoding.WoEEncoder
STEPS = {
    "equal frequency": lambda: [*filled(), bins.EqualFrequencyDiscretiser(q=4, return_object=True), WOE()],
    "equal width": lambda: [*filled(), bins.EqualWidthDiscretiser(bins=3, return_boundaries=True), WOE()],
    "geometric width": lambda: [*filled(), bins.GeometricWidthDiscretiser(bins=3), WOE()],
    "given edges": lambda: [*filled(), bins.ArbitraryDiscretiser(EDGES, return_object=True), WOE()],
    "given edges, raising": lambda: [*filled(), bins.ArbitraryDiscretiser(EDGES, errors="raise"), WOE()],
    "tree's predictions": lambda: [*filled(), by_tree(precision=2), WOE()],
    "tree's bins": lambda: [*filled(), by_tree(bin_output="bin_number"), WOE()],
    "tree's boundaries": lambda: [*filled(), by_tree(bin_output="boundaries", precision=3), WOE()],
    "rare labels": lambda: [
        *filled(),
        encoding.RareLabelEncoder(0.1, n_categories=2, variables=["job"]),
        WOE(unseen="raise"),
    ],
    "rare labels and gaps": lambda: [
        encoding.RareLabelEncoder(0.1, n_categories=2, variables=["job"], missing_values="ignore"),
        *filled(),
        WOE(),
    ],
    "rare numbers": lambda: [
        *filled(),
        encoding.RareLabelEncoder(0.14, n_categories=2, variables=["years"], ignore_format=True),
        WOE(),
    ],
    "numbers and booleans": lambda: [*filled(), WOE(["years", "owner", *zoo.LABELS], ignore_format=True)],
    "one-hot": lambda: [*filled(), encoding.OneHotEncoder(drop_last=True)],
    "top categories": lambda: [*filled(), encoding.OneHotEncoder(top_categories=2)],
    "ordinal": lambda: [encoding.OrdinalEncoder(missing_values="ignore", unseen="encode"), filled()[0]],
    "mean": lambda: [encoding.MeanEncoder(missing_values="ignore"), imputation.MeanMedianImputer("mean")],
    "counts": lambda: [*filled(), encoding.CountFrequencyEncoder("frequency")],
    "both tails": lambda: [*filled(), capped(tail="both", add_indicators=True), WOE(), StandardScaler()],
    "left tail": lambda: [
        capped(tail="left", add_indicators=True, missing_values="ignore"),
        *filled(),
        WOE(),
    ],
    "given caps": lambda: [
        *filled(),
        outliers.ArbitraryOutlierCapper({"years": 4.5}, {"income": 0.6}),
        WOE(),
    ],
    "caps, then bins": lambda: [*filled(), capped(tail="both"), bins.EqualWidthDiscretiser(bins=3), WOE()],
    "indicators": lambda: [
        imputation.AddMissingIndicator(),
        imputation.ArbitraryNumberImputer(-1),
        imputation.CategoricalImputer("frequent"),
        WOE(),
    ],
    "logarithm": lambda: [*filled(), above_zero(), transformation.LogTransformer(), WOE()],
    "logarithm to base 10": lambda: [
        *filled(),
        above_zero(),
        transformation.LogTransformer("income", "10"),
        WOE(),
    ],
    "end of the tail": lambda: [imputation.EndTailImputer(), filled()[1], WOE()],
}


@pytest.mark.parametrize("name", STEPS)
def test_each_step_is_read_as_it_transforms(name, tmp_path):
    model = fitted(*STEPS[name]())
    setup = Setup(model)
    check_thresholds(setup, thresholds(model))
    check_costs(setup, rows=1)
    skops.io.dump(model, saved := tmp_path / "model.skops")
    if name == "numbers and booleans":
        with pytest.raises(mc.RecourseError, match=r"the label False.*joblib\.dump"):
            load_model(saved)
        joblib.dump(model, saved := tmp_path / "model.joblib")
    loaded = load_model(saved, allow_pickle=saved.suffix == ".joblib")
    assert (loaded.predict_proba(setup.table) == model.predict_proba(setup.table)).all()


@pytest.mark.parametrize("name", ["both tails", "indicators", "logarithm"])
def test_before_trees(name):
    model = fitted(*STEPS[name](), final=trees())
    check_thresholds(Setup(model), thresholds(model))
    check_costs(Setup(model), rows=1)


def test_bins_from_a_regression_tree():
    step = bins.DecisionTreeDiscretiser(param_grid={"max_depth": [2]})
    model = make_pipeline(*filled(), step, encoding.MeanEncoder()).fit(zoo.table(), SCORE)
    model.steps.append(("final", LogisticRegression().fit(model.transform(zoo.table()), GOOD)))
    check_thresholds(Setup(model), thresholds(model))


@pytest.mark.parametrize("name", ["equal frequency", "both tails"])
def test_certificates_and_ranges(name):
    check_assurances(Setup(fitted(*STEPS[name]())))


@pytest.mark.parametrize(
    "selector",
    [
        selection.DropFeatures(["spare"]),
        selection.DropConstantFeatures(tol=0.9, missing_values="ignore"),
        selection.DropDuplicateFeatures(),
        selection.DropCorrelatedFeatures(threshold=0.99),
        selection.SmartCorrelatedSelection(threshold=0.99),
        selection.SelectByInformationValue(["years", "spare"], bins=2, threshold=0.1),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_a_column_that_is_dropped_unread_is_no_feature(selector):
    table = zoo.table()
    is_a_copy = "Dupl" in type(selector).__name__ or "Corr" in type(selector).__name__
    table["spare"] = table.years if is_a_copy else (table.index % 20 == 0).astype(int)
    rest = [imputation.MeanMedianImputer(variables=["income"]), filled()[1], WOE()]
    model = fitted(selector, *rest, table=table)
    (dropped,) = selector.features_to_drop_
    domains = {
        name: values for name, values in (ZOO_DOMAINS | {"spare": list(range(7))}).items() if name != dropped
    }
    setup = Setup(model, table, domains=domains)
    assert set(compiled_of(setup.problem).world.variables) == set(domains)
    check_thresholds(setup)


def test_made_up_labels_are_no_categories_and_rare_ones_are_no_strangers():
    compiled = compiled_of(mc.Problem(fitted(*STEPS["rare labels"]()), data=zoo.table()))
    assert compiled.world.variables["job"].categories == zoo.JOBS
    assert not compiled.warnings


def unless_it_raises(model):
    """Nobody is accepted where the pipeline raises. Here that depends on `years` alone."""

    def judge(frame):
        accepted = pd.Series(False, frame.index)
        for _, rows in frame.groupby("years"):
            with suppress(ValueError):
                accepted[rows.index] = model.predict(rows) == 1
        return accepted

    return judge


@pytest.mark.parametrize("unseen", ["ignore", "raise"])
def test_no_plan_ends_in_a_bin_that_was_empty_in_training(unseen):
    """An empty bin that counted as average would be accepted, and is nearer than the highest."""
    table = pd.DataFrame({"years": np.repeat([0, 1, 8, 9], [10, 10, 10, 20])})
    good = [1, *[0] * 19, 0, *[1] * 29]
    model = make_pipeline(
        bins.EqualWidthDiscretiser(bins=3, return_object=True), WOE(unseen=unseen), LogisticRegression()
    )
    problem = mc.Problem(model.fit(table, good), data=table)
    assert unless_it_raises(model)(pd.DataFrame({"years": range(10)})).tolist() == [False] * 7 + [True] * 3
    for engine in ("auto", "milp", "smt"):
        result = problem.solve({"years": 1}, engine=engine)
        assert (result.status, result.counterfactual, result.ranges) == (
            "optimal",
            {"years": 7},
            {"years": (7, 9)},
        )
    with pytest.raises(mc.RecourseError, match="no value where 'years' is 5"):
        problem.solve({"years": 5})


@pytest.mark.parametrize("errors", ["ignore", "raise"])
@pytest.mark.parametrize("final", [LogisticRegression, trees])
def test_values_outside_the_bins_count_only_if_the_model_takes_the_gap(errors, final):
    model = fitted(*filled(), bins.ArbitraryDiscretiser(EDGES, errors=errors), WOE(), final=final())
    setup = Setup(model, domains=ZOO_DOMAINS | {"years": list(range(-1, 9))}, judge=unless_it_raises(model))
    check_costs(setup, rows=1)
    takes_gaps = errors == "ignore" and final is trees
    assert compiled_of(setup.problem).model.domain.contains({"years": 7, "income": 0}) == takes_gaps


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
@pytest.mark.parametrize("final", [LogisticRegression, trees])
def test_no_plan_ends_where_the_logarithm_raises(final, dtype):
    """The trees would take a gap or minus infinity, but the step before them does not let one through."""
    table = pd.DataFrame({"years": np.repeat([1, 2, 3, 4, 5], 40).astype(dtype)})
    model = make_pipeline(transformation.LogTransformer(), final()).fit(table, (table.years < 3) * 1)
    for step, landing in (2, 1), (5, None):
        problem = mc.Problem(model, data=table, features={"years": mc.Feature(bounds=(-5, 5), step=step)})
        for engine in ("auto", "milp", "smt"):
            result = problem.solve({"years": 5}, engine=engine)
            assert result.status == ("optimal" if landing else "infeasible")
            assert not landing or result.counterfactual == {"years": landing}
    for years in (0, -1, None):
        with pytest.raises(mc.RecourseError, match="years"):
            problem.solve({"years": years})


@pytest.mark.parametrize(
    "step", [outliers.ArbitraryOutlierCapper({"income": 1.1}), imputation.ArbitraryNumberImputer(0.1)]
)
def test_a_number_that_float32_cannot_hold_is_refused(step):
    table = zoo.table()[zoo.NUMBERS].fillna(0.0).astype("float32")
    with pytest.raises(mc.RecourseError, match="Cast the column to float64"):
        mc.Problem(fitted(step, table=table), data=table)
    mc.Problem(fitted(step, table=table.astype(float)), data=table.astype(float))


@pytest.mark.parametrize("name", ["equal frequency", "tree's predictions", "indicators"])
def test_float32_columns(name):
    table = zoo.table().astype({"income": "float32"})
    model = fitted(*STEPS[name](), table=table)
    check_thresholds(Setup(model, table), thresholds(model))


def test_filling_at_random_is_refused():
    table = zoo.table()[zoo.NUMBERS]
    with pytest.raises(mc.RecourseError, match=r"at random.*MeanMedianImputer"):
        mc.Problem(fitted(imputation.RandomSampleImputer(), table=table), data=table)
    mc.Problem(fitted(imputation.MeanMedianImputer(), table=table), data=table)


@pytest.mark.parametrize("step", [imputation.DropMissingData(), outliers.OutlierTrimmer()])
def test_dropping_rows_is_refused(step):
    table = pd.DataFrame({"years": zoo.table().years})
    with pytest.raises(mc.RecourseError, match="Apply it to the data beforehand"):
        mc.Problem(model := fitted(step, table=table), data=table)
    mc.Problem(model[1:], data=step.transform(table))
