"""The reading of an isolation forest, against the library's own answers."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from mace_causal.files.models import load_model
from mace_causal.predictors.reading import read_inliers
from mace_causal.spec.errors import RecourseError
from tests.predictors import zoo
from tests.predictors.probing import frame_of, probe_points

COLUMNS = list(zoo.VARIABLES)


def forest(**settings):
    return IsolationForest(**{"n_estimators": 3, "max_samples": 24, "random_state": 0} | settings)


def after_encoding(last, sparse_threshold=0):
    parts = [
        ("numbers", StandardScaler(), zoo.NUMBERS),
        ("labels", OneHotEncoder(handle_unknown="ignore"), zoo.LABELS),
    ]
    return make_pipeline(ColumnTransformer(parts, sparse_threshold=sparse_threshold), last)


def verdicts_and_truth(model, table):
    predictor = read_inliers(model, list(table), zoo.VARIABLES, table)
    points = probe_points(predictor.decision.form, zoo.VARIABLES, gaps={"income", "job"}, repeats=3)
    truth = model.predict(frame_of(points, {name: zoo.VARIABLES[name] for name in table}, table)) == 1
    return [predictor.decision.verdict(point) for point in points], truth.tolist()


@pytest.mark.parametrize(
    ("model", "columns"),
    [
        (forest(), zoo.NUMBERS),
        (forest(max_features=1, bootstrap=True, contamination=0.3), zoo.NUMBERS),
        (after_encoding(forest(max_features=0.6, contamination=0.3)), COLUMNS),
    ],
    ids=["alone", "one column a tree", "in a pipeline"],
)
def test_the_verdict_is_the_librarys_at_random_points_and_around_every_cut(model, columns):
    table = zoo.table()[columns]
    verdicts, truth = verdicts_and_truth(model.fit(table), table)
    assert 0 < sum(truth) < len(truth)
    assert all(verdict in (None, inlier) for verdict, inlier in zip(verdicts, truth, strict=True))
    assert verdicts.count(None) < 0.2 * len(truth)


def test_a_missing_value_in_a_sparse_matrix_goes_where_the_library_sends_it():
    table = zoo.table()
    model = after_encoding(forest(), sparse_threshold=1).fit(table.dropna())
    verdicts, truth = verdicts_and_truth(model, table)
    assert verdicts == truth


@pytest.mark.parametrize(("samples", "rows"), [(1, slice(None)), (2, slice(None)), (24, [0] * 30)])
def test_a_forest_that_scores_every_point_alike_is_decided_without_the_library(samples, rows):
    table = zoo.table()[zoo.NUMBERS].dropna()
    verdicts, truth = verdicts_and_truth(forest(max_samples=samples).fit(table.iloc[rows]), table)
    assert verdicts == truth


def test_a_score_equal_to_the_offset_is_an_inlier_and_one_a_float_below_is_not():
    table = zoo.table()[zoo.NUMBERS].dropna()
    model, point = forest().fit(table), {"years": 3.0, "income": 0.9}
    (score,) = model.score_samples(pd.DataFrame([point]))
    for offset, is_inlier in ((score, True), (np.nextafter(score, 0), False)):
        model.offset_ = offset
        predictor = read_inliers(model, zoo.NUMBERS, zoo.VARIABLES)
        assert predictor.decision.verdict(point) in (None, is_inlier)
        assert predictor.accepts([point]).tolist() == [is_inlier]


def test_a_library_that_scores_differently_is_noticed(monkeypatch):
    model, scores = forest().fit(zoo.table()[zoo.NUMBERS]), IsolationForest._score_samples
    monkeypatch.setattr(IsolationForest, "_score_samples", lambda self, X: scores(self, X) * (1 + 1e-9))
    with pytest.raises(RecourseError, match="disagrees with its own score_samples"):
        read_inliers(model, zoo.NUMBERS, zoo.VARIABLES)


def test_it_loads_from_a_skops_file(tmp_path):
    table = zoo.table()[zoo.NUMBERS]
    model = forest().fit(table)
    skops.io.dump(model, tmp_path / "forest.skops")
    verdicts, _ = verdicts_and_truth(load_model(tmp_path / "forest.skops"), table)
    assert verdicts == verdicts_and_truth(model, table)[1]
