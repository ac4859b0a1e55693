"""Acceptance is a list of conditions. Here is their one interface, and the two kinds that there are."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from mace_causal.predictors.domain import Domain
from mace_causal.predictors.forms import Decision, Form, Point, as_point
from mace_causal.predictors.native_predict import NativeModel, PointTable
from mace_causal.predictors.other_widths import way_out
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.expressions.evaluation import MissingValue, holds, leeway
from mace_causal.spec.expressions.tree import Predicate, names
from mace_causal.spec.goals import Measure, Target
from mace_causal.spec.noise.evaluation import DrawnState, as_floats, evaluate_over_draws, is_drawn
from mace_causal.spec.numbers import Bools, exact
from mace_causal.spec.variable import State, as_returned


class Condition(ABC):
    """Something that a person's values must meet: a value with an error bound, and a native judge."""

    features: tuple[str, ...]
    """The variables that it reads."""
    refuses_missing: frozenset[str]
    """Those for which the judge takes no missing value."""
    forms: tuple[Form, ...]
    """The fitted models that its value is made of."""
    predicates: tuple[Predicate, ...]
    """The text that its value is made of, or that says where a fitted model has one."""
    is_coarse: bool = False
    """Whether it adds up in float32, where rounding blurs its boundary by about as much as epsilon."""
    warnings: tuple[str, ...] = ()
    """Doubts that hold for every row."""
    measure: Measure | None = None
    """What its `predictions` are, if it has any."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def verdict(self, state: State) -> bool | None:
        """Whether it is met, by its value alone. None where rounding could tip that."""

    @abstractmethod
    def margin(self, state: State) -> float:
        """Roughly by how much it is met, or below 0, missed. This ranks states, and decides nothing."""

    @abstractmethod
    def judge(self, states: Sequence[State]) -> list[bool]:
        """Whether each state meets it, in the word of what the user gave us. That word is final."""

    def judge_draws(self, state: DrawnState, count: int) -> Bools:
        """The same for drawn scenarios, in each of which some values are floats of their own."""
        each = (
            {name: exact(value[at]) if is_drawn(value) else value for name, value in state.items()}
            for at in range(count)
        )
        return np.array(self.judge(list(each)), dtype=bool)

    def predictions(self, states: Sequence[State]) -> list[float]:
        """The native judge's own figure for each state."""
        raise NotImplementedError

    def objection(self, state: State) -> str | None:
        """Why it has no value at this state, if so. Then it is not met there."""
        return None

    def holds_in_other_widths(self, state: State) -> bool:
        """For a state that meets it: whether it still would with its columns in another width of float."""
        return True

    def doubts(self, old: State, new: State | None) -> tuple[str, ...]:
        """About its verdicts on a row, and on where that row's plan leads."""
        return ()


def accepted(acceptance: Sequence[Condition], states: Sequence[State]) -> list[bool]:
    """Whether each state meets every condition, by their native judges."""
    return [all(verdicts) for verdicts in zip(*(c.judge(states) for c in acceptance), strict=True)]


def accepted_or_error(acceptance: Sequence[Condition], states: Sequence[State]) -> list[bool | RecourseError]:
    """The same, with what is wrong in place of each state that a judge cannot take."""
    try:
        return [*accepted(acceptance, states)]
    except RecourseError as error:
        if len(states) == 1:
            return [error]
        return [verdict for state in states for verdict in accepted_or_error(acceptance, [state])]


def contradiction() -> RecourseError:
    """For a judge that turns down what the condition's value called certain."""
    return RecourseError(
        "The model's own predict turns down a plan that the model accepted when it was read, so no result "
        "could be trusted. If the model has been refitted or changed since, make a new Problem. "
        "Otherwise, please report it."
    )


class TextRule(Condition):
    """A model given as text, or a condition of policy. Exact evaluation is its judge."""

    def __init__(self, predicate: Predicate) -> None:
        self.predicate = predicate
        self.features, self.refuses_missing = tuple(sorted(names(predicate.tree, "new"))), frozenset()
        self.forms, self.predicates = (), (predicate,)

    def describe(self) -> str:
        return self.predicate.text

    def verdict(self, state: State) -> bool | None:
        if not holds(self.predicate, state):
            return False
        returned = as_returned(state)
        return True if returned == state or holds(self.predicate, returned) else None

    def margin(self, state: State) -> float:
        return leeway(self.predicate.tree, state)

    def judge(self, states: Sequence[State]) -> list[bool]:
        return [holds(self.predicate, state) for state in states]

    def judge_draws(self, state: DrawnState, count: int) -> Bools:
        try:
            return np.broadcast_to(as_floats(evaluate_over_draws(self.predicate.tree, state)) == 1, count)
        except MissingValue as gap:
            raise gap.in_predicate(self.predicate) from None


@dataclass(eq=False)
class Predictor(Condition):
    """A fitted model with its target. Its value comes from the neutral form, and `predict` is its judge."""

    decision: Decision
    features: tuple[str, ...]
    refuses_missing: frozenset[str]
    _native: NativeModel
    _target: Target
    _position: int | None
    _summary: str
    _in_float64: Decision | None = None
    """If some columns are narrower, and that moves a cut: the decision on float64 columns."""
    is_coarse: bool = False
    _in_float32: tuple[Decision, ...] = ()
    """The decision under each way in which the `_untyped` columns may have been float32."""
    _untyped: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    measure: Measure | None = None
    domain: Domain = field(default_factory=Domain)

    def __post_init__(self) -> None:
        self.forms, self.predicates = (self.decision.form,), self.domain.predicates

    def describe(self) -> str:
        return self._summary

    def verdict(self, state: State) -> bool | None:
        return self.verdict_at(as_point(state))

    def verdict_at(self, point: Point) -> bool | None:
        return self.domain.contains(point) and self.decision.verdict(point)

    def objection(self, state: State) -> str | None:
        return self.domain.objection(as_point(state)) if self.domain.excluded else None

    def holds_in_other_widths(self, state: State) -> bool:
        is_tipped = self._in_float64 is not None and self._in_float64.verdict(as_point(state)) is False
        return not is_tipped and not self._depends_on_width(state)

    def doubts(self, old: State, new: State | None) -> tuple[str, ...]:
        for what, state in (("row", old), ("plan", new)):
            if state is not None and self._depends_on_width(state):
                return (f"In float32, the model may judge this {what} otherwise. {way_out(self._untyped)}",)
        return ()

    def _depends_on_width(self, state: State) -> bool:
        """Whether its verdict does, or it lies on a cut that moves its score by more than rounding."""
        if not self._in_float32:
            return False
        point = as_point(state)
        verdict, (margins, errors) = self.decision.verdict(point), self.decision.form.outputs(point)
        for other in self._in_float32:
            moved, slack = other.form.outputs(point)
            if other.verdict(point) != verdict or (np.abs(moved - margins) > errors + slack).any():
                return True
        return False

    def margin(self, state: State) -> float:
        point = as_point(state)
        return float(self.decision.form.outputs(point)[0].min()) if self.domain.contains(point) else -np.inf

    def judge(self, states: Sequence[State]) -> list[bool]:
        points = [as_point(state) for state in states]
        verdicts: list[bool] = self.accepts(points).tolist()
        if len(points) > 1 and not self.decision.form.is_axis_aligned:
            # Matrix products round differently by batch, so a point on the boundary gets a call of its own.
            for index, point in enumerate(points):
                if self.decision.verdict(point) is None:
                    verdicts[index] = bool(self.accepts([point])[0])
        return verdicts

    def judge_draws(self, state: DrawnState, count: int) -> Bools:
        points = PointTable(state, count)
        return self.accepts(points) if self.domain.excluded else self._meets_target(points)

    def predictions(self, states: Sequence[State]) -> list[float]:
        assert self.measure is not None
        figures = self._native.figures(self.measure, self._position, [as_point(state) for state in states])
        return [float(figure) for figure in figures]

    def accepts(self, points: Sequence[Point]) -> Bools:
        """Whether the model's own `predict` or `predict_proba` meets the target at each point."""
        verdicts = np.array([self.domain.contains(point) for point in points], dtype=bool)
        if verdicts.any():
            verdicts[verdicts] = self._meets_target(list(compress(points, verdicts)))
        return verdicts

    def _meets_target(self, points: Sequence[Point]) -> Bools:
        target = self._target
        if self._position is None:
            values = self._native.numbers("predict", points)[:, 0]
            low = -np.inf if target.low is None else target.low
            return (low <= values) & (values <= (np.inf if target.high is None else target.high))
        if target.probability is not None:
            return self._native.numbers("predict_proba", points)[:, self._position] >= target.probability
        return np.asarray(self._native.call("predict", points).ravel() == target.label, dtype=bool)
