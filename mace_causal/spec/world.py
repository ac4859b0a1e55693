"""Everything about a problem except the model and the person, with all names and numbers settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import networkx as nx

from mace_causal.spec.actions import Action
from mace_causal.spec.cost import Cost, Distribution
from mace_causal.spec.expressions.tree import COMPARISONS, Expr, Predicate, names, nodes, operations
from mace_causal.spec.variable import Role, Variable


@dataclass(frozen=True)
class Equation:
    tree: Expr
    parents: frozenset[str]
    """The arrows that it accounts for."""
    text: str

    @cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(names(self.tree, "new"))

    @cached_property
    def has_noise(self) -> bool:
        """Whether it says where its noise enters. Otherwise the noise is added at the end."""
        return "noise" in operations(self.tree)

    @cached_property
    def compares_noise(self) -> bool:
        """Whether its noise does no more than decide comparisons. Then a row shows only a range for it."""
        carries: set[Expr] = set()
        for node in nodes(self.tree) if self.has_noise else ():
            if node.op == "noise" or (node.op not in COMPARISONS and carries.intersection(node.args)):
                carries.add(node)
        return self.has_noise and self.tree not in carries


@dataclass(frozen=True)
class Joint:
    """A joint action, with exact numbers and positions in its effects."""

    effects: Mapping[str, Action]
    cost: Fraction


@dataclass(frozen=True)
class World:
    variables: Mapping[str, Variable]
    inputs: frozenset[str]
    """The variables that the model reads."""
    cost: Cost
    edges: tuple[tuple[str, str], ...] = ()
    """Every arrow, with or without an equation."""
    equations: Mapping[str, Equation] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()
    noiseless: frozenset[str] = frozenset()
    rules: tuple[Predicate, ...] = ()
    policy: tuple[Predicate, ...] = ()
    """Conditions of acceptance, beside the model."""
    when: Mapping[str, Predicate] = field(default_factory=dict)
    """By feature or joint action."""
    joint_actions: Mapping[str, Joint] = field(default_factory=dict)
    max_actions: int | None = None
    distributions: Mapping[str, Distribution] = field(default_factory=dict)
    declared_roles: Mapping[str, Role] = field(default_factory=dict)
    """The roles as the user gave them, before immutability spread to ancestors."""
    inferred_bounds: frozenset[str] = frozenset()
    """The variables that nobody acts on, and whose bounds are only the ends of the data."""
    outcome: str | None = None
    goal: Predicate | None = None
    plausibility_inputs: frozenset[str] = frozenset()
    """The variables that the isolation forest reads. There are none if plans need not be plausible."""

    @cached_property
    def graph(self) -> Any:
        graph = nx.DiGraph()
        graph.add_nodes_from(self.variables)
        graph.add_edges_from(self.edges)
        return graph

    @cached_property
    def parents(self) -> dict[str, tuple[str, ...]]:
        """Each variable's parents, with parents listed before their children."""
        return {name: tuple(self.graph.predecessors(name)) for name in nx.topological_sort(self.graph)}

    @cached_property
    def latent(self) -> frozenset[str]:
        """The variables that a row need not hold."""
        return self.hidden | ({self.outcome} if self.outcome else set())

    @cached_property
    def causes(self) -> frozenset[str]:
        """The outcome's ancestors."""
        return frozenset(nx.ancestors(self.graph, self.outcome) if self.outcome else ())

    @cached_property
    def upstream_of_inferred_bounds(self) -> frozenset[str]:
        """Those variables, and their ancestors."""
        return self.inferred_bounds.union(*(nx.ancestors(self.graph, name) for name in self.inferred_bounds))

    @cached_property
    def needed(self) -> frozenset[str]:
        """The variables whose new values decide whether a plan works."""
        conditions = (*self.policy, *self.rules, *self.when.values())
        in_rules = (names(condition.tree, "new", "acts") for condition in conditions)
        return self.inputs.union(self.plausibility_inputs, *in_rules)

    @cached_property
    def without_causes(self) -> "World":
        """The independent world that a nearest counterfactual assumes (Eq. 2)."""
        return replace(self, edges=(), equations={})
