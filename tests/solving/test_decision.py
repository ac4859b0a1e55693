"""Policy, codes, defaults, costs, preferences and predictions, on cases worked out by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.engines import FASTEST_FIRST
from tests.examples import box

GRID = pd.MultiIndex.from_product([range(11), range(11)], names=["x", "y"]).to_frame(index=False)
TREE = DecisionTreeClassifier(random_state=0).fit(GRID, GRID.x >= 4)
engines = pytest.mark.parametrize("engine", FASTEST_FIRST)


def whole(**fields):
    return mc.Feature(**{"kind": "integer", "bounds": (0, 10)} | fields)


@engines
def test_whoever_fails_the_policy_is_rejected_and_hears_why(engine):
    problem = mc.Problem(TREE, data=GRID, policy=["y <= 5", "x + y <= 12"])
    rows = [{"x": 4, "y": 5}, {"x": 4, "y": 7}, {"x": 3, "y": 10}]
    results = problem.solve_many(rows, engine=engine)
    assert [r.rejected_by for r in results] == [(), ("y <= 5",), ("the model", "y <= 5", "x + y <= 12")]
    assert [r.cost for r in results] == pytest.approx([0, 0.2, 0.6])
    assert "Turned down by:\n  policy: y <= 5" in str(results[1])
    assert not problem.score(rows[2], {"x": mc.Set(4)}).works


@engines
def test_every_landing_must_meet_the_policy_but_not_a_rule(engine):
    options = {"robust": mc.Robust(overshoot=1), "engine": engine}
    by_rule = mc.Problem(TREE, data=GRID, rules=["new.x <= 6"]).solve({"x": 0, "y": 0}, **options)
    by_policy = mc.Problem(TREE, data=GRID, policy=["x <= 6"])
    assert by_rule.actions == {"x": mc.Set(4)}
    assert by_policy.solve({"x": 0, "y": 0}, **options).status == "infeasible"
    assert by_policy.solve({"x": 2, "y": 0}, **options).ranges == {"x": (4, 6)}


def test_an_accepted_row_that_breaks_a_rule_over_new_alone_is_pointed_to_policy():
    problem = box("x >= 4", "x", "y", rules=["new.y <= 5", "new.y <= old.y - 1"])
    (warning,) = problem.solve({"x": 4, "y": 6}).warnings
    assert "new.y <= 5" in warning
    assert "policy" in warning
    assert not problem.solve({"x": 4, "y": 5}).warnings
    assert not problem.solve({"x": 4, "y": None}).warnings


def test_a_policy_reads_a_column_that_the_model_does_not_and_a_new_category_keeps_it():
    data = GRID.assign(home=np.where(GRID.y % 2, "own", "rent"))
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["home"]), ("passthrough", ["x"])
    )
    model = make_pipeline(steps, DecisionTreeClassifier()).fit(data[["home", "x"]], data.x >= 4)
    problem = mc.Problem(model, data=data, policy=["y <= 5"])
    result = problem.solve({"x": 4, "y": 8, "home": "boat"}, preferences={"y": {"step": 2}})
    assert result.actions == {"y": mc.Set(4)}
    assert result.ranges["y"][1] == 5


@pytest.mark.parametrize("model", [TREE, "x >= 4"], ids=["tree", "text"])
def test_no_plan_ends_on_a_code_and_a_code_stays(model):
    problem = mc.Problem(model, features={"x": whole(codes=[4, 5, 99]), "y": whole()})
    assert problem.solve({"x": 0, "y": 0}).actions == {"x": mc.Set(6)}
    assert problem.solve({"x": 99, "y": 0}).status == "already_accepted"
    assert problem.score({"x": 0, "y": 0}, {"x": mc.Set(5)}).violations == ("x ends on a code",)
    assert "a code cannot be acted on" in problem.score({"x": 99, "y": 0}, {"x": mc.Set(6)}).violations[0]


def test_a_code_does_not_follow_its_causes_or_drift():
    features = {"x": whole(), "y": whole(role="mutable", codes=[-7])}
    problem = mc.Problem("x + y >= 1", features=features, scm=mc.SCM({"y": "x"}))
    result = problem.solve({"x": 0, "y": -7}, robust=mc.Robust(drift={"y": 1}))
    assert result.counterfactual == {"x": 8, "y": -7}
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_policy_cannot_take_a_code_for_a_quantity():
    features = {"x": whole(), "y": whole(codes=[-7])}
    with pytest.raises(
        mc.RecourseError, match=r"'y' is the code -7 in this row, and 'y <= 5' needs a quantity"
    ):
        mc.Problem("x >= 4", features=features, policy=["y <= 5"]).solve({"x": 4, "y": -7})
    guarded = mc.Problem("x >= 4", features=features, policy=["y in [-7] or y >= 5"])
    assert guarded.solve({"x": 4, "y": -7}).status == "already_accepted"


@pytest.mark.parametrize(("code", "dtype"), [(-9, "int64"), (-9, "Int64"), (-99.9, "float32")])
def test_inferred_bounds_and_percentiles_leave_codes_out(code, dtype):
    data, features = (
        pd.DataFrame({"x": [code] * 4 + [2, 3, 4, 6]}, dtype=dtype),
        {"x": mc.Feature(codes=[code])},
    )
    assert mc.Problem("x >= 4", data=data, features=features).solve({"x": 2}).cost == 0.5
    problem = mc.Problem("x >= 3", data=data, features=features, cost="percentile")
    assert problem.solve({"x": 2}).cost == 0.25
    assert problem.solve(data.head(1)).status == "infeasible"


def test_a_default_serves_rows_and_data_that_lack_the_column_but_not_a_blank():
    problem = mc.Problem(TREE, data=GRID[["y"]], features={"x": mc.Feature(bounds=(0, 10), default=1)})
    assert problem.solve({"y": 0}).cost == pytest.approx(0.3)
    assert problem.solve({"y": 0, "x": 3}).cost == pytest.approx(0.1)
    assert problem.solve({"y": 0, "x": None}).factual["x"] is None


@engines
def test_the_cheaper_direction_wins_though_it_is_further(engine):
    model = DecisionTreeClassifier().fit(GRID, (GRID.x >= 7) | (GRID.x <= 1))
    features = {"x": mc.Feature(scale=2, weight={"decrease": 0.1})}
    result = mc.Problem(model, data=GRID, features=features).solve({"x": 6, "y": 0}, engine=engine)
    assert (result.actions, result.cost) == ({"x": mc.Set(1)}, 0.25)


def test_preferences_hold_for_one_query_and_travel_with_its_result():
    problem = box("x + 2 * y >= 6", "x", "y", kind="integer")
    row, wishes = {"x": 0, "y": 0}, {"y": {"max_change": np.int64(1)}}
    own = problem.solve(row, preferences=wishes)
    assert own.actions == {"x": mc.Set(4), "y": mc.Set(1)}
    assert problem.solve(row).actions == {"y": mc.Set(3)}
    saved = mc.Result.from_dict(own.to_dict())
    assert saved.preferences == {"y": {"max_change": 1}}
    assert "when they were written: confirmed" in problem.certificate(saved)
    assert not problem.score(row, {"y": mc.Set(3)}, preferences=wishes).allowed


def test_each_row_brings_its_own_preferences_and_its_own_faults():
    cells = ['{"y": {"role": "immutable"}}', None, "{y}", '{"z": {"step": 1}}', '{"y": {}, "y": {}}']
    rows = pd.DataFrame({"x": 0, "y": 0, "wishes": cells})
    results = box("x + 2 * y >= 6", "x", "y").solve_many(rows, preferences="wishes")
    assert [result.cost for result in results] == [0.6, 0.3, None, None, None]
    assert ["no JSON" in results[2].message, "'z'" in results[3].message] == [True, True]
    assert "given twice" in results[4].message


def test_a_preference_closes_causes_and_joint_actions_too():
    job = mc.JointAction("job", {"x": mc.Add(5)}, cost=0.01)
    problem = box("y + z >= 5", "x", "y", "z", scm=mc.SCM({"y": "x"}), joint_actions=[job])
    row, wishes = {"x": 0, "y": 0, "z": 0}, {"y": {"role": "immutable"}}
    assert problem.solve(row).joint_actions == ("job",)
    assert problem.solve(row, preferences=wishes).actions == {"z": mc.Set(5)}
    score = problem.score(row, {}, ["job"], preferences=wishes, robust=mc.Robust(overshoot=1))
    assert score.violations == ("job touches x, which is immutable",)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mc.Feature(weight={"up": 1}), "Unknown direction 'up'"),
        (lambda: mc.Feature(scale=0), "scale must be a number above 0"),
        (lambda: mc.Feature(codes="-9"), "codes must be a list of numbers"),
        (lambda: box("x >= 1", "x", policy=["new.x >= 1"]), "Use the bare name"),
        (
            lambda: mc.Problem("x == 1", features={"x": mc.Feature(categories=[0, 1], codes=[0])}),
            "takes codes",
        ),
        (lambda: mc.Problem("x >= 1", features={"x": whole(default="no")}), "its default does not fit"),
        (lambda: mc.Problem("w >= 1", data=GRID, features={"w": mc.Feature(default=0)}), "Give it bounds"),
        (lambda: box("x >= 1", "x").solve({"x": 0}, preferences={"x": {"bounds": (0, 1)}}), "'bounds'"),
        (lambda: box("x >= 1", "x").solve_many([], preferences={"x": {"step": -1}}), "preferences for 'x'"),
    ],
)
def test_what_does_not_fit_is_refused(make, message):
    with pytest.raises(mc.RecourseError, match=message):
        make()


@pytest.mark.parametrize(
    ("model", "target", "measure", "own"),
    [
        (LogisticRegression(), 0, "probability", lambda model, rows: model.predict_proba(rows)[:, 0]),
        (RidgeClassifier(), 0, "score", lambda model, rows: -model.decision_function(rows)),
        (LinearRegression(), mc.Target(high=0.3), "value", lambda model, rows: model.predict(rows)),
    ],
)
def test_the_prediction_is_the_models_own(model, target, measure, own):
    model.fit(GRID, (GRID.x + GRID.y >= 10).astype(int))
    result, _ = mc.Problem(model, data=GRID, target=target).solve_many([{"x": 9, "y": 8}, {"x": 0, "y": 0}])
    before, after = own(model, pd.DataFrame([result.factual, result.counterfactual]))
    prediction = mc.Result.from_dict(result.to_dict()).prediction
    assert (prediction.before, prediction.after) == pytest.approx((before, after))
    assert prediction.measure == measure
    assert box("x >= 1", "x").solve({"x": 0}).prediction is None
