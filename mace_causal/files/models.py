"""Loading a fitted model from a file or a folder, without running code from it unless the user says so."""

import hashlib
import io
import json
import os
import re
import sys
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mace_causal.files.checkpoint.output import file_digest
from mace_causal.files.mlflow import read_folder
from mace_causal.files.model_versions import Origin, way_out
from mace_causal.predictors.readers import registry
from mace_causal.predictors.readers.kinds import FileFormat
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
        "numpy.clip",
        "numpy.dtype",
        "scipy._external.array_api_compat.numpy._aliases.asarray",
        "scipy._lib.array_api_compat.numpy._aliases.asarray",
        "scipy.interpolate._bsplines.BSpline",
        "scipy.interpolate._bsplines._BSpline",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer._RemainderColsList",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.model_selection._search_successive_halving.HalvingGridSearchCV",
        "sklearn.model_selection._search_successive_halving.HalvingRandomSearchCV",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils._metadata_requests.MetadataRequest",
        "sklearn.utils._metadata_requests.MethodMetadataRequest",
        "sklearn.utils.validation.check_array",
    }
)
"""What pipelines and wrappers keep inside them, beyond the types that skops trusts by itself."""
_MISSING = ("pandas._libs.missing.NAType", "pandas.api.typing.NAType")
_COLUMN_TYPES = re.compile(
    r"builtins\.(object|bool|int|float|str)"
    r"|numpy\.(generic|number|(un)?signedinteger|integer|inexact|floating|object_|bool_?|str_)"
    r"|pandas\.(core\.(dtypes\.dtypes|arrays\.(string_|boolean|integer|floating))\.)?"
    r"(Categorical|String|Boolean|U?Int\d+|Float\d+)Dtype"
)
"""What a `make_column_selector` chooses columns by."""
_FITTING_PARTS = re.compile(
    r"_loss\.Cy\w+"  # As scikit-learn 1.6 names it.
    r"|sklearn\.(_loss\.(loss|link|_loss)\.[A-Z]\w+"
    r"|metrics\._scorer\._\w*Scorer"
    r"|metrics\._(classification|ranking|regression)\.[a-z]\w*_(score|loss|error|corrcoef)"
    r"|model_selection\._split\.\w*(Fold|Split|Out)"
    r"|feature_selection\._(univariate_selection|mutual_info)\.(chi2|\w+_(classif|regression)))"
)
"""The losses, scorers and splitters that a model remembers from fitting.

SciPy's distributions, which a randomised search may hold, stay out: restoring one executes text in its state.
"""


class _Untrusted(RecourseError):
    """A skops file holds a type that is not on our lists, perhaps because another version needs it."""


def _is_trusted(name: str) -> bool:
    listed = name in _PARTS | registry.trusted_types() or name in _MISSING
    return listed or any(pattern.fullmatch(name) for pattern in (_FITTING_PARTS, _COLUMN_TYPES))


def _with_bare_missing(path: Path) -> bytes:
    """skops saves `pd.NA` with a state that it cannot restore. Without one, it comes back as itself."""

    def bare(node: dict[str, Any]) -> dict[str, Any]:
        if f"{node.get('__module__')}.{node.get('__class__')}" in _MISSING:
            node.pop("content", None)
        return node

    mended = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(mended, "w") as new:
        for name in old.namelist():
            content = old.read(name)
            schema = name == "schema.json"
            new.writestr(name, json.dumps(json.loads(content, object_hook=bare)) if schema else content)
    return mended.getvalue()


def _has_false_as_a_key(path: Path) -> bool:
    """skops restores such a key as True, without complaint."""
    found: list[bool] = []

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if node.get("__loader__") == "DictNode":
            keys = zip(node["content"], node["key_types"]["content"], strict=False)
            found.extend(key == "false" and kind["__class__"] != "str" for key, kind in keys)
        return node

    with zipfile.ZipFile(path) as archive:
        json.loads(archive.read("schema.json"), object_hook=note)
    return any(found)


def _refuse_what_skops_damages(path: Path, needed: list[str]) -> None:
    if any(name.startswith("pyarrow.") for name in needed):  # Restoring one crashes the interpreter.
        what = "a pandas column of text"
    elif any(name.startswith("feature_engine.encoding.") for name in needed) and _has_false_as_a_key(path):
        what = "a table with the label False"
    else:
        return
    raise RecourseError(
        f"{path} holds {what}, which skops can save but cannot restore. Save the model with joblib.dump, "
        "and pass --allow-pickle (allow_pickle=True in Python)."
    )


def _load_skops(path: Path) -> Any:
    import skops.io

    needed = skops.io.get_untrusted_types(file=path)
    _refuse_what_skops_damages(path, needed)
    if refused := [name for name in needed if not _is_trusted(name)]:
        raise _Untrusted(
            f"{path} holds types that no supported model needs, so it was not loaded: {listing(refused)}. "
            "Of a search, save just the best_estimator_. Or, if you trust the file, load it in Python with "
            "skops.io.load and pass the model to Problem. A model with a function of your own needs "
            "joblib.dump and --allow-pickle."
        )
    if any(name in _MISSING for name in needed):
        return skops.io.loads(_with_bare_missing(path), trusted=needed)
    return skops.io.load(path, trusted=needed)


def _load_pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _unpack_skops(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        return b"".join(archive.read(name) for name in archive.namelist() if not name.endswith(".npy"))


def _unpack_pickle(path: Path) -> bytes:
    """Through the opener that `joblib.load` uses, which has no public name."""
    from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap as opened

    with path.open("rb") as file, opened(file, path.name) as (stream, _):
        return bytes(stream.read())


_SKOPS = FileFormat("a skops file", "skops.io.dump (.skops)", (b"PK",), _load_skops, _unpack_skops)
_PICKLE = FileFormat("a pickle", "pickle or joblib", _PICKLE_STARTS, _load_pickle, _unpack_pickle)


@dataclass
class ModelFiles:
    """Loads the models of one problem, and keeps a warning for each that another version saved."""

    allow_pickle: bool
    origins: list[Origin] = field(default_factory=list)

    def load(self, path: Path) -> Any:
        model, origin = _load(path, self.allow_pickle)
        self.origins.append(origin)
        return model

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(text for origin in self.origins for text in origin.warnings()))


@contextmanager
def model_files(allow_pickle: bool) -> Iterator[ModelFiles]:
    """An error raised inside also names any difference of version, which may be its cause."""
    files = ModelFiles(allow_pickle)
    try:
        yield files
    except RecourseError as error:
        notes = [origin.saved_under(library) for origin in files.origins for library in origin.differences()]
        if not notes:
            raise
        raise RecourseError("\n".join([str(error), *dict.fromkeys(notes)])) from None


def load_model(path: str | os.PathLike[str], *, allow_pickle: bool = False) -> Any:
    """Load a model saved by skops or by its own library. The content decides which, not the suffix."""
    return _load(Path(path), allow_pickle)[0]


def model_parts(path: Path) -> list[Path]:
    """Every file that loading this model reads."""
    if path.is_dir():
        folder = read_folder(path)
        return [folder.manifest, *model_parts(folder.model_file)]
    saved_as = _format_of(path)
    try:
        return [path, *saved_as.companions(path)]
    except RecourseError:
        raise
    except Exception as error:
        raise _unreadable(Origin(path, {}, mentions_dart=False), saved_as, error) from error


def saved_digest(path: Path) -> str:
    """The SHA-256 of a model's file. If it has several, that of their digests, each on a line."""
    digests = [file_digest(part) for part in model_parts(path)]
    lines = "".join(f"{digest}\n" for digest in digests)
    return digests[0] if len(digests) == 1 else hashlib.sha256(lines.encode()).hexdigest()


def _load(path: Path, allow_pickle: bool) -> tuple[Any, Origin]:
    if path.is_dir():
        folder = read_folder(path)
        model, origin = _load(folder.model_file, allow_pickle)
        return folder.named(model), origin
    saved_as = _format_of(path)
    if saved_as is _PICKLE and not allow_pickle:
        raise RecourseError(
            f"{path} looks like a pickle or joblib file, and loading one can run any code. Save the "
            "model with skops.io.dump instead or, if you trust the file, pass --allow-pickle "
            "(allow_pickle=True in Python). skops cannot save a model that keeps pandas tables, as "
            "optbinning's Scorecard and category_encoders' encoders do."
        )
    origin = Origin(path, {}, mentions_dart=False)
    try:
        origin = Origin.of(path, saved_as.unpack(path))
        with warnings.catch_warnings(record=True, action="always") as caught:
            model = saved_as.load(path)
        # scikit-learn's own word is surer than a search of the bytes, but comes only with a whole estimator.
        for warning in caught or ():
            if version := getattr(warning.message, "original_sklearn_version", None):
                origin.versions["sklearn"] = version
        origin.check(model)
    except _Untrusted as error:
        raise RecourseError(" ".join([str(error), *_other_versions(origin)])) from None
    except RecourseError:
        raise
    except Exception as error:  # Each library fails in its own way on a damaged file.
        raise _unreadable(origin, saved_as, error) from error
    return model, origin


def _other_versions(origin: Origin) -> list[str]:
    return [
        f"{origin.saved_under(name)} {way_out(name, saved)}" for name, saved in origin.differences().items()
    ]


def _format_of(path: Path) -> FileFormat:
    try:
        with path.open("rb") as file:
            start = file.read(64)
    except OSError as error:
        raise RecourseError(f"Cannot open the model file {path}: {error.strerror}.") from None
    safe = [_SKOPS, *(family.file for family in registry.FAMILIES if family.file)]
    for saved_as in sorted((*safe, _PICKLE), key=lambda each: each.recognises is None):
        if start.startswith(saved_as.starts) and (not saved_as.recognises or saved_as.recognises(path)):
            return saved_as
    if start and path.suffix.lower() in _PICKLE_SUFFIXES:
        return _PICKLE
    *ways, last = (saved_as.saved_by for saved_as in safe)
    raise RecourseError(
        f"{path} is {'not a model file' if start else 'empty'}. Save the model with {', '.join(ways)} "
        f"or {last}. Of an MLflow model, give the whole folder."
    )


def _unreadable(origin: Origin, saved_as: FileFormat, error: Exception) -> RecourseError:
    path = origin.path
    absent = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else None
    extra = next((library.extra for library in registry.LIBRARIES if absent in library.modules), None)
    if absent and extra and not sys.modules.get(absent):
        return RecourseError(
            f"{path} needs {absent}, which is not installed. Run: pip install 'mace-causal[{extra}]'"
        )
    reason = re.sub(r"^\[[\d:]+\] \S+ ", "", str(error).strip().partition("\n")[0])[:200]
    advice = " ".join(_other_versions(origin)) or "Save the model again, with the versions installed here."
    return RecourseError(
        f"{path} cannot be read as {saved_as.name}: {reason.rstrip('.') or type(error).__name__}. {advice}"
    )
