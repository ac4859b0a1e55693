"""A user's own function, stated in the expression language."""

import math

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_assurances, check_costs, check_thresholds
from tests.predictors.test_domains import results
from tests.predictors.test_transforms import MODELS, quantiles, slow, with_score


def add_ratio(table):
    """It is infinite with no years, and NaN with no income either."""
    return table.assign(ratio=table["income"] / table["years"])


def add_tidy_ratio(table):
    return table.assign(ratio=(table["income"] / table["years"]).replace(np.inf, np.nan))


def add_filled_ratio(table):
    return table.assign(ratio=(table["income"] / table["years"]).replace(np.inf, 9).fillna(-1))


def only_ratio(array):
    return array[:, [1]] / (array[:, [0]] + 1)


def replace_both(table):
    ratio = np.where(table["years"] > 0, table["income"] / table["years"], 0)
    return pd.DataFrame({"years": np.log1p(table["years"]), "income": np.sqrt(ratio) + table["income"]})


RATIO = {"ratio": "income / years"}
FUNCTIONS = {
    add_ratio: RATIO,
    add_tidy_ratio: RATIO,
    add_filled_ratio: RATIO,
    only_ratio: {"ratio": "x1 / (x0 + 1)"},
    replace_both: {"years": "log(1 + years)", "income": "sqrt(income / years if years > 0 else 0) + income"},
}


def setup_of(model, *steps):
    fitted = zoo.fit(MODELS[model](), steps=[zoo.columns(make_pipeline(*steps), sparse_threshold=0)])
    return Setup(fitted, options={"functions": FUNCTIONS})


def own(function):
    return FunctionTransformer(function)


CASES = {
    "lightgbm takes infinities and gaps": lambda: setup_of("lightgbm", own(add_ratio)),
    "an imputer after": lambda: setup_of(
        "logistic", own(add_tidy_ratio), SimpleImputer(add_indicator=True), StandardScaler()
    ),
    "xgboost routes gaps": lambda: setup_of("xgboost", own(add_tidy_ratio)),
    "quantiles after": lambda: setup_of("forest", own(add_tidy_ratio), quantiles(), SimpleImputer()),
    "its own fillers": lambda: setup_of("lightgbm", own(add_filled_ratio)),
    "an imputer before": lambda: setup_of("logistic", SimpleImputer(), own(only_ratio)),
    "a network": lambda: setup_of("network", SimpleImputer(), own(only_ratio)),
    "replaced columns": lambda: setup_of("logistic", own(replace_both), SimpleImputer()),
}


@pytest.mark.parametrize("name", [name if at == 0 else slow(name) for at, name in enumerate(CASES)])
def test_a_stated_function_is_read_as_the_library_has_it(name):
    setup = CASES[name]()
    # Tied quantiles put cuts right on the ratios of the data, and there only the library can tell.
    check_thresholds(setup, setup.domains | {"years": [0, 1]}, 0.5 if "quantiles" in name else 0.02)
    check_costs(
        setup, 2, ("boxes", "smt") if compiled_of(setup.problem).model.forms[0].tree_nodes else ("milp",)
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", list(CASES)[:2])
def test_certificates_and_ranges_hold_behind_a_ratio(name):
    check_assurances(CASES[name]())


LOANS = pd.DataFrame({"debt": [10.0, 50.0, 20.0, 110.0], "income": [100.0, 20.0, 120.0, 40.0]})
ROW = {"debt": 60.0, "income": 100.0}
DTI = {"dti": "debt / income"}


def dti(table):
    return pd.DataFrame({"dti": table["debt"] / table["income"]})


def wants_dti_below_half(family, step=None):
    step = step or own(dti)
    if family == "linear":
        return with_score([step], LOANS, [-1], 0.5)
    data = pd.DataFrame({"debt": [25.0, 75.0], "income": [100.0, 100.0]})
    return make_pipeline(step, DecisionTreeClassifier()).fit(data, [1, 0])


def problem_of(model, functions=None, **options):
    return mc.Problem(model, data=LOANS, functions=functions or {"dti": DTI}, **options)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["tree", "linear"])
def test_the_optimum_behind_a_ratio_is_the_one_on_paper(family):
    """Paying off 10 costs 0.1. With debt three times as dear, 20 more income costs 0.2."""
    for weight, cost in ((1, 0.1), (3, 0.2)):
        features = {"debt": mc.Feature(weight=weight), "income": mc.Feature(bounds=(20, 130), scale=100)}
        for result in results(problem_of(wants_dti_below_half(family), features=features), ROW):
            assert result.status == "optimal"
            assert result.cost == pytest.approx(cost, abs=1.1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["tree", "linear"])
def test_no_plan_or_landing_divides_by_zero_where_the_model_raises(family):
    """A negative income makes the ratio low too, but a drift from -1 reaches 0."""
    features = {"debt": mc.Feature(role="immutable"), "income": mc.Feature(kind="integer", bounds=(-9, 9))}
    problem = problem_of(wants_dti_below_half(family), features=features)
    row = {"debt": 60.0, "income": 5}
    assert {result.counterfactual["income"] for result in results(problem, row)} == {-1}
    robust = mc.Robust(drift={"income": 1})
    assert {result.counterfactual["income"] for result in results(problem, row, robust=robust)} == {-2}
    with pytest.raises(mc.RecourseError, match=r"no value where .*'income' is 0"):
        problem.solve(row | {"income": 0})


def test_trees_over_a_ratio_go_to_box_search():
    assert problem_of(wants_dti_below_half("tree")).solve(ROW).engine == "boxes"


@pytest.mark.slow
def test_a_ratio_of_float32_columns_is_solved_to_epsilon():
    """The tree cuts at 4 / 3, which an income of 75 reaches."""
    data = LOANS.astype(np.float32)
    model = make_pipeline(own(dti), DecisionTreeClassifier()).fit(data, [1, 0, 1, 0])
    result = mc.Problem(model, data=data, functions={dti: DTI}).solve({"debt": 100.0, "income": 40.0})
    assert result.status == "optimal"
    assert result.cost == pytest.approx(0.35, abs=1.1e-4)
    assert model.predict(pd.DataFrame([result.counterfactual]).astype(np.float32))[0] == 1


def test_a_code_in_a_ratio_is_read_as_its_number():
    problem = problem_of(wants_dti_below_half("tree"), features={"income": mc.Feature(codes=[99])})
    for result in results(problem, {"debt": 60.0, "income": 99}):
        assert result.counterfactual == {"debt": pytest.approx(49.5, abs=0.011), "income": 99}


def shifted_log(table):
    return np.log(table / 3 + 1)


def test_a_function_of_one_column_folds_into_the_cuts():
    setup = setup_of("lightgbm", own(shifted_log))
    setup.options = {"functions": {"shifted_log": "log(x / 3 + 1)"}}
    assert compiled_of(setup.problem).model.decision.form.is_axis_aligned
    check_thresholds(setup)


def everything(t):
    a, b = t["years"], t["income"]
    columns = {
        "extremes": np.maximum(a, 3 * b) - np.minimum(b, 1) + (a - 2 * b).abs(),
        "curves": np.exp(-b * a / 4) + np.tanh(a - b) + 2.0**b + (a + 1) ** -1.5 + (a - b) ** 3,
        "log": np.log((a + 1) / (b + 0.5)),
        "flag": (b >= 0.9) * 1.0,
        "tests": np.where((a > b) & (t["job"] != "nurse") | t["owner"].astype(bool), a, 0.5),
    }
    return pd.DataFrame(columns)


@pytest.mark.slow
def test_the_whole_language_may_be_used():
    statement = {
        "extremes": "max(years, 3 * income) - min(income, 1) + abs(years - 2 * income)",
        "curves": "exp(-income * years / 4) + tanh(years - income) + 2 ** income + (years + 1) ** -1.5"
        " + (years - income) ** 3",
        "log": "log((years + 1) / (income + 0.5))",
        "flag": "income >= 0.9",
        "tests": 'years if years > income and job != "nurse" or owner else 0.5',
    }
    model = zoo.fit(LogisticRegression(), steps=[own(everything), SimpleImputer(), StandardScaler()])
    domains = {name: values for name, values in Setup(model).domains.items() if name != "grade"}
    check_thresholds(
        Setup(
            model,
            domains=domains | {"grade": list(zoo.GRADES)},
            options={"functions": {everything: statement}},
        )
    )


class Ratio(TransformerMixin, BaseEstimator):
    def __init__(self, names_columns=True):
        self.names_columns = names_columns

    def fit(self, X, y=None):
        if self.names_columns:
            self.feature_names_in_ = np.array(X.columns, dtype=object)
        return self

    def transform(self, X):
        return dti(X)


@pytest.mark.slow
def test_a_transformer_of_ones_own_is_stated_likewise_if_it_names_its_columns():
    with pytest.raises(mc.RecourseError, match="Set its feature_names_in_"):
        problem_of(wants_dti_below_half("tree", Ratio(False)), {Ratio: DTI})
    problem = problem_of(wants_dti_below_half("tree", Ratio()), {Ratio: DTI})
    assert problem.solve(ROW).cost == pytest.approx(0.1, abs=1.1e-4)


def halves_debt(table):
    return table.assign(dti=table["debt"] / table["income"], debt=table["debt"] / 2)


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"other": DTI}, r"calls halves_debt cannot be read as it is.*\[functions.halves_debt\]"),
        ({halves_debt: DTI}, "changes 'debt', which its statement leaves out: it gives 5 at debt = 10"),
        (
            {halves_debt: {"dti": "income / debt", "debt": "debt / 2"}},
            "'dti' as stated: it gives 0.1, .* gives 10, at",
        ),
        ({halves_debt: {"dti": "debt / incme"}}, "Did you mean 'income'"),
        ({halves_debt: {"dit": "debt / income"}}, "returns no column 'dit'"),
        ({halves_debt: {"debt": "debt / 2"}}, "also makes 'dti'"),
        ({halves_debt: "x / 2"}, "changes the number of columns"),
        ({halves_debt: {"dti": 3}}, "columns and their expressions"),
        ([halves_debt], "must be a mapping"),
    ],
)
def test_a_statement_that_does_not_fit_is_refused(functions, message):
    with pytest.raises(mc.RecourseError, match=message):
        problem_of(with_score([own(halves_debt)], LOANS, [0, 0, -1], 0.5), functions)


def test_the_statement_that_fits_is_taken():
    model = with_score([own(halves_debt)], LOANS, [0, 0, -1], 0.5)
    problem = problem_of(model, {halves_debt: DTI | {"debt": "debt / 2"}})
    assert problem.solve(ROW).cost == pytest.approx(0.1, abs=1.1e-4)


def filled_total(table):
    return pd.DataFrame({"total": table["debt"].fillna(0) + table["income"]})


def test_a_gap_that_the_function_fills_itself_is_refused_unless_an_imputer_comes_first():
    functions, gappy = {filled_total: {"total": "debt + income"}}, LOANS.assign(debt=[np.nan, 1, 2, 3])
    model = with_score([own(filled_total)], LOANS, [1], -200)
    with pytest.raises(mc.RecourseError, match="'debt' is missing"):
        problem_of(model, functions).solve({"debt": None, "income": 50.0})
    with pytest.raises(mc.RecourseError, match="SimpleImputer before it"):
        mc.Problem(model, data=gappy, functions=functions)
    imputer = SimpleImputer(strategy="constant", fill_value=0).set_output(transform="pandas")
    problem = mc.Problem(
        with_score([imputer, own(filled_total)], gappy, [1], -100), data=gappy, functions=functions
    )
    assert problem.solve({"debt": None, "income": 50.0}).cost == pytest.approx(0.5, abs=1.1e-4)


def overflows(table):
    return np.tanh(np.exp(1000 + dti(table)))


def is_high(table):
    return dti(table) > 0.5


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([own(is_high)], "rounding would decide"),
        ([own(overflows)], "mostly rounding"),
        ([own(dti), OneHotEncoder(handle_unknown="ignore")], "mixes"),
    ],
)
def test_a_column_that_cannot_be_stated_can_be_an_equation(steps, message):
    model = make_pipeline(*steps, LogisticRegression()).fit(LOANS, [1, 0, 1, 0])
    with pytest.raises(mc.RecourseError, match=f"(?s){message}.*equation in the SCM"):
        problem_of(
            model,
            {
                dti: DTI,
                is_high: {"dti": "debt / income > 0.5"},
                overflows: {"dti": "tanh(exp(1000 + debt / income))"},
            },
        )
    data = LOANS.assign(high=is_high(LOANS)["dti"])
    model = LogisticRegression().fit(data[["high"]], [1, 0, 1, 0])
    scm, features = mc.SCM({"high": "debt / income > 0.5"}), {"high": mc.Feature(role="mutable")}
    result = mc.Problem(model, data=data, scm=scm, features=features).solve(ROW | {"high": True})
    assert result.cost == pytest.approx(0.1, abs=1.1e-4)


@pytest.mark.slow
def test_a_fitted_equation_and_a_challenger_may_call_a_stated_function():
    data = LOANS.assign(risk=2 * dti(LOANS)["dti"])
    scm = mc.SCM({"risk": make_pipeline(own(dti), LinearRegression()).fit(LOANS, data.risk)})
    features = {"risk": mc.Feature(role="mutable")}
    problem = mc.Problem("risk <= 1.1", data=data, scm=scm, features=features, functions={dti: DTI})
    row = ROW | {"risk": 1.2}
    assert problem.solve(row).cost == pytest.approx(0.05, abs=1.1e-4)
    robust = mc.Robust(models=[wants_dti_below_half("linear")])
    assert problem.solve(row, robust=robust).cost == pytest.approx(0.1, abs=1.1e-4)


@pytest.mark.slow
def test_init_writes_a_statement_into_the_problem_file(tmp_path, cli):
    joblib.dump(wants_dti_below_half("tree"), tmp_path / "model.joblib")
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    out = tmp_path / "problem.toml"
    command = (
        "init",
        tmp_path / "loans.csv",
        "--model",
        tmp_path / "model.joblib",
        "--allow-pickle",
        "--out",
        out,
    )
    assert "--function" in cli(*command).err
    assert "each column once" in cli(*command, "--function", "dti").err
    assert cli(*command, "--function", "dti.dti = debt / income").status == 0
    problem = mc.load_problem(out, allow_pickle=True)
    assert math.isclose(problem.solve(ROW).cost, 0.1, abs_tol=1.1e-4)


def test_a_skops_file_with_an_own_function_names_the_way_to_load_it(tmp_path):
    skops.io.dump(own(add_ratio), tmp_path / "model.skops")
    with pytest.raises(mc.RecourseError, match=r"add_ratio.*--allow-pickle"):
        load_model(tmp_path / "model.skops")
