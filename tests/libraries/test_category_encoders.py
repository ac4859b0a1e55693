"""category_encoders. The truth is the pipeline's own `predict`."""

import itertools
from dataclasses import replace

import category_encoders as ce
import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

pytestmark = pytest.mark.filterwarnings("ignore")

GOOD = (zoo._sample()[1] > np.median(zoo._sample()[1])).astype(int)
WITH_A_STRANGER = ZOO_DOMAINS | {"job": [*zoo.JOBS, "smith"]}


def fitted(encoder, table=None):
    """The imputer lets the gaps through that an encoder leaves."""
    table = zoo.table() if table is None else table
    return make_pipeline(encoder, SimpleImputer(), LogisticRegression()).fit(table, GOOD[table.index])


@pytest.mark.parametrize(
    "kind",
    [
        *(ce.WOEEncoder, ce.TargetEncoder, ce.OrdinalEncoder, ce.OneHotEncoder, ce.CountEncoder),
        *(ce.CatBoostEncoder, ce.LeaveOneOutEncoder, ce.MEstimateEncoder, ce.JamesSteinEncoder),
        *(ce.QuantileEncoder, ce.BinaryEncoder, ce.BaseNEncoder),
    ],
)
def test_each_encoder_on_text_categories_booleans_and_numbers(kind):
    setup = Setup(fitted(kind(cols=["job", "grade", "owner", "years"])), domains=WITH_A_STRANGER)
    check_thresholds(setup, {"years": range(7)})
    check_costs(setup, rows=1)


def policies():
    common = ["value", "return_nan", "error"]
    for kind in (ce.WOEEncoder, ce.TargetEncoder, ce.OrdinalEncoder, ce.CountEncoder):
        yield from itertools.product([kind], common, common)
    yield from itertools.product([ce.OneHotEncoder], [*common, "indicator"], [*common, "indicator", "ignore"])
    yield from (
        (kind, "error", "value") for kind in (ce.CatBoostEncoder, ce.LeaveOneOutEncoder, ce.BinaryEncoder)
    )
    yield from ((kind, -5, -7) for kind in (ce.OrdinalEncoder, ce.TargetEncoder))


@pytest.mark.parametrize(("kind", "unknown", "missing"), list(policies()))
def test_each_way_with_unknown_and_missing_values(kind, unknown, missing):
    """`job` has gaps in training, if they are allowed, and `grade` has none. Reading compares both."""
    table = zoo.table()[zoo.LABELS].astype(object)
    if missing == "error" or (kind, unknown, missing) == (ce.CountEncoder, "error", "return_nan"):
        table = table.dropna()
    model = fitted(kind(handle_unknown=unknown, handle_missing=missing), table)
    domains = {name: (ZOO_DOMAINS if unknown == "error" else WITH_A_STRANGER)[name] for name in zoo.LABELS}
    setup = Setup(model, table, domains=domains)
    refusing = compiled_of(setup.problem).model.refuses_missing
    jobs = [*domains["job"], *([] if "job" in refusing else [np.nan])]
    grades = [*domains["grade"], *([] if "grade" in refusing else [np.nan])]
    rows = [{"job": job, "grade": grade} for job in jobs for grade in grades]
    check_thresholds(replace(setup, table=setup.frame(rows)))


@pytest.mark.parametrize(
    "encoder",
    [
        ce.OneHotEncoder(
            use_cat_names=True, drop_invariant=True, handle_unknown="indicator", return_df=False
        ),
        ce.TargetEncoder(
            cols=zoo.LABELS, hierarchy={"job": {"inside": ("clerk", "nurse"), "outside": ("driver", "pilot")}}
        ),
        ce.WOEEncoder(min_group_size=70, randomized=True, random_state=0),
        ce.CountEncoder(min_group_size=70, normalize=True, handle_unknown={"job": 3, "grade": "error"}),
        make_pipeline(
            ce.OrdinalEncoder(mapping=[{"col": "grade", "mapping": {"low": 0, "mid": 2, "high": 5}}]),
            ce.WOEEncoder(cols=["job"]),
        ),
        make_column_transformer((ce.WOEEncoder(), zoo.LABELS), remainder="passthrough"),
        make_pipeline(SimpleImputer(strategy="most_frequent"), ce.TargetEncoder(cols=[3, 4])),
    ],
    ids=["invariant", "hierarchy", "small groups", "counts", "given mapping", "some columns", "on an array"],
)
def test_other_settings(encoder):
    setup = Setup(fitted(encoder, zoo.table().dropna()), domains=WITH_A_STRANGER)
    check_thresholds(setup)
    check_costs(setup, rows=1)


def test_the_name_of_a_small_group_is_no_category():
    problem = mc.Problem(fitted(ce.WOEEncoder(min_group_size=70), zoo.table().dropna()), data=zoo.table())
    assert compiled_of(problem).world.variables["job"].categories == zoo.JOBS


def test_certificates_and_ranges():
    check_assurances(Setup(fitted(ce.WOEEncoder())))


def test_a_category_on_which_the_encoder_raises_is_refused():
    model = fitted(ce.WOEEncoder(handle_unknown="error"))
    with pytest.raises(mc.RecourseError, match=r"'job' can take 'smith'.*WOEEncoder.*only the categories"):
        _ = Setup(model, domains=WITH_A_STRANGER).problem
    check_costs(Setup(model), rows=1)


def test_no_plan_ends_on_a_category_that_becomes_a_gap_for_a_model_that_takes_none():
    table = pd.DataFrame({"job": np.repeat(["clerk", "nurse"], [10, 30])})
    model = make_pipeline(ce.WOEEncoder(handle_unknown="return_nan"), LogisticRegression())
    model.fit(table, table.job == "nurse")
    assert model[-1].intercept_ > 0  # A gap that counted as 0 would be accepted.
    for choice, status in (("nurse", "optimal"), ("smith", "infeasible")):
        job = mc.Feature(categories=["clerk", "nurse", "smith"], transitions={"clerk": [choice]})
        assert mc.Problem(model, data=table, features={"job": job}).solve({"job": "clerk"}).status == status


def grades(*numbers):
    mapping = [{"col": "grade", "mapping": dict(zip(zoo.GRADES, numbers, strict=True))}]
    return make_pipeline(ce.OrdinalEncoder(mapping=mapping), ce.WOEEncoder(cols=["job"]))


@pytest.mark.parametrize(
    ("refused", "message", "way_out"),
    [
        (
            ce.OrdinalEncoder(handle_unknown=lambda *_: 0),
            "calls a function",
            ce.OrdinalEncoder(handle_unknown=0),
        ),
        (grades(0, 0.5, 1), "mapping to whole numbers", grades(0, 1, 2)),
    ],
)
def test_what_is_no_table_is_refused(refused, message, way_out):
    with pytest.raises(mc.RecourseError, match=message):
        mc.Problem(fitted(refused), data=zoo.table())
    mc.Problem(fitted(way_out), data=zoo.table())


def test_columns_that_are_encoded_together_are_refused():
    table = zoo.table().dropna()
    with pytest.raises(mc.RecourseError, match="Join them into one column"):
        mc.Problem(fitted(ce.TargetEncoder(composite_cols=[("job", "grade")]), table), data=table)
    joined = table.assign(job=table.job + " " + table.pop("grade").astype(str))
    mc.Problem(fitted(ce.TargetEncoder(), joined), data=joined)


def test_it_is_saved_as_a_pickle(tmp_path):
    joblib.dump(fitted(ce.WOEEncoder()), tmp_path / "model.joblib")
    with pytest.raises(mc.RecourseError, match=r"--allow-pickle.*category_encoders"):
        load_model(tmp_path / "model.joblib")
    mc.Problem(load_model(tmp_path / "model.joblib", allow_pickle=True), data=zoo.table())
