"""CatBoost's own formats: loading a file, and getting a model's JSON form, which is what is read."""

import json
import re
import struct
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mace_causal.predictors.readers.settings import check_fields
from mace_causal.predictors.readers.sklearn_linear import several_outputs
from mace_causal.spec.errors import RecourseError

BINARY_START = b"CBM1"
MEANS = ("BinarizedTargetMeanValue", "FloatTargetMeanValue")
_SPLIT = "border cat_feature_index ctr_target_border_idx float_feature_index split_index split_type value"
_FEATURE = "feature_id feature_index feature_name flat_feature_index"
_FEATURES = {
    "float_features": f"{_FEATURE} borders has_nans nan_value_treatment",
    "categorical_features": f"{_FEATURE} string_values values",
    "ctrs": "borders ctr_type elements identifier prior_denomerator prior_numerator scale shift "
    "target_border_idx",
}


def saved(model: Any, **options: Any) -> bytes:
    """CatBoost saves only to a path."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save_model(str(path), **options)
        return path.read_bytes()


def loss_of(model: Any) -> str | None:
    settings = json.loads(model.get_metadata().get("params", "") or "{}")
    return settings.get("loss_function", {}).get("type") or None


def json_form(model: Any) -> Any:
    """Callers share it, and must not change it."""
    import catboost

    if loss_of(model) in ("MultiLogloss", "MultiCrossEntropy", "MultiRMSE", "MultiRMSEWithMissingValues"):
        raise several_outputs(model)
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise RecourseError(
            "This CatBoost model has text or embedding features, which cannot be read. Fit it without "
            "text_features and embedding_features. A column of few different texts can go in cat_features."
        )
    try:
        return _converted(saved(model))
    except catboost.CatBoostError as error:
        raise RecourseError(
            f"CatBoost cannot save this model, so it cannot be read ({error}). If it comes from sum_models, "
            "leave ctr_merge_policy at its default."
        ) from error


@lru_cache(maxsize=2)
def _converted(binary: bytes) -> Any:
    """A problem surveys its model several times, and this takes far longer than saving the binary form."""
    import catboost

    stored = json.loads(saved(catboost.CatBoost().load_model(blob=binary), format="json"))
    _check_fields(stored)
    if stored.get("ctr_data") and len(stored["ctr_data"]) != _table_count(binary):
        raise RecourseError(
            "This CatBoost model keeps several tables of one statistic for the same categories, which "
            "cannot be told apart. Fit it in one run, without init_model or sum_models, and name each type "
            "only once in simple_ctr and in combinations_ctr."
        )
    return stored


def _table_count(binary: bytes) -> int:
    """The binary form holds its start, the length of its trees, the trees, and then the count of tables."""
    (length,) = struct.unpack_from("<I", binary, len(BINARY_START))
    return int(struct.unpack_from("<I", binary, len(BINARY_START) + 4 + length)[0])


def nodes_of(tree: Any) -> list[Any]:
    """Of a tree that is not symmetric, level by level, and left before right."""
    nodes = [tree]
    for node in nodes:
        if "split" in node:
            nodes += [node["left"], node["right"]]
    return nodes


def _check_fields(stored: Any) -> None:
    def check(parts: Any, known: str) -> None:
        check_fields("CatBoost", (field for part in parts for field in part), known)

    symmetric = stored.get("oblivious_trees") or ()
    nodes = [node for tree in stored.get("trees") or () for node in nodes_of(tree)]
    check([stored], "ctr_data features_info model_info oblivious_trees scale_and_bias trees")
    check([stored["features_info"]], " ".join(_FEATURES))
    for kind, known in _FEATURES.items():
        check(stored["features_info"].get(kind, ()), known)
    check((stored.get("ctr_data") or {}).values(), "counter_denominator hash_map hash_stride")
    check(symmetric, "leaf_values leaf_weights splits")
    check(nodes, "left right split value weight")
    check((split for tree in symmetric for split in tree["splits"] or ()), _SPLIT)
    check((node["split"] for node in nodes if "split" in node), _SPLIT)


def recognises(path: Path) -> bool:
    content = path.read_bytes()
    return content.startswith(BINARY_START) or bool(re.search(rb'"features_info"\s*:', content))


def load(path: Path) -> Any:
    """A file does not say which class saved it. It is a classifier if it has classes."""
    import catboost

    content = path.read_bytes()
    kind = "cbm" if content.startswith(BINARY_START) else "json"
    if kind == "json" and any(
        ctr["ctr_type"] in MEANS for ctr in json.loads(content)["features_info"].get("ctrs", ())
    ):
        raise RecourseError(
            f"{path} holds means of the target, which CatBoost does not load from JSON as it saved them. "
            "Save the model as .cbm."
        )
    bare = catboost.CatBoost().load_model(str(path), kind)
    model = catboost.CatBoostClassifier() if len(bare.classes_) else catboost.CatBoostRegressor()
    return model.load_model(str(path), kind)
