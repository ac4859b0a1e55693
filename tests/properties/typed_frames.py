"""Seeded frames with columns of many types, and a model of each library fitted on them."""

import pickle
import warnings
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
import skops.io
import xgboost
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

ROWS = 240
LIBRARIES = ("linear", "forest", "histogram", "xgboost", "lightgbm", "xgboost pipeline", "lightgbm pipeline")
LABELS = {
    "words": ["own", "rent", "family", "other"],
    "words with a marker": ["None", "some", "many", "all"],
    "digits": ["1", "2", "3", "4"],
    "padded digits": ["01", "02", "10", "20"],
    "from 0": [0, 1, 2, 3],
    "from 1": [1, 2, 3, 4],
    "tens": [10, 20, 30, 50],
    "tenths": [0.1, 0.2, 0.3, 0.7],
    "tenths in float32": np.array([0.1, 0.2, 0.3, 0.7], dtype=np.float32),
    "bands": pd.IntervalIndex.from_breaks([0, 40, 80, 120, 200]),
}
NOT_TAKEN = {
    "xgboost": ("tenths", "tenths in float32", "bands"),
    "lightgbm": ("bands",),
    "histogram": ("bands",),
}


@dataclass
class Case:
    frame: pd.DataFrame
    model: object
    marker: str
    """How the CSV file spells a missing value."""

    def save(self, folder):
        """The model's file name."""
        if isinstance(self.model, xgboost.XGBClassifier):
            self.model.save_model(folder / "model.json")
            return "model.json"
        if isinstance(self.model, lightgbm.LGBMClassifier):
            self.model.booster_.save_model(folder / "model.txt")
            return "model.txt"
        if any(isinstance(cell, pd.Interval) for cell in self.frame.iloc[0]):
            (folder / "model.pkl").write_bytes(pickle.dumps(self.model))
            return "model.pkl"
        skops.io.dump(self.model, folder / "model.skops")
        return "model.skops"


def _pick(rng, options):
    return options[rng.integers(len(options))]


def _numbers(rng):
    width = _pick(rng, ["float32", "float64"])
    columns = {
        "pay": rng.uniform(0, 100, ROWS).round(_pick(rng, [1, 2, 12])).astype(width),
        "debt": rng.normal(3, 1, ROWS).round(_pick(rng, [1, 12])).astype(width),
    }
    if kind := _pick(rng, [None, "int8", "int64", "bool"]):
        columns["kids"] = rng.integers(0, 2 if kind == "bool" else 4, ROWS).astype(kind)
    return columns


def _labels(rng, library):
    """A column, and the code of each of its cells."""
    name = _pick(rng, [name for name in LABELS if name not in NOT_TAKEN.get(library, ())])
    labels, codes = pd.Index(LABELS[name]), rng.integers(0, 4, ROWS)
    if name.startswith("words") and rng.random() < 0.6:
        codes[rng.random(ROWS) < 0.15] = -1
    if name != "bands" and rng.random() < 0.5:
        labels = labels[rng.permutation(4)]
    column = pd.Series(pd.Categorical.from_codes(codes, labels, ordered=bool(rng.random() < 0.4)))
    is_native = library in NOT_TAKEN
    return column if is_native or name == "bands" or rng.random() < 0.4 else column.astype(
        labels.dtype
    ), codes


def _pipeline(rng, numbers, labels, model):
    scaler = _pick(rng, ["StandardScaler", "MinMaxScaler", "RobustScaler", "MaxAbsScaler"])
    scaling = [SimpleImputer()] * (rng.random() < 0.3) + [getattr(preprocessing, scaler)()]
    encoders = [
        preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        preprocessing.OneHotEncoder(sparse_output=False),
        preprocessing.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
        ),
    ]
    steps = make_column_transformer((make_pipeline(*scaling), numbers), (_pick(rng, encoders), labels))
    return make_pipeline(steps, model)


def _model(library):
    if library.startswith("xgboost"):
        return xgboost.XGBClassifier(n_estimators=6, max_depth=3, n_jobs=1, enable_categorical=True)
    if library.startswith("lightgbm"):
        small = {"num_leaves": 6, "min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1}
        return lightgbm.LGBMClassifier(n_estimators=6, learning_rate=0.4, n_jobs=1, verbose=-1, **small)
    return {
        "linear": LogisticRegression(),
        "forest": RandomForestClassifier(4, max_depth=4, random_state=0),
        "histogram": HistGradientBoostingClassifier(max_iter=5, max_depth=3, learning_rate=0.4),
    }[library]


def typed_case(library, seed):
    rng = np.random.default_rng([seed, LIBRARIES.index(library)])
    columns = _numbers(rng)
    numbers, labels = list(columns), ["home", "grade"]
    score = columns["pay"] / 30 - columns["debt"] + 0.4 * columns.get("kids", 0) + rng.normal(0, 0.3, ROWS)
    for name in labels:
        columns[name], codes = _labels(rng, library)
        score = score + rng.normal(0, 1, 5)[codes]
    options = {}
    if library == "lightgbm" and rng.random() < 0.5:
        columns["zone"] = rng.integers(0, 4, ROWS) + rng.integers(2)
        score = score + (columns["zone"] == 2)
        options["categorical_feature"] = ["zone", *labels[: rng.integers(3)]]
    frame = pd.DataFrame(columns)[rng.permutation(list(columns)).tolist()]
    model = _model(library) if library in NOT_TAKEN else _pipeline(rng, numbers, labels, _model(library))
    with warnings.catch_warnings(action="ignore"):
        model.fit(frame, (score > np.median(score)).astype(int), **options)
    return Case(frame, model, _pick(rng, ["", "NA", "?", "null"]))
