"""Which library versions saved a model file, and which models predict differently under others."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from mace_causal.predictors.readers.versions import at_least, installed, minor
from mace_causal.spec.errors import RecourseError

_TITLES = {"sklearn": "scikit-learn", "xgboost": "XGBoost", "lightgbm": "LightGBM"}
_FLOORS = {"sklearn": "1.6", "xgboost": "3.1", "lightgbm": "4"}
"""Below these, this package does not run."""

# Each library's version, as it stands in its own format, a skops file or a pickle of any protocol.
_SKLEARN = re.compile(
    rb'_sklearn_version(?:": \{[^}]*?\\"|.{1,12}?)(\d+\.\d+(?:\.\d+)?(?:(?:rc|\.post|\.dev)\d+)?)', re.DOTALL
)
_XGBOOST_UBJSON = re.compile(rb"version\[#L(?:\x00|\\u0000){7}\x03" + 3 * rb"i(\\u0000|.)", re.DOTALL)
_XGBOOST_JSON = re.compile(rb'"version":\s*\[\s*(\d+),\s*(\d+),\s*(\d+)\s*\]')
_LIGHTGBM = re.compile(rb"tree(?:\r?\n|\\+n|\\u000a)version=v(\d+)")


@dataclass(frozen=True)
class Change:
    """A model saved on one side of this version predicts differently on the other."""

    library: str
    version: str
    types: str
    """A pattern of class names."""
    what: str
    applies: Callable[[Any], object] = lambda model: True


def _classes(model: Any) -> int:
    return len(vars(model).get("classes_", ()))


def _other_link(model: Any) -> bool:
    mode = getattr(model, "multi_class", None)
    if _classes(model) == 2:
        return mode == "multinomial"
    return _classes(model) > 2 and (mode == "ovr" or model.solver == "liblinear")


def _other_score(calibrated: Any) -> bool:
    return any(
        hasattr(member.estimator, "predict_proba")
        and (member.method != "isotonic" or hasattr(member.estimator, "decision_function"))
        for member in getattr(calibrated, "calibrated_classifiers_", ())
    )


CHANGES = (
    Change("sklearn", "1.4", "*TreeClassifier", "a leaf's class counts become shares", _classes),
    Change(
        "sklearn",
        "1.6",
        "AdaBoostClassifier",
        "the algorithm SAMME.R is gone",
        lambda model: getattr(model, "algorithm", None) == "SAMME.R",
    ),
    Change(
        "sklearn",
        "1.6",
        "LogisticRegression*",
        "newton-cholesky no longer sets each class against the rest",
        lambda model: (
            _classes(model) > 2
            and model.solver == "newton-cholesky"
            and getattr(model, "multi_class", None) != "ovr"
        ),
    ),
    Change("sklearn", "1.8", "LogisticRegression*", "the choice of multi_class is gone", _other_link),
    Change("sklearn", "1.8", "MaxAbsScaler", "clip is new", lambda step: getattr(step, "clip", False)),
    Change(
        "sklearn",
        "1.8",
        "OneHotEncoder",
        "handle_unknown='warn' takes an unknown category for an infrequent one",
        lambda step: step.handle_unknown == "warn" and getattr(step, "_infrequent_enabled", False),
    ),
    Change(
        "sklearn",
        "1.10",
        "SplineTransformer",
        "a column whose knots are all alike gives zeros",
        lambda step: any(np.ptp(spline.t) == 0 for spline in getattr(step, "bsplines_", ()) if spline),
    ),
    Change("sklearn", "1.10", "CalibratedClassifierCV", "calibrators take another score", _other_score),
    Change("xgboost", "1.6", "XGB*", "the wrapper's own labels and its count of trees are no longer read"),
    Change("xgboost", "3.1", "Booster", "base_score is a list", lambda _: not at_least("xgboost", "3.1")),
)
"""Found by saving every supported type under each version and loading it under the others."""


@dataclass
class Origin:
    """What a file records of the libraries that saved it."""

    path: Path
    versions: dict[str, str]
    """By module. LightGBM records only its major version."""
    mentions_dart: bool

    @classmethod
    def of(cls, path: Path, content: bytes) -> "Origin":
        """No loader reports XGBoost's version, nor any version of a file that fails to load."""
        versions = {}
        if found := _SKLEARN.search(content):
            versions["sklearn"] = found[1].decode()
        if found := _XGBOOST_UBJSON.search(content):
            versions["xgboost"] = ".".join(str(byte[0] if len(byte) == 1 else 0) for byte in found.groups())
        elif found := _XGBOOST_JSON.search(content):
            versions["xgboost"] = b".".join(found.groups()).decode()
        if found := _LIGHTGBM.search(content):
            versions["lightgbm"] = found[1].decode()
        return cls(path, versions, b"weight_drop" in content)

    def differences(self) -> Mapping[str, str]:
        """The saving version of each library that is installed in another."""
        different = {}
        for library, version in self.versions.items():
            with suppress(ImportError):
                if not f"{installed(library)}.".startswith(f"{version}."):
                    different[library] = version
        return different

    def saved_under(self, library: str) -> str:
        return (
            f"{self.path.name} was saved under {_TITLES[library]} {self.versions[library]}, "
            f"and {installed(library)} is installed."
        )

    def warnings(self) -> list[str]:
        return [
            f"{self.saved_under(library)} The model is taken to predict the same under both."
            for library in self.differences()
        ]

    def _spans(self, library: str, version: str) -> bool:
        saved = self.versions.get(library)
        return saved is not None and (minor(saved) >= minor(version)) != at_least(library, version)

    def _refusal(self, library: str, name: str, version: str, what: str) -> RecourseError:
        return RecourseError(
            f"{self.saved_under(library)} Its {name} predicts differently under the two: from {version}, "
            f"{what}. {way_out(library, self.versions[library])}"
        )

    def check(self, model: Any) -> None:
        """Refuse a model that does not predict here what it predicted where it was saved."""
        changes = [change for change in CHANGES if self._spans(change.library, change.version)]
        for part in _parts(model):
            name, library = type(part).__name__, type(part).__module__.partition(".")[0]
            for change in changes:
                if library == change.library and fnmatchcase(name, change.types) and change.applies(part):
                    raise self._refusal(library, name, change.version, change.what)
            if library == "xgboost" and self.mentions_dart:
                self._check_dart()
            if name == "CalibratedClassifierCV" and not at_least("sklearn", "1.10"):
                self._check_calibrated_lightgbm(part)

    def _check_dart(self) -> None:
        """Later versions find the weights where earlier ones put them, but not the other way round."""
        for version in ("3.3", "3.4"):
            if self._spans("xgboost", version) and not at_least("xgboost", version):
                raise self._refusal("xgboost", "dart booster", version, "its weights are stored elsewhere")

    def _check_calibrated_lightgbm(self, calibrated: Any) -> None:
        """LightGBM 4.7 adds a decision_function, which a calibrator prefers to the score it was fitted on."""
        for part in _parts(getattr(calibrated, "calibrated_classifiers_", ())):
            if type(part).__name__ != "LGBMClassifier":
                continue
            # No minor version is recorded, but this attribute also comes with 4.7.
            newer = "_fitted_with_feature_names" in vars(part)
            if newer != at_least("lightgbm", "4.7"):
                raise RecourseError(
                    f"{self.path.name} was saved under LightGBM {'4.7 or later' if newer else 'before 4.7'}, "
                    f"and {installed('lightgbm')} is installed. Its CalibratedClassifierCV predicts "
                    "differently under the two: from 4.7, calibrators take another score. Fit the model "
                    f"again here, or run: pip install 'lightgbm{'>=' if newer else '<'}4.7'"
                )


def way_out(library: str, saved: str) -> str:
    """Loading and saving a model again would only hide its version."""
    if minor(saved) < minor(_FLOORS[library]):
        return "Fit the model again under the installed version."
    return f"Install {_TITLES[library]} {saved}, or fit the model again under the installed version."


def _parts(model: Any) -> Iterator[Any]:
    """Every object inside a model, but for the estimators with which a selector chose its columns."""
    pending, seen = [model], set()
    while pending:
        thing = pending.pop()
        if id(thing) in seen:
            continue
        seen.add(id(thing))
        if isinstance(thing, list | tuple):
            pending += thing
        elif isinstance(thing, dict):
            pending += thing.values()
        elif isinstance(thing, np.ndarray):
            pending += list(thing.flat) if thing.dtype == object else []
        elif hasattr(thing, "get_params") or type(thing).__module__.startswith(tuple(_TITLES)):
            yield thing
            if not type(thing).__module__.startswith("sklearn.feature_selection"):
                pending += getattr(thing, "__dict__", {}).values()
