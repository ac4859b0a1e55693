"""The [robust] table of a problem file, with its other models and SCMs loaded."""

import hashlib
import json
from pathlib import Path

import pandas as pd

from mace_causal.files.checkpoint.output import file_digest
from mace_causal.files.models import ModelFiles, saved_digest
from mace_causal.files.problems.schema import ProblemKeys, saved_models
from mace_causal.files.problems.scm import fitted_scm, written_scm
from mace_causal.files.problems.validation import errors_at
from mace_causal.spec.robust import Robust


def read_robust(
    file: Path, keys: ProblemKeys, models: ModelFiles, data: pd.DataFrame | None
) -> Robust | None:
    """None if the table is absent, or asks for nothing."""
    table, others, scms = keys.robust, [], []
    for at, model in enumerate(table.models):
        with errors_at(file, "robust", "models", at, "path"):
            others.append(models.load(model.path) if model.path else model.rule)
    for at, scm in enumerate(table.scms):
        place = ("robust", "scms", at)
        written, drawn = written_scm(file, place, scm, models)
        scms.append(fitted_scm(file, place, scm, written, drawn, data, keys.features))
    with errors_at(file, "robust"):
        robust = Robust(table.radius, others, scms, table.overshoot, table.drift)
    return None if robust == Robust() else robust


def digest_of(path: Path, keys: ProblemKeys) -> str:
    """Of something that the problem names. A model may be saved in several files."""
    return saved_digest(path) if path in saved_models(keys) else file_digest(path)


def case_digests(keys: ProblemKeys) -> tuple[str, ...]:
    """One for each model and then each SCM. Saved results hold these, so the recipe must never change.

    They cover the keys as written, and the contents of files, so that a folder can be moved.
    """
    cases = [model.given() for model in keys.robust.models]
    cases += [scm.given() | ({"data": keys.data} if scm.fit or scm.graph else {}) for scm in keys.robust.scms]
    texts = (json.dumps(case, sort_keys=True, default=lambda path: digest_of(path, keys)) for case in cases)
    return tuple(hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts)
