"""Support vector machines with a linear kernel, against libsvm's own answers."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, NuSVR

import mace_causal as mc
from mace_causal.files.models import load_model
from mace_causal.predictors.reading import read_regressor
from mace_causal.spec.variable import Variable
from tests.predictors import zoo
from tests.predictors.promises import Setup, check_assurances, check_costs, check_thresholds

VALUE = mc.Target(low=3.6, high=9)


@pytest.mark.parametrize(
    ("model", "kind", "sparse", "target"),
    [
        (SVC(kernel="linear"), "text", True, None),
        (NuSVC(kernel="linear"), "binary", False, mc.Target(0)),
        (SVR(kernel="linear"), "value", False, VALUE),
        (NuSVR(kernel="linear"), "value", True, VALUE),
    ],
    ids=["SVC", "NuSVC", "SVR", "NuSVR"],
)
def test_plans_are_those_of_brute_force(model, kind, sparse, target, tmp_path):
    fitted = zoo.fit(model, kind, [zoo.columns(sparse_threshold=float(sparse))])
    assert fitted[-1]._sparse == sparse
    skops.io.dump(fitted, tmp_path / "model.skops")
    setup = Setup(load_model(tmp_path / "model.skops"), target=target)
    check_thresholds(setup)
    check_costs(setup, rows=2)


def test_certificates_and_ranges_hold():
    check_assurances(Setup(zoo.fit(SVC(kernel="linear"))))


def test_a_score_of_0_goes_to_the_second_class():
    model = SVC(kernel="linear").fit(pd.DataFrame({"x": [-1, 1]}), ["no", "yes"])
    assert model.decision_function(pd.DataFrame({"x": [0]})) == 0
    features = {"x": mc.Feature(kind="integer", bounds=(-5, 5))}
    assert mc.Problem(model, features=features).solve({"x": -3}).counterfactual == {"x": 0}
    assert mc.Problem(model, features=features, target="no").solve({"x": 3}).counterfactual == {"x": -1}


def test_the_error_bound_covers_support_vectors_that_cancel():
    rng = np.random.default_rng(0)
    x = 1e4 + rng.normal(size=(300, 1))
    model = SVR(kernel="linear", max_iter=2000).fit(x, x[:, 0] - 1e4 + rng.normal(size=300))
    form = read_regressor(model, ["x"], {"x": Variable("x", "real")}, None)
    values, errors = np.array([form.outputs({"x": value}) for value in x[:, 0]])[:, :, 0].T
    gaps = np.abs(values - model.predict(x))
    assert (gaps <= errors).all()
    # A bound that went by the weight would be far too small.
    assert gaps.max() > 1000 * 2**-52 * abs(model.coef_.item()) * 1e4


def test_libsvms_probabilities_are_refused_and_calibrated_ones_are_read():
    if "probability" not in SVC().get_params():
        pytest.skip("This scikit-learn has no such setting.")
    model, target = zoo.fit(SVC(kernel="linear", probability=True, random_state=0)), mc.Target(1, 0.7)
    check_thresholds(Setup(model))
    with pytest.raises(mc.RecourseError, match=r"SVC.*class only.*CalibratedClassifierCV"):
        mc.Problem(model, data=zoo.table(), target=target)
    calibrated = CalibratedClassifierCV(SVC(kernel="linear"), ensemble=False, cv=2)
    check_thresholds(Setup(zoo.fit(calibrated), target=target))


def test_three_classes_are_refused_and_a_linear_svc_is_read():
    with pytest.raises(mc.RecourseError, match=r"3 classes.*LinearSVC"):
        mc.Problem(zoo.fit(SVC(kernel="linear"), "three"), data=zoo.table(), target=2)
    check_thresholds(Setup(zoo.fit(LinearSVC(), "three"), target=mc.Target(2)))


def test_another_kernel_is_refused():
    with pytest.raises(mc.RecourseError, match=r"'rbf'.*kernel='linear'"):
        mc.Problem(zoo.fit(SVC()), data=zoo.table())
