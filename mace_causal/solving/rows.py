"""From rows to results. The model's own `predict` has the first and the last word, for many rows at once."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from mace_causal import engines
from mace_causal.outcomes.improvement import effect_on_outcome
from mace_causal.predictors.forms import Form, Trees
from mace_causal.results.result import Reason, Result, Robustness, Status
from mace_causal.runtime.deadline import LOCK, Deadline
from mace_causal.semantics.query import Query, avoiding, require_outcome
from mace_causal.semantics.replay import Replayed, accepted, as_point, as_returned, holds
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.conflicts import Inquiry
from mace_causal.solving.options import Options
from mace_causal.solving.scenarios import Question, radii_of
from mace_causal.solving.search import Bracket, minimise
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.numbers import Bound, exact
from mace_causal.spec.person import Person
from mace_causal.spec.rows import show_action
from mace_causal.spec.variable import State


@dataclass
class _Job:
    row: Any
    avoids: tuple[tuple[str, ...], ...]
    record: Mapping[Any, Any] = field(default_factory=dict)
    state: State = field(default_factory=dict)
    query: Query | None = None
    bracket: Bracket = field(default_factory=Bracket)
    price: float | None = None
    engine: str | None = None
    seconds: float = 0.0
    error: RecourseError | None = None

    def attempt(self, step: Callable[["_Job"], None]) -> None:
        started = time.perf_counter()
        try:
            if self.error is None:
                step(self)
        except RecourseError as error:
            self.error = error
        self.seconds += time.perf_counter() - started


def solve_rows(
    compiled: CompiledProblem, rows: Sequence[Any], options: Options, avoids: tuple[tuple[str, ...], ...] = ()
) -> list[Result | RecourseError]:
    """A result for each row, or what is wrong with it. A row that is itself an error is passed through."""
    jobs = [_Job(row, avoids, error=row if isinstance(row, RecourseError) else None) for row in rows]

    def read(job: _Job) -> None:
        job.record, job.state = compiled.read(job.row)
        if isinstance(compiled.model, Predicate):
            holds(compiled.model, job.state)

    with LOCK:
        for job in jobs:
            job.attempt(read)
        readable = [job for job in jobs if job.error is None]
        for job, is_accepted in zip(
            readable, _confirm(compiled, readable, [j.state for j in readable]), strict=True
        ):
            job.attempt(lambda job, is_accepted=is_accepted: _search(compiled, job, options, is_accepted))  # type: ignore[misc]
        planned = [(job, job.bracket.best) for job in readable if job.error is None and job.bracket.best]
        for (job, _), works in zip(
            planned, _confirm(compiled, [j for j, _ in planned], [b.new for _, b in planned]), strict=True
        ):
            if not works:
                job.attempt(lambda job: _search(compiled, job, options, False, screened=False))
    return [job.error or _result(compiled, job, options) for job in jobs]


def _confirm(compiled: CompiledProblem, jobs: list[_Job], states: list[State]) -> list[bool]:
    """One call of `predict` for all. A state on a boundary gets a call of its own, as batching can tip it."""
    model, started = compiled.model, time.perf_counter()
    verdicts = accepted(model, states)
    if len(states) > 1 and not isinstance(model, Predicate) and _batching_matters(model.decision.form):
        for index, state in enumerate(states):
            if model.decision.verdict(as_point(state)) is None:
                (verdicts[index],) = accepted(model, [state])
    for job in jobs:
        job.seconds += (time.perf_counter() - started) / len(jobs)
    return verdicts


def _batching_matters(form: Form) -> bool:
    """Matrix products round differently by batch. Trees over the raw features involve none."""
    return not (isinstance(form, Trees) and all(isinstance(axis, str) for axis in form.axes))


def _search(
    compiled: CompiledProblem, job: _Job, options: Options, is_accepted: bool, screened: bool = True
) -> None:
    deadline = Deadline.after(options.seconds - job.seconds)
    if is_accepted and options.method == "mar":
        person = Person(compiled.world, job.state)
        require_outcome(person, options.method)
        assert compiled.world.goal is not None
        is_accepted = holds(compiled.world.goal, person.old)
    if is_accepted and not (options.radius or compiled.challengers):
        return
    radii, rules = radii_of(compiled.world, options.radius), avoiding(job.avoids)
    question = Question.of(compiled, job.state, options.method, exact(options.epsilon), radii, rules)
    query = job.query = question.query = (
        question.query if screened else replace(question.query, screened=False)
    )
    if is_accepted and not question.cases:
        job.query = None
    elif not question.cases:
        job.engine = engines.choose(query, options.engine)
        job.bracket = minimise(query, job.engine, deadline)
    else:
        _search_robustly(job, question, options.engine, is_accepted, deadline)
    if is_accepted and job.bracket.best and job.bracket.best.plan == Plan():
        job.query, job.engine = None, None


def _search_robustly(
    job: _Job, question: Question, engine: str, is_accepted: bool, deadline: Deadline
) -> None:
    plain: list[Bracket] = []
    robust_engine = job.engine = engines.choose(replace(question.query, variants=question.cases), engine)

    def search(query: Query, known: Bound) -> Bracket:
        if query.variants:
            return minimise(query, robust_engine, deadline, known)
        as_it_is = Bracket(best=Replayed(Plan(), dict(job.state), Fraction(0)))
        plain.append(as_it_is if is_accepted else minimise(query, engines.choose(query, engine), deadline))
        return plain[0]

    job.bracket = question.answer(search, deadline)
    if job.bracket.best and plain[0].best and plain[0].is_within(question.query.epsilon):
        job.price = max(float(job.bracket.best.cost - plain[0].best.cost), 0.0)


def _result(compiled: CompiledProblem, job: _Job, options: Options) -> Result:
    world, bracket = compiled.world, job.bracket
    person = job.query.person if job.query and job.query.world is world else Person(world, job.state)
    # A value that was worked out, and that no float holds, would read back as another number.
    blurred = {n for n, v in as_returned(person.old).items() if job.state[n] is None and v != person.old[n]}
    left_out = blurred.union(person.unknown)
    factual = compiled.show(job.record, {n: None if n in left_out else v for n, v in person.old.items()})
    cases = len(compiled.challengers), len(compiled.rivals)
    result = Result(
        status="already_accepted",
        method=options.method,
        epsilon=float(options.epsilon),
        engine=job.engine,
        seconds=job.seconds,
        factual=factual,
        robust=Robustness(float(options.radius), *cases, job.price) if options.robust else None,
        avoids=job.avoids,
        warnings=compiled.doubts_about_ear if options.method == "ear" else (),
        _edges=() if options.method == "mace" else world.edges,
    )
    if job.query is None:
        return replace(result, counterfactual=dict(factual), cost=0.0)
    result = replace(
        result, status=_status(bracket, job.query.epsilon), lower_bound=_rounded_down(bracket.lower_bound)
    )
    if result.status == "infeasible":
        return replace(result, _reason=Reason(Inquiry(compiled, job.state, options).conflict))
    if bracket.best is None:
        return result
    plan: Plan = bracket.best.plan
    return replace(
        result,
        actions={n: show_action(v, plan.actions[n]) for n, v in world.variables.items() if n in plan.actions},
        joint_actions=plan.joint_actions,
        counterfactual=compiled.show(job.record, bracket.best.new),
        cost=float(bracket.best.cost),
        outcome=effect_on_outcome(person, plan),
        warnings=result.warnings + (compiled.support.warnings(bracket.best.new) if compiled.support else ()),
    )


def _status(bracket: Bracket, epsilon: Fraction) -> Status:
    if bracket.best:
        return "optimal" if bracket.is_within(epsilon) else "feasible"
    return "infeasible" if bracket.lower_bound == math.inf else "unknown"


def _rounded_down(bound: Fraction | float) -> float:
    nearest = float(bound)
    return math.nextafter(nearest, 0.0) if nearest < math.inf and exact(nearest) > bound else nearest


def as_result(answer: Result | RecourseError, options: Options) -> Result:
    """In a batch, a bad row is a result like any other."""
    if isinstance(answer, Result):
        return answer
    return Result(status="error", method=options.method, epsilon=float(options.epsilon), message=str(answer))
