"""`mace-causal compile`: compile box search ahead of its first use."""

import sys

from mace_causal.spec.errors import RecourseError


def compile() -> None:
    """Compile the search for trees and scorecards now, so that no query has to wait.

    It takes a minute or two, and suits the build of a container image. The result is kept in the folder that
    NUMBA_CACHE_DIR names, or else beside the package, or else in your own cache. Whoever solves must be
    able to write to that folder, or it is passed over.
    """
    from mace_causal.engines.boxes import launch
    from mace_causal.runtime.waits import announced_to

    if launch.FOLDER is None:
        raise RecourseError(
            "There is nowhere to keep compiled code. Set NUMBA_CACHE_DIR to a folder that can be written to, "
            "both now and when solving."
        )
    launch.ALLOWANCE.left = 0.0
    with announced_to(lambda wait: print(f"Compiling {wait.subject}.", file=sys.stderr)):
        _solve_one_of_each()
    print(f"The compiled search is in {launch.FOLDER}")


def _solve_one_of_each() -> None:
    """A small query for each variant of the kernel. numba compiles for the very types that a call brings."""
    import pandas as pd
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import SplineTransformer
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    from mace_causal.problem import Problem
    from mace_causal.spec.feature import Feature
    from mace_causal.spec.goals import Target
    from mace_causal.spec.robust import Robust

    table, row = pd.DataFrame({"x": range(600)}, dtype=float), {"x": 0.0}
    accepted = table["x"] >= 300
    stump = Problem(DecisionTreeClassifier().fit(table, accepted), data=table)
    stump.solve(row, engine="boxes")
    stump.solve(row, engine="boxes", robust=Robust(radius=0.01))

    curve = Problem(make_pipeline(SplineTransformer(), LogisticRegression()).fit(table, accepted), data=table)
    curve.solve(row, engine="boxes")

    large = DecisionTreeRegressor().fit(table, table["x"])
    stuck = Problem(large, data=table, target=Target(low=300), features={"x": Feature(direction="decrease")})
    _ = stuck.solve(row, engine="boxes").conflict
