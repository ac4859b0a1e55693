"""A linear model over linear equations, as a program so small that plain Python solves it quickest.

The MILP engine tries this first, and encodes formulas only for what it leaves open. See docs/milp.md.
"""

from fractions import Fraction

from mace_causal.engines.linear.branching import cheapest_point
from mace_causal.engines.linear.changes import Changes, suits
from mace_causal.engines.protocol import Answer
from mace_causal.runtime.deadline import Deadline
from mace_causal.semantics.query import Query
from mace_causal.spec.numbers import Bound, to_float


def solve(query: Query, threshold: Bound, deadline: Deadline) -> Answer:
    """A candidate below the threshold with a bound, a bound that reaches the threshold, or nothing."""
    if not suits(query):
        return Answer()
    changes = Changes(query)
    point, proved = cheapest_point(
        changes.program, to_float(threshold), 0.3 * to_float(query.epsilon), deadline
    )
    bound = Fraction(min(proved, changes.ceiling))
    if point is not None:
        return Answer(lower_bound=bound, proof="duals", candidate=changes.plan(point))
    return Answer(lower_bound=bound, proof="duals") if bound >= threshold else Answer()
