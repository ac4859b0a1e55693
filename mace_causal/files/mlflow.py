"""MLflow's model folders. Only the MLmodel file and the model's own file are read, and never any code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mace_causal.predictors.readers import registry
from mace_causal.predictors.readers.mlflow import ModelWithSignature
from mace_causal.predictors.readers.sklearn_pipelines import take_apart
from mace_causal.predictors.reading import inspect_model
from mace_causal.spec.errors import RecourseError, listing

_KEY_OF_THE_FILE = {
    "sklearn": "pickled_model",  # Also for a skops file.
    "xgboost": "data",
    "lightgbm": "data",
    "catboost": "data",
    "onnx": "data",
    "statsmodels": "data",
}
"""By flavour."""


@dataclass(frozen=True)
class Folder:
    manifest: Path
    model_file: Path
    columns: tuple[str, ...] | None
    """From the signature, if it names any."""

    def named(self, model: Any) -> Any:
        """The model, with the signature's names if it has none of its own."""
        if self.columns is None or (inputs := inspect_model(model)).names is not None:
            return model
        stage = take_apart(model)
        if any(part.name == registry.ISOLATION_FOREST for part in stage.descent()):
            return model  # It takes the columns of the model that it goes with.
        if inputs.count != len(self.columns):
            return model
        return ModelWithSignature(model, stage.kind.adapt(model) if stage.kind.adapt else model, self.columns)


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise RecourseError(
            f"In the MLflow folder {folder}, {name} leads out of the folder, so it was not opened. Copy the "
            "file into the folder, or give that file's own path."
        )
    if not path.is_file():
        raise RecourseError(
            f"{folder} is a folder with no file {name}. Give a model file, or the whole of a folder that "
            "MLflow saved."
        )
    return path


def _columns(signature: Any) -> tuple[str, ...] | None:
    """A signature lists either columns or tensors."""
    inputs = json.loads((signature or {}).get("inputs") or "[]")
    names = tuple(str(entry["name"]) for entry in inputs if entry["type"] != "tensor" and "name" in entry)
    return names if names and len(names) == len(inputs) else None


def read_folder(folder: Path) -> Folder:
    manifest = _inside(folder, "MLmodel")
    try:
        import yaml
    except ImportError:
        raise RecourseError(
            f"{folder} needs PyYAML, which is not installed. Run: pip install 'mace-causal[mlflow]'"
        ) from None
    try:
        content = yaml.safe_load(manifest.read_bytes())
        flavours = content["flavors"]
        if (flavour := next((name for name in _KEY_OF_THE_FILE if name in flavours), None)) is None:
            raise RecourseError(
                f"{folder} holds the MLflow flavours {listing(flavours)}, and none can be read without "
                f"running its code. Save the model itself as one of {listing(_KEY_OF_THE_FILE)}. Export a "
                "PyTorch or Keras network to ONNX."
            )
        model_file = _inside(folder, flavours[flavour][_KEY_OF_THE_FILE[flavour]])
        return Folder(manifest, model_file, _columns(content.get("signature")))
    except RecourseError:
        raise
    except (yaml.YAMLError, AttributeError, LookupError, OSError, TypeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise RecourseError(
            f"{manifest} cannot be read ({type(error).__name__}: {reason}). Save the model again with MLflow."
        ) from error
