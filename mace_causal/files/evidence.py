"""The evidence for a problem and a table of people as of now, and the evidence that an audit saved."""

import json
from pathlib import Path

import pandas as pd

from mace_causal.assurance.digests import frame_digest
from mace_causal.files.checkpoint.output import file_digest
from mace_causal.files.text import read_text
from mace_causal.problem import Problem, sources_of
from mace_causal.results.evidence import Evidence
from mace_causal.spec.errors import RecourseError


def evidence_for_file(problem: Problem, rows: Path) -> Evidence:
    return sources_of(problem).evidence(file_digest(rows))


def evidence_for_frame(problem: Problem, rows: pd.DataFrame) -> Evidence:
    return sources_of(problem).evidence(frame_digest(rows))


def evidence_in_audit(path: Path) -> Evidence | None:
    """None for an audit from before they recorded any."""
    text = read_text(path, "utf-8")
    try:
        figures = json.loads(text)
        if "overall" in figures:
            saved = figures.get("evidence")
            return None if saved is None else Evidence.from_dict(saved)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    raise RecourseError(
        f"{path} is not an audit as `mace-causal audit` wrote it. The name of a results file ends in .jsonl, "
        ".csv or .parquet."
    )
