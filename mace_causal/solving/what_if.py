"""Whether one row has a plan at any cost, under other restrictions than its problem's."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction

from mace_causal import engines
from mace_causal.engines.protocol import Answer
from mace_causal.runtime.deadline import LOCK, Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.statement import one_of
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.options import Options
from mace_causal.solving.restrictions import Restriction, keeping
from mace_causal.solving.scenarios import pose_row, slips_of
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import exact
from mace_causal.spec.variable import State
from mace_causal.spec.world import World

_ROOM_FOR_NETWORKS = Fraction(1000)
"""A network's rounding error grows with its inputs, so their lifted bounds move out only this many ranges."""


class SharedTime:
    """One time limit for many questions. Other threads solve between them, and that time is not counted."""

    def __init__(self, seconds: float) -> None:
        self.remaining = seconds

    @contextmanager
    def turn(self) -> Iterator[Deadline]:
        with LOCK:
            deadline = Deadline.after(self.remaining)
            try:
                yield deadline
            finally:
                self.remaining = deadline.remaining


@dataclass(frozen=True)
class WhatIf:
    compiled: CompiledProblem
    row: State
    options: Options
    time: SharedTime
    stops: World
    """Its limits stop each overshoot. If they were lifted with the rest, lifting one could break a plan."""

    @classmethod
    def of(cls, compiled: CompiledProblem, row: State, options: Options) -> "WhatIf":
        return cls(compiled, row, options, SharedTime(options.seconds), compiled.world)

    @property
    def plain(self) -> "WhatIf":
        """With no robustness asked, and within the same time."""
        return replace(
            self, compiled=self.compiled.without_robustness, options=replace(self.options, robust=None)
        )

    def keeping(self, kept: Collection[Restriction]) -> Callable[[World], World]:
        """The change that lifts every other restriction."""
        conditions = (*self.compiled.acceptance, *self.compiled.challengers)
        has_neurons = any(form.neurons for condition in conditions for form in condition.forms)
        return lambda world: keeping(world, kept, _ROOM_FOR_NETWORKS if has_neurons else math.inf, self.row)

    def any_plan(
        self,
        change: Callable[[World], World],
        *,
        rescaled: bool = False,
        effort: float = math.inf,
        freed: Collection[str] | None = None,
    ) -> Answer:
        """A plan, a proof that there is none, or neither. Raises `TooHard` if more effort may tell.

        With `rescaled`, a radius is a share of the changed ranges. `freed` are variables with new roles,
        if it is known that there is no plan without those.
        """
        if self.time.remaining <= 0:
            return Answer()
        compiled, options = self.compiled, self.options
        world, *rivals = map(change, (compiled.world, *compiled.rivals))
        slips = slips_of(world if rescaled else compiled.world, options.robust)
        slips = {name: replace(slip, stopped_by=self.stops.variables[name]) for name, slip in slips.items()}
        plausibility = compiled.plausibility if world.plausibility_inputs else ()
        changed = replace(compiled, world=world, rivals=tuple(rivals), plausibility=plausibility)
        with self.time.turn() as deadline:
            try:
                epsilon, confidence = exact(options.epsilon), options.confidence
                query = pose_row(changed, self.row, options.method, epsilon, slips, confidence=confidence)
                if freed is not None and not rivals:
                    if not (choices := _actions_on(query, freed)):
                        return Answer(lower_bound=math.inf)
                    query = replace(query, constraints=(*query.constraints, one_of(choices)))
                return engines.any_plan(query, options.engine, deadline, effort)
            except (OutOfTime, RecourseError):
                # Freeing a variable can call for an equation or a value that this row does not have.
                return Answer()


def _actions_on(query: Query, names: Collection[str]) -> list[str]:
    touching = dict.fromkeys(choice for name in names for choice in query.intervening_on(name))
    return [choice for choice in touching if choice in query.levers or choice in query.joint_actions]
