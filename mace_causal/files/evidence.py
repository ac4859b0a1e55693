"""The evidence for a problem and a table of people, as of now."""

from pathlib import Path

import pandas as pd

from mace_causal.assurance.digests import frame_digest
from mace_causal.files.checkpoint.output import file_digest
from mace_causal.problem import Problem, sources_of
from mace_causal.results.evidence import Evidence


def evidence_for_file(problem: Problem, rows: Path) -> Evidence:
    return sources_of(problem).evidence(file_digest(rows))


def evidence_for_frame(problem: Problem, rows: pd.DataFrame) -> Evidence:
    return sources_of(problem).evidence(frame_digest(rows))
