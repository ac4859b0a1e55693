import math

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal import Feature, Set
from tests.examples import box


def cubic(rng):
    x1 = rng.normal(size=600)
    x2 = x1 + rng.normal(size=600)
    data = pd.DataFrame({"x1": x1, "x2": x2, "x3": math.sqrt(3) * x1 * x2**2 + rng.normal(size=600)})
    scm = mc.SCM({"x2": "x1 + noise", "x3": "sqrt(3) * x1 * x2 ** 2 + noise"})

    def outcomes(row, first, second):
        """Both ways for x2: following x1, and set."""
        for x2, moved in ((row.x2 + first - row.x1, 0 * second), (second, second - row.x2)):
            yield first, x2, row.x3 + math.sqrt(3) * (first * x2**2 - row.x1 * row.x2**2), moved

    return data, 0.3 * data.x1 - 0.2 * data.x2 + 0.4 * data.x3 + rng.normal(size=600) > 0.5, scm, outcomes


def ratio(rng):
    income, debt = rng.uniform(20_000, 150_000, 600), rng.uniform(0, 80_000, 600)
    data = pd.DataFrame({"income": income, "debt": debt, "dti": debt / income})

    def outcomes(row, first, second):
        yield first, second, row.dti + second / first - row.debt / row.income, second - row.debt

    labels = data.dti - data.income / 1e6 + rng.normal(0, 0.1, 600) < 0.3
    return data, labels, mc.SCM({"dti": "debt / income"}), outcomes


def grid_optimum(model, data, row, outcomes):
    low, high = data.min(), data.max()
    axes = [np.append(np.linspace(low[c], high[c], 160), row[c]) for c in data.columns[:2]]
    best = math.inf
    for *values, moved in outcomes(row, *(side.ravel() for side in np.meshgrid(*axes))):
        new = pd.DataFrame(dict(zip(data.columns, values, strict=True)))
        works = model.predict(new) & ((new >= low) & (new <= high)).all(axis=1)
        cost = abs(values[0] - row.iloc[0]) / (high - low).iloc[0] + abs(moved) / (high - low).iloc[1]
        best = min(best, cost[works].min(initial=math.inf))
    return best


@pytest.mark.parametrize("world", [cubic, ratio])
@pytest.mark.parametrize("family", ["linear", "tree"])
def test_fifty_rows_end_optimal_and_agree_with_a_grid(world, family):
    data, labels, scm, outcomes = world(np.random.default_rng(0))
    model = (
        LogisticRegression(solver="newton-cholesky")
        if family == "linear"
        else DecisionTreeClassifier(max_depth=4, random_state=0)
    )
    model.fit(data, labels)
    problem = mc.Problem(model, data=data, scm=scm, features={data.columns[2]: Feature(role="mutable")})
    rows = data[~model.predict(data)][:50]
    results = problem.solve_many(rows)
    assert [result.status for result in results] == ["optimal"] * 50
    assert model.predict(pd.DataFrame([result.counterfactual for result in results])).all()
    grid = np.array([grid_optimum(model, data, row, outcomes) for _, row in rows.iterrows()])
    costs = np.array([result.cost for result in results])
    assert (np.array([result.lower_bound for result in results]) <= grid).all()
    assert np.median(grid - costs) < 2 / 160


@pytest.mark.parametrize(
    ("equation", "goal", "needed"),
    [
        ("exp(x)", math.exp(2.5) - math.e, 2.5),
        ("log(x)", math.log(4), 4),
        ("sqrt(x)", 2, 9),
        ("tanh(x)", math.tanh(2) - math.tanh(1), 2),
        ("sigmoid(x)", 1 / (1 + math.exp(-3)) - 1 / (1 + math.exp(-1)), 3),
        ("x ** 3", 26, 3),
        ("2 ** x", 14, 4),
        ("-1 / x", 0.75, 4),
        ("max(0, x - 4)", 2, 6),
    ],
)
@pytest.mark.parametrize("engine", ["smt", "auto"])
def test_each_function_is_inverted_to_within_epsilon(equation, goal, needed, engine):
    problem = box(f"y >= {goal}", "x", features={"y": Feature(role="mutable")}, scm=mc.SCM({"y": equation}))
    result = problem.solve({"x": 1, "y": 0}, engine=engine)
    assert result.status == "optimal"
    assert result.lower_bound <= (needed - 1) / 10 + 1e-12
    assert result.counterfactual["x"] == pytest.approx(needed, abs=1e-3)


def test_division_by_zero_and_leaving_a_domain_are_no_plans():
    for equation in ("1 / x", "log(x)", "sqrt(x - 1)"):
        features = {"y": Feature(role="mutable")}
        problem = box("x <= 0", "x", kind="integer", features=features, scm=mc.SCM({"y": equation}))
        assert problem.solve({"x": 3, "y": 0}).status == "infeasible"
        with pytest.raises(mc.RecourseError, match="has no value"):
            problem.simulate({"x": 3, "y": 0}, {"x": Set(0)})


def test_multiplicative_noise_scales_exactly():
    features = {"y": Feature(role="mutable")}
    problem = box("y >= 14", "x", kind="integer", features=features, scm=mc.SCM({"y": "x * exp(noise)"}))
    assert problem.solve({"x": 3, "y": 7}).counterfactual == {"x": 6, "y": 14}
    with pytest.raises(mc.RecourseError, match="cannot be solved for noise"):
        problem.solve({"x": 3, "y": -7})


def test_noise_inside_a_curve_is_found_numerically():
    problem = box("y >= 9", "x", "y", scm=mc.SCM({"y": "exp(0.5 * x + noise)"}))
    assert problem.simulate({"x": 1, "y": 2}, {"x": Set(3)})["y"] == pytest.approx(2 * math.e, rel=1e-12)


def test_l2_takes_the_straight_line():
    result = box("3 * a + 4 * b >= 25", "a", "b", cost="l2").solve({"a": 0, "b": 0})
    assert result.status == "optimal"
    assert result.lower_bound <= 0.5 <= result.cost <= 0.5001


def test_percentile_prefers_the_feature_with_fewer_people_in_the_way():
    data = pd.DataFrame({"a": np.arange(10.0), "b": [0.0] * 8 + [8.0, 9.0]})
    result = mc.Problem("a >= 3 or b >= 8", data=data, cost="percentile").solve({"a": 0, "b": 0})
    assert (result.actions, result.cost) == ({"b": Set(8)}, pytest.approx(0.1))


@pytest.mark.parametrize("mechanism", ["linear", "polynomial", "tree", "network"])
def test_fitted_mechanisms_follow_numeric_and_categorical_parents(mechanism):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 10, 400), "group": rng.choice(["a", 'b "2"'], 400)})
    data["y"] = 2 * data.x + 8 * (data.group != "a")
    scm = mc.SCM.fit(data, {"y": ["x", "group"]}, mechanism)
    problem = mc.Problem("y >= 16", data=data, scm=scm, features={"y": Feature(role="mutable")})
    row = {"x": 2.0, "group": "a", "y": 4.0}
    assert problem.simulate(row, {"x": Set(6), "group": Set('b "2"')})["y"] == pytest.approx(20, abs=1.5)
    result = problem.solve(row)
    assert (result.status, result.cost) == ("optimal", pytest.approx(0.6, abs=0.08))


def test_a_fitted_boolean_child_keeps_its_value_until_its_equation_flips():
    data = pd.DataFrame({"x": np.arange(11), "flag": np.arange(11) >= 6})
    scm = mc.SCM.fit(data, {"flag": ["x"]}, "tree")
    problem = mc.Problem("flag", data=data, scm=scm, features={"flag": Feature(role="mutable")})
    assert problem.solve({"x": 0, "flag": False}).counterfactual == {"x": 6, "flag": True}
    assert problem.simulate({"x": 7, "flag": False}, {"x": Set(9)})["flag"] is False
