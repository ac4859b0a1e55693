"""The model families of the two papers."""

import warnings
from typing import Any

import pandas as pd

MODELS = ("tree", "forest", "logistic", "network")


def fit(family: str, train: pd.DataFrame, label: str, seed: int, *, scale: bool = True) -> Any:
    """A pipeline from raw columns. `scale` standardises the numbers of the two families that need it."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.tree import DecisionTreeClassifier
    from threadpoolctl import threadpool_limits

    estimator = {
        "tree": DecisionTreeClassifier(random_state=seed),
        "forest": RandomForestClassifier(max_depth=5, random_state=seed),
        "logistic": LogisticRegression(),
        "network": MLPClassifier((10, 10), max_iter=50, random_state=seed),
    }[family]
    inputs = train.drop(columns=label)
    numbers = list(inputs.select_dtypes("number"))
    columns = make_column_transformer(
        (
            OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False),
            [name for name in inputs if name not in numbers],
        ),
        (StandardScaler() if scale and family in ("logistic", "network") else "passthrough", numbers),
    )
    # Sums split over threads round differently, and the same seed must give the same model.
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(columns, estimator).fit(inputs, train[label])
