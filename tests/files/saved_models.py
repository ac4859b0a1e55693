"""Saves models in every format, with their own answers, for other library versions to load.

`.ci/versions` runs this under each set of versions, some of which the package itself does not run on.
Usage: python tests/files/saved_models.py FOLDER
"""

import json
import sys
import warnings
from contextlib import suppress
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import skops.io
import xgboost
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC

_random = np.random.default_rng(0)
ROWS = pd.DataFrame({"pay": _random.uniform(0, 9, 200).round(1), "years": _random.integers(0, 9, 200)})
_SCORE = ROWS["pay"] + ROWS["years"] + _random.normal(0, 2, 200)
TWO, THREE = (_SCORE > 9).astype(int), np.digitize(_SCORE, [7, 11])
PROBES = 2 * ROWS - 4


def calibrated(model, method):
    return CalibratedClassifierCV(model, method=method, cv=2, ensemble=False).fit(ROWS, TWO)


def after(step):
    return make_pipeline(step, LogisticRegression()).fit(ROWS, TWO)


def xgb(**options):
    return xgboost.XGBClassifier(n_estimators=4, max_depth=2, n_jobs=1, **options)


def lgbm():
    return lightgbm.LGBMClassifier(n_estimators=4, n_jobs=1, verbose=-1)


MODELS = {
    "logistic": lambda: LogisticRegression().fit(ROWS, TWO),
    "multinomial": lambda: LogisticRegression(multi_class="multinomial").fit(ROWS, TWO),
    "liblinear": lambda: LogisticRegression(solver="liblinear").fit(ROWS, THREE),
    "newton": lambda: LogisticRegression(solver="newton-cholesky").fit(ROWS, THREE),
    "adaboost": lambda: ensemble.AdaBoostClassifier(n_estimators=9).fit(ROWS, TWO),
    "forest": lambda: ensemble.RandomForestClassifier(3, max_depth=3, random_state=0).fit(ROWS, TWO),
    "histogram": lambda: ensemble.HistGradientBoostingClassifier(max_iter=3).fit(ROWS, TWO),
    "clipped": lambda: after(MaxAbsScaler(clip=True)),
    "imputed": lambda: after(SimpleImputer()),
    "remainder": lambda: after(make_column_transformer((StandardScaler(), ["pay"]), remainder="passthrough")),
    "calibrated logistic": lambda: calibrated(LogisticRegression(), "isotonic"),
    "calibrated svc": lambda: calibrated(LinearSVC(), "sigmoid"),
    "calibrated xgboost": lambda: calibrated(xgb(), "sigmoid"),
    "calibrated lightgbm": lambda: calibrated(lgbm(), "sigmoid"),
    "xgboost": lambda: xgb().fit(ROWS, TWO),
    "dart": lambda: xgb(booster="dart", rate_drop=0.9).fit(ROWS, TWO),
    "lightgbm": lambda: lgbm().fit(ROWS, TWO),
}


def save(folder):
    folder.mkdir(parents=True)
    answers = {}
    for name, build in MODELS.items():
        # Not every version has every setting.
        with suppress(TypeError, ValueError), warnings.catch_warnings(action="ignore"):
            model = build()
            answers[name] = model.predict_proba(PROBES).tolist()
            joblib.dump(model, folder / f"{name}.pkl", compress=3)
            skops.io.dump(model, folder / f"{name}.skops")
            if hasattr(model, "save_model"):
                model.get_booster().save_model(folder / f"{name}.ubj")
    (folder / "answers.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    save(Path(sys.argv[1]))
