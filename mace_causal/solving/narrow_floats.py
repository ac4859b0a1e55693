"""The search for a model that is given float32 or float16 columns."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from mace_causal.predictors.forms import Form, as_point
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.counterfactual import simulate
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed, cost_of
from mace_causal.semantics.rounding import action_value, continuous, decimal_grid, neighbours
from mace_causal.solving.bracket import Bracket, refuse_undercut
from mace_causal.solving.search import minimise
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import exact

_ROUGH_EPSILON = 0.005
_BLURS_IN_EPSILON = 16
_SHARES = (Fraction(1, 10**5), Fraction(1, 10**6))


def minimise_in_own_width(
    query: Query, engine: str, deadline: Deadline, known: Bracket | None = None
) -> Bracket:
    """`minimise`, with the care that narrow floats need. On float64 columns it is just that."""
    scenario = query.request.scenarios[0]
    form = next((condition.forms[0] for condition in scenario.acceptance if condition.is_coarse), None)
    if form is None:
        return _in_either_width(query, minimise(query, engine, deadline, known), deadline)
    # No search can close the gap that rounding leaves open, so a rough one first measures that gap.
    error = float(form.outputs(as_point(scenario.person.old))[1].max())
    rough = minimise(
        _coarser(query, max(_ROUGH_EPSILON, 4 * _BLURS_IN_EPSILON * error)), engine, deadline, known
    )
    if rough.best is None or rough.is_within(query.epsilon):
        return rough
    blurs = _costs_of_rounding(query, form, rough.best)
    fine = minimise(
        _coarser(query, _BLURS_IN_EPSILON * max(blurs.values(), default=0)), engine, deadline, rough
    )
    best = fine.best if fine.best and fine.best.cost <= rough.best.cost else rough.best
    drawn = _drawn_back(query, form, replace(fine, best=best), deadline)
    refuse_undercut(query, drawn)
    return drawn


def _replayed(query: Query, plan: Plan, deadline: Deadline) -> Replayed | None:
    with suppress(OutOfTime):
        return query.replayed(plan, deadline, safely=True)
    return None


def _coarser(query: Query, epsilon: float) -> Query:
    return replace(query, epsilon=max(query.epsilon, exact(float(f"{epsilon:.2g}"))))


def _costs_of_rounding(query: Query, form: Form, best: Replayed) -> dict[str, float]:
    """By action: roughly what it costs, near this plan, to cross the model's rounding error with it."""
    person, costs = query.request.scenarios[0].person, {}
    margins, errors = form.outputs(as_point(best.new))
    for name in continuous(query, best.plan):
        lever = query.levers[name]
        less = best.plan.changed(
            {name: lever.action(lever.change(best.plan.actions[name]) * Fraction(9, 10))}
        )
        with suppress(RecourseError):
            lost = margins.min() - form.outputs(as_point(simulate(person, less)))[0].min()
            if lost > 0:
                costs[name] = float(best.cost - cost_of(query.request, less)) * min(errors.max() / lost, 10)
    return costs


def _drawn_back(query: Query, form: Form, bracket: Bracket, deadline: Deadline) -> Bracket:
    """With its least effective action cut back, a digit at a time, until the gap is within epsilon."""
    best = bracket.best
    if (
        best is None
        or bracket.is_within(query.epsilon)
        or not (blurs := _costs_of_rounding(query, form, best))
    ):
        return bracket
    name = max(blurs, key=blurs.__getitem__)
    lever = query.levers[name]
    grid = decimal_grid(abs(lever.change(best.plan.actions[name]))) / 10
    rate = lever.price_of(best.plan.actions[name]).rate
    while grid * rate > query.epsilon / 100 and deadline.remaining > 0:
        action = neighbours(lever, best.plan.actions[name], grid)[1]
        found = _replayed(query, best.plan.changed({name: action}), deadline)
        if found is None or found.cost >= best.cost:
            grid /= 10
            continue
        best, bracket = found, replace(bracket, best=found)
        if bracket.is_within(query.epsilon):
            break
    return bracket


def _in_either_width(query: Query, bracket: Bracket, deadline: Deadline) -> Bracket:
    """With the same plan, or if another width would tip it, with one a little further on, still optimal.

    A row built from a result holds float64, and the two widths put a model's cuts a hair apart.
    """

    def holds(found: Replayed) -> bool:
        conditions = query.request.scenarios[0].acceptance
        return all(condition.holds_in_other_widths(found.new) for condition in conditions)

    if bracket.best is None or holds(bracket.best):
        return bracket
    for plan in _further(query, bracket.best.plan):
        moved = replace(bracket, best=_replayed(query, plan, deadline))
        if moved.best and moved.is_within(query.epsilon) and holds(moved.best):
            return moved
    return bracket


def _further(query: Query, plan: Plan) -> Iterator[Plan]:
    """Each action in turn taken a little further, and then all of them."""
    for share in _SHARES:
        moved = {}
        for name in continuous(query, plan):
            lever, action = query.levers[name], plan.actions[name]
            grid = decimal_grid(share * max(abs(action_value(action)), abs(lever.change(action))))
            moved[name] = neighbours(lever, action, grid)[0]
            yield plan.changed({name: moved[name]})
        yield plan.changed(moved)
