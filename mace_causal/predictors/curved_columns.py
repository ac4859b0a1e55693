"""A variable after curved steps: where it crosses a tree's thresholds, and its terms in a weighted sum."""

from dataclasses import replace

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.affine import Affine
from mace_causal.predictors.chains import LARGEST, Chain, Step
from mace_causal.predictors.float_search import float32_cut
from mace_causal.predictors.forms import ROUNDING
from mace_causal.predictors.operations import Operations, as_chain, is_linear
from mace_causal.predictors.terms import Curved
from mace_causal.spec.numbers import Bools, Floats
from mace_causal.spec.variable import Variable

_LARGE = 1e6
_CLEARANCE = 1e-4
_FLOAT64_NOISE = 2.0**-40
_NEIGHBOURS = np.arange(-24, 25, dtype=np.int32)


def level_changes(chain: Chain, edges: Floats) -> Floats:
    """The cuts at which the chain passes any of these sorted edges, or starts or stops being NaN."""
    cuts = np.union1d(chain.cuts, chain.crossings(edges))
    if any(step.noise > _FLOAT64_NOISE for step in chain.steps):
        # NumPy's float32 logarithm steps back now and then, so the floats around each cut are tried too.
        with np.errstate(over="ignore"):
            near = cuts.astype(np.float32)[:, None].view(np.int32) + _NEIGHBOURS
        near = near.view(np.float32)
        around = float32_cut(near[np.isfinite(near)].astype(np.float64))
        cuts = np.union1d(cuts, around[np.isfinite(around)])
    values = chain.at(np.append(cuts, LARGEST))
    passed = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
    return np.asarray(cuts[passed[1:] != passed[:-1]])


def curved_slope(
    variable: Variable, operations: Operations, cuts: Floats, levels: Floats, sloped: Bools
) -> tuple[Affine, Floats]:
    """A term for each run of sloped pieces, and what must be added to their sum in each piece."""
    whole = variable.kind == "integer"
    firsts = np.append(-LARGEST, np.maximum(np.nextafter(cuts, np.inf), cuts + whole))
    lasts = np.append(cuts, LARGEST)
    bent = max(index for index, operation in enumerate(operations) if not is_linear(operation)) + 1
    chain, has_value = as_chain(operations[:bent]), sloped | np.isfinite(levels)
    # NumPy picks its routines by the processor and by an array's layout, and their last digits differ.
    noise = 2 * max(step.noise for step in chain.steps)
    line = Affine((), np.ones(1), np.full(1, noise), 0.0, noise * chain.steps[-1].floor)
    for operation in operations[bent:]:
        assert not isinstance(operation, Step)
        line = line.then(operation)

    terms, others = [], np.zeros(len(levels))
    for start, stop in np.flatnonzero(np.diff(np.r_[False, sloped, False])).reshape(-1, 2):
        outside = has_value.copy()
        outside[start:stop] = False
        first, last = float(firsts[start]), float(lasts[stop - 1])
        own = _confined(chain, first, last, bool(outside.any()))
        terms.append(Curved(variable.name, own, _usual_span(variable, first, last), whole))
        others[outside] += own.at(lasts[outside])

    rest = np.where(sloped | ~has_value, 0.0, levels - line.bias) - line.weights[0] * others
    sizes = np.abs(rest).sum() + abs(line.bias) + np.abs(line.weights[0] * others).sum()
    error = line.bias_error + 4 * ROUNDING * float(sizes) * bool(rest.any())
    weights, weight_error = np.repeat(line.weights, len(terms)), np.repeat(line.weight_error, len(terms))
    line = replace(line, terms=tuple(terms), weights=weights, weight_error=weight_error, bias_error=error)
    # A piece with no value takes a neighbour's, which adds no term.
    return line, rest[np.flatnonzero(has_value)[np.maximum(np.cumsum(has_value) - 1, 0)]]


def _usual_span(variable: Variable, first: float, last: float) -> tuple[float, float]:
    """Its bounds, kept a little clear of the ends of the curve, where a logarithm has no usual size."""
    low, high = map(float, variable.bounds or (0, 1))
    clearance = 0.0 if variable.kind == "integer" else (high - low) * _CLEARANCE
    start = first + clearance if first >= low else low
    end = last - clearance if last <= high else high
    return (start, end) if start < end else (low, high)


def _confined(chain: Chain, first: float, last: float, matters_outside: bool) -> Chain:
    """The chain from first to last, and level on either side."""
    if (first, last) == (-LARGEST, LARGEST):
        return chain
    ends = np.array([end for end in (first, last) if abs(end) < LARGEST])
    gate = chains.clipped(first, last)
    if matters_outside and np.abs(chain.at(ends)).max() > _LARGE:
        # Another term takes this level off again, and so large a one would swallow the sum's digits.
        tried = np.clip([-1.0, 1.0, first + 1, last - 1], first, last)
        ordinary = float(tried[np.abs(chain.at(tried)).argmin()])
        with np.errstate(over="ignore"):
            gate = Step(_inside_or, (first, last, ordinary), (np.nextafter(first, -np.inf), last), noise=0.0)
    return Chain((gate, *chain.steps))


def _inside_or(x: Floats, first: float, last: float, other: float) -> Floats:
    return np.where((first <= x) & (x <= last), x, other)
