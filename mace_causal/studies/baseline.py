"""The nearest accepted row of the data: the "minimum observable" that a counterfactual has to beat."""

import time
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mace_causal.predictors.conditions import accepted, accepted_or_error
from mace_causal.results.result import Result
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import replay
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.spec.actions import Plan
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.rows import show_action
from mace_causal.spec.variable import State

NEAREST = "nearest"


class Observed:
    """The rows of a table that the model can judge, divided by its verdict."""

    def __init__(self, compiled: CompiledProblem, table: pd.DataFrame) -> None:
        states: dict[int, State] = {}
        for position, record in enumerate(table.to_dict("records")):
            with suppress(RecourseError):
                states[position] = compiled.read(record)[1]
        verdicts = accepted_or_error(compiled.acceptance, list(states.values()))
        self.rejected = [at for at, verdict in zip(states, verdicts, strict=True) if verdict is False]
        self._states = [
            state for state, verdict in zip(states.values(), verdicts, strict=True) if verdict is True
        ]
        # Whatever neither the model nor a rule reads need not be copied from the other row.
        self._columns = {
            name: np.array([np.nan if (v := s[name]) is None else float(v) for s in self._states])
            for name in compiled.world.variables
            if name in compiled.world.needed
        }

    def nearest(self, compiled: CompiledProblem, row: Any) -> Result:
        """The cheapest allowed move to an accepted row. Like `mace`, it ignores causes."""
        started, world = time.perf_counter(), compiled.world
        record, old = compiled.read(row)
        query = compiled.query(old, "mace", Fraction(1, 10_000))
        result = Result(status="unknown", method=NEAREST, factual=compiled.show(record, old))
        for position in self._cheapest_first(query):
            there = self._states[position]
            actions = {
                name: lever.action(value - lever.old)
                for name, lever in query.levers.items()
                if name in self._columns and (value := there[name]) is not None and value != lever.old
            }
            found = replay(query.request, Plan(actions))
            if found and accepted(compiled.acceptance, [found.new])[0]:
                shown = {name: show_action(world.variables[name], a) for name, a in actions.items()}
                new = compiled.show(record, found.new)
                result = replace(
                    result, status="feasible", actions=shown, counterfactual=new, cost=float(found.cost)
                )
                break
        return replace(result, seconds=time.perf_counter() - started)

    def _alike(self, query: Query) -> NDArray[np.bool_]:
        """The rows that share what the person cannot act on, as far as any row can be expected to.

        Real numbers are never matched, and whole ones only if some row has them all. The person keeps their
        own, and the model judges the row that results.
        """
        same_labels, same_counts = np.ones((2, len(self._states)), dtype=bool)
        for name, values in self._columns.items():
            old, kind = query.old[name], query.request.person.world.variables[name].kind
            if name not in query.levers and kind != "real":
                same = same_counts if kind == "integer" else same_labels
                same &= np.isnan(values) if old is None else values == float(old)
        both: NDArray[np.bool_] = same_labels & same_counts
        return both if both.any() else np.array(same_labels)

    def _cheapest_first(self, query: Query) -> NDArray[np.intp]:
        """The rows within the levers' range, by their cost in floats. The replay judges the rest exactly."""
        within = self._alike(query)
        costs, squares, largest = np.zeros((3, len(self._states)))
        for name, values in self._columns.items():
            if (lever := query.levers.get(name)) is None:
                continue
            (down, price), change = lever.prices, values - float(lever.old)
            within &= (float(lever.old + lever.low) <= values) & (values <= float(lever.old + lever.high))
            moved = change != 0
            rate = np.where(change < 0, float(down.rate), float(price.rate))
            size = rate * (moved if lever.variable.kind == "categorical" else abs(change))
            costs += float(price.fee) * moved + float(price.per_size) * size
            if spread := price.distribution:
                shares = np.array([0, *spread.counts]) / spread.counts[-1]
                share = shares[np.searchsorted(np.array(spread.values, dtype=float), values, side="right")]
                per_share = np.where(change < 0, float(down.per_share), float(price.per_share))
                costs += per_share * abs(share - float(spread.share(lever.old)))
            squares += size**2
            largest = np.maximum(largest, size)
        costs += (
            float(query.objective.euclidean) * np.sqrt(squares) + float(query.objective.largest) * largest
        )
        candidates = np.flatnonzero(within)
        return candidates[np.argsort(costs[candidates], kind="stable")]
