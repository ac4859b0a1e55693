"""Plans that must end on an inlier, against brute force over a small grid."""

import itertools
import math
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import mace_causal as mc
from mace_causal.assurance.certificates import Proof
from mace_causal.assurance.verification import faults_of
from mace_causal.problem import compiled_of, with_model
from mace_causal.runtime.deadline import Deadline
from mace_causal.studies.baseline import Observed

TOP = 7
GRID = pd.DataFrame(itertools.product(range(TOP + 1), repeat=3), columns=["x", "y", "z"])
ENGINES = ["smt", "milp", "boxes"]


def is_good(x, y):
    """With a gap at x = 5, into which an overshoot can fall."""
    return (x >= 4) & (x != 5) & (x + y >= 6)


MODEL = DecisionTreeClassifier(random_state=0).fit(GRID[["x", "y"]], is_good(GRID.x, GRID.y))


@cache
def band():
    """People in whom x, y and z go together, and a forest whose threshold is the very score of some."""
    rng = np.random.default_rng(0)
    values = np.clip(rng.integers(0, TOP + 1, (200, 1)) + rng.integers(-1, 2, (200, 3)), 0, TOP)
    people = pd.DataFrame(values, columns=["z", "x", "y"])
    forest = IsolationForest(n_estimators=4, max_samples=16, contamination=0.3, random_state=0).fit(people)
    inliers = set(GRID[forest.predict(GRID[list(people)]) == 1].itertuples(index=False, name=None))
    return forest, inliers


@cache
def on_grid(is_causal=False, is_plausible=True):
    soft = mc.Feature(kind="integer", bounds=(0, TOP), intervention="soft")
    return mc.Problem(
        MODEL,
        data=GRID,
        features=dict.fromkeys("xyz", soft),
        scm=mc.SCM({"z": "x"}) if is_causal else None,
        plausibility=band()[0] if is_plausible else None,
    )


def cheapest(row, inliers, is_causal, overshoot):
    def landings(old, new):
        furthest = min(max(new + overshoot * (new - old), 0), TOP)
        return range(min(new, furthest), max(new, furthest) + 1)

    costs = [
        (abs(x - row["x"]) + abs(y - row["y"]) + abs(z - row["z"] - is_causal * (x - row["x"]))) / TOP
        for x, y, z in inliers
        if all(is_good(*at) for at in itertools.product(landings(row["x"], x), landings(row["y"], y)))
    ]
    return min(costs, default=math.inf)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("is_causal", "overshoot"), [(False, 0), (True, 0), (False, 1), (True, 1)])
def test_the_optimum_is_that_of_brute_force(engine, is_causal, overshoot):
    _, inliers = band()
    everyone, prices = list(GRID.itertuples(index=False, name=None)), []
    for row in ({"x": 1, "y": 7, "z": 0}, {"x": 5, "y": 0, "z": 1}):
        robust = mc.Robust(overshoot=overshoot) if overshoot else None
        result = on_grid(is_causal).solve(row, engine=engine, robust=robust)
        assert result.status == "optimal"
        assert result.cost == pytest.approx(cheapest(row, inliers, is_causal, overshoot))
        assert tuple(result.counterfactual[name] for name in "xyz") in inliers
        prices.append(result.cost - cheapest(row, everyone, is_causal, overshoot))
    assert max(prices) > 0.1


@cache
def line():
    """A forest over x alone, with the least and the greatest of its whole inliers."""
    forest = IsolationForest(n_estimators=6, max_samples=16, contamination=0.4, random_state=0)
    forest.fit(pd.DataFrame({"x": np.random.default_rng(0).normal(50, 5, 100)}))
    inliers = np.flatnonzero(forest.predict(pd.DataFrame({"x": range(101)})) == 1).tolist()
    assert 30 < inliers[0] < inliers[-1] < 70
    return forest, inliers[0], inliers[-1]


def on_line(model="x >= 10", top=100, **more):
    features = {"x": mc.Feature(kind="integer", bounds=(0, top))} | more.pop("features", {})
    return mc.Problem(model, features=features, **{"plausibility": line()[0]} | more)


@cache
def from_ten():
    return on_line()


@pytest.mark.parametrize("is_tie_inside", [True, False])
def test_a_plan_may_end_exactly_on_the_forests_threshold(is_tie_inside):
    forest, low, _ = pickle.loads(pickle.dumps(line()))
    points = pd.DataFrame({"x": range(101)})
    score = forest.score_samples(points)[low]
    forest.offset_ = score if is_tie_inside else np.nextafter(score, 0)
    first = np.flatnonzero(forest.predict(points) == 1)[0]
    assert (first == low) == is_tie_inside
    problem = on_line(DecisionTreeClassifier().fit(points, points.x >= 10), plausibility=forest)
    for engine in ENGINES:
        result = problem.solve({"x": 0}, engine=engine)
        assert (result.status, result.actions) == ("optimal", {"x": mc.Set(first)})


def test_an_outlier_that_is_accepted_needs_no_plan():
    problem = from_ten()
    for robust in (None, mc.Robust(drift={"x": 2})):
        assert problem.solve({"x": 99}, robust=robust).status == "already_accepted"
    assert problem.score({"x": 99}, {}).allowed


def test_only_the_intended_end_must_be_an_inlier():
    result = from_ten().solve({"x": 0}, robust=mc.Robust(overshoot=math.inf))
    assert result.actions == {"x": mc.Set(line()[1])}
    assert result.ranges["x"][1] == 100


def test_a_plan_that_ends_on_an_outlier_is_not_allowed():
    problem = from_ten()
    score = problem.score({"x": 0}, {"x": mc.Set(10)})
    assert (score.allowed, score.works) == (False, True)
    assert "the isolation forest calls its end an outlier" in str(score)
    assert problem.score({"x": 0}, {"x": mc.Set(line()[1])}).allowed
    careless = on_line(plausibility=None).solve({"x": 0})
    assert faults_of(compiled_of(problem), careless) == list(score.violations)


def test_the_end_must_be_an_inlier_under_every_scm():
    features = {
        "w": mc.Feature(kind="integer", bounds=(0, 100)),
        "x": mc.Feature(kind="integer", role="mutable"),
    }
    problem = on_line("w >= 10", features=features, scm=mc.SCM({"x": "w"}))
    row, robust = {"w": 0, "x": 0}, mc.Robust(scms=[mc.SCM({"x": "2 * w"})])
    score = problem.score(row, {"w": mc.Set(line()[1])}, robust=robust)
    assert [words.partition(", as")[0] for words in score.violations] == ["under SCM 1, it is not plausible"]
    assert score.optimum.status == "infeasible"


def test_a_conflict_names_plausibility_only_where_it_is_to_blame():
    (blamed,) = on_line("x >= 90").solve({"x": 0}).conflict
    assert blamed.startswith("plausibility")
    assert list(on_line("x >= 50", top=20).solve({"x": 0}).conflict) == ["x is at most 20"]


def test_a_bound_is_loosened_as_far_as_the_first_inlier():
    assert on_line(top=20).loosening({"x": 0}).new == line()[1]


def test_a_certificate_rests_on_the_forest_and_says_so():
    problem = from_ten()
    result = problem.solve({"x": 0})
    text = problem.certificate(result)
    assert "written: confirmed" in text
    assert "Plausibility: IsolationForest, 6 trees" in text
    assert Proof(compiled_of(on_line(plausibility=None)), result).check(Deadline()) == "refuted"


def test_alternatives_challengers_and_a_newer_model_keep_to_inliers():
    problem, row, inliers = on_grid(), {"x": 5, "y": 0, "z": 1}, band()[1]
    either = mc.Problem("x >= 5 or z >= 5", data=GRID, plausibility=band()[0])
    results = [
        *either.alternatives({"x": 1, "y": 7, "z": 0}, 2),
        problem.solve(row, robust=mc.Robust(models=["x >= 6"])),
    ]
    ends = [tuple(result.counterfactual[name] for name in "xyz") for result in results]
    assert len(ends) == 3
    assert set(ends) <= inliers
    careless = on_grid(is_plausible=False).solve(row, engine="smt")
    assert "outlier" in " ".join(faults_of(compiled_of(with_model(problem, "x >= 4")), careless))


def test_the_nearest_observed_row_is_an_inlier_too():
    compiled = compiled_of(from_ten())
    table = pd.DataFrame({"x": [10, line()[2]]})
    assert Observed(compiled, table).nearest(compiled, {"x": 0}).actions == {"x": mc.Set(line()[2])}


def test_the_forest_is_kept_as_it_was_and_travels_to_workers():
    forest = pickle.loads(pickle.dumps(line()[0]))
    problem = on_line(plausibility=forest)
    forest.fit(pd.DataFrame({"x": range(10, 30)}))
    for each in (problem, pickle.loads(pickle.dumps(problem))):
        assert each.solve({"x": 0}).actions == {"x": mc.Set(line()[1])}


def test_a_row_with_a_new_category_keeps_to_inliers():
    people = pd.DataFrame({"x": range(101), "job": ["clerk", "nurse"] * 50 + ["clerk"]})
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough"
    )
    model = make_pipeline(columns, DecisionTreeClassifier()).fit(people, people.x >= 10)
    result = mc.Problem(model, data=people, plausibility=line()[0]).solve({"x": 0, "job": "pilot"})
    assert result.actions == {"x": mc.Set(line()[1])}


def test_a_missing_value_that_the_forest_refuses_stops_only_a_row_that_needs_a_plan():
    forest = make_pipeline(PCA(), IsolationForest(n_estimators=1, max_samples=4)).fit(GRID[["y", "z"]])
    problem = mc.Problem("x >= 4", data=GRID, plausibility=forest)
    assert problem.solve({"x": 4, "y": None, "z": 0}).status == "already_accepted"
    with pytest.raises(mc.RecourseError, match="'y' is missing, and the isolation forest takes no"):
        problem.solve({"x": 0, "y": None, "z": 0})


def test_a_feature_that_only_the_forest_reads_must_be_computable():
    problem = mc.Problem("x >= 4", data=GRID, scm=mc.SCM({"z": "x + y"}), plausibility=band()[0])
    with pytest.raises(mc.RecourseError, match="'z'"):
        problem.solve({"x": 0, "y": None, "z": 0})


def test_a_forest_fitted_on_an_array_takes_the_only_columns_that_fit():
    forest = IsolationForest(n_estimators=1, max_samples=4).fit(GRID[["x", "y"]].to_numpy())
    (read,) = compiled_of(mc.Problem(MODEL, data=GRID, plausibility=forest)).plausibility
    assert read.features == ("x", "y")
    with pytest.raises(mc.RecourseError, match="not clear which they are"):
        mc.Problem(MODEL, data=GRID[["y", "x"]], plausibility=forest)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (MODEL, "not DecisionTreeClassifier"),
        (make_pipeline(PCA(), LogisticRegression()), "not LogisticRegression"),
        (LocalOutlierFactor(), "not LocalOutlierFactor"),
        ("x <= 5", "belongs under rules"),
        (IsolationForest, "not a class"),
        (IsolationForest(), "not fitted"),
    ],
)
def test_anything_but_a_fitted_isolation_forest_is_refused(given, words):
    with pytest.raises(mc.RecourseError, match=f"In plausibility: .*{words}"):
        mc.Problem("x >= 4", data=GRID, plausibility=given)


def test_a_forest_out_of_place_is_refused():
    forest, _ = band()
    with pytest.raises(mc.RecourseError, match="give it as plausibility"):
        mc.Problem(forest, data=GRID)
    with pytest.raises(mc.RecourseError, match=r"In plausibility: .*'z', which is no feature"):
        mc.Problem("x >= 4", data=GRID[["x", "y"]], plausibility=forest)
    with pytest.raises(mc.RecourseError, match="'z', which is hidden or the outcome"):
        mc.Problem("x >= 4", data=GRID, scm=mc.SCM({"z": "x"}), outcome=mc.Outcome("z"), plausibility=forest)
