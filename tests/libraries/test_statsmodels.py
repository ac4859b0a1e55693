"""statsmodels' results, against their own `predict`."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.formula import options

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

LINKS = sm.families.links
ALL = zoo.table().assign(y=zoo.outcome("binary"), value=zoo.outcome("value")).dropna()
# Some links need classes that overlap.
ALL["y"] = np.where(np.random.default_rng(0).random(len(ALL)) < 0.1, 1 - ALL.y, ALL.y)
TABLE, NUMBERS = ALL[list(ZOO_DOMAINS)], ALL[zoo.NUMBERS]
EXOG = sm.add_constant(NUMBERS)
PLAIN = "y ~ years + income + owner + job + grade"
DECADE = 10
VALUE = mc.Target(low=3.6, high=99)


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    monkeypatch.setattr(options, "formula_engine", request.param)
    return request.param


def setup_of(results, table=TABLE, target=None, exog=lambda frame: frame, domains=ZOO_DOMAINS):
    def judge(frame):
        mean = np.asarray(results.predict(exog(frame)))
        if target is None:
            return mean > 0.5
        if target.is_interval:
            return (target.low <= mean) & (mean <= target.high)
        return (mean if target.label else 1 - mean) >= target.probability

    return Setup(results, table, target, {name: domains[name] for name in table}, judge)


def on_numbers(results, target=None):
    return setup_of(results, NUMBERS, target, lambda frame: sm.add_constant(frame, has_constant="add"))


def binomial(link):
    return sm.GLM(ALL.y, EXOG, sm.families.Binomial(link))


BINARY = {
    "logit": lambda: sm.Logit(ALL.y, EXOG).fit(disp=0),
    "probit": lambda: sm.Probit(ALL.y, EXOG).fit(disp=0),
    "arrays": lambda: sm.Logit(ALL.y.to_numpy(), EXOG.to_numpy()).fit(disp=0),
    "array with a named outcome": lambda: sm.Logit(ALL.y, EXOG.to_numpy()).fit(disp=0),
    "l1": lambda: sm.Logit(ALL.y, EXOG).fit_regularized(alpha=1, disp=0),
    "elastic net": lambda: binomial(LINKS.Logit()).fit_regularized(alpha=0.001),
    **{
        link: lambda link=link: binomial(getattr(LINKS, link)()).fit()
        for link in ("Logit", "Probit", "Cauchy", "CLogLog", "LogLog", "LogC", "Identity")
    },
}
REGRESSIONS = {
    "ols": lambda: sm.OLS(ALL.value, EXOG).fit(),
    "wls": lambda: sm.WLS(ALL.value, EXOG, weights=1 + ALL.years).fit(),
    "gls": lambda: sm.GLS(ALL.value, EXOG).fit(),
    "ridge": lambda: sm.OLS(ALL.value, EXOG).fit_regularized(alpha=0.01, L1_wt=0.1),
    "poisson": lambda: sm.Poisson(ALL.value.round(), EXOG).fit(disp=0),
    "l1 poisson": lambda: sm.Poisson(ALL.value.round(), EXOG).fit_regularized(alpha=1, disp=0),
    "gamma": lambda: sm.GLM(ALL.value, EXOG, sm.families.Gamma(LINKS.Log())).fit(),
}


@pytest.mark.parametrize("name", BINARY)
def test_a_binary_model_has_two_classes_and_probabilities(name):
    results = BINARY[name]()
    for target in (None, mc.Target(1, 0.65), mc.Target(0, 0.6)):
        setup = on_numbers(results, target)
        check_thresholds(setup)
    check_costs(setup, rows=1)
    assert compiled_of(setup.problem).columns == ("years", "income")


@pytest.mark.parametrize("name", REGRESSIONS)
def test_a_regression_takes_an_interval(name):
    setup = on_numbers(REGRESSIONS[name](), VALUE)
    check_thresholds(setup)
    check_costs(setup, rows=1)


@pytest.mark.parametrize(
    "formula",
    [
        PLAIN,
        "y ~ C(years) + income + C(owner) + C(job, Treatment('nurse')) + C(grade, Sum)",
        "y ~ job + Q('years') + income + owner + grade - 1",
    ],
)
def test_a_formula_is_read_over_the_raw_columns(engine, formula):
    setup = setup_of(smf.logit(formula, ALL).fit(disp=0))
    check_thresholds(setup)
    check_costs(setup, rows=2)


@pytest.mark.parametrize(
    "terms",
    [
        "np.log(1 + income) + years + I(years ** 2) + I((3 - years) ** 3 / 10) + job",
        "years * income + owner * grade + job:years",
        "np.sqrt(income * years + 1) + I(years / (income + 0.5)) + I(-years - 2 * income) + grade",
    ],
)
def test_curves_and_interactions_are_read(engine, terms):
    setup = setup_of(smf.logit(f"y ~ {terms}", ALL).fit(disp=0))
    check_thresholds(setup)
    check_costs(setup, rows=1)


def test_no_plan_ends_where_a_term_has_no_value():
    known = ALL[ALL.years > 0]
    results = smf.logit("y ~ np.log(years)", known).fit(disp=0)
    features = {"years": mc.Feature(kind="integer", bounds=(0, 6))}
    lowest = results.predict(pd.DataFrame({"years": [1]})).item()
    problem = mc.Problem(results, features=features, target=mc.Target(0, 1 - lowest / 2))
    assert problem.solve({"years": 4}).status == "infeasible"
    with pytest.raises(mc.RecourseError, match="no value where 'years' is 0"):
        problem.solve({"years": 0})


def test_certificates_and_ranges_hold():
    check_assurances(setup_of(smf.probit(PLAIN, ALL).fit(disp=0), target=mc.Target(1, 0.6)))


def test_a_mean_of_exactly_a_half_is_class_0():
    results = sm.Logit([0, 1, 0, 1], pd.DataFrame({"x": [-1.0, -1, 2, 3]})).fit(disp=0)
    assert results.params.x > 0
    features = {"x": mc.Feature(kind="integer", bounds=(-5, 5))}
    assert mc.Problem(results, features=features).solve({"x": -3}).counterfactual == {"x": 1}
    assert mc.Problem(results, features=features, target=0).solve({"x": 3}).counterfactual == {"x": 0}


def test_a_column_that_never_varied_is_a_feature_unless_it_is_named_as_the_constant():
    results = sm.Logit(ALL.y, NUMBERS.assign(resident=1.0)).fit(disp=0)
    problem = mc.Problem(results, data=NUMBERS.assign(resident=1.0))
    assert compiled_of(problem).columns == ("years", "income", "resident")


def test_results_reach_a_worker_that_has_another_engine(monkeypatch):
    table = TABLE.rename(columns={"income": "net income"})
    monkeypatch.setattr(options, "formula_engine", "formulaic")
    formula = "y ~ years + Q('net income') + C(job, contr.treatment('nurse'))"  # patsy has no `contr`.
    results = smf.logit(formula, table.assign(y=ALL.y)).fit(disp=0)
    problem, rows = mc.Problem(results, data=table), table.head(20)
    plans = problem.solve_many(rows, n_jobs=2)
    assert {plan.status for plan in plans} == {"optimal", "already_accepted"}
    assert (results.predict(pd.DataFrame([plan.counterfactual for plan in plans])) > 0.5).all()


def test_a_gap_or_a_strange_category_is_an_error_of_its_row(engine):
    problem = mc.Problem(smf.logit(PLAIN, ALL).fit(disp=0), data=TABLE)
    row = TABLE.iloc[0].to_dict()
    gap, strange, whole = problem.solve_many([row | {"income": None}, row | {"job": "judge"}, row])
    assert (gap.status, strange.status) == ("error", "error")
    assert "income" in gap.message
    assert "judge" in strange.message
    assert whole.status != "error"


def test_a_category_that_the_formula_has_not_seen_is_refused(engine):
    known = ALL[ALL.job != "pilot"]
    results = smf.logit(PLAIN, known).fit(disp=0)
    with pytest.raises(mc.RecourseError, match=r"'pilot'.*formula has not seen"):
        mc.Problem(results, data=TABLE)
    mc.Problem(results, data=known[list(TABLE)])


@pytest.mark.parametrize("remove_data", [False, True])
@pytest.mark.parametrize("name", ["logit", "arrays", "Probit", "formula"])
def test_a_saved_file_is_a_pickle(name, remove_data, tmp_path):
    fit = BINARY.get(name, lambda: smf.logit("y ~ years + income", ALL).fit(disp=0))
    fit().save(tmp_path / "model", remove_data=remove_data)
    with pytest.raises(mc.RecourseError, match="--allow-pickle"):
        load_model(tmp_path / "model")
    row = {"years": 0, "income": 0.3}
    loaded = mc.Problem(load_model(tmp_path / "model", allow_pickle=True), data=NUMBERS).solve(row)
    assert loaded.cost == mc.Problem(fit(), data=NUMBERS).solve(row).cost > 0


def test_a_formula_that_comes_back_in_another_order_is_refused(monkeypatch):
    data = ALL.copy()
    results = smf.logit("y ~ years + grade", data).fit(disp=0)
    data["grade"] = data.grade.cat.reorder_categories(["high", "mid", "low"])
    with pytest.raises(mc.RecourseError, match=r"other columns.*fit the model again"):
        mc.Problem(pickle.loads(pickle.dumps(results)), data=TABLE)
    mc.Problem(pickle.loads(pickle.dumps(smf.logit("y ~ years + grade", data).fit(disp=0))), data=TABLE)


@pytest.mark.parametrize(
    ("message", "refused", "way_out"),
    [
        (
            "an offset.*as one of its columns",
            lambda: smf.logit("y ~ years", ALL, offset=ALL.income),
            lambda: smf.logit("y ~ years + income", ALL),
        ),
        (
            "an exposure.*logarithm",
            lambda: smf.glm("value ~ income", ALL, family=sm.families.Poisson(), exposure=ALL.years + 1),
            lambda: smf.glm("value ~ income + span", _with_span(), family=sm.families.Poisson()),
        ),
        (
            "link InversePower.*'Log'",
            lambda: smf.glm("value ~ years", ALL, family=sm.families.Gamma()),
            lambda: smf.glm("value ~ years", ALL, family=sm.families.Gamma(LINKS.Log())),
        ),
        (
            r"probability of owner\[False\].*0 and 1",
            lambda: smf.glm("owner ~ years", ALL, family=sm.families.Binomial()),
            lambda: smf.glm("owner ~ years", ALL.astype({"owner": int}), family=sm.families.Binomial()),
        ),
        (
            r"term center\(years\).*column of the data",
            lambda: smf.logit("y ~ center(years)", ALL),
            lambda: smf.logit("y ~ span", _with_span()),
        ),
        (
            "'DECADE' from Python.*Write the number",
            lambda: smf.logit("y ~ I(years / DECADE)", ALL),
            lambda: smf.logit("y ~ I(years / 10)", ALL),
        ),
        (
            "QuantReg.*'OLS'",
            lambda: smf.quantreg("value ~ years", ALL),
            lambda: smf.ols("value ~ years", ALL),
        ),
    ],
)
def test_what_is_refused_has_a_way_out(message, refused, way_out):
    def problem(model):
        target = VALUE if model.endog_names == "value" else None
        return mc.Problem(model.fit(), data=_with_span(), target=target)

    with pytest.raises(mc.RecourseError, match=message):
        problem(refused())
    assert problem(way_out()).solve(_with_span().iloc[0]).status != "error"


def test_results_are_no_equation_but_their_text_is():
    results = smf.ols("income ~ years", ALL).fit()
    with pytest.raises(mc.RecourseError, match="must be text"):
        mc.SCM({"income": results})
    mc.SCM({"income": f"{results.params.years} * years"})


def _with_span():
    return ALL.assign(span=np.log(ALL.years + 1))
