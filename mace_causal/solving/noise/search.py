"""The cheapest plan that works with a stated probability."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.drawn_replay import tally_of
from mace_causal.semantics.query import Query, pose
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.request import WITH_A_GOAL
from mace_causal.solving.bracket import Bracket
from mace_causal.solving.fallback import stretched
from mace_causal.solving.narrow_floats import minimise_in_own_width
from mace_causal.solving.noise.chances import (
    ERROR_RATE,
    Chance,
    draws_for_a_check,
    exact_chance,
    sampled_chance,
)
from mace_causal.solving.noise.noisy_row import CHECK, SEARCH, NoisyRow
from mace_causal.solving.search import minimise
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import exact

_MOST_ATTEMPTS = 20
_LEAST_FOR_DRAWS = 1.0
"""Seconds. A plan that was found at the deadline is lost unless it can still be checked."""


@dataclass(frozen=True)
class NoisySearch:
    query: Query
    engine: str
    bracket: Bracket
    chance: Chance | None = None
    """Of the bracket's plan."""
    warnings: tuple[str, ...] = ()


def search_under_noise(noisy: NoisyRow, epsilon: Fraction, engine: str, deadline: Deadline) -> NoisySearch:
    """May raise `OutOfTime`."""
    noisy.compiled.check_for_plans(noisy.row)
    is_closed = noisy.closed_form is not None if engine == "auto" else engine != engines.SCENARIOS
    found = _by_closed_form(noisy, epsilon, engine, deadline) if is_closed else None
    return found or _over_draws(noisy, epsilon, deadline)


def _by_closed_form(
    noisy: NoisyRow, epsilon: Fraction, wanted: str, deadline: Deadline
) -> NoisySearch | None:
    """None if draws show that the closed form leaves out something that matters, such as a bound."""
    request = noisy.closed_request()
    query = pose(request, noisy.compiled.objective, epsilon, _ample(deadline))
    engine, form = engines.choose(query, wanted), noisy.closed_form
    assert form is not None
    if noisy.method in WITH_A_GOAL and (as_it_is := _enough_as_it_is(noisy, deadline)):
        return NoisySearch(query, engine, _no_plan(noisy), as_it_is)
    query = engines.with_adversary(engine, query)
    bracket = minimise_in_own_width(query, engine, deadline)
    if bracket.best is None:
        return NoisySearch(query, engine, bracket)
    chance = exact_chance(noisy, bracket.best.plan, _ample(deadline))
    if chance is None or chance.violations or chance.probability.at_least < noisy.confidence.level:
        return None
    return NoisySearch(query, engine, bracket, chance)


def _enough_as_it_is(noisy: NoisyRow, deadline: Deadline) -> Chance | None:
    """Rules bind only plans, so no search is asked about a row that needs none."""
    form, level = noisy.closed_form, noisy.confidence.level
    if form and form.score and form.score.outcome and form.score.chance_now < level:
        return None
    chance = exact_chance(noisy, Plan(), _ample(deadline))
    return chance if chance and chance.probability.at_least >= level else None


def _over_draws(noisy: NoisyRow, epsilon: Fraction, deadline: Deadline) -> NoisySearch:
    """Search, check the plan on fresh draws, and ask for more scenarios for as long as it falls short."""
    level, count = noisy.confidence.level, noisy.confidence.samples
    draws, required = noisy.draws(count, SEARCH, 0, _ample(deadline)), math.ceil(exact(level) * count)
    asked, known = (count, required), None
    fell_short: list[NoisySearch] = []
    for attempt in range(1, _MOST_ATTEMPTS + 1):
        query = pose(noisy.request_over(draws, required), noisy.compiled.objective, epsilon, _ample(deadline))
        if attempt == 1 and _may_need_no_plan(noisy, query):
            bracket = _no_plan(noisy)
        else:
            earlier = fell_short[-1].bracket.best if fell_short else None
            start = stretched(query, earlier.plan, deadline) if earlier and earlier.plan.actions else None
            # Half of the time is kept back, in case this plan falls short.
            bracket = minimise(query, engines.SCENARIOS, deadline.halfway(), known, start)
        found = NoisySearch(query, engines.SCENARIOS, bracket)
        if bracket.best is None:
            if (count, required) == asked:
                return found
            break
        found = _checked(noisy, found, attempt, draws_for_a_check(level), deadline)
        assert found.chance is not None
        if (shortfall := level - found.chance.probability.at_least) <= 0:
            return found
        fell_short.append(found)
        known = bracket
        wins = int(tally_of(query.request, bracket.best.plan).works.sum())
        required = max(required, wins + (math.ceil(shortfall * count) if wins >= required else 0))
        if required > count:
            count = required = min(2 * count, max(count, draws_for_a_check(level)))
            draws, known = noisy.draws(count, SEARCH, attempt, _ample(deadline)), None
    return _last_chance(noisy, fell_short[0], fell_short[-1], attempt + 1, deadline)


def _may_need_no_plan(noisy: NoisyRow, query: Query) -> bool:
    """Whether doing nothing comes near enough to the level that the luck of the draw may be all it lacks."""
    if noisy.method not in WITH_A_GOAL:
        return False
    level, works = noisy.confidence.level, tally_of(query.request, Plan()).works
    return bool(works.any() and works.mean() >= level - 3 * math.sqrt(level * (1 - level) / len(works)))


def _no_plan(noisy: NoisyRow) -> Bracket:
    return Bracket(best=Replayed(Plan(), noisy.row, Fraction(0)))


def _checked(
    noisy: NoisyRow, found: NoisySearch, attempt: int, count: int, deadline: Deadline
) -> NoisySearch:
    """The attempts share the error rate: a half of it, a sixth, a twelfth and so on."""
    assert found.bracket.best is not None
    share = ERROR_RATE / (attempt * (attempt + 1))
    chance = sampled_chance(noisy, found.bracket.best.plan, count, (CHECK, attempt), share, _ample(deadline))
    return replace(found, chance=chance)


def _last_chance(
    noisy: NoisyRow, first: NoisySearch, short: NoisySearch, attempt: int, deadline: Deadline
) -> NoisySearch:
    """No plan is better than one that fell short. Many more draws may yet show that one to be good enough."""
    level = noisy.confidence.level
    with suppress(OutOfTime):
        short = _checked(noisy, short, attempt, 10 * draws_for_a_check(level), deadline)
    assert short.chance is not None
    if short.chance.probability.at_least >= level:
        return short
    warning = (
        f"The best plan found works with a probability of about {short.chance.probability.estimate:.3f}. "
        f"That could not be shown to reach {level}. Try a lower confidence, more samples or more time."
    )
    return NoisySearch(first.query, first.engine, replace(first.bracket, best=None), warnings=(warning,))


def _ample(deadline: Deadline) -> Deadline:
    return Deadline.after(max(deadline.remaining, _LEAST_FOR_DRAWS))
