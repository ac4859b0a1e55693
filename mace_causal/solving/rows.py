"""From rows to results. The native judges have the first and the last word, on many rows at once."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

from mace_causal import engines
from mace_causal.outcomes.improvement import effect_on_outcome
from mace_causal.predictors.conditions import accepted_or_error, contradiction
from mace_causal.results.findings import Reason, Robustness, Status
from mace_causal.results.result import Result
from mace_causal.runtime.collector import Collector
from mace_causal.runtime.deadline import LOCK, Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, meets_goal
from mace_causal.semantics.request import avoiding
from mace_causal.solving import doubts
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.conflicts import find_conflict
from mace_causal.solving.inferred_bounds import in_the_way, may_bind
from mace_causal.solving.narrow_floats import minimise_in_own_width
from mace_causal.solving.options import Options
from mace_causal.solving.scenarios import ScenarioSet, radii_of
from mace_causal.solving.search import Bracket, minimise
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bound, exact
from mace_causal.spec.person import Person
from mace_causal.spec.rows import show_action
from mace_causal.spec.variable import State, as_returned

Avoided: TypeAlias = tuple[tuple[str, ...], ...]

_LEAST_FOR_POSING = 0.1
"""Seconds. Posing finds what is wrong with a row, which is worth hearing however short the limit."""


@dataclass(frozen=True)
class _Search:
    """How a row's search ended."""

    query: Query | None
    """None if time ran out before it was posed."""
    engine: str | None
    """None if the row turned out to need no plan."""
    bracket: Bracket
    price_of_robustness: float | None = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Row:
    record: Mapping[Any, Any]
    state: State
    seconds: float = 0.0
    is_accepted: bool = False
    """The judges' word on `latest`."""
    search: _Search | None = None
    """None until then, and for a row that is accepted as it is."""

    @property
    def latest(self) -> State | None:
        """The row as it came, or after its search, where its plan leads."""
        if self.search is None:
            return self.state
        return self.search.bracket.best.new if self.search.bracket.best else None


def solve_rows(
    compiled: CompiledProblem, given: Sequence[Any], options: Options, avoids: Avoided = ()
) -> list[Result | RecourseError]:
    """A result for each row, or what is wrong with it. A row that is itself an error is passed through."""
    with LOCK, Collector() as collector:
        rows = _each(given, lambda row: _Row(*compiled.read(row)))
        rows = _judged(compiled, rows, lambda row: True)
        rows = _each(
            rows, lambda row: replace(row, search=_search(compiled, row, options, avoids, collector))
        )
        rows = _judged(compiled, rows, lambda row: row.search is not None)
        rows = _each(rows, _confirmed)
    return [
        _widened(compiled, raw, row, options, avoids)
        if isinstance(row, RecourseError)
        else _result(compiled, row, options, avoids)
        for raw, row in zip(given, rows, strict=True)
    ]


def _widened(
    compiled: CompiledProblem, row: Any, error: RecourseError, options: Options, avoids: Avoided
) -> Result | RecourseError:
    """A row that failed is solved after all, if it only holds a new category that the model takes."""
    try:
        wider = compiled.for_row(row)
    except RecourseError:
        return error
    return error if wider is compiled else solve_rows(wider, [row], options, avoids)[0]


def _each(rows: Sequence[Any], step: Callable[[Any], _Row]) -> list[_Row | RecourseError]:
    """Take each row one step further, and add the time to its own. An error stops that row alone."""
    stepped: list[_Row | RecourseError] = []
    for row in rows:
        started = time.perf_counter()
        try:
            stepped.append(row if isinstance(row, RecourseError) else _timed(step(row), started))
        except RecourseError as error:
            stepped.append(error)
    return stepped


def _timed(row: _Row, started: float) -> _Row:
    return replace(row, seconds=row.seconds + time.perf_counter() - started)


def _judged(
    compiled: CompiledProblem, rows: list[_Row | RecourseError], is_due: Callable[[_Row], bool]
) -> list[_Row | RecourseError]:
    """Put the rows that are due to the native judges in one call, and share its time among them."""
    due = {
        at: (row, row.latest)
        for at, row in enumerate(rows)
        if isinstance(row, _Row) and is_due(row) and row.latest is not None
    }
    started, judged = time.perf_counter(), list(rows)
    verdicts = accepted_or_error(compiled.acceptance, [state for _, state in due.values()])
    share = (time.perf_counter() - started) / max(len(due), 1)
    for (at, (row, _)), verdict in zip(due.items(), verdicts, strict=True):
        if isinstance(verdict, RecourseError):
            judged[at] = verdict
        else:
            judged[at] = replace(row, is_accepted=verdict, seconds=row.seconds + share)
    return judged


def _confirmed(row: _Row) -> _Row:
    if row.search and row.search.bracket.best and not row.is_accepted:
        raise contradiction()
    return row


def _search(
    compiled: CompiledProblem, row: _Row, options: Options, avoids: Avoided, collector: Collector
) -> _Search | None:
    deadline, is_accepted = Deadline.after(options.seconds - row.seconds), row.is_accepted
    collector.watch(deadline)
    if is_accepted and options.method == "mar":
        request = compiled.request(row.state, options.method)
        is_accepted = meets_goal(request, request.person.old)
    if is_accepted and not (options.radius or compiled.challengers):
        return None
    radii, epsilon = radii_of(compiled.world, options.radius), exact(options.epsilon)

    def scenarios_in(problem: CompiledProblem, deadline: Deadline) -> ScenarioSet:
        return ScenarioSet(problem, row.state, options.method, epsilon, radii, avoiding(avoids), deadline)

    try:
        scenarios = scenarios_in(compiled, Deadline.after(max(deadline.remaining, _LEAST_FOR_POSING)))
    except OutOfTime:
        return _Search(None, None, Bracket())
    if not scenarios.is_plain:
        found = _search_robustly(scenarios, row.state if is_accepted else None, options.engine, deadline)
    elif is_accepted:
        return None
    else:
        engine = engines.choose(scenarios.whole, options.engine)
        found = _Search(scenarios.whole, engine, minimise_in_own_width(scenarios.whole, engine, deadline))
    bound = found.bracket.lower_bound
    if found.query and found.engine and bound and deadline.remaining > 0 and may_bind(found.query, bound):
        # With more room, a plan may call for a value that this row does not have.
        with suppress(OutOfTime, RecourseError):
            if freer := _plan_below(
                bound, scenarios_in(compiled.with_room, deadline), found.engine, deadline
            ):
                return replace(found, warnings=tuple(in_the_way(compiled.world, row.state, freer)))
    return found


def _plan_below(bound: Bound, scenarios: ScenarioSet, engine: str, deadline: Deadline) -> Replayed | None:
    """The cheapest plan, if it is below the bound. Mostly one probe shows that there is none."""
    if engines.start(engine, scenarios.relaxed, deadline).probe(bound).lower_bound >= bound:
        return None
    best = scenarios.solve(lambda query, known: minimise(query, engine, deadline, known), deadline).best
    return best if best and best.cost < bound else None


def _search_robustly(
    scenarios: ScenarioSet, accepted_as: State | None, wanted: str, deadline: Deadline
) -> _Search:
    """`accepted_as` is the row, if a plain query would leave it as it is."""
    engine, nominal = engines.choose(scenarios.whole, wanted), scenarios.relaxed
    if accepted_as is None:
        plain = minimise(nominal, engines.choose(nominal, wanted), deadline, is_last=False)
    else:
        plain = Bracket(best=Replayed(Plan(), dict(accepted_as), Fraction(0)))

    def search(query: Query, known: Bracket) -> Bracket:
        return plain if len(query.scenarios) == 1 else minimise(query, engine, deadline, known, is_last=False)

    robust = scenarios.solve(search, deadline)
    price = None
    if robust.best and plain.best and plain.is_within(nominal.epsilon):
        price = max(float(robust.best.cost - plain.best.cost), 0.0)
    needs_no_plan = accepted_as is not None and robust.best is not None and robust.best.plan == Plan()
    return _Search(scenarios.whole, None if needs_no_plan else engine, robust, price)


def _result(compiled: CompiledProblem, row: _Row, options: Options, avoids: Avoided) -> Result:
    world, search = compiled.world, row.search
    query = search.query if search else None
    person = query.request.person if query and query.world is world else Person(world, row.state)
    cases = len(compiled.challengers), len(compiled.rivals)
    price = search.price_of_robustness if search else None
    slipping = tuple(
        n for n, size in radii_of(world, options.radius).items() if size and row.state[n] is not None
    )
    warnings = compiled.warnings + (compiled.doubts_about_ear if options.method == "ear" else ())
    if options.radius:
        warnings += tuple(doubts.about_slips(world, slipping))
    if search:
        warnings += (*doubts.about_float_noise(world, row.state), *search.warnings)
    result = Result(
        status="already_accepted",
        method=options.method,
        epsilon=float(options.epsilon),
        seconds=row.seconds,
        factual=compiled.show(row.record, _as_understood(person)),
        robust=Robustness(float(options.radius), *cases, price, slipping) if options.robust else None,
        avoids=avoids,
        warnings=warnings,
        _edges=() if options.method == "mace" else world.edges,
    )
    if search and not query:
        return replace(result, status="unknown")
    if search is None or search.engine is None:
        return replace(result, counterfactual=dict(result.factual), cost=0.0)
    bracket = search.bracket
    status = _status(bracket, exact(options.epsilon))
    result = replace(
        result, status=status, engine=search.engine, lower_bound=_rounded_down(bracket.lower_bound)
    )
    result = replace(result, proof=bracket.proof if result.lower_bound else None)
    if status == "infeasible":
        return replace(result, _reason=Reason(partial(find_conflict, compiled, row.state, options)))
    if bracket.best is None:
        return result
    plan, new = bracket.best.plan, bracket.best.new
    return replace(
        result,
        actions={n: show_action(v, plan.actions[n]) for n, v in world.variables.items() if n in plan.actions},
        joint_actions=plan.joint_actions,
        counterfactual=compiled.show(row.record, new),
        cost=float(bracket.best.cost),
        outcome=effect_on_outcome(person, plan),
        warnings=result.warnings + (compiled.support.warnings(new) if compiled.support else ()),
    )


def _as_understood(person: Person) -> State:
    """A value that was worked out, and that no float holds, would read back as another, so it is left out."""
    returned = as_returned({name: person.old[name] for name in person.inferred})
    left_out = person.unknown.union(name for name, value in returned.items() if value != person.old[name])
    return person.old | dict.fromkeys(left_out)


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
