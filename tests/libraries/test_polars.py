"""polars frames as data and as rows, and models that were fitted on them."""

from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE = zoo.table()
FRAME = pl.from_pandas(TABLE).cast({"grade": pl.String}).cast({"grade": pl.Enum(zoo.GRADES)})
Y = zoo.outcome("binary")


@pytest.fixture(scope="module")
def problems():
    model = make_pipeline(zoo.columns(labels=dense(categories=[zoo.JOBS, zoo.GRADES])), LogisticRegression())
    model.fit(TABLE, Y)
    return mc.Problem(model, data=FRAME.lazy()), mc.Problem(model, data=TABLE)


def plans(results):
    return [(result.status, result.cost, result.counterfactual) for result in results]


def test_every_way_to_give_rows_finds_the_plans_that_pandas_does(problems):
    problem, plain = problems
    rows, expected = FRAME.head(20), plans(plain.solve_many(TABLE.head(20)))
    assert rows["income"].has_nulls()
    assert {"already_accepted", "optimal"} <= {status for status, *_ in expected}
    for given in (rows, rows.lazy(), rows.iter_slices(1), rows.iter_rows(named=True)):
        assert plans(problem.solve_many(given)) == expected
    assert plans(map(problem.solve, rows.iter_slices(1))) == expected


def test_one_row_can_be_scored_simulated_and_given_ranges(problems):
    problem, plain = problems
    at = next(at for at in range(20) if plain.solve(TABLE.iloc[at]).status == "optimal")
    row, best = FRAME[at], plain.solve(TABLE.iloc[at])
    assert problem.score(row, best.actions).cost == pytest.approx(best.cost)
    assert problem.simulate(row, best.actions) == best.counterfactual
    assert problem.ranges(row, best.actions) == plain.ranges(TABLE.iloc[at], best.actions)
    assert plans(problem.alternatives(row, 1)) == plans([best])
    with pytest.raises(mc.RecourseError, match="has 2 rows"):
        problem.solve(FRAME.head(2))


def test_an_audit_and_a_fitted_scm_are_those_of_pandas(problems):
    problem, plain = problems
    audits = mc.audit(problem, FRAME.head(12), by="owner"), mc.audit(plain, TABLE.head(12), by="owner")
    pd.testing.assert_frame_equal(*(audit.to_frame() for audit in audits))
    graph = {"income": ["years", "owner"]}
    assert mc.SCM.fit(FRAME, graph).equations == mc.SCM.fit(TABLE, graph).equations
    assert repr(mc.SCM.bootstrap(FRAME.lazy(), graph, n=2)) == repr(mc.SCM.bootstrap(TABLE, graph, n=2))


def test_each_type_of_column_becomes_its_kind_of_feature():
    columns = {
        "whole": pl.Series([1, None, 5, 3]),
        "short": pl.Series([1, None, 5, 3], dtype=pl.Int8),
        "real": pl.Series([0.5, float("nan"), None, 2.5], dtype=pl.Float32),
        "money": pl.Series([Decimal("0.10"), None, Decimal("2.50"), Decimal("1.00")]),
        "flag": pl.Series([True, None, False, True]),
        "job": pl.Series(["b", None, "a", "b"], dtype=pl.Categorical),
        "other": pl.Series(["x", "y", "x", None], dtype=pl.Categorical),
        "grade": pl.Series(["low", None, "high", "low"], dtype=pl.Enum(zoo.GRADES)),
    }
    data, features = pl.DataFrame(columns), dict.fromkeys(columns, mc.Feature())
    problem = mc.Problem("whole >= 4", data=data, features=features)
    variables = compiled_of(problem).world.variables
    assert {
        name: (v.kind, set(v.categories) or tuple(map(float, v.bounds))) for name, v in variables.items()
    } == {
        "whole": ("integer", (1, 5)),
        "short": ("integer", (1, 5)),
        "real": ("real", (0.5, 2.5)),
        "money": ("real", (0.1, 2.5)),
        "flag": ("categorical", {False, True}),
        "job": ("categorical", {"a", "b"}),
        "other": ("categorical", {"x", "y"}),
        "grade": ("ordinal", set(zoo.GRADES)),
    }
    assert variables["grade"].categories == zoo.GRADES
    gaps = data[1].with_columns(whole=2)
    assert problem.solve(gaps).counterfactual == dict.fromkeys(columns) | {"whole": 4, "other": "y"}


def dense(**options):
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False, **options)


def tree():
    return DecisionTreeClassifier(max_depth=5, random_state=0)


def with_polars_output(*steps):
    return make_pipeline(*steps).set_output(transform="polars")


FITTED_ON_POLARS = {
    "pipeline": (lambda: make_pipeline(zoo.columns(), LogisticRegression()), FRAME),
    "polars output": (lambda: with_polars_output(zoo.columns(labels=dense()), LogisticRegression()), FRAME),
    "polars output, bins": (
        lambda: with_polars_output(
            zoo.columns(zoo.imputed(KBinsDiscretizer(3, encode="ordinal")), OrdinalEncoder()), tree()
        ),
        FRAME,
    ),
    "polars output, imputed text": (
        lambda: with_polars_output(
            zoo.columns(labels=zoo.imputed(dense(), missing_values=None, strategy="constant")), tree()
        ),
        FRAME,
    ),
    "float32": (
        lambda: with_polars_output(SimpleImputer(), StandardScaler(), tree()),
        FRAME.select(pl.col("years").cast(pl.Int8), pl.col("income").cast(pl.Float32)),
    ),
    "lightgbm": (
        lambda: lightgbm.LGBMClassifier(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1),
        FRAME.select("years", "income", "owner"),
    ),
    "xgboost": (
        lambda: xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
        FRAME.cast({"job": pl.Enum(zoo.JOBS)}),
    ),
}


@pytest.mark.parametrize("name", FITTED_ON_POLARS)
def test_a_model_fitted_on_polars_accepts_the_plans_as_polars_frames(name):
    build, frame = FITTED_ON_POLARS[name]
    model = build().fit(frame, Y)

    def judge(rows):
        texts = rows.astype({name: object for name in zoo.LABELS if name in rows})
        return model.predict(pl.from_pandas(texts).cast(dict(frame.schema))) == 1

    setup = Setup(
        model, TABLE[frame.columns], None, {name: ZOO_DOMAINS[name] for name in frame.columns}, judge
    )
    features = compiled_of(Setup.problem.func(setup)).declared.features
    setup.problem = mc.Problem(model, data=frame, features=features)
    check_thresholds(setup)
    check_costs(setup, rows=3)


def narrow_frame():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(50, 7, (200, 2)).astype(np.float32), ["a", "b"])
    return frame, (frame["a"] + frame["b"] + rng.normal(0, 3, 200) > 100).to_numpy()


def test_a_float32_column_is_cut_where_the_model_cuts_it_in_polars():
    frame, y = narrow_frame()
    model = make_pipeline(StandardScaler(), tree()).fit(frame, y)
    decision = compiled_of(mc.Problem(model, data=frame)).model.decision
    rows = [
        {**row, name: float(x)}
        for name, cuts in decision.form.cuts().items()
        for x in np.append(cuts, np.nextafter(cuts, np.inf))
        for row in frame.head(30).to_dicts()
    ]
    tried = pl.DataFrame(rows).cast(pl.Float32)
    assert [decision.verdict(row) for row in rows] == model.predict(tried).tolist()


def test_a_step_that_keeps_float32_is_refused_and_float64_is_read():
    frame, y = narrow_frame()
    frame = frame.select(pl.all() - 50)
    model = make_pipeline(VarianceThreshold(), StandardScaler(), LogisticRegression())
    with pytest.raises(mc.RecourseError, match="Float64 in place of Float32"):
        mc.Problem(model.fit(frame, y), data=frame)
    mc.Problem(model.fit(frame.cast(pl.Float64), y), data=frame.cast(pl.Float64))


def test_a_model_that_knows_a_missing_text_only_as_nan_is_refused_and_read_on_pandas():
    model = zoo.fit(LogisticRegression())
    assert (model.predict_proba(FRAME) != model.predict_proba(TABLE)).any()
    with pytest.raises(mc.RecourseError, match=r"missing text.*to_pandas"):
        mc.Problem(model, data=FRAME, features={"years": mc.Feature(default=0)})
    mc.Problem(model, data=FRAME.to_pandas())
