"""Several plans for one row, each doing without something that every earlier one needs."""

from numbers import Integral
from typing import Any

from mace_causal.results.result import Result
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.rows import solve_rows
from mace_causal.spec.errors import RecourseError


def alternatives(compiled: CompiledProblem, row: Any, k: int, options: Options) -> list[Result]:
    """Up to k results, cheapest first. The first is what `solve` gives, even if that is no plan."""
    if not isinstance(k, Integral) or k < 1:
        raise RecourseError(f"The number of alternatives must be a whole number, at least 1, not {k!r}.")
    results: list[Result] = []
    avoids: tuple[tuple[str, ...], ...] = ()
    while len(results) < k:
        (result,) = solve_rows(compiled, [row], options, avoids)
        if isinstance(result, RecourseError):
            raise result
        if result.status != "infeasible" or not results:
            results.append(result)
        if result.status not in ("optimal", "feasible"):
            break
        touched = [
            name for joint in result.joint_actions for name in compiled.world.joint_actions[joint].effects
        ]
        avoids += (tuple(dict.fromkeys([*result.actions, *touched])),)
    return results
