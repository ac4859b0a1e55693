"""A linear form that the solver can bring down to a plan's cost, and that no true cost falls short of."""

import math
from bisect import bisect_right
from fractions import Fraction

from mace_causal.encoders.feasibility import Actions, EncodedAction
from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import ONE, ZERO, Linear, Values
from mace_causal.semantics.action_space import Lever
from mace_causal.spec.cost import Distribution

GROUP = "cost"
_FIRST_RATIOS = 8
_STEPS_AT_ONCE = 16


def encode_cost(actions: Actions) -> Linear:
    formulas, objective = actions.formulas, actions.query.objective
    prices = {name: move.lever.prices.dearer for name, move in actions.moves.items()}
    with formulas.group(GROUP):
        sizes = {name: distance_of(actions, move) * prices[name].rate for name, move in actions.moves.items()}
        parts = [(prices[name].per_size, size) for name, size in sizes.items()]
        for name, taken in actions.taken().items():
            fee = prices[name].fee if name in prices else objective.joint_fee(name)
            parts.append((fee, formulas.indicator(taken)))
        moving = {name: size for name, size in sizes.items() if size.terms}
        if objective.largest and moving:
            largest = formulas.number("the largest size", ZERO, max(size.high for size in moving.values()))
            formulas.require(*(formulas.at_least_0(largest - size) for size in moving.values()))
            parts.append((objective.largest, largest))
        if objective.euclidean and moving:
            parts.append((objective.euclidean, _length(formulas, moving)))
        for name, price in prices.items():
            if price.distribution:
                parts.append((price.per_share, _shift(formulas, actions.moves[name], price.distribution)))
        return Linear.sum(parts)


def distance_of(actions: Actions, move: EncodedAction) -> Linear:
    """At least |change|, with the cheaper direction discounted; for a categorical, 1 if it changes."""
    name = move.lever.variable.name
    if name not in actions.distances:
        with actions.formulas.group(GROUP):
            actions.distances[name] = _distance(actions.formulas, move)
    return actions.distances[name]


def discounts(lever: Lever) -> tuple[Fraction, Fraction]:
    """What a unit down and a unit up add to that distance."""
    return _discounts(*(price.rate for price in lever.prices))


def _distance(formulas: Formulas, move: EncodedAction) -> Linear:
    lever, change = move.lever, move.change
    down, up = discounts(lever)
    if lever.options is not None:
        steps = {
            at: ONE
            if lever.variable.kind == "categorical"
            else max((lever.old - at) * down, (at - lever.old) * up)
            for at in move.picks
        }
        total = Linear.sum((steps[at], formulas.indicator(pick)) for at, pick in move.picks.items())
        return total.known_within(ZERO, max(steps.values(), default=ZERO))
    if change.low >= 0 or change.high <= 0:
        return change * up if change.low >= 0 else change * -down
    distance = formulas.number(f"size of the change of {lever.variable.name}", ZERO, change.magnitude)
    formulas.require(
        formulas.at_least_0(distance - change * up), formulas.at_least_0(distance + change * down)
    )
    return distance


def _discounts(down: Fraction, up: Fraction) -> tuple[Fraction, Fraction]:
    """The price of each direction, as a share of the dearer's."""
    return (ONE, ONE) if down == up else (down / max(down, up), up / max(down, up))


def _length(formulas: Formulas, sizes: dict[str, Linear]) -> Linear:
    """The Euclidean norm c, from below: shares z with sum(z) <= c and z >= size^2 / c, cut by tangents."""
    if len(sizes) == 1:
        return next(iter(sizes.values()))
    given, sizes = (
        sizes,
        {name: formulas.number(f"l2 size of {name}", ZERO, size.high) for name, size in sizes.items()},
    )
    formulas.require(*(formulas.is_0(sizes[name] - size) for name, size in given.items()))
    length = formulas.number("the l2 norm", ZERO, Linear.sum((ONE, size) for size in sizes.values()).high)
    shares = {name: formulas.number(f"l2 share of {name}", ZERO, size.high) for name, size in sizes.items()}
    formulas.require(formulas.at_least_0(length - Linear.sum((ONE, share) for share in shares.values())))
    first = [Fraction(step, _FIRST_RATIOS) for step in range(1, _FIRST_RATIOS + 1)]
    ratios = {name: formulas.knots.setdefault(("l2", name), list(first)) for name in sizes}

    def cut(name: str, ratio: Fraction) -> None:
        formulas.require(formulas.at_least_0(shares[name] - sizes[name] * (2 * ratio) + length * ratio**2))

    def refine(values: Values) -> bool:
        true = math.hypot(*(size.at(values) for size in sizes.values()))
        if true <= length.at(values):
            return False
        exact = {name: size.at(values) / true for name, size in sizes.items()}
        # The coarsest tangents that are new: short numbers keep the solver's pivots quick.
        for grid in (2**5, 2**8, 2**12, 2**20):
            near = {name: Fraction(round(ratio * grid), grid) for name, ratio in exact.items()}
            if new := {name: ratio for name, ratio in near.items() if ratio and ratio not in ratios[name]}:
                with formulas.group(GROUP):
                    for name, ratio in new.items():
                        ratios[name].append(ratio)
                        cut(name, ratio)
                return True
        return False

    for name in sizes:
        for ratio in ratios[name]:
            cut(name, ratio)
    formulas.refiners.append(refine)
    return length


def _shift(formulas: Formulas, move: EncodedAction, distribution: Distribution) -> Linear:
    """The shift in the empirical distribution, from below: a staircase that gains steps where it is used."""
    lever, points = move.lever, distribution.values
    value, start = move.change + lever.old, distribution.share(lever.old)
    down, up = _discounts(*(price.per_share for price in lever.prices))

    def shift_to(share: Fraction) -> Fraction:
        return max((start - share) * down, (share - start) * up)

    # Reaching point i from below, or falling under it, crosses it.
    first, last = bisect_right(points, value.low), bisect_right(points, value.high)
    here = bisect_right(points, lever.old)
    shift = formulas.number(f"percentile shift of {lever.variable.name}", ZERO, Fraction(first < last))
    learned, made = formulas.knots.setdefault(("percentile", lever.variable.name), []), set()

    def step(index: int) -> None:
        if first <= index < last and index not in made:
            made.add(index)
            rising = index >= here
            crossed = formulas.at_least_0(
                (value - points[index]) * (1 if rising else -1), strict=not rising, edge=True
            )
            beyond = distribution.share(points[index if rising else index - 1]) if rising or index else ZERO
            formulas.require(formulas.implies(crossed, formulas.at_least_0(shift - shift_to(beyond))))

    def spread(low: int, high: int) -> range:
        return range(low, high, max(1, (high - low) // _STEPS_AT_ONCE))

    def refine(values: Values) -> bool:
        reached = value.at(values)
        index = bisect_right(points, reached) - (reached > lever.old)
        if shift.at(values) >= shift_to(distribution.share(reached)) or index in made:
            return False
        below, above = (
            max((i for i in made if i < index), default=first),
            min((i for i in made if i > index), default=last),
        )
        with formulas.group(GROUP):
            for extra in (index, *spread(below, above)):
                learned.append(extra)
                step(extra)
        return index in made

    for index in (here - 1, here, *spread(first, last), *learned):
        step(index)
    formulas.refiners.append(refine)
    return shift
