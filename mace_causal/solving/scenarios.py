"""Robust plans, by counter-examples: solve for the cases that have bitten so far, until none is left."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction

from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.query import Query, Slip, pose
from mace_causal.semantics.replay import as_point, replay
from mace_causal.semantics.rounding import round_to_working_plan
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.search import Bracket
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.evaluation import leeway
from mace_causal.spec.expressions.tree import Predicate
from mace_causal.spec.numbers import Bound
from mace_causal.spec.variable import State
from mace_causal.spec.world import World

_MOST_BLURRED = 60


class Unverified(Exception):
    """Rounding blurs whether a plan is robust."""


def radii_of(world: World, radius: Fraction) -> dict[str, Fraction]:
    """How far each variable may land off, in its own units."""
    radii = {}
    for name, variable in world.variables.items() if radius else ():
        if variable.kind == "real" and variable.role != "immutable" and name not in world.latent:
            if variable.bounds is None:
                raise RecourseError(
                    f"radius is a share of each range, and {name!r} has none. Give it bounds."
                )
            radii[name] = radius * (variable.bounds[1] - variable.bounds[0])
    return radii


@dataclass
class Question:
    """A query, and every further case in which its plan must work. A plain question has none."""

    query: Query
    cases: tuple[Query, ...] = ()
    bitten: list[Query] = field(default_factory=list)
    """The counter-examples so far. Leaving the other cases out can only lower a bound, so bounds hold."""

    @classmethod
    def of(
        cls,
        compiled: CompiledProblem,
        row: State,
        method: str,
        epsilon: Fraction,
        radii: Mapping[str, Fraction],
        rules: tuple[Predicate, ...] = (),
    ) -> "Question":
        slips = {
            name: Slip(radius, None) for name, radius in radii.items() if radius and row[name] is not None
        }
        worlds, models = (compiled.world, *compiled.rivals), (compiled.model, *compiled.challengers)
        if not slips and len(worlds) == len(models) == 1:
            return cls(pose(compiled.world, compiled.model, row, method, epsilon, rules=rules))
        # Holding a variable still can matter as soon as any case lets its parents move it.
        driven = {
            n for w in worlds for n in pose(w, models[0], row, method, epsilon, slipping=slips).mechanisms
        }
        cases = []
        for moving in [driven, driven | set(slips)] if slips else [driven]:
            for world in worlds:
                case = pose(world, compiled.model, row, method, epsilon, rules=rules, slipping=moving)
                cases += [
                    replace(case, model=model, slips={} if moving is driven else slips) for model in models
                ]
        return cls(cases[0], tuple(cases[1:]))

    @property
    def relaxed(self) -> Query:
        return replace(self.query, variants=tuple(self.bitten)) if self.bitten else self.query

    def answer(
        self, search: Callable[[Query, Bound], Bracket], deadline: Deadline, known: Bound = Fraction(0)
    ) -> Bracket:
        """What `search` finds, given the bound so far, once its plan is proved to work in every case."""
        while True:
            bracket = search(self.relaxed, known)
            known, best = bracket.lower_bound, bracket.best
            try:
                if best is None:
                    return bracket
                try:
                    case = self.counter_example(best.plan, deadline)
                except Unverified:
                    # Its worst slip lands on the very boundary. A hair further out, there is no doubt.
                    if (best := round_to_working_plan(self.relaxed, best.plan, math.inf)) is None:
                        raise
                    case = self.counter_example(best.plan, deadline)
            except (OutOfTime, Unverified):
                return Bracket(known)
            if case is None:
                return Bracket(known, best)
            self.bitten.append(case)

    def counter_example(self, plan: Plan, deadline: Deadline) -> Query | None:
        """A case, with its slips fixed, in which the plan fails; None if it is proved that there is none."""
        for case in (*self.bitten, *(case for case in self.cases if not case.slips)):
            strict = replace(case, screened=False)
            # As in a plain query, rules bind plans, and not a row that is accepted as it is.
            if not replay(replace(strict, rules=()) if plan == Plan() else strict, plan):
                return strict if any(case is seen for seen in self.bitten) else case
        for case in self.cases:
            if case.slips and (failing := _failing_slip(self.query, case, plan, deadline)):
                return failing
        return None


def _failing_slip(query: Query, case: Query, plan: Plan, deadline: Deadline) -> Query | None:
    import z3

    from mace_causal.encoders.counterexample import Failure
    from mace_causal.engines.smt.z3_solver import GaveUp, Z3Solver

    failure = Failure(query, case, plan, deadline)
    solver, blurred = Z3Solver(failure.formulas, z3.Context(), deadline), 0
    while blurred < _MOST_BLURRED:
        try:
            values = solver.solve()
        except GaveUp:
            break
        if values is None:
            return None
        state = {
            **case.old,
            **{name: moved.number.at(values) for name, moved in failure.encoded.moved.items()},
        }
        aimed = replace(
            case, slips={name: Slip(slip.radius, state[name]) for name, slip in case.slips.items()}
        )
        worst = _worsened(aimed, plan)
        if not (survived := replay(worst, plan)):
            return worst
        if not any([refine(values) for refine in failure.formulas.refiners]):  # noqa: C419 (all must run)
            blurred += 1
            landed = replay(aimed, plan)
            if not landed:
                return aimed
            if not (failure.exclude(survived.new) and failure.exclude(landed.new)):
                break
    raise Unverified


def _worsened(case: Query, plan: Plan) -> Query:
    """Push each slip to its end where that is no kinder to the plan: such a case rules out far more."""
    margin = _margin(case, plan)
    for name, slip in case.slips.items():
        for aim in (-math.inf, math.inf):
            pushed = replace(case, slips={**case.slips, name: Slip(slip.radius, aim)})
            if (after := _margin(pushed, plan)) <= margin:
                case, margin = pushed, after
    return case


def _margin(case: Query, plan: Plan) -> tuple[bool, float]:
    """Whether the plan works, and then by how much, as far as the model says."""
    try:
        new = simulate(case.person, plan, case.slips)
    except Impossible:
        return False, -math.inf
    works = replay(case, plan) is not None
    if isinstance(case.model, Predicate):
        return works, leeway(case.model.tree, new)
    return works, float(case.model.decision.form.outputs(as_point(new))[0].min())
