"""The model's figure before and after each plan. That takes a call, so it waits until it is read."""

from collections.abc import Sequence
from functools import cached_property, partial

from mace_causal.predictors.conditions import Condition
from mace_causal.results.findings import PendingPrediction, Prediction
from mace_causal.runtime.deadline import LOCK
from mace_causal.spec.variable import State


class Predictions:
    """For the rows that were solved together. The first to be read brings all the rest, in one call."""

    def __init__(self, model: Condition) -> None:
        self._model, self._states = model, list[State]()

    def add(self, before: State, after: State | None) -> PendingPrediction | None:
        if self._model.measure is None:
            return None
        first = len(self._states)
        self._states += [before] if after is None or after is before else [before, after]
        last = None if after is None else len(self._states) - 1
        return PendingPrediction(partial(self._prediction, first, last))

    def _prediction(self, before: int, after: int | None) -> Prediction:
        assert self._model.measure is not None
        return Prediction(
            self._figures[before], None if after is None else self._figures[after], self._model.measure
        )

    @cached_property
    def _figures(self) -> Sequence[float]:
        with LOCK:
            return self._model.predictions(self._states)
