"""Checking a saved result against a problem, taking nothing in it on trust but its row and its actions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from mace_causal.assurance.certificates import Proof, Verdict
from mace_causal.assurance.landings import check_landings
from mace_causal.assurance.saved_decision import decision_faults
from mace_causal.assurance.scoring import judge
from mace_causal.assurance.under_noise import judge_under_noise, probability_faults
from mace_causal.results.findings import Status
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import Deadline
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.feature import is_number
from mace_causal.spec.numbers import show
from mace_causal.spec.rows import plain, read_plan


@dataclass(frozen=True)
class Checked:
    """What came of checking one saved result."""

    faults: list[str]
    doubts: list[str]
    """What it claims of its plan that could be neither confirmed nor refuted."""
    verdict: Verdict | Literal["not checked"] | None = None
    """On its bound, if that was asked for and it has one."""
    remark: str | None = None
    """In words, unless the bound is confirmed."""
    certificate: str | None = None


def check_result(
    compiled: CompiledProblem,
    result: Result,
    rank: int,
    seconds: float,
    *,
    with_proof: bool,
    with_certificate: bool,
    with_decision: bool = True,
) -> Checked:
    """`rank` counts the results for the same row that came before this one.

    `with_decision` also checks `rejected_by` and `prediction`, which hold only for the result's own model.
    """
    faults, doubts = faults_of(compiled, result), list[str]()
    if not faults and not result.confidence and result.status in ("optimal", "feasible", "already_accepted"):
        faults, doubts = check_landings(compiled, result, seconds)
    if with_decision and not faults and result.status != "error":
        faults = decision_faults(compiled, result)
    if len(result.avoids) != rank:
        faults.append("it is not the alternative that its place in the file says")
    if not with_proof or result.status == "error" or not result.lower_bound > 0:
        return Checked(faults, doubts)
    try:
        proof = Proof(compiled, result)
        deadline = Deadline.after(seconds)
        verdict, text = proof.certificate(deadline) if with_certificate else (proof.check(deadline), None)
    except RecourseError as problem:
        return Checked(faults, doubts, "not checked", f"its bound cannot be checked. {problem}")
    claim = "that no plan exists" if result.status == "infeasible" else f"of {result.lower_bound}"
    return Checked(
        faults, doubts, verdict, None if verdict == "confirmed" else f"the bound {claim}: {verdict}.", text
    )


def faults_of(compiled: CompiledProblem, result: Result) -> list[str]:
    """What is wrong with the figures, or with the plan as intended. Its bound is a matter for `Proof`."""
    try:
        return list(_faults(compiled, result))
    except RecourseError as problem:
        return [str(problem).rstrip(".")]


def _faults(compiled: CompiledProblem, result: Result) -> Iterator[str]:
    if result.status == "error":
        return
    if result.status not in get_args(Status):
        raise unknown("status", result.status, get_args(Status))
    compiled, options = (
        compiled.for_row(result.factual, result.preferences),
        Options(result.method, result.epsilon, confidence=result.confidence),
    )
    options.check_against(compiled.world)
    if (result.status == "infeasible") != (result.lower_bound == math.inf):
        yield f"its status is {result.status}, but its lower bound is {result.lower_bound}"
    if not result.lower_bound >= 0:
        yield f"its lower bound is {result.lower_bound}"
    has_actions = bool(result.actions or result.joint_actions)
    if result.status in ("infeasible", "unknown", "already_accepted") and (
        has_actions or result.cost or result.ranges
    ):
        yield f"its status is {result.status}, but it has a plan"
    if result.status in ("infeasible", "unknown"):
        return
    if not is_number(result.cost) or result.cost is None:
        yield f"its status is {result.status}, but it has no cost"
        return
    plan = read_plan(compiled.world, result.actions, result.joint_actions)
    acted = {*plan.actions, *(n for j in plan.joint_actions for n in compiled.world.joint_actions[j].effects)}
    if any(acted.issuperset(features) for features in result.avoids):
        yield "it acts on all the features of a plan that it claims to avoid"
    score = (judge_under_noise if result.confidence else judge)(compiled, result.factual, plan, options)
    if result.confidence:
        yield from probability_faults(result.probability, score.probability, result.confidence.level)
    elif not score.works:
        who = "the model or the policy" if compiled.world.policy else "the model"
        yield f"{who} does not accept it" if result.method != "mar" else f"it misses {who} or the goal"
    if result.status != "already_accepted" or plan != Plan():
        yield from score.violations
    if not math.isclose(score.cost, result.cost, rel_tol=1e-9, abs_tol=1e-12):
        yield f"it costs {show(score.cost, 6)}, not {show(result.cost, 6)}"
    for name, value in (score.counterfactual or {}).items():
        if name in score._uncertain:
            continue
        saved = (result.counterfactual or {}).get(name)
        is_close = is_number(saved) and is_number(value) and math.isclose(saved, value)  # type: ignore[arg-type]
        if plain(saved) != plain(value) and not is_close:
            yield f"it leads to {name} = {show(value)}, not {show(saved)}"
    if result.lower_bound > result.cost:
        yield "its lower bound is above its own cost"
    if result.status != "feasible" and result.cost - result.lower_bound > result.epsilon * (1 + 1e-9):
        yield f"it is called {result.status}, but its cost is more than epsilon above its lower bound"
