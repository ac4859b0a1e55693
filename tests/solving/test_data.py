"""What the data and the rows may hold: new categories, dummies, arrays, 0/1 children and marks for gaps."""

import pickle

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import mace_causal as mc
from mace_causal.assurance.verification import check_result
from mace_causal.problem import compiled_of
from tests.predictors import zoo

HOMES = pd.DataFrame({"home": ["own", "rent", "family"] * 20, "pay": np.arange(60) % 20})
GOOD = HOMES["pay"] + 9 * (HOMES["home"] == "own") > 14


def one_hot(*steps, unknown="ignore"):
    encoder = make_pipeline(*steps, OneHotEncoder(handle_unknown=unknown))
    return make_pipeline(
        make_column_transformer((encoder, ["home"]), remainder="passthrough"), LogisticRegression()
    )


@pytest.mark.parametrize("weight", [0.01, 10])
@pytest.mark.parametrize("native", [False, True])
def test_a_new_category_that_the_model_takes_can_be_kept_or_left(native, weight):
    kind = {"home": "category"} if native else {}
    model = (zoo.lgbm() if native else one_hot()).fit(HOMES.astype(kind), GOOD)
    problem = mc.Problem(model, data=HOMES, features={"home": mc.Feature(weight=weight)})
    row = {"home": "boat", "pay": 8}
    result, known = problem.solve_many([row, {"home": "rent", "pay": 8}])

    options = pd.DataFrame(
        [(h, p) for h in ("boat", "own", "rent", "family") for p in range(20)], columns=list(row)
    )
    costs = weight * (options["home"] != "boat") + (options["pay"] - 8).abs() / 19
    assert result.cost == pytest.approx(costs[model.predict(options.astype(kind))].min())
    assert result.counterfactual["home"] == ("own" if weight < 1 else "boat")
    assert model.predict(pd.DataFrame([result.counterfactual]).astype(kind))[0]
    assert "'boat'" in result.warnings[0]
    assert not known.warnings
    assert problem.score(row, result.actions).works
    shipped = pickle.loads(pickle.dumps(compiled_of(problem)))
    checked = check_result(shipped, result, 0, 10, with_proof=True, with_certificate=False)
    assert (checked.faults, checked.remark) == ([], None)


def test_a_new_code_takes_its_place_among_the_numbers():
    data = HOMES.assign(home=HOMES["home"].map({"own": 10, "rent": 20, "family": 40}))
    model = one_hot().fit(data, GOOD)
    problem = mc.Problem(model, data=data, features={"home": mc.Feature(direction="increase")})
    result = problem.solve({"home": 30, "pay": 3})
    assert list(result.actions) == ["pay"]
    assert problem.solve({"home": "30", "pay": 3}).counterfactual == result.counterfactual
    assert model.predict(pd.DataFrame([result.counterfactual]))[0]


@pytest.mark.parametrize(
    ("unknown", "feature", "cell"),
    [
        ("error", mc.Feature(), "boat"),
        ("ignore", mc.Feature(categories=["own", "rent", "family"]), "boat"),
        ("ignore", mc.Feature(), "Rent "),
        ("ignore", mc.Feature(), 3),
    ],
)
def test_a_category_that_is_rejected_unlisted_or_misspelled_is_an_error(unknown, feature, cell):
    problem = mc.Problem(one_hot(unknown=unknown).fit(HOMES, GOOD), data=HOMES, features={"home": feature})
    with pytest.raises(mc.RecourseError, match=r"Unknown category.*list it in the feature's categories"):
        problem.solve({"home": cell, "pay": 3})


def problem_file(folder, model, marker):
    data = HOMES.assign(home=HOMES["home"].mask(HOMES["home"] == "family"))
    model.fit(data, data["pay"] + 9 * data["home"].isna() > 14)
    data.to_csv(folder / "train.csv", index=False, na_rep=marker)
    skops.io.dump(model, folder / "model.skops")
    (folder / "p.toml").write_text('format = 1\ndata = "train.csv"\n[model]\npath = "model.skops"\n')
    return mc.load_problem(folder / "p.toml")


@pytest.mark.parametrize(
    ("steps", "marker"),
    [([], "NA"), ([], "None"), ([SimpleImputer(strategy="constant", fill_value="gap")], "?")],
)
def test_a_marker_that_the_model_does_not_know_is_a_missing_value(tmp_path, steps, marker):
    problem = problem_file(tmp_path, one_hot(*steps), marker)
    assert compiled_of(problem).world.variables["home"].categories == ("own", "rent")


def test_a_category_in_the_data_that_the_model_never_met_gets_a_warning(tmp_path):
    result = problem_file(tmp_path, one_hot(), "not given").solve({"home": "own", "pay": 3})
    assert "'not given', which the model was not fitted on" in result.warnings[0]


@pytest.mark.parametrize("options", [{}, {"drop_first": True, "dtype": int}, {"dtype": float}])
def test_dummy_columns_get_a_warning_until_they_are_declared(options):
    data = pd.get_dummies(HOMES, **options)
    model = LogisticRegression().fit(data, GOOD)
    row, dummies = data.iloc[1], {name[5:]: name for name in data if name != "pay"}
    assert "look like the dummy columns of one feature" in mc.Problem(model, data=data).solve(row).warnings[0]
    fixed = dict.fromkeys(dummies.values(), mc.Feature(role="immutable"))
    assert not mc.Problem(model, data=data, features=fixed).solve(row).warnings

    home = mc.Feature(categories=["family", "own", "rent"], dummies=dummies)
    result = mc.Problem(model, data=data, features={"home": home}).solve(row)
    assert not result.warnings
    assert model.predict(pd.DataFrame([result.counterfactual])[data.columns])[0]


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64])
def test_data_and_rows_may_be_arrays(kind):
    data = np.column_stack([HOMES["pay"], np.arange(60) % 7]).astype(kind)
    model = LogisticRegression().fit(data, data.sum(axis=1) > 12)
    problem = mc.Problem(model, data=data, features={"x1": mc.Feature(role="immutable")})
    results = problem.solve_many(data[:3])
    assert [list(result.actions) for result in results] == [["x0"]] * 3
    assert model.predict(np.array([list(result.counterfactual.values()) for result in results], kind)).all()
    assert problem.solve(data[0]).actions == problem.solve(data[:1]).actions == results[0].actions

    named = mc.Problem(model, data=data, features={"pay": mc.Feature(), "years": mc.Feature()})
    assert list(named.solve(data[0]).factual) == ["pay", "years"]
    assert mc.Problem("x1 >= 3", data=data).solve(data[0]).counterfactual["x1"] == 3
    with pytest.raises(mc.RecourseError, match="takes 2 columns, and the array of data has 1"):
        mc.Problem(model, data=data[:, :1])
    with pytest.raises(mc.RecourseError, match="must hold 2 values"):
        problem.solve(data[0, :1])


def patients(kind):
    rng = np.random.default_rng(0)
    pulse = rng.integers(80, 201, 200)
    return pd.DataFrame({"pulse": pulse, "pain": (pulse + rng.normal(0, 20, 200) < 130).astype(kind)})


def plans_with_pain(data, mechanism, feature):
    scm = mc.SCM.fit(data, {"pain": ["pulse"]}, mechanism)
    problem = mc.Problem("pulse - 100 * pain >= 190", data=data, features={"pain": feature}, scm=scm)
    return problem.solve_many([{"pulse": 90, "pain": 0}, {"pulse": 90, "pain": 1}, {"pulse": 180, "pain": 1}])


@pytest.mark.parametrize("mechanism", ["linear", "tree"])
@pytest.mark.parametrize("kind", [int, float])
def test_a_child_of_0_and_1_behaves_as_a_boolean_does(kind, mechanism):
    feature = mc.Feature(role="mutable")
    numbers, flags = (plans_with_pain(patients(each), mechanism, feature) for each in (kind, bool))
    assert [(r.status, r.cost, r.counterfactual) for r in numbers] == [
        (r.status, r.cost, r.counterfactual) for r in flags
    ]
    assert type(numbers[0].counterfactual["pain"]) is int


@pytest.mark.parametrize("mechanism", ["linear", "polynomial"])
@pytest.mark.parametrize("declared", [{}, {"kind": "integer"}, {"bounds": (0, 1)}, {"kind": "real"}])
def test_a_child_of_0_and_1_stays_so_whatever_is_declared(declared, mechanism):
    results = plans_with_pain(patients(int), mechanism, mc.Feature(role="mutable", **declared))
    assert results[1].counterfactual == {"pulse": 190, "pain": 0}
    if declared.get("kind") != "real":
        assert results[0].counterfactual == {"pulse": 190, "pain": 0}
