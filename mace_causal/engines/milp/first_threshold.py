"""Where the search should start. This is a guess, on which no proof rests.

A network's program is smallest at a threshold just above the optimum, and each threshold tried is encoded
anew. So a local search in floats, blind to rules, first estimates what the cheapest plan costs.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from mace_causal.predictors.forms import Network, Point, activate, as_point
from mace_causal.predictors.terms import value_of
from mace_causal.runtime.deadline import NEVER, Deadline
from mace_causal.semantics.action_space import Lever
from mace_causal.semantics.counterfactual import Impossible, simulate
from mace_causal.semantics.query import Query
from mace_causal.spec.actions import Plan
from mace_causal.spec.numbers import Bound, Floats, Ints

_SMALL = Fraction(1, 200)
_HEADROOM = 1.01
_STEPS = 8
_MOST_ALONE = 100
_NUDGE = 1e-6
_MULTIPLES = np.array([0.5, 0.9, 1.001, 1.03, 1.15, 1.5, 3.0])
"""Of what a linear piece needs."""
_SHARES = np.array([0.05, 0.12, 0.25, 0.4, 0.6, 0.9])
"""Of the best cost so far, spent on one move alone."""


def first_threshold(query: Query, deadline: Deadline = NEVER) -> Bound:
    forms = query.forms
    if all(form.is_affine for form in forms):
        return _SMALL if query.is_curved or any(form.is_curved for form in forms) else math.inf
    has_shifts = any(lever.prices.up.distribution for lever in query.levers.values())
    if isinstance(forms[0], Network) and not has_shifts:
        with np.errstate(all="ignore"):
            cost = _Directions.of(query, forms[0], deadline).cheapest(deadline)
        if cost < math.inf:
            return Fraction(cost * _HEADROOM) + query.epsilon
    return _SMALL


@dataclass(frozen=True)
class _Directions:
    """Each lever pulled as far as it goes, either way. A plan takes a share of each move."""

    query: Query
    network: Network
    inputs: Floats
    effects: Floats
    """Moves by the network's inputs."""
    sizes: Floats
    fees: Floats
    per_size: Floats
    steps: Floats
    """Into how many parts each move can be cut."""

    @classmethod
    def of(cls, query: Query, network: Network, deadline: Deadline) -> "_Directions":
        old, reached, facts = as_point(query.old), [], []
        for lever in query.levers.values():
            deadline.check()
            for change, point in _ends(query, lever, old):
                distance = 1.0 if lever.variable.kind == "categorical" else abs(change)
                steps = 1 if lever.options else abs(change) / lever.unit if lever.unit else 1e9
                reached.append([value_of(term, point) for term in network.terms])
                price = lever.prices.down if change < 0 else lever.prices.up
                facts.append((float(price.rate) * distance, float(price.fee), float(price.per_size), steps))
        inputs = np.array([value_of(term, old) for term in network.terms])
        effects = np.array(reached).reshape(len(reached), len(inputs)) - inputs
        return cls(query, network, inputs, effects, *np.array(facts, dtype=float).reshape(-1, 4).T)

    def cheapest(self, deadline: Deadline) -> float:
        """Solve on one linear piece after another, from no action and from each move alone."""
        count, best = len(self.sizes), math.inf
        plans = np.zeros((1, count))
        for step in range(_STEPS if count else 0):
            deadline.check()
            tried = self._toward_acceptance(plans)
            if step == 1:
                spends = min(best, 1.0) * _SHARES[:, None, None] / (self.sizes + 1e-12)
                alone = np.minimum(np.eye(count)[self._steepest()] * spends, 1.0)
                tried = np.vstack([tried, alone.reshape(-1, count)])
            tried = np.ceil(tried * self.steps - 1e-9) / self.steps
            (margins, slopes), costs = self._margins(tried), self._costs(tried)
            working = np.where(margins >= 0, costs, np.inf)
            if step > 2 and working.min() > best / _HEADROOM:
                return min(best, float(working.min()))
            best = min(best, float(working.min()))
            # Go on from the cheapest plans, and from those that would be, if more came at their best rate.
            rates = (slopes / (self.sizes + self.fees + 1e-12) * (tried < 1)).max(axis=1)
            promise = costs + np.maximum(-margins, 0.0) / np.maximum(rates, 1e-12)
            plans = tried[[*np.argsort(working)[:2], *np.argsort(promise)[:6]]]
        return best

    def _steepest(self) -> Ints:
        """The moves that are worth trying alone."""
        rates = self._margins(np.zeros((1, len(self.sizes))))[1][0] / (self.sizes + self.fees + 1e-12)
        return np.sort(np.argsort(-rates)[:_MOST_ALONE])

    def _toward_acceptance(self, plans: Floats) -> Floats:
        """For each plan: what its linear piece needs, best value first, and some plans on the way there."""
        margins, slopes = self._margins(plans)
        needs = np.abs((slopes * plans).sum(axis=1) - margins)
        order = np.argsort(-slopes / (self.sizes + self.fees + 1e-12), axis=1)
        gains = np.maximum(np.take_along_axis(slopes, order, axis=1), 0.0)[:, None, :]
        wanted = needs[:, None, None] * _MULTIPLES[:, None]
        shares = np.clip(
            (wanted - np.cumsum(gains, axis=2) + gains) / np.where(gains > 0, gains, np.inf), 0, 1
        )
        aims = np.take_along_axis(shares, np.argsort(order, axis=1)[:, None, :], axis=2)
        starts = plans[:, None, :]
        scaled = np.minimum(starts * _MULTIPLES[:, None], 1.0)
        return np.hstack([aims, (aims + starts) / 2, (aims + 3 * starts) / 4, scaled]).reshape(
            -1, len(self.sizes)
        )

    def _margins(self, plans: Floats) -> tuple[Floats, Floats]:
        """The worst margin of each plan, and its slope along each move."""
        network, values, rises = self.network, self.inputs + plans @ self.effects, []
        for depth, layer in enumerate(network.layers):
            if depth:
                before, values = values, activate(network.activation, values)
                rises.append((activate(network.activation, before + _NUDGE) - values) / _NUDGE)
            values = values @ layer.weights + layer.bias
        slopes = network.layers[-1].weights.T[values.argmin(axis=1)]
        for layer, rise in zip(network.layers[-2::-1], rises[::-1], strict=True):
            slopes = (slopes * rise) @ layer.weights.T
        return values.min(axis=1), slopes @ self.effects.T

    def _costs(self, plans: Floats) -> Floats:
        sizes, objective = plans * self.sizes, self.query.objective
        across = float(objective.largest) * sizes.max(axis=1)
        across += float(objective.euclidean) * np.linalg.norm(sizes, axis=1)
        return np.asarray(sizes @ self.per_size + across + (plans > 0) @ self.fees)


def _ends(query: Query, lever: Lever, old: Point) -> Iterator[tuple[float, Point]]:
    """The furthest changes of one lever, and where each leads."""
    name = lever.variable.name
    assignments = query.statement(query.scenarios[0]).assignments
    low, high = assignments[name].low, assignments[name].high
    is_causal = any(assignment.follows_parents for assignment in assignments.values())
    if lever.options is None:
        changes = [max(lever.low, low - lever.old), min(lever.high, high - lever.old)]
    else:
        changes = [position - lever.old for position in lever.options]
    for change in changes:
        if not change or isinstance(change, float):
            continue
        if not is_causal:
            yield float(change), {**old, name: old[name] + float(change)}
            continue
        try:
            yield float(change), as_point(simulate(query.request.person, Plan({name: lever.action(change)})))
        except Impossible:
            continue
