"""What is told of a row once its search has ended."""

import math
from fractions import Fraction
from functools import partial

from mace_causal.outcomes.improvement import effect_on_outcome, effect_under_noise
from mace_causal.results.conflict import Reason
from mace_causal.results.findings import Probability, Robustness, Status
from mace_causal.results.result import Result
from mace_causal.semantics.counterfactual import interventions
from mace_causal.semantics.query import Query, open_to_action
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.request import WITH_A_GOAL
from mace_causal.solving import doubts
from mace_causal.solving.background import pending_background
from mace_causal.solving.bracket import Bracket
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.conflicts import find_conflict
from mace_causal.solving.options import Options
from mace_causal.solving.predictions import Predictions
from mace_causal.solving.ranges import with_ranges
from mace_causal.solving.row_in_progress import Avoided, Row
from mace_causal.solving.scenarios import radii_of
from mace_causal.spec.numbers import exact, is_quantity, to_float
from mace_causal.spec.person import Person
from mace_causal.spec.robust import Robust
from mace_causal.spec.rows import show_action
from mace_causal.spec.variable import State, as_returned

_CERTAIN = Probability(1.0, 1.0, exact=True)


def result_of(row: Row, options: Options, avoids: Avoided, predictions: Predictions) -> Result:
    compiled, search = row.compiled, row.search
    query, chance = (search.query, search.chance) if search else (None, None)
    needs_no_plan = search is None or (query is not None and search.engine is None)
    is_as_read = query is not None and query.world is compiled.world and not options.confidence
    person = query.request.person if query and is_as_read else Person(compiled.world, row.state)
    robust = _robustness(compiled, row, options.robust) if options.robust else None
    factual, warnings = compiled.show(row.record, _as_understood(person)), _warnings(row, options, robust)
    certainty = _CERTAIN if options.confidence and needs_no_plan else None
    result = partial(
        Result,
        method=options.method,
        epsilon=float(options.epsilon),
        seconds=row.seconds,
        factual=factual,
        robust=robust,
        confidence=options.confidence,
        probability=chance.probability if chance else certainty,
        avoids=avoids,
        warnings=warnings,
        rejected_by=row.rejected_by,
        preferences=row.preferences,
        _prediction=predictions.add(row.state, row.state if needs_no_plan else row.latest),
        _background=pending_background(compiled),
        _edges=() if options.method == "mace" else compiled.world.edges,
    )
    if needs_no_plan:
        warnings += tuple(doubts.about_broken_rules(compiled.world, row.state))
        return result(status="already_accepted", counterfactual=dict(factual), cost=0.0, warnings=warnings)
    if not (search and query):
        return result(status="unknown")
    bracket, draws, bound = search.bracket, query.request.draws, _rounded_down(search.bracket.lower_bound)
    result = partial(
        result,
        status=_status(bracket, options.exact_epsilon),
        engine=search.engine,
        lower_bound=bound,
        proof=bracket.proof if bound else None,
        scenarios=(query.request.required, draws.count) if draws else None,
    )
    if bracket.best:
        new = chance.typical if chance else bracket.best.new
        planned = _with_plan(result, row, person, bracket.best, new, options)
        return with_ranges(planned, compiled, options)
    return _with_reason(result, row, query, options) if bound == math.inf else result()


def _warnings(row: Row, options: Options, robust: Robustness | None) -> tuple[str, ...]:
    """Those that do not depend on how the search ended."""
    compiled, world = row.compiled, row.compiled.world
    warnings = compiled.warnings + (compiled.doubts_about_ear if options.method == "ear" else ())
    warnings += compiled.model.doubts(row.state, row.latest)
    if robust:
        warnings += tuple(doubts.about_slips(world, robust))
    if row.search:
        warnings += (*doubts.about_float_noise(world, row.state), *row.search.warnings)
    return warnings


def _with_reason(result: partial[Result], row: Row, query: Query, options: Options) -> Result:
    """For a row with no recourse."""
    compiled, world = row.compiled, row.compiled.world
    has_reason = options.with_reasons and not query.request.draws
    warnings = (*result.keywords["warnings"], *doubts.about_missing_levers(world, row.state))
    if _may_rest_on_guesses(compiled, options):
        movable = open_to_action(world, row.state, options.method)
        warnings += tuple(
            doubts.about_guessed_categories(world, compiled.noise, movable, bool(query.request.goal))
        )
    reason = Reason(partial(find_conflict, compiled, row.state, options)) if has_reason else None
    return result(_reason=reason, warnings=warnings)


def _with_plan(
    result: partial[Result], row: Row, person: Person, best: Replayed, new: State, options: Options
) -> Result:
    compiled, world, plan, warnings = row.compiled, row.compiled.world, best.plan, result.keywords["warnings"]
    if confidence := options.confidence:
        effect = effect_under_noise(person, plan, compiled.noise, confidence, options.method in WITH_A_GOAL)
    else:
        effect = effect_on_outcome(person, plan)
    if _may_rest_on_guesses(compiled, options):
        moved = interventions(person, plan)
        warnings += tuple(doubts.about_guessed_categories(world, compiled.noise, moved, with_outcome=True))
    return result(
        actions={n: show_action(v, plan.actions[n]) for n, v in world.variables.items() if n in plan.actions},
        joint_actions=plan.joint_actions,
        counterfactual=compiled.show(row.record, new),
        cost=to_float(best.cost),
        outcome=effect,
        warnings=warnings + (compiled.support.warnings(new) if compiled.support else ()),
    )


def _may_rest_on_guesses(compiled: CompiledProblem, options: Options) -> bool:
    return compiled.guesses_categories and not options.confidence and options.method != "mace"


def _robustness(compiled: CompiledProblem, row: Row, robust: Robust) -> Robustness:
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
