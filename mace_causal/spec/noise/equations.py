"""A variable's equation with its noise spelled out, and what is known of that noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

from mace_causal.spec.expressions.tree import COMPARISONS, Expr, difference, nodes, number, weighted_sum
from mace_causal.spec.noise.fits import Fit
from mace_causal.spec.noise.laws import Law

NoiseKind: TypeAlias = Literal["none", "added", "inside", "compared", "classes"]
"""How the noise enters, which decides what a row reveals of it:

- `added` at the end, or anywhere `inside` an equation that can be inverted: its very value, unless the
  result is rounded, or lies where the equation is flat;
- only `compared`: the intervals in which it lies;
- as a Gumbel variable for each of a classifier's `classes`: which of them came out on top.
"""

NOISE = Expr("noise")


@dataclass(frozen=True, eq=False)
class NoisyEquation:
    kind: NoiseKind
    tree: Expr
    """The variable's value, as its plain equation counts it."""
    law: Law | None = None
    fit: Fit | None = None
    """If the function is uncertain too. Then `drawn` nodes stand for it."""
    log_odds: tuple[Expr, ...] = ()
    """For classes: the logarithm of each one's probability, up to a shared constant."""
    classes: tuple[Fraction, ...] = ()
    """What the tree yields for each."""
    is_exact: bool = False
    """Whether it was fitted, and gave the right value in every row."""
    is_rounded: bool = False
    """Whether it has a law, and ends in a whole number or a level, which shows only an interval for it."""
    obstacle: str | None = None
    """Why it cannot be drawn, if so."""

    @classmethod
    def of_classes(
        cls, log_odds: tuple[Expr, ...], classes: tuple[Fraction, ...], fit: Fit | None
    ) -> "NoisyEquation":
        """The class with the highest log-odds plus noise. That gives each its own probability."""
        scores = [weighted_sum([(1, odds), (1, Expr("noise", value=k))]) for k, odds in enumerate(log_odds)]
        tree = number(classes[-1])
        for k in reversed(range(len(classes) - 1)):
            leads = (Expr("at_least_0", (difference(scores[k], rival),)) for rival in scores[k + 1 :])
            tree = Expr("if", (Expr("and", tuple(leads)), number(classes[k]), tree))
        return cls("classes", tree, None, fit, log_odds, classes, is_exact=bool(fit and fit.is_exact))

    @cached_property
    def comparisons(self) -> tuple[Expr, ...]:
        """Those that read the noise."""
        noisy: set[Expr] = set()
        for node in nodes(self.tree):
            if node.op == "noise" or noisy.intersection(node.args):
                noisy.add(node)
        return tuple(node for node in nodes(self.tree) if node in noisy and node.op in COMPARISONS)

    @property
    def leaves_doubt(self) -> bool:
        """Whether every row that holds the variable and its parents still leaves its response open."""
        is_blurred = self.is_rounded and self.law is not None and not self.law.is_discrete
        return self.kind in ("compared", "classes") or self.fit is not None or is_blurred

    @property
    def is_a_guess(self) -> bool:
        """Whether its plain equation takes a classifier's likeliest class for the true one."""
        return self.kind == "classes" and not self.is_exact

    def lacks(self, name: str) -> str | None:
        """What must be given before its noise can be drawn, or weighed."""
        if self.obstacle or self.law or self.kind in ("none", "classes"):
            return self.obstacle
        return (
            f"the SCM has no law for the noise of {name!r}. Give one under noise, fit its equation from "
            "data, or if the equation determines it in full, list it as noiseless."
        )


NoiseModel: TypeAlias = Mapping[str, NoisyEquation]
"""For each variable that has an equation, and each root that has a law."""
