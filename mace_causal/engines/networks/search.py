"""Branch and bound over the ranges of the actions. In each node, planes stand in for the network."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mace_causal.engines.linear.branching import SHARE_OF_COST, dodged_choice
from mace_causal.engines.linear.changes import Changes
from mace_causal.engines.linear.program import Either, Limit, Program
from mace_causal.engines.networks.descent import descend
from mace_causal.engines.networks.nodes import Node, node_for
from mace_causal.engines.networks.planes import ChangedNetwork
from mace_causal.engines.networks.regions import FreeVariables
from mace_causal.engines.networks.roots import Roots
from mace_causal.engines.protocol import Undecided
from mace_causal.predictors.forms import Network
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.spec.numbers import to_float

_PATIENCE = {"relu": 1 / 16, "tanh": 10, "sigmoid": 10}
"""Nodes for each squared neuron. Formulas take over then, which suit a few ReLUs best and curves worst."""
_LEAST_PATIENCE = 25
_NODES_PER_ROOT = 5
"""With less patience than this, the search does not start."""
_FIRST_SHARE = 1 / 256
"""Of the dearest plan's cost: where the search starts if it has no guess at the optimum."""
_HEADROOM, _GROWTH = 1.15, 1.5
_CUT = 0.4
"""Where a range is split. Below the middle, since the budget leaves the dearer part less room anyway."""
_NODES_PER_DESCENT = 32
_NODES_PER_REPLAY = 256


class Search:
    def __init__(
        self,
        changes: Changes,
        network: Network,
        works: Callable[[Mapping[int, float]], bool],
        deadline: Deadline,
    ) -> None:
        """`works` tells whether a point can be rounded to a plan."""
        self.best: Mapping[int, float] | None = None
        """The cheapest point that the network seems to accept."""
        self.bound = 0.0
        """Proved: no plan costs less."""
        self._changes, self._roots = changes, Roots(changes)
        self._network = ChangedNetwork(network, changes, len(self._roots.program.sizes))
        self._gap, self._works, self._deadline = 0.3 * to_float(changes.query.epsilon), works, deadline
        self._patience = _LEAST_PATIENCE + _PATIENCE[network.activation] * network.neurons**2
        self._best_cost = self._cheaper = math.inf
        """What the best point costs, and what another must undercut. Both start at the threshold."""
        self._reach = math.inf
        """How far up in cost the present pass looks."""
        self.nodes = 0

    @property
    def is_closed(self) -> bool:
        return self.bound >= self._cheaper

    @property
    def _ceiling(self) -> float:
        """Regions leave out the plans that cost more."""
        return min(self._reach, self._best_cost)

    @property
    def _cutoff(self) -> float:
        """A node whose bound reaches this is closed."""
        return min(self._reach, self._cheaper)

    def run(self, threshold: float) -> None:
        """Look for the cheapest point up to the threshold, until time or patience runs out."""
        self._best_cost = self._cheaper = threshold
        with suppress(Undecided, OutOfTime):
            self._reach = _HEADROOM * self._first_guess()
            while not self.is_closed:
                if not 0 < self._reach * _HEADROOM < min(self._best_cost, self._changes.query.dearest):
                    self._reach = math.inf
                self._close()
                if self.bound < self._cutoff:
                    return
                self._reach *= _GROWTH

    def _first_guess(self) -> float:
        """At the optimum's cost. Rounding can make a first plan far dearer, so this leaves rounding out."""
        network, changes, program = self._network, self._changes, self._roots.all_cut_off()
        unrounded = descend(network, changes, replace(program, whole=[]), network.vector({}), self._cheaper)
        if unrounded is None:
            return _FIRST_SHARE * changes.query.dearest
        if dodged_choice(program, unrounded) is None:
            self._keep(unrounded)
        self._descend(program, unrounded)
        return program.cost_at(unrounded) or _FIRST_SHARE * changes.query.dearest

    def _close(self) -> None:
        """Raise the bound to the cutoff. It rises only between turns, when no node is half split."""
        waiting, closed = list(self._first_nodes()), math.inf
        heapq.heapify(waiting)
        for turn in itertools.count(1):
            least = min(self._ceiling, closed, waiting[0].bound if waiting else math.inf)
            self.bound = max(self.bound, least)
            if not waiting or waiting[0].bound >= self._cutoff:
                return
            node = heapq.heappop(waiting)
            if turn.bit_count() == 1 or turn % _NODES_PER_DESCENT == 0:
                self._descend(node.region.free.program, node.point)
            if node.bound >= self._cutoff or (split := self._split(node)) is None:
                closed = min(closed, node.bound)
                continue
            for side in split:
                part = node.program.within(self._changes.without_rivals(side))
                if part and (child := self._bounded(part, node.region.free, node)):
                    heapq.heappush(waiting, child)

    def _first_nodes(self) -> Iterator[Node]:
        roots = self._roots.below(self._ceiling)
        if len(roots) * _NODES_PER_ROOT > self._patience:
            raise Undecided
        for free in roots:
            if root := self._bounded(free.program, free, None):
                yield root

    def _bounded(self, program: Program, free: FreeVariables, parent: Node | None) -> Node | None:
        """None if it is proved that no plan within the ceiling is accepted here."""
        self._deadline.check()
        self.nodes += 1
        if self.nodes > self._patience:
            raise Undecided
        if self.nodes % _NODES_PER_REPLAY == 0 and self.best is not None and not self._works(self.best):
            raise Undecided  # Something that the program leaves out binds, so formulas will be needed anyway.
        if (region := free.region(program, self._ceiling)) is None:
            return None
        return node_for(
            self._network, program.within(region.whole_limits()) or program, region, parent, self._cutoff
        )

    def _split(self, node: Node) -> Either | None:
        """None if the node's point seems to be a plan that works. It is then the best in the node."""
        misses = self._network.misses(self._network.vector(node.point)) - 2 * node.latest.allowance.max()
        dodged = dodged_choice(node.program, node.point)
        if misses <= self._network.tolerance:
            if dodged is None:
                self._keep(node.point)
            return dodged
        # Making up for the miss would cost about as much for each unit as the way here did.
        is_negligible = misses / self._network.shortfall * node.bound < self._gap
        if dodged and (is_negligible or _at_stake(node, dodged) > misses or not node.latest.blame.any()):
            return dodged
        return _parts(node)

    def _descend(self, program: Program, start: Mapping[int, float]) -> None:
        """For as long as that finds cheaper plans."""
        while found := descend(
            self._network, self._changes, program, self._network.vector(start), self._cheaper
        ):
            self._deadline.check()
            before = self._cheaper
            self._keep(start := found)
            if self._cheaper >= before:
                return

    def _keep(self, point: Mapping[int, float]) -> None:
        cost = self._changes.program.cost_at(point)
        if cost <= self._best_cost:
            self.best, self._best_cost = point, cost
            self._cheaper = cost - min(self._gap, cost * SHARE_OF_COST)


def _at_stake(node: Node, choice: Either) -> float:
    """Roughly how much of an output hangs on a choice. Only that of one column's value can be told."""
    variables = {limit.variable for side in choice for limit in side}
    if len(variables) != 1 or (column := variables.pop()) not in node.program.costs:
        return math.inf
    return float(np.abs(node.latest.planes.slopes[:, column]).max())


def _parts(node: Node) -> Either:
    """The two parts of the range that is most to blame."""
    region, chosen = node.region, node.latest.blame.argmax()
    if not node.latest.blame[chosen] > 0:
        raise Undecided
    variable = int(region.free.places[chosen])
    cut = float(region.corner[chosen] + region.widths[chosen] * _CUT)
    last, first = (cut // 1, cut // 1 + 1) if region.free.is_whole[chosen] else (cut, cut)
    return (Limit(variable, -math.inf, last),), (Limit(variable, first, math.inf),)
