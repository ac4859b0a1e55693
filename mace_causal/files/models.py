"""Loading a fitted model from a file, without running code from it unless the user says so."""

import importlib
import json
import os
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from mace_causal.predictors.readers.registry import MODEL_TYPES, REGISTERED, TRANSFORMER_TYPES
from mace_causal.spec.errors import RecourseError, listing

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav")
_PICKLE_STARTS = (
    b"\x80",
    b"ccopy_reg\n",
    b"ccopyreg\n",
    # What joblib compresses with: zlib at each level, gzip, bz2, xz, lzma and lz4.
    *(b"\x78" + level for level in (b"\x01", b"\x5e", b"\x9c", b"\xda")),
    b"\x1f\x8b",
    b"BZh",
    b"\xfd7zXZ",
    b"\x5d\x00\x00",
    b"\x04\x22\x4d\x18",
)

_PARTS = frozenset(
    {
        "collections.OrderedDict",
        "collections.defaultdict",
        "functools.partial",
        "numpy.dtype",
        "lightgbm.basic.Booster",
        "xgboost.core.Booster",
        "xgboost.callback.EarlyStopping",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.ensemble._hist_gradient_boosting.binning._BinMapper",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "sklearn.utils.validation.check_array",
    }
)
"""What supported models keep inside them, beyond the types that skops trusts by itself."""
_FITTING_PARTS = re.compile(
    r"sklearn\.(_loss\.(loss|link|_loss)\.[A-Z]\w+"
    r"|metrics\._scorer\._\w*Scorer"
    r"|metrics\._(classification|ranking|regression)\.[a-z]\w*_(score|loss|error|corrcoef)"
    r"|model_selection\._split\.\w*(Fold|Split|Out)"
    r"|feature_selection\._(univariate_selection|mutual_info)\.(chi2|\w+_(classif|regression)))"
)
"""The losses, scorers and splitters that a model remembers from fitting.

SciPy's distributions, which a randomised search may hold, stay out: restoring one executes text in its state.
"""


def _trusted(name: str) -> bool:
    readable = {
        public.replace(".", ".sklearn.") if public.startswith(("xgboost", "lightgbm")) else public
        for public in (*MODEL_TYPES, *TRANSFORMER_TYPES)
    }
    registered = {f"{kind.__module__}.{kind.__name__}" for kind in REGISTERED}
    return name in _PARTS | readable | registered or bool(_FITTING_PARTS.fullmatch(name))


def _library(name: str, path: Path) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise RecourseError(
            f"{path} needs {name}, which is not installed. Run: pip install 'mace-causal[{name}]'"
        ) from None


def _load_skops(path: Path) -> Any:
    import skops.io

    if not zipfile.is_zipfile(path):
        raise ValueError("it is not a whole zip archive")
    needed = skops.io.get_untrusted_types(file=path)
    if refused := [name for name in needed if not _trusted(name)]:
        raise RecourseError(
            f"{path} holds types that no supported model needs, so it was not loaded: {listing(refused)}. "
            "Of a search, save just the best_estimator_. Or, if you trust the file, load it in Python with "
            "skops.io.load and pass the model to Problem."
        )
    for library in sorted({name.partition(".")[0] for name in needed} & {"xgboost", "lightgbm"}):
        _library(library, path)
    return skops.io.load(path, trusted=needed)


def _load_xgboost(path: Path) -> Any:
    xgboost = _library("xgboost", path)
    # From bytes, XGBoost tells JSON from UBJSON by content and not by suffix.
    content = bytearray(path.read_bytes())
    if content[1:2] not in b"L$#iUIl" and "learner" not in json.loads(content):
        raise ValueError("it is JSON, but not from save_model")
    booster = xgboost.Booster(model_file=content)
    saved_by = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if saved_by not in ("classifier", "regressor"):
        return booster
    # Unlike a Booster, the wrapper that saved the file stops at the best iteration.
    wrapper = xgboost.XGBClassifier if saved_by == "classifier" else xgboost.XGBRegressor
    model = wrapper(enable_categorical="c" in (booster.feature_types or ()))
    model.load_model(content)
    return model


def _load_lightgbm(path: Path) -> Any:
    lightgbm = _library("lightgbm", path)
    text = path.read_text(encoding="utf-8")
    if "\nend of trees" not in text or ("\nparameters:" in text and "\nend of parameters" not in text):
        raise ValueError("it is cut short")
    # With the sizes, LightGBM parses trees in threads, where a damaged one ends the whole process.
    return lightgbm.Booster(model_str=re.sub(r"^tree_sizes=.*\n", "", text, count=1, flags=re.M))


def _load_pickle(path: Path) -> Any:
    import joblib

    try:
        return joblib.load(path)
    except ModuleNotFoundError as error:
        if error.name in ("xgboost", "lightgbm"):
            _library(error.name, path)
        raise


def load_model(path: str | os.PathLike[str], *, allow_pickle: bool = False) -> Any:
    """Load a model saved by skops, XGBoost or LightGBM. The content decides which, not the suffix."""
    path = Path(path)
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        raise RecourseError(f"Cannot open the model file {path}: {error.strerror}.") from None
    if start.startswith(b"PK"):
        kind, load = "a skops file", _load_skops
    elif start.startswith(b"{"):
        kind, load = "an XGBoost model", _load_xgboost
    elif start.startswith((b"tree\n", b"tree\r")):
        kind, load = "a LightGBM model", _load_lightgbm
    elif start.startswith(_PICKLE_STARTS) or (start and path.suffix.lower() in _PICKLE_SUFFIXES):
        if not allow_pickle:
            raise RecourseError(
                f"{path} looks like a pickle or joblib file, and loading one can run any code. Save the "
                "model with skops.io.dump instead or, if you trust the file, pass --allow-pickle "
                "(allow_pickle=True in Python)."
            )
        kind, load = "a pickle", _load_pickle
    else:
        raise RecourseError(
            f"{path} is {'not a model file' if start else 'empty'}. Save the model with skops.io.dump "
            "(.skops), XGBoost's save_model (.json or .ubj) or LightGBM's save_model (.txt)."
        )
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="xgboost")
            return load(path)
    except RecourseError:
        raise
    except Exception as error:  # Each library fails in its own way on a damaged file.
        reason = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).strip().partition("\n")[0])[:200]
        raise RecourseError(
            f"{path} cannot be read as {kind}: {reason.rstrip('.') or type(error).__name__}. "
            "Save the model again, with the library versions installed here."
        ) from error
