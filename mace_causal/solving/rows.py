"""From rows to results. The native judges have the first and the last word, on many rows at once."""

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, TypeAlias

from mace_causal import engines
from mace_causal.engines.protocol import Undecided
from mace_causal.outcomes.improvement import effect_on_outcome, effect_under_noise
from mace_causal.predictors.conditions import Condition, accepted, accepted_or_error, contradiction
from mace_causal.results.conflict import Reason
from mace_causal.results.findings import THE_MODEL, Probability, Robustness, Status
from mace_causal.results.result import Result
from mace_causal.runtime.collector import Collector
from mace_causal.runtime.deadline import LOCK, Deadline, OutOfTime
from mace_causal.semantics.counterfactual import interventions, simulate
from mace_causal.semantics.query import Query, open_to_action
from mace_causal.semantics.replay import Replayed, meets_goal
from mace_causal.semantics.request import WITH_A_GOAL, Slip, avoiding
from mace_causal.solving import doubts
from mace_causal.solving.background import pending_background
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.conflicts import find_conflict
from mace_causal.solving.inferred_bounds import in_the_way, may_bind
from mace_causal.solving.narrow_floats import minimise_in_own_width
from mace_causal.solving.noise.chances import Chance
from mace_causal.solving.noise.noisy_row import NoisyRow
from mace_causal.solving.noise.search import search_under_noise
from mace_causal.solving.options import Options
from mace_causal.solving.predictions import Predictions
from mace_causal.solving.preferences import preferences_in
from mace_causal.solving.ranges import with_ranges
from mace_causal.solving.robust_search import search_robustly, works_as_it_is
from mace_causal.solving.scenarios import for_no_plan, pose_row, radii_of, slips_of
from mace_causal.solving.search import Bracket, minimise
from mace_causal.spec.actions import Plan
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.evaluation import holds
from mace_causal.spec.numbers import Bound, exact, is_quantity
from mace_causal.spec.person import Person
from mace_causal.spec.robust import Robust
from mace_causal.spec.rows import show_action
from mace_causal.spec.variable import State, as_returned

Avoided: TypeAlias = tuple[tuple[str, ...], ...]

_CERTAIN = Probability(1.0, 1.0, exact=True)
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
    chance: Chance | None = None
    """Under a confidence: how its plan fares. The judges have already seen it, in every draw."""


@dataclass(frozen=True)
class _Row:
    compiled: CompiledProblem
    """With the row's preferences."""
    preferences: dict[str, dict[str, Any]]
    record: Mapping[Any, Any]
    state: State
    seconds: float = 0.0
    is_accepted: bool = False
    """The judges' word on `latest`."""
    rejected_by: tuple[str, ...] = ()
    """Those of them that turn down the row as it came."""
    search: _Search | None = None
    """None until then, and for a row that is accepted as it is."""

    @property
    def latest(self) -> State | None:
        """The row as it came, or after its search, where its plan leads."""
        if self.search is None:
            return self.state
        if chance := self.search.chance:
            unknown = (n for n in self.compiled.model.features if chance.typical[n] is None)
            return chance.typical if all(self.state[name] is None for name in unknown) else None
        return self.search.bracket.best.new if self.search.bracket.best else None


def solve_rows(
    compiled: CompiledProblem, given: Sequence[Any], options: Options, avoids: Avoided = ()
) -> list[Result | RecourseError]:
    """A result for each row, or what is wrong with it. A row that is itself an error is passed through."""
    with LOCK, Collector() as collector:
        rows = _each(given, lambda row: _read(compiled, row, options))
        rows = _each(_judged(compiled.model, rows, lambda row: True), _with_policy)
        rows = _each(rows, lambda row: replace(row, search=_search(row, options, avoids, collector)))
        rows = _judged(compiled.model, rows, lambda row: bool(row.search and not row.search.chance))
        rows = _each(rows, _confirmed)
    predictions = Predictions(compiled.model)
    return [
        _widened(compiled, raw, row, options, avoids)
        if isinstance(row, RecourseError)
        else _result(row, options, avoids, predictions)
        for raw, row in zip(given, rows, strict=True)
    ]


def _read(compiled: CompiledProblem, row: Any, options: Options) -> _Row:
    record, state = compiled.read(row)
    preferences = preferences_in(record, options.preferences)
    return _Row(compiled.preferring(preferences), preferences, record, state)


def _widened(
    compiled: CompiledProblem, row: Any, error: RecourseError, options: Options, avoids: Avoided
) -> Result | RecourseError:
    """A row that failed is solved after all, if it only holds a new category that the model takes."""
    try:
        wider = compiled.widened_for(row)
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
    model: Condition, rows: list[_Row | RecourseError], is_due: Callable[[_Row], bool]
) -> list[_Row | RecourseError]:
    """Put the rows that are due to the model's own judge in one call, and share its time among them."""
    due = {
        at: (row, row.latest)
        for at, row in enumerate(rows)
        if isinstance(row, _Row) and is_due(row) and row.latest is not None
    }
    started, judged = time.perf_counter(), list(rows)
    verdicts = accepted_or_error([model], [state for _, state in due.values()])
    share = (time.perf_counter() - started) / max(len(due), 1)
    for (at, (row, _)), verdict in zip(due.items(), verdicts, strict=True):
        if isinstance(verdict, RecourseError):
            judged[at] = verdict
        else:
            judged[at] = replace(row, is_accepted=verdict, seconds=row.seconds + share)
    return judged


def _with_policy(row: _Row) -> _Row:
    """For a row that the model has just judged."""
    failed = [policy.text for policy in row.compiled.world.policy if not holds(policy, row.state)]
    rejected_by = tuple(failed if row.is_accepted else [THE_MODEL, *failed])
    return replace(row, is_accepted=not rejected_by, rejected_by=rejected_by) if rejected_by else row


def _confirmed(row: _Row) -> _Row:
    if row.search and row.search.query and not row.search.chance and (best := row.search.bracket.best):
        if not (row.is_accepted and all(holds(policy, best.new) for policy in row.compiled.world.policy)):
            raise contradiction()
        for scenario in row.search.query.scenarios[1:]:
            if scenario.is_intended:
                new = simulate(scenario.person, best.plan)
                if not accepted(scenario.acceptance, [new])[0]:
                    raise contradiction()
    return row


def _search(row: _Row, options: Options, avoids: Avoided, collector: Collector) -> _Search | None:
    compiled = row.compiled
    deadline, is_accepted = Deadline.after(options.seconds - row.seconds), row.is_accepted
    collector.watch(deadline)
    if options.confidence:
        return _search_under_noise(row, options, options.confidence, avoids, deadline)
    if is_accepted and options.method == "mar":
        request = compiled.request(row.state, options.method)
        is_accepted = meets_goal(request, request.person.old)
    slips, epsilon = slips_of(compiled.world, options.robust), exact(options.epsilon)
    if is_accepted and not (slips or compiled.challengers):
        return None

    def posed(problem: CompiledProblem, slips: Mapping[str, Slip] = slips) -> Query:
        ample = Deadline.after(max(deadline.remaining, _LEAST_FOR_POSING))
        return pose_row(problem, row.state, options.method, epsilon, slips, avoiding(avoids), ample)

    try:
        query = posed(compiled)
        engine = engines.choose(query, options.engine)
        if is_accepted and works_as_it_is(posed(for_no_plan(compiled)), engine, deadline):
            return _Search(query, None, Bracket(), price_of_robustness=0.0)
        is_robust = bool(slips or compiled.challengers or compiled.rivals)
        plain = posed(compiled.without_robustness, {}) if is_robust and not is_accepted else None
    except (OutOfTime, Undecided):
        return _Search(None, None, Bracket())
    query = engines.with_adversary(engine, query)
    if is_robust:
        found = _Search(query, engine, *search_robustly(query, plain, engine, options.engine, deadline))
    else:
        found = _Search(query, engine, minimise_in_own_width(query, engine, deadline))
    bound = found.bracket.lower_bound
    if bound and deadline.remaining > 0 and may_bind(query, bound):
        # With more room, a plan may call for a value that this row does not have.
        with suppress(OutOfTime, RecourseError):
            if freer := _plan_below(bound, posed(compiled.with_room), engine, deadline):
                return replace(found, warnings=tuple(in_the_way(compiled.world, row.state, freer)))
    return found


def _search_under_noise(
    row: _Row, options: Options, confidence: Confidence, avoids: Avoided, deadline: Deadline
) -> _Search | None:
    if row.is_accepted and options.method not in WITH_A_GOAL:
        return None
    noisy = NoisyRow(row.compiled, row.state, options.method, confidence, avoiding(avoids))
    try:
        found = search_under_noise(noisy, exact(options.epsilon), options.engine, deadline)
    except OutOfTime:
        return _Search(None, None, Bracket())
    needs_no_plan = row.is_accepted and found.bracket.best is not None and found.bracket.best.plan == Plan()
    warnings = found.warnings + (found.chance.warnings if found.chance else ())
    return _Search(
        found.query, None if needs_no_plan else found.engine, found.bracket, None, warnings, found.chance
    )


def _plan_below(bound: Bound, query: Query, engine: str, deadline: Deadline) -> Replayed | None:
    """The cheapest plan, if it is below the bound. Mostly one probe shows that there is none."""
    query = engines.with_adversary(engine, query)
    if engines.start(engine, query, deadline).probe(bound).lower_bound >= bound:
        return None
    best = minimise(query, engine, deadline).best
    return best if best and best.cost < bound else None


def _result(row: _Row, options: Options, avoids: Avoided, predictions: Predictions) -> Result:
    compiled, world, search = row.compiled, row.compiled.world, row.search
    needs_no_plan = search is None or (search.query is not None and search.engine is None)
    query = search.query if search else None
    confidence, chance = options.confidence, search.chance if search else None
    is_as_read = query is not None and query.world is world and not confidence
    person = query.request.person if query and is_as_read else Person(world, row.state)
    robust = _robustness(compiled, row, options.robust) if options.robust else None
    warnings = compiled.warnings + (compiled.doubts_about_ear if options.method == "ear" else ())
    warnings += compiled.model.doubts(row.state, row.latest)
    if robust:
        warnings += tuple(doubts.about_slips(world, robust))
    if search:
        warnings += (*doubts.about_float_noise(world, row.state), *search.warnings)
    if needs_no_plan:
        warnings += tuple(doubts.about_broken_rules(world, row.state))
    result = Result(
        status="already_accepted",
        method=options.method,
        epsilon=float(options.epsilon),
        seconds=row.seconds,
        factual=compiled.show(row.record, _as_understood(person)),
        robust=robust,
        confidence=confidence,
        probability=chance.probability if chance else _CERTAIN if confidence and needs_no_plan else None,
        avoids=avoids,
        warnings=warnings,
        rejected_by=row.rejected_by,
        preferences=row.preferences,
        _prediction=predictions.add(row.state, row.state if needs_no_plan else row.latest),
        _background=pending_background(compiled),
        _edges=() if options.method == "mace" else world.edges,
    )
    if needs_no_plan:
        return replace(result, counterfactual=dict(result.factual), cost=0.0)
    if not (search and query):
        return replace(result, status="unknown")
    bracket = search.bracket
    status = _status(bracket, exact(options.epsilon))
    result = replace(
        result, status=status, engine=search.engine, lower_bound=_rounded_down(bracket.lower_bound)
    )
    draws = query.request.draws
    scenarios = (query.request.required, draws.count) if draws else None
    result = replace(result, proof=bracket.proof if result.lower_bound else None, scenarios=scenarios)
    if status == "infeasible":
        has_reason = options.with_reasons and not draws
        reason = Reason(partial(find_conflict, compiled, row.state, options)) if has_reason else None
        gaps = doubts.about_missing_levers(world, row.state)
        guesses = _guesses(
            compiled, options, open_to_action(world, row.state, options.method), bool(query.request.goal)
        )
        return replace(result, _reason=reason, warnings=(*result.warnings, *gaps, *guesses))
    if bracket.best is None:
        return result
    plan, new = bracket.best.plan, chance.typical if chance else bracket.best.new
    if confidence:
        effect = effect_under_noise(person, plan, compiled.noise, confidence, options.method in WITH_A_GOAL)
    else:
        effect = effect_on_outcome(person, plan)
    warnings = _guesses(compiled, options, interventions(person, plan), with_outcome=True)
    warnings += compiled.support.warnings(new) if compiled.support else ()
    result = replace(
        result,
        actions={n: show_action(v, plan.actions[n]) for n, v in world.variables.items() if n in plan.actions},
        joint_actions=plan.joint_actions,
        counterfactual=compiled.show(row.record, new),
        cost=float(bracket.best.cost),
        outcome=effect,
        warnings=result.warnings + warnings,
    )
    return with_ranges(result, compiled, options)


def _guesses(
    compiled: CompiledProblem, options: Options, moved: Collection[str], with_outcome: bool
) -> tuple[str, ...]:
    if options.confidence or options.method == "mace" or not compiled.guesses_categories:
        return ()
    return tuple(doubts.about_guessed_categories(compiled.world, compiled.noise, moved, with_outcome))


def _robustness(compiled: CompiledProblem, row: _Row, robust: Robust) -> Robustness:
    radii = radii_of(compiled.world, exact(robust.radius))
    return Robustness(
        radius=float(robust.radius),
        models=len(compiled.challengers),
        scms=len(compiled.rivals),
        price=row.search.price_of_robustness if row.search else None,
        slipping=tuple(name for name, size in radii.items() if size and is_quantity(row.state[name])),
        overshoot=float(robust.overshoot),
        drift={name: float(size) for name, size in robust.drift.items()},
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
