"""The search for a robust plan. It starts from the plain optimum, which gives a bound and the price."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.solving.narrow_floats import minimise_in_own_width
from mace_causal.solving.search import Bracket
from mace_causal.spec.actions import Plan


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
    first = minimise_in_own_width(
        engines.with_adversary(plain_engine, plain), plain_engine, deadline.halfway()
    )
    is_known = first.is_within(query.epsilon)
    robust = replace(first, best=None)
    with suppress(OutOfTime):
        robust.best = first.best and query.replayed(first.best.plan, deadline)
    if not robust.is_within(query.epsilon):
        found = minimise_in_own_width(query, engine, deadline, robust)
        robust = found if found.upper_bound <= robust.upper_bound else replace(found, best=robust.best)
    if robust.best and first.best and is_known:
        return robust, float(max(robust.best.cost - first.best.cost, Fraction(0)))
    return robust, None
