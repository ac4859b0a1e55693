"""The reader for scikit-learn's support vector machines with a linear kernel, which libsvm runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from mace_causal.predictors.affine import compose
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.forms import ROUNDING, Layer, Network
from mace_causal.predictors.readers.kinds import Family, named
from mace_causal.predictors.scores import Scores, above, classification, either, regression
from mace_causal.spec.errors import RecourseError


def _score(model: Any, columns: Columns) -> Network:
    """libsvm never forms the weights. It adds up a product for each support vector, always in float64.

    Those products mostly cancel, so its rounding goes by their sizes and not by that of the weights.
    """
    if model.kernel != "linear":
        raise RecourseError(
            f"This {type(model).__name__} has the kernel {model.kernel!r}, which cannot be read. Fit it with "
            "kernel='linear'."
        )
    vectors, duals, bias = model.support_vectors_, model.dual_coef_, np.array(model.intercept_)
    duals = (duals.toarray() if hasattr(duals, "toarray") else duals).reshape(-1, 1)
    # A step rounds by half of ROUNDING. The other half is for the weights, as they are added up here.
    share = (sum(vectors.shape) + 2) * ROUNDING
    layer = Layer(vectors.T @ duals, bias, share * (abs(vectors).T @ abs(duals)), share * np.abs(bias))
    terms, layer = compose([column.affine() for column in columns], layer)
    return Network(terms, (layer,))


def read_classifier(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    if len(model.classes_) > 2:
        raise RecourseError(
            f"This {type(model).__name__} has {len(model.classes_)} classes, and a vote between every pair "
            "of them cannot be read. Fit a LinearSVC, or fit it on two classes: the target and all others."
        )
    # Its probabilities come from an iteration that stops early, so they are no smooth function of the score.
    scores = classification(_score(model, columns), model.classes_, scale=None)
    # Unlike in scikit-learn's other linear models, a score of 0 goes to the second class.
    return replace(scores, predicts=either(above(strict=False)))


def read_regressor(model: Any, columns: Columns, usage: ColumnUsage) -> Scores:
    return regression(_score(model, columns))


_SPARSE = named("scipy.sparse._csr", "csr_matrix csr_array")
"""What holds the support vectors after an encoder with sparse output."""

FAMILIES = (
    Family(named("sklearn.svm", "SVC NuSVC"), read_classifier, trusted_types=_SPARSE),
    Family(named("sklearn.svm", "SVR NuSVR"), read_regressor, trusted_types=_SPARSE),
)
