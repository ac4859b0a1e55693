"""CatBoost's models are read as the library predicts them."""

import itertools
import json
import math
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import skops.io
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor, Pool, sum_models
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.predictors.readers import catboost_categories, catboost_format, catboost_trees
from mace_causal.predictors.reading import read_checked
from mace_causal.problem import compiled_of
from tests.predictors import zoo
from tests.predictors.promises import ZOO_DOMAINS, Setup, check_assurances, check_costs, check_thresholds

QUIET = {"allow_writing_files": False, "verbose": 0, "thread_count": 1}
LABELS = ["owner", "job", "grade"]
HIGH = mc.Target(low=4, high=20)


def table():
    """CatBoost takes no gap among labels."""
    return zoo.table().fillna({"job": "clerk"})


def new(kind=CatBoostClassifier, **settings):
    # Left to itself, CatBoost combines features only from 200 trees on.
    usual = {"iterations": 12, "depth": 4, "learning_rate": 0.4, "max_ctr_complexity": 4}
    return kind(**QUIET | usual | {"cat_features": LABELS} | settings)


def fit(outcome="binary", kind=CatBoostClassifier, **settings):
    return new(kind, **settings).fit(table(), zoo.outcome(outcome))


def stored(model):
    return json.loads(catboost_format.saved(model, format="json"))


def in_pipeline():
    """Numbers are scaled, `job` has its gaps filled, and `grade` arrives as codes."""
    parts = [
        ("numbers", StandardScaler(), zoo.NUMBERS),
        ("job", SimpleImputer(strategy="constant", fill_value="unknown"), ["job"]),
        ("grade", OrdinalEncoder(dtype=int), ["grade"]),
    ]
    steps = [ColumnTransformer(parts, remainder="passthrough")]
    return lambda model, outcome: zoo.fit(model, outcome, steps)


def bare():
    model = CatBoost(QUIET | {"iterations": 10, "depth": 3, "loss_function": "Logloss"})
    model.fit(table(), zoo.outcome("text"), cat_features=LABELS)
    return Setup(model, table(), judge=lambda frame: model.predict(frame, "Class") == "ok")


def with_threshold():
    model = fit("text")
    model.set_probability_threshold(0.8)
    return Setup(model, table())


def rescaled():
    model = fit("value", CatBoostRegressor)
    model.set_scale_and_bias(-0.3, [7.0])
    return Setup(model, table(), mc.Target(low=0, high=6.8))


def stopped_early():
    X, y = table(), zoo.outcome("binary")
    model = new(iterations=60, learning_rate=0.9).fit(X[:150], y[:150], eval_set=(X[150:], y[150:]))
    assert model.tree_count_ < 60
    return Setup(model, X)


def on(model, target=None):
    return Setup(model, table(), target)


SETUPS = {
    "classifier": lambda: on(fit("text")),
    "classifier in a pipeline": lambda: Setup(in_pipeline()(new(cat_features=[2, 3]), "binary")),
    "regressor in a pipeline": lambda: Setup(
        in_pipeline()(new(CatBoostRegressor, cat_features=[2, 3]), "value"), target=HIGH
    ),
    "numbers only": lambda: Setup(zoo.with_gaps(new(cat_features=None, nan_mode="Max"))),
    "after a projection": lambda: Setup(
        zoo.fit(new(cat_features=None, iterations=4, depth=2), steps=[zoo.columns(), zoo.PCA(3)])
    ),
    "one-hot": lambda: on(fit(one_hot_max_size=10), mc.Target(1, probability=0.8)),
    "three classes": lambda: on(fit("three", iterations=6), mc.Target(2)),
    "softmax": lambda: on(fit("three", iterations=6, depth=3), mc.Target(1, probability=0.5)),
    "one against all": lambda: on(
        fit("three", iterations=6, loss_function="MultiClassOneVsAll"), mc.Target(2, probability=0.6)
    ),
    "classes in another order": lambda: on(fit("text", class_names=["ok", "deny"]), mc.Target("ok")),
    "depthwise": lambda: on(fit(grow_policy="Depthwise", nan_mode="Max")),
    "lossguide": lambda: on(fit("three", grow_policy="Lossguide", iterations=5), mc.Target(2)),
    "log link": lambda: on(
        fit("value", CatBoostRegressor, loss_function="Poisson", learning_rate=0.2, iterations=20), HIGH
    ),
    "calibrated": lambda: on(
        CalibratedClassifierCV(zoo.FrozenEstimator(fit())).fit(table(), zoo.outcome("binary"))
    ),
    "bare": bare,
    "threshold": with_threshold,
    "rescaled": rescaled,
    "stopped early": stopped_early,
}


@cache
def setup_of(name):
    return SETUPS[name]()


def own_thresholds(model):
    """Each border, and the point midway to the next float32, at which a float64 crosses it."""
    scaler = model[0].transformers_[0][1] if hasattr(model, "steps") else None
    booster = model[-1] if scaler is not None else getattr(model, "estimator", model)
    found = {}
    for at, name in enumerate(zoo.NUMBERS):
        borders = np.array([b for b in booster.get_borders()[at] if abs(b) < 1e30], dtype=np.float32)
        both = np.append(borders, (borders.astype(float) + np.nextafter(borders, np.float32(np.inf))) / 2)
        found[name] = both * scaler.scale_[at] + scaler.mean_[at] if hasattr(scaler, "scale_") else both
    return found


@pytest.mark.parametrize("name", SETUPS)
def test_each_model_keeps_the_promises(name):
    setup = setup_of(name)
    check_thresholds(setup, None if name == "after a projection" else own_thresholds(setup.model))
    check_costs(setup, rows=2)


def test_certificates_ranges_and_overshoot():
    check_assurances(setup_of("classifier"))


def assert_same_scores(model, frame, domains, **options):
    """At every point of the domains."""
    variables = compiled_of(mc.Problem(model, data=frame, **options)).world.variables
    form = read_checked(model, list(frame), variables, frame).scores.form
    grid = pd.DataFrame(itertools.product(*domains.values()), columns=list(domains))
    points = grid.assign(**{n: grid[n].map(v.categories.index) for n, v in variables.items() if v.categories})
    ours = np.array([form.outputs(point)[0] for point in points.astype(float).to_dict("records")])
    theirs = model.predict(grid, "RawFormulaVal").reshape(ours.shape)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    "statistic",
    [
        "Borders",
        "Borders:TargetBorderCount=3:Prior=0.3:Prior=2",
        "Buckets:TargetBorderCount=2",
        "BinarizedTargetMeanValue:TargetBorderCount=3",
        "Counter",
    ],
)
def test_each_statistic_and_its_combinations_score_as_in_the_library(statistic):
    kinds = {"simple_ctr": statistic, "combinations_ctr": statistic}
    model = fit("value", CatBoostRegressor, iterations=60, depth=6, model_size_reg=0, **kinds)
    ctrs = stored(model)["features_info"]["ctrs"]
    assert {ctr["ctr_type"] for ctr in ctrs} == {statistic.partition(":")[0]}
    elements = {element["combination_element"] for ctr in ctrs for element in ctr["elements"]}
    assert elements == {"cat_feature_value", "cat_feature_exact_value", "float_feature"}
    domains = ZOO_DOMAINS | {"income": [*ZOO_DOMAINS["income"], math.nan], "job": [*zoo.JOBS, "poet"]}
    features = {"job": mc.Feature(categories=domains["job"])}
    assert_same_scores(model, table(), domains, target=HIGH, features=features)


def test_a_gap_takes_the_high_side_inside_a_combination_too():
    model = fit("value", CatBoostRegressor, iterations=60, depth=6, model_size_reg=0, nan_mode="Max")
    ctrs = stored(model)["features_info"]["ctrs"]
    assert any(element.get("float_feature_index") == 1 for ctr in ctrs for element in ctr["elements"])
    assert_same_scores(model, table(), ZOO_DOMAINS | {"income": [0, 2.1, math.nan]}, target=HIGH)


def branches(labels, good, **settings):
    """A model that accepts the good branches, and people of 8 years or more."""
    frame = pd.DataFrame(list(itertools.product(labels, range(10))) * 5, columns=["branch", "years"])
    accepted = frame.branch.isin(good) | (frame.years >= 8)
    return new(cat_features=["branch"], iterations=30, **settings).fit(frame, accepted), frame


def test_whole_numbers_are_categories_and_a_row_may_hold_one_that_the_data_lack():
    model, frame = branches([1, 2, 3, 9], good=[9])
    problem = mc.Problem(model, data=frame[frame.branch < 9])
    assert problem.solve({"branch": 2, "years": 0}).counterfactual == {"branch": 2, "years": 8}
    assert model.predict(pd.DataFrame({"branch": [9], "years": [0]})).all()
    assert problem.solve({"branch": 9, "years": 0}).cost == 0


def test_a_label_that_the_model_never_met_gets_a_warning():
    model, frame = branches(["north", "south", "west"], good=["west"])
    frame.loc[0, "branch"] = "east"
    assert any("east" in text for text in mc.Problem(model, data=frame).solve(frame.iloc[1]).warnings)


def test_a_row_with_a_missing_label_is_an_error():
    with pytest.raises(mc.RecourseError, match="job"):
        setup_of("classifier").problem.solve(table().iloc[0].to_dict() | {"job": None})


def test_labels_that_share_a_hash_are_one_category():
    hashes = catboost_categories._hashes(texts := [f"b{number}" for number in range(150_000)])
    twins = pd.Series(texts)[pd.Series(hashes).duplicated(keep=False)].groupby(lambda at: hashes[at])
    first, second = next(iter(twins))[1]
    model, frame = branches([first, "é", ""], good=[first])
    assert model.predict(pd.DataFrame({"branch": [second, "é"], "years": 0})).tolist() == [True, False]
    labels = [first, second, "é", ""]
    features = {"branch": mc.Feature(categories=labels)}
    assert_same_scores(model, frame, {"branch": labels, "years": [0, 9]}, features=features)


def test_a_model_fitted_on_an_array_takes_the_columns_in_order():
    frame = table()[["years", "job"]]
    model = new(cat_features=[1]).fit(frame.to_numpy(), zoo.outcome("binary"))
    domains = {name: ZOO_DOMAINS[name] for name in frame}
    check_costs(Setup(model, frame, domains=domains, judge=lambda rows: model.predict(rows.to_numpy())))


def test_a_regressor_is_a_causal_equation():
    frame = table()[["years", "job"]].assign(pay=zoo.outcome("value"))
    equation = new(CatBoostRegressor, cat_features=["job"]).fit(frame[["years", "job"]], frame.pay)
    features = {"pay": mc.Feature(role="mutable"), "job": mc.Feature(role="immutable")}
    problem = mc.Problem("pay >= 4", data=frame, scm=mc.SCM({"pay": equation}), features=features)
    pays = equation.predict(pd.DataFrame({"years": range(7), "job": "nurse"}))
    pays += 3 - pays[0]
    end = problem.solve({"years": 0, "job": "nurse", "pay": 3.0}).counterfactual
    assert end["years"] == np.flatnonzero(pays >= 4)[0]
    assert end["pay"] == pytest.approx(pays[end["years"]])


SAVERS = {
    "cbm": lambda model, path: model.save_model(path),
    "json": lambda model, path: model.save_model(path, format="json"),
    "json with labels": lambda model, path: model.save_model(
        path, format="json", pool=Pool(table(), cat_features=LABELS)
    ),
    "skops": skops.io.dump,
    "pickle": lambda model, path: path.write_bytes(pickle.dumps(model)),
}


@pytest.mark.parametrize("name", ["threshold", "log link", "lossguide"])
@pytest.mark.parametrize("saver", SAVERS)
def test_a_file_gives_the_model_that_was_saved(name, saver, tmp_path):
    setup = setup_of(name)
    SAVERS[saver](setup.model, tmp_path / "model")
    loaded = load_model(tmp_path / "model", allow_pickle=saver == "pickle")
    assert type(loaded) is type(setup.model)
    scores = (model.predict(table(), "RawFormulaVal") for model in (loaded, setup.model))
    np.testing.assert_allclose(*scores, rtol=0, atol=1e-14)  # CatBoost's JSON can lose a last digit.
    (row,) = setup.rejected(1)
    result = Setup(loaded, table(), setup.target).problem.solve(row)
    assert result.cost == pytest.approx(setup.least_cost(row), abs=1e-4)


def from_files(model, frame, folder):
    model.save_model(folder / "model.cbm")
    frame.to_csv(folder / "data.csv", index=False)
    (folder / "problem.toml").write_text('format = 1\nmodel.path = "model.cbm"\ndata = "data.csv"\n')
    return mc.load_problem(folder / "problem.toml")


@pytest.mark.parametrize(
    "labels", [["01", "02", "03"], ["1.0", "2.0", "3.0"], ["a", "b", "NA"], ["False", "True"], [10, 20, 30]]
)
def test_a_text_file_gets_the_spelling_that_the_model_knows(labels, tmp_path):
    model, frame = branches(labels, good=labels[-1:], one_hot_max_size=1)
    problem = from_files(model, frame, tmp_path)
    result = problem.solve({"branch": labels[0], "years": 0})
    assert result.cost > 0
    assert model.predict(pd.DataFrame([result.counterfactual])).all()
    assert problem.solve({"branch": labels[-1], "years": 0}).cost == 0


def refused(model, match, data=None, **options):
    with pytest.raises(mc.RecourseError, match=match):
        mc.Problem(model, data=table() if data is None else data, **options)


def test_data_in_another_spelling_are_refused():
    model, frame = branches(["01", "02", "03"], good=["03"])
    refused(model, "knows 'branch' as.*01", frame.astype({"branch": int}))
    assert mc.Problem(model, data=frame).solve({"branch": "03", "years": 0}).cost == 0


def test_a_categorical_feature_declared_as_a_number_is_refused():
    model, frame = branches([1, 2, 3], good=[3])
    refused(model, 'kind="categorical"', frame, features={"branch": mc.Feature(kind="integer")})
    features = {"branch": mc.Feature(categories=[1, 2, 3], weight=0.1), "years": mc.Feature(bounds=(0, 9))}
    result = mc.Problem(model, features=features).solve({"branch": 1, "years": 0})
    assert result.counterfactual == {"branch": 3, "years": 0}


def test_fractions_as_labels_are_refused():
    model, frame = branches([1, 2, 3], good=[3])
    refused(model, "only text and whole numbers", frame.assign(branch=frame.branch + 0.25))
    assert mc.Problem(model, data=frame).solve({"branch": 3, "years": 0}).cost == 0


def test_text_and_embedding_features_are_refused():
    frame = table().assign(job=lambda rows: rows.job + " by trade")
    model = new(cat_features=["owner", "grade"], text_features=["job"])
    refused(model.fit(frame, zoo.outcome("binary")), "text or embedding.*cat_features", frame)
    vectors = table()[["years"]].assign(place=list(np.random.default_rng(0).random((len(frame), 2))))
    model = new(cat_features=None, embedding_features=["place"]).fit(vectors, zoo.outcome("binary"))
    refused(model, "text or embedding", vectors[["years"]].assign(place=0.5))
    assert mc.Problem(new().fit(frame, zoo.outcome("binary")), data=frame)


def test_several_outputs_are_refused():
    value = zoo.outcome("value")
    regressor = new(CatBoostRegressor, loss_function="RMSEWithUncertainty").fit(table(), value)
    refused(regressor, "output", target=HIGH)
    refused(new(loss_function="MultiLogloss").fit(table(), np.c_[value > 3, value > 4] * 1), "output")
    assert mc.Problem(fit("value", CatBoostRegressor), data=table(), target=HIGH)


def test_a_class_with_no_rows_is_refused():
    refused(fit("three", loss_function="MultiClass", classes_count=4), "classes_count", target=mc.Target(2))
    assert mc.Problem(fit("three", classes_count=3), data=table(), target=mc.Target(2))


def test_a_threshold_of_one_is_refused():
    model = fit()
    model.set_probability_threshold(1.0)
    refused(model, "set_probability_threshold")
    model.set_probability_threshold(0.9)
    assert mc.Problem(model, data=table())


def test_an_unfitted_model_is_refused():
    refused(model := new(), "not fitted")
    assert mc.Problem(model.fit(table(), zoo.outcome("binary")), data=table())


def test_tables_that_the_json_form_cannot_tell_apart_are_refused():
    twice = ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=3"]
    options = {"target": HIGH}
    refused(fit("value", CatBoostRegressor, iterations=40, simple_ctr=twice), "only once", **options)
    assert mc.Problem(fit("value", CatBoostRegressor, simple_ctr=twice[1:]), data=table(), **options)


def test_a_sum_of_models_is_read_if_its_tables_were_merged():
    X, y = table(), zoo.outcome("value")
    halves = [new(CatBoostRegressor).fit(X[start::2], y[start::2]) for start in (0, 1)]
    options = {"target": mc.Target(low=8, high=20)}
    refused(sum_models(halves, ctr_merge_policy="KeepAllTables"), "sum_models", **options)
    assert_same_scores(sum_models(halves), X, ZOO_DOMAINS | {"income": [0.3, 1.5]}, **options)


def test_a_model_that_was_trained_further_scores_as_in_the_library():
    X, y = table(), zoo.outcome("value")
    first = new(CatBoostRegressor).fit(X[:150], y[:150])
    model = new(CatBoostRegressor).fit(X[150:], y[150:], init_model=first)
    assert_same_scores(model, X, ZOO_DOMAINS | {"income": [0.3, 1.5]}, target=HIGH)


def test_means_of_the_target_in_a_json_file_are_refused(tmp_path):
    model = fit("value", CatBoostRegressor, simple_ctr="BinarizedTargetMeanValue:TargetBorderCount=3")
    model.save_model(path := tmp_path / "model", format="json")
    assert not np.allclose(CatBoost().load_model(path, "json").predict(table()), model.predict(table()))
    with pytest.raises(mc.RecourseError, match=r"as \.cbm"):
        load_model(path)
    model.save_model(path)
    assert mc.Problem(load_model(path), data=table(), target=HIGH)


def test_too_large_a_combination_is_refused():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(2000, 3)), columns=list("abc"))
    outcome = (frame.a ^ frame.b ^ frame.c) | (frame.a & frame.b)
    features = dict.fromkeys(frame, mc.Feature(categories=list(range(101))))
    settings = {"cat_features": list(frame), "one_hot_max_size": 1, "model_size_reg": 0}
    refused(new(**settings).fit(frame, outcome), "1,030,301.*max_ctr_complexity=1", frame, features=features)
    assert mc.Problem(
        new(max_ctr_complexity=1, **settings).fit(frame, outcome), data=frame, features=features
    )


def test_too_many_nodes_are_refused(monkeypatch):
    monkeypatch.setattr(catboost_trees, "MOST_NODES", 100)
    refused(fit(), "nodes.*smaller depth")
    assert mc.Problem(fit(depth=2, max_ctr_complexity=1), data=table())


def add_field(place):
    return lambda stored: place(stored).update(novelty=1)


def add_statistic(stored):
    for ctr in stored["features_info"]["ctrs"]:
        ctr["ctr_type"] = "Novelty"


def add_combination(stored):
    for ctr in stored["features_info"]["ctrs"]:
        ctr["elements"].append({"cat_feature_index": 0, "combination_element": "cat_feature_value"})


@pytest.mark.parametrize(
    ("change", "match"),
    [
        (add_field(lambda stored: stored), "novelty.*older CatBoost"),
        (add_field(lambda stored: stored["features_info"]["float_features"][0]), "novelty"),
        (add_field(lambda stored: stored["features_info"]["ctrs"][0]), "novelty"),
        (add_field(lambda stored: stored["trees"][0]["split"]), "novelty"),
        (add_statistic, "Novelty.*default simple_ctr"),
        (add_combination, "not symmetric.*max_ctr_complexity=1"),
    ],
)
def test_what_a_later_release_may_add_is_refused(change, match, monkeypatch):
    saved = catboost_format.saved

    def later(model, **options):
        content = saved(model, **options)
        if options != {"format": "json"}:
            return content
        change(form := json.loads(content))
        return json.dumps(form).encode()

    with monkeypatch.context() as patch:
        patch.setattr(catboost_format, "saved", later)
        refused(fit(grow_policy="Depthwise"), match)
    catboost_format._converted.cache_clear()
    assert mc.Problem(fit(grow_policy="Depthwise", max_ctr_complexity=1), data=table())
