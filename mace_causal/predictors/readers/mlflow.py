"""A model that was fitted on an array, with the column names that its MLflow signature gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mace_causal.predictors.readers.kinds import Library, Wrapper

_METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True, eq=False)
class ModelWithSignature:
    model: Any
    judge: Any
    """The same model, with scikit-learn's methods."""
    feature_names_in_: tuple[str, ...]

    def __getattr__(self, name: str) -> Any:
        """It has just those methods that the model has."""
        if name not in (*_METHODS, "classes_"):
            raise AttributeError(name)
        found = getattr(self.judge, name)
        return (lambda table: found(np.asarray(table))) if name in _METHODS else found


LIBRARY = Library(
    "mlflow",
    ("yaml",),
    wrappers=(
        Wrapper(
            (f"{__name__}.ModelWithSignature",),
            lambda named: [named.model],
            inputs=lambda named: (named.feature_names_in_, len(named.feature_names_in_)),
            is_fitted=lambda named: True,
        ),
    ),
)
