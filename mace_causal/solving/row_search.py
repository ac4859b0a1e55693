"""The search that one row needs: none, a plain one, a robust one, or one under noise."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from mace_causal import engines
from mace_causal.engines.protocol import Undecided
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, meets_goal
from mace_causal.semantics.request import WITH_A_GOAL, Slip, avoiding
from mace_causal.solving.bracket import Bracket
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.inferred_bounds import in_the_way, may_bind
from mace_causal.solving.narrow_floats import minimise_in_own_width
from mace_causal.solving.noise.noisy_row import NoisyRow
from mace_causal.solving.noise.search import search_under_noise
from mace_causal.solving.options import Options
from mace_causal.solving.robust_search import search_robustly, works_as_it_is
from mace_causal.solving.row_in_progress import Avoided, Row, Search
from mace_causal.solving.scenarios import for_no_plan, pose_row, slips_of
from mace_causal.solving.search import minimise
from mace_causal.spec.actions import Plan
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bound

_LEAST_FOR_POSING = 0.1
"""Seconds. Posing finds what is wrong with a row, which is worth hearing however short the limit."""


def search_for(row: Row, options: Options, avoids: Avoided, deadline: Deadline) -> Search | None:
    compiled, is_accepted = row.compiled, row.is_accepted
    if options.confidence:
        return _search_under_noise(row, options, options.confidence, avoids, deadline)
    if is_accepted and options.method == "mar":
        request = compiled.request(row.state, options.method)
        is_accepted = meets_goal(request, request.person.old)
    slips, epsilon = slips_of(compiled.world, options.robust), options.exact_epsilon
    if is_accepted and not (slips or compiled.challengers):
        return None

    def posed(problem: CompiledProblem, slips: Mapping[str, Slip] = slips) -> Query:
        ample = Deadline.after(max(deadline.remaining, _LEAST_FOR_POSING))
        return pose_row(problem, row.state, options.method, epsilon, slips, avoiding(avoids), ample)

    try:
        query = posed(compiled)
        engine = engines.choose(query, options.engine)
        if is_accepted and works_as_it_is(posed(for_no_plan(compiled)), engine, deadline):
            return Search(query, None, Bracket(), price_of_robustness=0.0)
        is_robust = bool(slips or compiled.challengers or compiled.rivals)
        plain = posed(compiled.without_robustness, {}) if is_robust and not is_accepted else None
    except (OutOfTime, Undecided):
        return Search(None, None, Bracket())
    query = engines.with_adversary(engine, query)
    if is_robust:
        found = Search(query, engine, *search_robustly(query, plain, engine, options.engine, deadline))
    else:
        found = Search(query, engine, minimise_in_own_width(query, engine, deadline))
    bound = found.bracket.lower_bound
    if bound and deadline.remaining > 0 and may_bind(query, bound):
        # With more room, a plan may call for a value that this row does not have.
        with suppress(OutOfTime, RecourseError):
            if freer := _plan_below(bound, posed(compiled.with_room), engine, deadline):
                return replace(found, warnings=tuple(in_the_way(compiled.world, row.state, freer)))
    return found


def _search_under_noise(
    row: Row, options: Options, confidence: Confidence, avoids: Avoided, deadline: Deadline
) -> Search | None:
    if row.is_accepted and options.method not in WITH_A_GOAL:
        return None
    noisy = NoisyRow(row.compiled, row.state, options.method, confidence, avoiding(avoids))
    try:
        found = search_under_noise(noisy, options.exact_epsilon, options.engine, deadline)
    except OutOfTime:
        return Search(None, None, Bracket())
    needs_no_plan = row.is_accepted and found.bracket.best is not None and found.bracket.best.plan == Plan()
    warnings = found.warnings + (found.chance.warnings if found.chance else ())
    return Search(
        found.query, None if needs_no_plan else found.engine, found.bracket, None, warnings, found.chance
    )


def _plan_below(bound: Bound, query: Query, engine: str, deadline: Deadline) -> Replayed | None:
    """The cheapest plan, if it is below the bound. Mostly one probe shows that there is none."""
    query = engines.with_adversary(engine, query)
    if engines.start(engine, query, deadline).probe(bound).lower_bound >= bound:
        return None
    best = minimise(query, engine, deadline).best
    return best if best and best.cost < bound else None
