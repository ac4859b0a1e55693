"""The short way to a finished plan: an engine proposes, floats shrink and tidy, and one replay decides.

If any step fails, the bracket keeps what was proved, and the search over thresholds goes on from there.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from mace_causal import engines
from mace_causal.engines.protocol import Engine, Proposer
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.screen import Numbers, Screen, numbers_of, sees_acceptance
from mace_causal.solving.bracket import Bracket, take
from mace_causal.solving.polish import needs_shrinking, room_to_polish, shrinking, without_idle_actions
from mace_causal.solving.tidying import tidied_in_floats
from mace_causal.spec.actions import Plan
from mace_causal.spec.expressions.long_numbers import TooClose
from mace_causal.spec.numbers import to_float, to_fraction


def closes_at_once(query: Query, engine: str, solver: Engine, bracket: Bracket, deadline: Deadline) -> bool:
    """Whether the bracket now holds a polished plan that is proved optimal."""
    if not (isinstance(solver, Proposer) and sees_acceptance(query)):
        return False
    answer = solver.propose()
    take(query, answer, bracket, deadline)
    if (candidate := answer.candidate) is None:
        return False
    floor = to_fraction(bracket.lower_bound)
    finer, budget = room_to_polish(query, candidate, floor, floor)
    with suppress(OutOfTime, TooClose):
        if needs_shrinking(query, candidate):
            # Sizes have a scale of their own, so a small cost is no reason for a finer epsilon.
            plans = _shrunk_and_tidied(query, engine, candidate, to_float(budget), deadline)
        else:
            plans = _tidied(finer, candidate, to_float(floor), to_float(budget), deadline)
        for plan in plans:
            if (found := query.replayed(plan, deadline, safely=True)) and found.cost <= budget:
                bracket.best = without_idle_actions(query, found, deadline, floor)
                return True
    return False


def _tidied(
    query: Query,
    plan: Plan,
    floor: float,
    budget: float,
    deadline: Deadline,
    is_allowed: Callable[[Numbers], bool] = lambda numbers: True,
) -> Iterator[Plan]:
    """First the quick way, where that mostly works, and then the careful one."""
    quick = None
    if query.forms[0].tree_nodes and query.forms[0].is_axis_aligned and not query.request.rules:
        yield (quick := tidied_in_floats(query, plan, floor, budget, deadline, is_allowed, on_trust=True))
    if (careful := tidied_in_floats(query, plan, floor, budget, deadline, is_allowed)) != quick:
        yield careful


def _shrunk_and_tidied(
    query: Query, engine: str, plan: Plan, budget: float, deadline: Deadline
) -> Iterator[Plan]:
    """One pass over the plan's own actions finds their least total size."""
    # A candidate lies on the very edge of what works, and floats need some room to find that edge again.
    smaller = shrinking(query, plan, leeway=query.epsilon / 1000)
    if plan.actions.keys() - smaller.levers.keys():
        return  # One of its actions is too small to be allowed, so the candidate does not work.
    solver = engines.start(engine, smaller, deadline)
    if not isinstance(solver, Proposer):
        return
    screen = Screen(smaller, plan)
    answer = solver.propose(expected=screen.cost(numbers_of(plan))[1])
    if (shrunk := answer.candidate) is None:
        return
    # An action may grow a little after all, for the sake of a short decimal.
    levers = {name: query.levers[name]._replace(prices=each.prices) for name, each in smaller.levers.items()}
    size, costs = to_fraction(screen.cost(numbers_of(shrunk))[1]), Screen(query, plan)
    sizes, most = room_to_polish(replace(smaller, levers=levers), shrunk, size, size)

    def is_within_budget(numbers: Numbers) -> bool:
        return costs.may_cost(numbers, 0.0, budget)

    yield from _tidied(
        sizes, shrunk, to_float(answer.lower_bound), to_float(most), deadline, is_within_budget
    )
