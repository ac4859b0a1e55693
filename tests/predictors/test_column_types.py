"""The model sees each column as it does in the user's own hands, or the problem is refused."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

import mace_causal as mc
from mace_causal.predictors.readers import booster_common, lightgbm
from mace_causal.solving import narrow_floats
from mace_causal.solving.bracket import Bracket
from tests.predictors import zoo

RNG = np.random.default_rng(0)
PAY, CODES = RNG.uniform(0, 100, 300).round(1), RNG.integers(0, 4, (2, 300))
GOOD = (PAY + 35 * (CODES[0] == 1) + 12 * CODES[1] > 85).astype(int)


def assert_agrees(model, data, typed=lambda frame: frame, rows=12, **keywords):
    """The model's own verdicts on its own types are ours, before and after each plan."""
    results = mc.Problem(model, data=data, **keywords).solve_many(data[:rows])
    before = model.predict(typed(data[:rows]))
    assert [result.status for result in results] == ["already_accepted" if ok else "optimal" for ok in before]
    assert not before.all()
    after = pd.DataFrame([result.counterfactual for result in results])
    assert model.predict(typed(after.astype(data.dtypes))).all()
    return results


def encoded(encoder, *names):
    steps = make_column_transformer((encoder, list(names)), remainder="passthrough")
    return make_pipeline(steps, LogisticRegression(max_iter=500))


@pytest.mark.parametrize("first_zone", [0, 1])
@pytest.mark.parametrize("order", [["pay", "zone", "grade"], ["grade", "pay", "zone"]])
def test_lightgbm_tells_an_ordered_categorical_from_a_column_of_codes(first_zone, order):
    data = pd.DataFrame({"pay": PAY, "zone": CODES[0] + first_zone, "grade": CODES[1] + 1})[order]

    def typed(frame):
        return frame.astype({"grade": pd.CategoricalDtype([1, 2, 3, 4], ordered=True)})

    assert_agrees(zoo.lgbm().fit(typed(data), GOOD, categorical_feature=["zone"]), data, typed)


def test_lightgbm_is_refused_where_either_column_could_be_the_categorical():
    data = pd.DataFrame({"pay": PAY, "zone": CODES[0], "grade": CODES[1]})

    def typed(frame):
        return frame.astype({"grade": pd.CategoricalDtype([3, 1, 0, 2], ordered=True)})

    model = zoo.lgbm().fit(typed(data), GOOD)
    with pytest.raises(mc.RecourseError, match=r"not clear which columns.*\[3, 1, 0, 2\].*Declare"):
        mc.Problem(model, data=data)
    assert_agrees(model, data, typed, features={"grade": mc.Feature(categories=[0, 1, 2, 3])})
    assert_agrees(model, typed(data))


def test_the_users_own_rows_expose_a_wrong_guess(monkeypatch):
    data = pd.DataFrame({"pay": PAY, "grade": pd.Categorical(CODES[1] + 1)})
    model = zoo.lgbm().fit(data, GOOD)

    def misread(given, categories, usage, library):
        """The form and the table that is written for the model go wrong alike."""
        rotated = replace(given, levels=np.append(np.roll(given.levels[:-1], 1), np.nan))
        given.levels[:] = rotated.levels
        return booster_common.recode(given, categories, usage, library)

    monkeypatch.setattr(lightgbm, "recode", misread)
    with pytest.raises(mc.RecourseError, match=r"On row \d+ of the data, as it stands.*grade = \d"):
        mc.Problem(model, data=data)


SPELLINGS = {
    "digits": pd.Index(["1", "2", "3", "4"]),
    "whole": pd.Index([1, 2, 3, 4]),
    "float32": pd.Index(np.array([0.1, 0.2, 0.3, 0.7], dtype=np.float32)),
    "float64": pd.Index([0.1, 0.2, 0.3, 0.7]),
}
CATEGORICAL_MODELS = {
    "one-hot": lambda: encoded(OneHotEncoder(handle_unknown="ignore"), "grade"),
    "histogram": zoo.histogram,
    "lightgbm": zoo.lgbm,
    "xgboost": lambda: zoo.xgb(enable_categorical=True),
}


@pytest.mark.parametrize(
    ("library", "fitted", "given"),
    [
        (library, *pair)
        for library in CATEGORICAL_MODELS
        for pair in [("digits", "whole"), ("whole", "digits"), ("float32", "float64"), ("float64", "float32")]
        if library != "xgboost" or "digits" in pair
    ],
)
def test_categories_in_another_spelling_are_refused(library, fitted, given):
    train = pd.DataFrame({"pay": PAY, "grade": pd.Categorical.from_codes(CODES[1], SPELLINGS[fitted])})
    model = CATEGORICAL_MODELS[library]().fit(train, GOOD)
    with pytest.raises(mc.RecourseError, match=r"knows 'grade' as .*type that it had in training"):
        mc.Problem(model, data=train.assign(grade=SPELLINGS[given][CODES[1]]))


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], ["d", "a", "c", "b"]])
def test_xgboost_without_labels_goes_by_the_datas_categories_or_is_refused(labels):
    data = pd.DataFrame({"pay": PAY, "grade": pd.Categorical.from_codes(CODES[1], labels)})
    saved = json.loads(zoo.xgb(enable_categorical=True).fit(data, GOOD).get_booster().save_raw("json"))
    del saved["learner"]["gradient_booster"]["model"]["cats"]
    model = xgboost.XGBClassifier(enable_categorical=True)
    model.load_model(bytearray(json.dumps(saved).encode()))

    assert_agrees(model, data)
    with pytest.raises(mc.RecourseError, match=r"holds codes for 'grade'.*category type"):
        mc.Problem(model, data=data.assign(grade=data["grade"].tolist()))
    assert_agrees(model, data.assign(grade=CODES[1]), lambda frame: frame.astype({"grade": "category"}), 30)


@pytest.mark.parametrize("library", ["one-hot", "histogram", "lightgbm"])
@pytest.mark.parametrize("levels", [[0.1, 0.2, 0.3, 0.7], [10, 20, 30, 50]])
def test_a_plan_invents_no_code_between_the_models_own(library, levels):
    data = pd.DataFrame({"pay": PAY, "grade": np.array(levels)[CODES[1]]})

    def typed(frame):
        return frame.astype({"grade": pd.CategoricalDtype(levels)})

    model = CATEGORICAL_MODELS[library]().fit(typed(data), GOOD)
    results = assert_agrees(model, data, typed, features={"pay": mc.Feature(weight=5)})
    assert any("grade" in result.actions for result in results)
    assert {result.counterfactual["grade"] for result in results} <= set(levels)


def test_a_row_may_spell_a_float32_category_as_it_prints():
    data = pd.DataFrame({"pay": PAY, "grade": SPELLINGS["float32"][CODES[1]]})
    problem = mc.Problem(CATEGORICAL_MODELS["one-hot"]().fit(data, GOOD), data=data)
    assert problem.solve({"pay": 99, "grade": 0.7}).factual["grade"] == float(np.float32(0.7))


NARROW_MODELS = {
    "lightgbm": zoo.lgbm,
    "histogram": zoo.histogram,
    "scaler + xgboost": lambda: make_pipeline(StandardScaler(), zoo.xgb()),
    "min-max + forest": lambda: make_pipeline(MinMaxScaler(), zoo.forest()),
    "scaler + logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()),
    "pca + logistic": lambda: make_pipeline(PCA(whiten=True), LogisticRegression()),
}


@pytest.mark.parametrize(
    ("name", "other"),
    [(name, "float32") for name in NARROW_MODELS]
    + [("scaler + xgboost", "int8"), ("min-max + forest", "int64")],
)
def test_a_plan_for_float32_survives_the_cast_and_no_float32_undercuts_its_bound(name, other):
    data = pd.DataFrame({"pay": PAY.astype(np.float32), "grade": CODES[1].astype(other)})
    model = NARROW_MODELS[name]().fit(data, PAY + 12 * CODES[1] > 70)
    results = assert_agrees(model, data, features={"grade": mc.Feature(role="immutable")})

    span = float(data["pay"].max()) - float(data["pay"].min())
    plans = [result for result in results if result.actions]
    for result in plans:
        old, new = result.factual["pay"], result.counterfactual["pay"]
        furthest = np.float32(old + np.sign(new - old) * result.lower_bound * span)
        row = pd.DataFrame([{**result.factual, "pay": np.nextafter(furthest, np.float32(old))}])
        assert not model.predict(row.astype(data.dtypes))[0]
    if name != "scaler + xgboost":  # Its cuts are on the data's values, where a width changes the leaves.
        assert model.predict(pd.DataFrame([result.counterfactual for result in plans])).all()


@pytest.mark.parametrize(("width", "status"), [(20, "optimal"), (100, "feasible")])
def test_a_long_sum_in_float32_leaves_only_the_gap_of_its_rounding(width, status):
    data = pd.DataFrame(np.random.default_rng(0).uniform(20, 120, (300, width)), dtype=np.float32).add_prefix(
        "v"
    )
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(data, data.sum(axis=1) > 70 * width)
    # Older versions of scikit-learn fit float64 weights.
    vars(model[-1]).update({key: vars(model[-1])[key].astype(np.float32) for key in ("coef_", "intercept_")})
    problem, row = mc.Problem(model, data=data), data[~model.predict(data)][:1]
    result, exact = problem.solve(row), mc.Problem(model, data=data.astype(float)).solve(row)

    assert result.status == status
    assert result.lower_bound <= exact.cost
    assert result.cost - result.lower_bound < 2e-3
    after = pd.DataFrame([result.counterfactual])
    assert model.predict(after)[0]
    assert model.predict(after.astype(np.float32))[0]


def test_a_finer_search_may_not_prove_what_the_rough_ones_plan_refutes(monkeypatch):
    data = pd.DataFrame({"pay": PAY}, dtype=np.float32)
    problem = mc.Problem(LogisticRegression().fit(data, PAY > 70), data=data)
    minimise = narrow_floats.minimise

    def falsely_infeasible(query, engine, deadline, known):
        return Bracket(np.inf) if known else replace(minimise(query, engine, deadline), lower_bound=0)

    monkeypatch.setattr(narrow_floats, "minimise", falsely_infeasible)
    with pytest.raises(mc.RecourseError, match="costs less than a bound"):
        problem.solve({"pay": 10})


@pytest.mark.parametrize("ordered", [True, False])
def test_bands_from_pd_cut_come_back_as_intervals(ordered):
    bands = pd.cut(PAY, [-1, 40, 80, 100])
    data = pd.DataFrame({"band": bands if ordered else np.asarray(bands), "grade": CODES[1]})
    model = encoded(OneHotEncoder(handle_unknown="ignore"), "band").fit(data, GOOD)
    problem = mc.Problem(model, data=data)
    result = next(result for result in assert_agrees(model, data) if "band" in result.actions)

    assert isinstance(result.actions["band"].value, pd.Interval)
    assert problem.score(result.factual, result.actions).works
    saved = mc.Result.from_dict(json.loads(json.dumps(result.to_dict())))
    assert problem.solve(saved.factual).actions == result.actions
