"""Whether a condition can be met, and whether it can fail, from the generous side of its rounding."""

from functools import singledispatch

import numpy as np

from mace_causal.engines.scenarios.enclosures import ROUNDING, Enclosure, Truth, magnitude, stacked, unit
from mace_causal.engines.scenarios.expressions import Evaluator
from mace_causal.engines.scenarios.functions import Axis, Reached, chain_of
from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.predictors.ensembles import Linked, Sum
from mace_causal.predictors.forms import Decision, Form, Network, Trees
from mace_causal.predictors.to_expression import term_in_state
from mace_causal.spec.expressions.curves import Curve
from mace_causal.spec.numbers import Bools, Floats, Ints


def meets(evaluator: Evaluator, condition: Condition) -> Truth:
    truths = [evaluator.enclose(predicate.tree) for predicate in condition.predicates]
    if isinstance(condition, Predictor):
        truths += _decided(evaluator, condition.decision)
    return evaluator.arithmetic.all_of(truths)


def _decided(evaluator: Evaluator, decision: Decision) -> list[Truth]:
    arithmetic, margins = evaluator.arithmetic, outputs(decision.form, evaluator)
    tests = ("above_0" if strict else "at_least_0" for strict in decision.strict)
    truths = [arithmetic.compare(margin, test) for margin, test in zip(margins, tests, strict=True)]
    if decision.odds is not None:
        odds = [arithmetic.curve(arithmetic.negative(margin), np.exp) for margin in margins]
        terms = [arithmetic.point(decision.odds), *odds]
        spare = arithmetic.sum([1.0, *(-1.0 for _ in odds)], terms, decision.odds_error)
        truths.append(arithmetic.compare(spare, "at_least_0"))
    return truths


@singledispatch
def outputs(form: Form, evaluator: Evaluator) -> list[Enclosure]:
    """They hold whatever the library's own arithmetic may give."""
    raise NotImplementedError(f"{type(form).__name__} has no enclosure.")


@outputs.register
def _network(network: Network, evaluator: Evaluator) -> list[Enclosure]:
    arithmetic, old = evaluator.arithmetic, evaluator.query.old
    terms = [evaluator.enclose(term_in_state(term, old)) for term in network.terms]
    values = stacked([*terms, arithmetic.point(0.0)], len(evaluator.scenario))
    for depth, layer in enumerate(network.layers):
        weights, errors = layer.weights.T, layer.weight_error.T
        if depth == 0:  # The extra term spares a model with no input from being a special case.
            weights, errors = (np.pad(table, ((0, 0), (0, 1))) for table in (weights, errors))
        elif network.activation == "relu":
            values = arithmetic.relu(values)
        elif network.activation != "identity":
            values = arithmetic.curve(values, Curve(network.activation).at)
        error = errors @ magnitude(values) + layer.bias_error[:, None]
        if depth and network.activation in ("tanh", "sigmoid"):
            error = error + ROUNDING * np.abs(weights).sum(axis=1, keepdims=True)
        values = arithmetic.layer(values, weights, layer.bias[:, None], 2 * error)
    return [unit(values, index) for index in range(network.output_count)]


@outputs.register
def _trees(trees: Trees, evaluator: Evaluator) -> list[Enclosure]:
    arithmetic, pairs = evaluator.arithmetic, len(evaluator.scenario)
    axes = [
        Axis(axis, evaluator.value(axis), evaluator.is_certain([axis]))
        if isinstance(axis, str)
        else Axis(axis, _network(axis, evaluator)[0], False)
        for axis in trees.axes
    ] or [Axis(None, arithmetic.point(0.0), True)]
    is_missing = np.array([isinstance(a, str) and evaluator.draws.old[a] is None for a in trees.axes])
    lefts_before = np.pad(trees.left_sets.cumsum(axis=1), ((0, 0), (1, 0)))

    def sides(nodes: Ints, low: Floats, high: Floats) -> tuple[Bools, Bools]:
        cuts = trees.cut[nodes]
        left, right = low <= cuts, high > cuts
        if len(trees.left_sets) and (by_set := trees.left_set[nodes] >= 0).any():
            sets, last_position = trees.left_set[nodes[by_set]], trees.left_sets.shape[1] - 1
            first = np.clip(np.ceil(low[by_set]), 0, last_position).astype(int)
            last = np.clip(np.floor(high[by_set]), first, last_position).astype(int)
            count = lefts_before[sets, last + 1] - lefts_before[sets, first]
            left[by_set], right[by_set] = count > 0, count <= last - first
        if is_missing.any():
            gap, goes_left = is_missing[trees.axis[nodes]], trees.missing_left[nodes]
            left, right = np.where(gap, goes_left, left), np.where(gap, ~goes_left, right)
        return left, right

    reached, found = (
        Reached(trees, np.repeat(trees.roots[:, None], pairs, axis=1), axes, sides, evaluator.jumps),
        [],
    )
    for values, errors, base, base_error in zip(
        trees.values.T, trees.errors.T, trees.base, trees.base_error, strict=True
    ):
        leaves = reached.total(arithmetic, values - 2 * errors, values + 2 * errors)
        # Leaves with no error add up exactly, so that a tied vote stays tied.
        low, high = leaves.low + base - 2 * base_error, leaves.high + base + 2 * base_error
        found.append(arithmetic.between(low, high, leaves.blame))
    return found


@outputs.register
def _linked(form: Linked, evaluator: Evaluator) -> list[Enclosure]:
    arithmetic, (score,) = evaluator.arithmetic, outputs(form.score, evaluator)
    lowest, highest = (chain_of(arithmetic, score, chain) for chain in (form.lowest, form.highest))
    link = arithmetic.between(lowest.low, highest.high, highest.blame, score.is_void)
    return [
        arithmetic.sum([weight, 1.0], [link, arithmetic.point(base)], 2 * error)
        for weight, base, error in zip(form.weights, form.base, form.base_error, strict=True)
    ]


@outputs.register
def _sum(form: Sum, evaluator: Evaluator) -> list[Enclosure]:
    by_output = zip(*(outputs(part, evaluator) for part in form.parts), strict=True)
    return [evaluator.arithmetic.sum([1.0] * len(parts), parts) for parts in by_output]
