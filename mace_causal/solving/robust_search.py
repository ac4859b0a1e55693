"""The search for a robust plan. It starts from the plain optimum, which gives a bound and the price."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.solving.bracket import Bracket, refuse_undercut
from mace_causal.solving.fallback import stretched
from mace_causal.solving.narrow_floats import minimise_in_own_width
from mace_causal.spec.actions import Plan

_SHARE_HELD_BACK = 0.15
_MOST_HELD_BACK = 3.0
"""Seconds."""


def works_as_it_is(query: Query, engine: str, deadline: Deadline) -> bool:
    """For a row that the model accepts: whether it is accepted in every scenario with no plan at all."""
    adversary = engines.with_adversary(engine, query).adversary
    return adversary is None or adversary.counterexample(Plan(), deadline) is None


def search_robustly(
    query: Query, plain: Query | None, engine: str, wanted: str, deadline: Deadline
) -> tuple[Bracket, float | None]:
    """The bracket, and the price of robustness if it is known. `plain` is None for a row that is accepted."""
    if plain is None:
        robust = minimise_in_own_width(query, engine, deadline)
        return robust, float(robust.best.cost) if robust.best else None
    # Holding a variable still may be an action only in the robust query. It never makes a plan cheaper.
    plain_engine = engine if wanted != "auto" else engines.choose(plain, wanted)
    plain, seconds = engines.with_adversary(plain_engine, plain), deadline.remaining
    first = minimise_in_own_width(plain, plain_engine, deadline.halfway())
    # One that gave up early met a tie, which more time would not break.
    was_cut_short = deadline.remaining < seconds * 2 / 3
    robust = _from_plain(query, engine, first, deadline)
    if robust.best is None:
        return robust, None
    if was_cut_short and not first.is_within(query.epsilon):
        # The robust plan is a plain one too.
        first = _continued(plain, plain_engine, _with_plan(plain, first, robust.best), deadline)
    if first.best is None or not first.is_within(query.epsilon):
        return robust, None
    return robust, float(max(robust.best.cost - first.best.cost, Fraction(0)))


def _from_plain(query: Query, engine: str, plain: Bracket, deadline: Deadline) -> Bracket:
    """Search from the plain bound. Some time is held back, to stretch the plain plan if that finds none."""
    robust = replace(plain, best=None)
    if plain.best is None:
        return _continued(query, engine, robust, deadline)
    sooner = deadline.earlier(min(max(deadline.remaining, 0.0) * _SHARE_HELD_BACK, _MOST_HELD_BACK))
    with suppress(OutOfTime):
        robust.best = query.replayed(plain.best.plan, sooner.halfway())
    robust = _continued(query, engine, robust, sooner)
    if robust.is_within(query.epsilon):
        return robust
    return _with_plan(query, robust, stretched(query, plain.best.plan, deadline))


def _continued(query: Query, engine: str, known: Bracket, deadline: Deadline) -> Bracket:
    if known.is_within(query.epsilon):
        return known
    return _with_plan(query, minimise_in_own_width(query, engine, deadline, known), known.best)


def _with_plan(query: Query, bracket: Bracket, found: Replayed | None) -> Bracket:
    """The bracket with this plan, if that is cheaper than its own."""
    if found is None or found.cost >= bracket.upper_bound:
        return bracket
    refuse_undercut(query, replace(bracket, best=found))
    return replace(bracket, best=found, lower_bound=min(bracket.lower_bound, found.cost))
