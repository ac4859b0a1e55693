"""A first target in points, for a model that is a scorecard."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mace_causal.files.problems.draft_trends import prospects_of
from mace_causal.predictors.forms import Point
from mace_causal.predictors.readers.sklearn_pipelines import in_points
from mace_causal.predictors.reading import Reading
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.goals import Target


def usual_points(reading: Reading, target: Target, rows: Sequence[Point]) -> dict[str, float] | None:
    """The median score, as the `low` or the `high` of a target. None if the model gives no points.

    Points may rise or fall with a person's prospects, so the side is the one that leads towards `target`.
    """
    if (card := in_points(reading.stage.given)) is None:
        return None
    rows = rows or reading.points
    try:
        points = replace(reading.native, model=card).numbers("predict", rows)[:, 0]
    except (RecourseError, IndexError):  # Some settings break the library's own score, and nothing else.
        return None
    rise_together = (points - points.mean()) @ prospects_of(reading, target, rows) >= 0
    median = float(f"{np.median(points):.4g}")
    return {"low" if rise_together else "high": int(median) if median.is_integer() else median}
