import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

import mace_causal as mc
from mace_causal import SCM, Add, Feature, JointAction, RecourseError, Set
from tests.examples import ROW, box, loan

BAD_PROBLEMS = {
    "salary -> balance -> salary|balance -> salary -> balance": lambda: SCM(
        {"balance": "salary", "salary": "balance"}
    ),
    "Unknown feature 'salry'.*Did you mean 'salary'": lambda: loan(model="salry >= 1"),
    "Unknown feature 'balanse' in the SCM.*'balance'": lambda: loan(scm=SCM({"balanse": "salary"})),
    "Unknown feature 'z' in features": lambda: box("x > 1", "z", data=pd.DataFrame({"x": [0, 2]})),
    "'salary'.*reversed": lambda: loan({"bounds": (5, 1)}),
    "'x'.*needs bounds": lambda: mc.Problem("x > 1", features={"x": Feature()}),
    "Unknown role 'imutable'.*'immutable'": lambda: Feature(role="imutable"),
    "'salary' is declared actionable.*'balance'": lambda: loan({"role": "actionable"}, {"role": "immutable"}),
    "not fitted|unfitted": lambda: box(LogisticRegression(), "x"),
    "SVC": lambda: box(SVC().fit(pd.DataFrame({"x": [0, 1]}), [0, 1]), "x"),
    "Unknown cost 'l3'": lambda: loan(cost="l3"),
    "percentile cost needs data": lambda: loan(cost="percentile"),
    "old.salary or new.salary": lambda: loan(rules=["salary > 1"]),
    "touches 'salary', which is immutable": lambda: loan(
        {"role": "immutable"}, joint_actions=[JointAction("job", {"salary": Add(1)}, 1)]
    ),
    "step must be whole": lambda: loan({"kind": "integer", "step": 0.5}),
    "takes no target": lambda: loan(target=1),
    "Unknown method 'mind'.*'mint'": lambda: loan().solve(ROW, method="mind"),
    "Unknown option 'timelimit'": lambda: loan().solve_many([ROW], timelimit=1),
    "epsilon must be": lambda: loan().solve(ROW, epsilon=0),
    "no 'balance'.*'Balance'": lambda: loan().solve({"salary": 1, "Balance": 2}),
    "'salary' must be a finite number": lambda: loan().solve({"salary": "high", "balance": 2}),
    "has 2 rows": lambda: loan().solve(pd.DataFrame([ROW, ROW])),
}


@pytest.mark.parametrize("message", BAD_PROBLEMS)
def test_bad_input_names_its_cause(message):
    with pytest.raises(RecourseError, match=message):
        BAD_PROBLEMS[message]()


def test_kinds_labels_and_units_come_from_the_data_and_go_back_out():
    data = pd.DataFrame(
        {
            "rate": [0.5, 2.5],
            "years": [0, 10],
            "level": pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
            "home": ["rent", "own"],
            "member": [False, True],
            "constant": [7, 7],
        }
    )
    rule = 'rate >= 1 and years >= 2.5 and level >= "mid" and home == "own" and member and constant == 7'
    for row in (data.iloc[0], data.iloc[:1], data.iloc[0].to_dict()):
        result = mc.Problem(rule, data=data).solve(row)
        expected = {"rate": 1.0, "years": 3, "level": "mid", "home": "own", "member": True, "constant": 7}
        assert json.dumps(result.counterfactual) == json.dumps(expected)
        assert result.cost == pytest.approx(0.25 + 0.3 + 0.5 + 1 + 1)


def test_a_boolean_can_be_given_a_direction():
    data, features = pd.DataFrame({"degree": [True, False]}), {"degree": Feature(direction="increase")}
    assert mc.Problem("degree", data=data, features=features).solve({"degree": False}).cost == 1
    assert (
        mc.Problem("not degree", data=data, features=features).solve({"degree": True}).status == "infeasible"
    )


def test_immutability_reaches_every_ancestor():
    features = {"c": Feature(role="immutable")}
    problem = box("a + b >= 5", "a", "b", features=features, scm=SCM({"b": "a", "c": "b"}))
    assert problem.solve({"a": 0, "b": 0, "c": 0}).status == "infeasible"


def test_simulate_rounds_integer_children_halves_up_and_passes_that_on():
    features = {"y": Feature(kind="integer", bounds=(-9, 9))}
    problem = box("z > 0", "x", "z", features=features, scm=SCM({"y": "x / 2", "z": "10 * y"}))
    row = {"x": 0.0, "y": 0, "z": 0.1}
    assert problem.simulate(row, {}) == row
    assert problem.simulate(row, {"x": Set(1)}) == {"x": 1, "y": 1, "z": 10.1}
    assert problem.simulate(row, {"x": Set(-1)}) == {"x": -1, "y": 0, "z": 0.1}
    assert problem.simulate(row, {"x": Set(4), "y": Add(1)})["y"] == 3
    assert problem.simulate(row, {"x": Set(4), "y": Set(0)})["z"] == 0.1


def test_a_linear_fit_recovers_german_credits_equations_from_either_kind_of_graph():
    data = mc.datasets.german_credit()
    scm = SCM.fit(data, nx.DiGraph([("sex", "credit"), ("age", "credit"), ("credit", "duration")]))
    assert scm.equations == SCM.fit(data, {"credit": ["sex", "age"], "duration": "credit"}).equations
    problem = mc.Problem("duration < 0", data=data.astype({"credit": float, "duration": float}), scm=scm)
    after = problem.simulate(
        {"sex": "female", "age": 30, "credit": 0, "duration": 0}, {"sex": Set("male"), "age": Set(31)}
    )
    assert after["credit"] == pytest.approx(552.439 + 4.48477, abs=1e-3)
    assert after["duration"] == pytest.approx(0.00266995 * after["credit"], rel=1e-5)


def test_a_fit_takes_a_dowhy_graph_with_an_unobserved_node(tmp_path):
    (tmp_path / "graph.dot").write_text('digraph { U [observed="no"]; U -> a; a -> b }')
    scm = SCM.fit(pd.DataFrame({"a": [0.0, 1, 2], "b": [1.0, 4, 7]}), mc.read_graph(tmp_path / "graph.dot"))
    assert (dict(scm.equations), scm.hidden, scm.edges) == ({"b": "3 * a + 1"}, ("U",), (("U", "a"),))


def test_a_missing_parent_is_an_error_only_where_its_equation_is_needed():
    problem = box("y >= 5", "a", "b", "y", scm=SCM({"y": "a + b"}))
    with pytest.raises(RecourseError, match=r"'a' is missing.*equation of 'y'"):
        problem.solve({"a": np.nan, "b": 0, "y": 0})
    assert problem.solve({"a": None, "b": None, "y": 0}).actions == {"y": Set(5)}


def test_a_bad_row_in_a_batch_spoils_only_itself():
    problem = mc.Problem('home == "own"', features={"home": Feature(categories=["rent", "own"])})
    rows = pd.DataFrame({"home": ["rent", "onw", "own"]}, index=[7, 8, 9])
    table = problem.solve_many(rows).to_frame()
    assert table["status"].to_dict() == {7: "optimal", 8: "error", 9: "already_accepted"}
    assert "Did you mean 'own'" in table.loc[8, "message"]
    assert table.loc[7, "plan"] == "change home from rent to own"
    assert "status" in problem.solve_many([]).to_frame()


def test_dummy_columns_act_as_one_feature():
    data = pd.DataFrame({"is_own": [0, 1, 0] * 9, "is_free": [0, 0, 1] * 9})
    model = LogisticRegression(C=100).fit(data, data["is_own"])
    home = Feature(categories=["rent", "own", "free"], dummies={"own": "is_own", "free": "is_free"})
    problem = mc.Problem(model, data=data, features={"home": home})
    result = problem.solve({"is_own": 0, "is_free": 1})
    assert (result.actions, result.cost) == ({"home": Set("own")}, 1)
    assert result.counterfactual == {"is_own": 1, "is_free": 0, "home": "own"}
    with pytest.raises(RecourseError, match="no one category"):
        problem.solve({"is_own": 1, "is_free": 1})


def test_a_joint_action_reaches_what_cannot_be_acted_on_singly():
    job = JointAction("new job", {"income": Add(6), "tenure": Set(0)}, cost=0.2)
    features = {"income": Feature(role="mutable"), "tenure": Feature(role="mutable")}
    problem = box("income + tenure + savings >= 8", "savings", features=features, joint_actions=[job])
    row = {"income": 1, "tenure": 2, "savings": 0}
    result = problem.solve(row)
    assert (result.joint_actions, result.actions) == (("new job",), {"savings": Set(1)})
    assert result.cost == pytest.approx(0.3)
    assert problem.simulate(row, result.actions, result.joint_actions) == result.counterfactual


def test_score_judges_anyones_plan():
    problem = loan({"direction": "increase"})
    dear = problem.score(ROW, {"balance": Set(30_000)})
    assert (dear.allowed, dear.works, dear.gap) == (True, True, pytest.approx(1 / 12 - 0.05))
    short = problem.score(ROW, {"salary": Set(70_000)})
    assert (short.allowed, short.works, short.violations) == (False, False, ("salary may only increase",))
    assert short.counterfactual == {"salary": 70_000, "balance": 23_500}


SAVED_IN_FORMAT_1 = """{"format": 1, "status": "optimal", "method": "mint", "joint_actions": [],
"actions": {"salary": {"set": 85000.0}}, "factual": {"salary": 75000.0, "balance": 25000.0},
"counterfactual": {"salary": 85000.0, "balance": 28000.0}, "cost": 0.05, "lower_bound": 0.049955,
"epsilon": 0.0001, "outcome": null, "robust": null,
"avoids": [], "conflict": null, "conflict_is_minimal": null, "warnings": [], "message": null, "engine": "smt",
"seconds": 0.04}"""


def test_a_saved_result_opens_whole_and_a_newer_format_is_refused():
    saved = json.loads(SAVED_IN_FORMAT_1)
    assert mc.Result.from_dict(saved).to_dict() == saved
    with pytest.raises(RecourseError, match="upgrade"):
        mc.Result.from_dict(saved | {"format": 99})


def test_results_survive_strict_json_and_pickle():
    for problem in (loan(), loan({"role": "immutable"}, {"role": "mutable"})):
        result = pickle.loads(pickle.dumps(problem)).solve(ROW)
        for copy in (
            mc.Result.from_dict(json.loads(json.dumps(result.to_dict(), allow_nan=False))),
            pickle.loads(pickle.dumps(result)),
        ):
            assert (copy, copy.conflict) == (result, result.conflict)
