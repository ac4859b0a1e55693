"""Every model and preprocessing step, against the library's own answers."""

import pickle

import numpy as np
import pytest

from mace_causal.predictors.forms import Trees
from mace_causal.predictors.reading import inspect_model, read_predictor, read_regressor
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.goals import Target
from tests.predictors import zoo
from tests.predictors.probing import frame_of, library_accepts, probe_points

COLUMNS = list(zoo.VARIABLES)


def targets_for(name):
    model = zoo.fitted(name)
    if name in zoo.REGRESSORS or name in zoo.LOG_LINK:
        return [Target(low=3.2, high=4.4)]
    classes = list(getattr(model, "classes_", [0, 1]))
    targets = [Target(classes[1])]
    if " + " not in name:
        has_probabilities = hasattr(model, "predict_proba") or "booster" in name
        targets.append(Target(classes[0], 0.35 if has_probabilities else None))
    return targets


def variants_are_slow(names):
    """A name like "xgboost, dart" is a variant of one kind. Each kind has a quick one."""
    first = {name.split(", ")[0]: name for name in reversed(names)}
    quick = {*first.values(), "forest, three classes", "logistic, three classes", "xgboost, native"}
    return [pytest.param(name, marks=[pytest.mark.slow] * (name not in quick)) for name in names]


@pytest.mark.parametrize("name", variants_are_slow(zoo.ZOO))
def test_the_verdict_is_the_librarys_at_random_points_and_around_every_cut(name):
    model, like = zoo.fitted(name), zoo.table_for(name)
    for target, data in zip(targets_for(name), (zoo.table(), None), strict=False):
        predictor = pickle.loads(pickle.dumps(read_predictor(model, COLUMNS, zoo.VARIABLES, target, data)))
        form = predictor.decision.form
        points = probe_points(form, zoo.VARIABLES, gaps={"income", "job"} - predictor.refuses_missing)
        truth = library_accepts(model, frame_of(points, zoo.VARIABLES, like), target)
        verdicts = [predictor.decision.verdict(point) for point in points]

        assert 0 < truth.sum() < len(truth)
        assert predictor.accepts(points).tolist() == truth.tolist()
        assert all(verdict in (None, accepted) for verdict, accepted in zip(verdicts, truth, strict=True))
        assert verdicts.count(None) <= 0.02 * len(points)
        if isinstance(form, Trees):
            inner = np.flatnonzero(form.axis >= 0)
            assert (form.left[inner] > inner).all()
            assert (form.right[inner] > inner).all()


@pytest.mark.parametrize("name", zoo.REGRESSORS)
def test_a_regressors_form_is_its_prediction_within_a_tight_error(name):
    model = zoo.fitted(name)
    form = read_regressor(model, COLUMNS, zoo.VARIABLES, None)
    points = probe_points(form, zoo.VARIABLES, gaps={"income", "job"})
    values, errors = np.array([form.outputs(point) for point in points])[:, :, 0].T
    predicted = model.predict(frame_of(points, zoo.VARIABLES, zoo.table_for(name)))
    assert (np.abs(values - predicted) <= errors).all()
    assert errors.max() < (1e-5 if "xgboost" in name else 1e-11)


@pytest.mark.parametrize(("name", "reason"), [("poisson", "exponential"), ("tree", "needs a regressor")])
def test_an_equation_must_be_a_regressor_without_a_link(name, reason):
    with pytest.raises(RecourseError, match=reason):
        read_regressor(zoo.fitted(name), COLUMNS, zoo.VARIABLES, None)


@pytest.mark.parametrize(
    "name", ["logistic", "indicator + forest", "histogram boosting, native", "xgboost, native"]
)
def test_fitted_encoders_tell_their_categories(name):
    inputs = inspect_model(zoo.fitted(name))
    assert (inputs.names, inputs.count, inputs.ignored) == (tuple(COLUMNS), 5, frozenset())
    assert inputs.categories["job"] == zoo.JOBS
    assert set(inputs.categories["grade"]) == set(zoo.GRADES)
