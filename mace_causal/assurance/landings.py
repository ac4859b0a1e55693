"""Proving anew that a saved plan works wherever it claims to: in its robust cases, and over its ranges."""

from collections.abc import Iterator, Mapping
from typing import Any

from mace_causal.assurance.saved_ranges import misstatements
from mace_causal.assurance.scoring import judge_robustly
from mace_causal.engines.protocol import Undecided
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import OutOfTime
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.ranges import failing_within
from mace_causal.solving.scenarios import slips_in
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import show
from mace_causal.spec.rows import plain, read_plan


def check_landings(compiled: CompiledProblem, result: Result, seconds: float) -> tuple[list[str], list[str]]:
    """For a plan that works as intended: the claims that are false, and those that could not be checked.

    `compiled` holds as many of the result's other models and SCMs as could be found.
    """
    faults, doubts = list[str](), list(_missing_cases(compiled, result))
    try:
        robust = slips_in(result.robust) if result.robust else None
        options = Options(result.method, result.epsilon, seconds, robust=robust)
        compiled = compiled.for_row(result.factual, result.preferences)
        plan = read_plan(compiled.world, result.actions, result.joint_actions)
        for claim, check in (("robustness", _robustness_faults), ("ranges", _range_faults)):
            try:
                faults += check(compiled, result, plan, options)
            except OutOfTime:
                doubts.append(f"its {claim} could not be checked in time (raise --time-limit)")
            except Undecided:
                doubts.append(
                    f"its {claim} could not be checked, as a landing ties with the model's boundary"
                )
            if faults:
                break
    except RecourseError as problem:
        faults.append(str(problem).rstrip("."))
    return faults, doubts


def _missing_cases(compiled: CompiledProblem, result: Result) -> Iterator[str]:
    robust = result.robust
    if robust and (robust.models, robust.scms) != (len(compiled.challengers), len(compiled.rivals)):
        yield (
            f"it cannot be checked against its {robust.models} other model(s) and {robust.scms} other "
            "SCM(s), since the problem file's [robust] table does not hold them all as they were"
        )


def _robustness_faults(compiled: CompiledProblem, result: Result, plan: Plan, options: Options) -> list[str]:
    if options.robust is None:
        return []
    score = judge_robustly(compiled, result.factual, plan, options)
    # Rules bind only plans, and not a row that is left as it is.
    faults = [] if plan == Plan() else list(score.violations)
    if score.works:
        return faults
    return [*faults, f"it is not robust as it claims: {_failure(result, score.landing)}"]


def _range_faults(compiled: CompiledProblem, result: Result, plan: Plan, options: Options) -> list[str]:
    if (ranges := result.ranges) is None:
        return []
    record, row = compiled.read(result.factual)
    if faults := list(misstatements(compiled, row, plan, ranges, options)):
        return faults
    if not ranges or (failing := failing_within(compiled, row, plan, ranges, options)) is None:
        return []
    try:
        landing = compiled.show(record, simulate(failing.person, plan, failing.slips))
    except Impossible:
        landing = None
    return [f"its ranges do not hold: {_failure(result, landing)}"]


def _failure(result: Result, landing: Mapping[str, Any] | None) -> str:
    if landing is None:
        return "it can land where an equation has no value"
    intended = result.counterfactual or {}
    off = [f"{n} = {show(value)}" for n, value in landing.items() if plain(value) != plain(intended.get(n))]
    return f"it is turned down if it lands at {', '.join(off)}" if off else "another model turns it down"
