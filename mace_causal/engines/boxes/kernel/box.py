"""How a box is stored. These accessors serve compiled code and plain Python alike.

Every quantity has a register: a variable's new value, an action, each step of an equation or a rule. A box
holds a range for each, in which the quantity lies once it is rounded to a float. A register has two sides:
one holds its low end, and the other minus its high end. So every condition of a split or a leaf reads
"this side is at least this edge": x <= 3 is "the high side of x is at least -3".
"""

from .arrays import Floats, Record
from .jit import accessor

_SLIVER = 1e-11


@accessor
def low_side(register: int) -> int:
    return 2 * register


@accessor
def high_side(register: int) -> int:
    return 2 * register + 1


@accessor
def opposite(side: int) -> int:
    return side ^ 1


@accessor
def is_high_side(side: int) -> bool:
    return side & 1 == 1


@accessor
def register_of(side: int) -> int:
    return side // 2


@accessor
def category(value: int, position: int) -> int:
    """The register that is 1 where the variable in register `value` takes this category, and else 0."""
    return value + 1 + position


@accessor
def low_end(box: Floats, register: int) -> float:
    return float(box[low_side(register)])


@accessor
def high_end(box: Floats, register: int) -> float:
    return float(-box[high_side(register)])


@accessor
def ends(box: Floats, register: int) -> tuple[float, float]:
    return low_end(box, register), high_end(box, register)


@accessor
def width(box: Floats, register: int) -> float:
    return high_end(box, register) - low_end(box, register)


@accessor
def is_sliver(low: float, high: float) -> bool:
    """Whether a range is hardly wider than the rounding of an equation."""
    return high - low <= _SLIVER * max(-low, high)


@accessor
def farthest(box: Floats, side: int) -> float:
    """The greatest edge that a side can reach within the box."""
    return float(-box[opposite(side)])


@accessor
def must_act(box: Floats, variable: Record) -> bool:
    return low_end(box, variable["acts"]) > 0


@accessor
def may_act(box: Floats, variable: Record) -> bool:
    return high_end(box, variable["acts"]) > 0


@accessor
def allows(box: Floats, variable: Record, position: int) -> bool:
    """Whether the variable can take this category."""
    return high_end(box, category(variable["value"], position)) > 0


@accessor
def tighten(box: Floats, side: int, edge: float) -> None:
    box[side] = max(box[side], edge)


@accessor
def narrow(box: Floats, register: int, low: float, high: float) -> bool:
    """Cut a register down to a range, and say whether anything is left. An end that is NaN cuts nothing."""
    if low > low_end(box, register):
        box[low_side(register)] = low
    if high < high_end(box, register):
        box[high_side(register)] = -high
    return low_end(box, register) <= high_end(box, register)


@accessor
def square(x: float) -> float:
    """Compiled code takes `x**2` as this product, but Python calls `pow`, whose last digit can differ."""
    return x * x


@accessor
def copy(source: Floats, target: Floats) -> None:
    for at in range(len(target)):
        target[at] = source[at]
