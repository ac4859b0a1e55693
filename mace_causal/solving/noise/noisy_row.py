"""One row under a confidence: what is uncertain about it, and the requests that can be made of that."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mace_causal.predictors.conditions import Condition
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.noise.closed_form import ClosedForm, closed_form
from mace_causal.semantics.noise.draws import Draws, draw
from mace_causal.semantics.noise.uncertainty import Uncertainty, asked_about, uncertainty_of
from mace_causal.semantics.query import open_to_action
from mace_causal.semantics.request import WITH_A_GOAL, Request
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import Predicate, names
from mace_causal.spec.variable import State

SEARCH, CHECK, SCORE = range(3)
"""What draws are for. Each purpose has random numbers of its own."""


@dataclass(frozen=True)
class NoisyRow:
    compiled: CompiledProblem
    row: State
    method: str
    confidence: Confidence
    extra_rules: tuple[Predicate, ...] = ()
    also_acted_on: frozenset[str] = frozenset()
    """For a plan that is only to be judged, and may act where no plan is allowed to."""

    @property
    def acceptance(self) -> tuple[Condition, ...]:
        """What must accept. `icr` asks only for the goal."""
        return () if self.method == "icr" else self.compiled.acceptance

    @cached_property
    def _acted_on(self) -> set[str]:
        return open_to_action(self.compiled.world, self.row, self.method) | self.also_acted_on

    @cached_property
    def uncertainty(self) -> Uncertainty:
        world, with_goal = self.compiled.world, self.method in WITH_A_GOAL
        if self.method == "icr":
            world = replace(world, inputs=frozenset(), policy=())
        over = self.confidence.over
        found = uncertainty_of(world, self.compiled.noise, self.row, over, self._acted_on, with_goal)
        for name in sorted(names(world.goal.tree, "new")) if with_goal and world.goal else ():
            if name in found.obstacles:
                raise RecourseError(f"Method {self.method!r} needs {name!r}, but {found.obstacles[name]}")
        for name in sorted(asked_about(world, with_goal=False) & found.person.unknown):
            raise RecourseError(f"A rule needs {name!r}, but {found.obstacles[name]}")
        return found

    @cached_property
    def closed_form(self) -> ClosedForm | None:
        with_goal = self.method in WITH_A_GOAL
        return closed_form(
            self.uncertainty, self.acceptance, with_goal, self._acted_on, self.confidence.level
        )

    def closed_request(self) -> Request:
        """An ordinary request, which any engine takes."""
        if (form := self.closed_form) is None:
            raise RecourseError(
                "This query has no closed form, so it rests on drawn scenarios, and only the engine "
                "'scenarios' can express it."
            )
        person, unseen = self.uncertainty.person, self.uncertainty.latent
        known = {n: value for n, value in person.old.items() if n not in person.unknown and n not in unseen}
        request = Request.of(
            form.world, form.acceptance, known, self.method, (*form.rules, *self.extra_rules)
        )
        return self.compiled.with_plausibility(request)

    def request_over(self, draws: Draws, required: int = 0) -> Request:
        request = Request.for_person(self.uncertainty.person, self.acceptance, self.method, self.extra_rules)
        return replace(self.compiled.with_plausibility(request), draws=draws, required=required)

    def draws(self, count: int, purpose: int, attempt: int, deadline: Deadline) -> Draws:
        """The row is part of the seed, so that the luck of the draw is not shared by everyone in a batch."""
        world = self.compiled.world
        observed = sorted((name, str(value)) for name, value in self.row.items() if name not in world.latent)
        seed = [self.confidence.seed, purpose, attempt, zlib.crc32(ascii(observed).encode())]
        return draw(self.uncertainty, count, np.random.default_rng(seed), deadline)
