"""A problem once it is compiled: all the work that depends on no row."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

from mace_causal.outcomes.data_support import Support
from mace_causal.outcomes.stability import ear_warnings
from mace_causal.predictors.conditions import Condition, TextRule
from mace_causal.semantics.cost import Objective
from mace_causal.semantics.query import Query, pose
from mace_causal.semantics.request import Request, Scenario
from mace_causal.solving.inferred_bounds import with_room
from mace_causal.solving.preferences import Declared, Preferences, under_rival
from mace_causal.solving.unseen_categories import UnseenCategories
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.noise.equations import NoiseModel
from mace_causal.spec.rows import as_record, plain, read_state, show_state
from mace_causal.spec.variable import State
from mace_causal.spec.world import World


@dataclass(frozen=True)
class CompiledProblem:
    world: World
    model: Condition
    columns: tuple[str, ...]
    """The raw columns that the model takes, those that it ignores included."""
    declared: Declared
    challengers: tuple[Condition, ...] = ()
    """For a robust query: other models that must accept."""
    rivals: tuple[World, ...] = ()
    """For a robust query: the world under other SCMs."""
    support: Support | None = None
    """Where the data lie, if there are data and an outcome."""
    warnings: tuple[str, ...] = ()
    """Doubts about the problem as a whole. Every result carries them."""
    unseen: UnseenCategories | None = None
    """How to take a row with a category that is new, if any feature may have one."""
    plausibility: tuple[Condition, ...] = ()
    """What a plan's intended end must meet, though its other landings need not."""
    noise: NoiseModel = field(default_factory=dict)
    """For a query with a confidence: the equations with their noise."""

    @cached_property
    def acceptance(self) -> tuple[Condition, ...]:
        """A person is accepted when all of these are met: the model, and then each condition of policy."""
        return self.model, *map(TextRule, self.world.policy)

    @property
    def without_robustness(self) -> "CompiledProblem":
        return replace(self, challengers=(), rivals=()) if self.challengers or self.rivals else self

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.world, self.world.cost)

    @cached_property
    def with_room(self) -> "CompiledProblem":
        """The same, with every inferred bound moved far out."""
        return replace(self, world=with_room(self.world), rivals=tuple(map(with_room, self.rivals)))

    def request(self, row: State, method: str, extra_rules: tuple[Predicate, ...] = ()) -> Request:
        return Request.of(self.world, self.acceptance, row, method, extra_rules)

    def query(self, row: State, method: str, epsilon: Fraction) -> Query:
        """The plain query for a row, with no robustness asked."""
        return pose(self.with_plausibility(self.request(row, method)), self.objective, epsilon)

    def with_plausibility(self, request: Request) -> Request:
        """The request, with a further scenario in which the plan must end on an inlier, if it must."""
        if not self.plausibility:
            return request
        return request.under(*request.scenarios, Scenario(request.person, self.plausibility))

    def check_for_plans(self, row: State) -> None:
        """For a row that needs a plan. The isolation forest is not asked about any other."""
        for name in sorted(name for condition in self.plausibility for name in condition.refuses_missing):
            if row[name] is None:
                raise RecourseError(
                    f"{name!r} is missing, and the isolation forest takes no missing value there. Fill it in."
                )

    @cached_property
    def guesses_categories(self) -> bool:
        return any(equation.is_a_guess for equation in self.noise.values())

    @cached_property
    def doubts_about_ear(self) -> tuple[str, ...]:
        return ear_warnings(self.world)

    def for_row(self, row: Any, preferences: Preferences) -> "CompiledProblem":
        """The problem as it stands for one person."""
        return self.widened_for(row).preferring(preferences)

    def preferring(self, preferences: Preferences) -> "CompiledProblem":
        if not preferences:
            return self
        world = self.declared.amended(self.world, preferences)
        return replace(self, world=world, rivals=tuple(under_rival(world, rival) for rival in self.rivals))

    def widened_for(self, row: Any) -> "CompiledProblem":
        """This problem, or a wider one if the row holds a new category that the model takes."""
        unseen = self.unseen
        # A problem that was derived from the first, say for a robust query, is not what would be widened.
        if unseen is None or unseen.world is not self.world or self.model is not unseen.model:
            return self
        if self.challengers or self.rivals or (wider := unseen.widened_for(as_record(row))) is None:
            return self
        warnings = self.warnings + wider.warnings
        return CompiledProblem(
            wider.world,
            wider.model,
            self.columns,
            self.declared,
            warnings=warnings,
            plausibility=wider.plausibility,
            noise=self.noise,
        )

    def read(self, row: Any) -> tuple[Mapping[Any, Any], State]:
        record = as_record(row)
        state = read_state(self.world, record)
        for condition in (*self.acceptance, *self.challengers):
            for name in sorted(condition.refuses_missing):
                if state[name] is None:
                    raise RecourseError(
                        f"{name!r} is missing, and the model takes no missing value there. Fill it in."
                    )
            if objection := condition.objection(state):
                raise RecourseError(objection)
        return record, state

    def show(self, record: Mapping[Any, Any], state: State) -> dict[str, Any]:
        """A state as a row that the model can take: its columns first, in its order."""
        shown = show_state(self.world, state)
        ignored = {name: plain(record[name]) for name in self.columns if name not in shown and name in record}
        both = ignored | {name: value for name, value in shown.items() if name not in self.world.hidden}
        return {name: both[name] for name in self.columns if name in both} | both
