"""What a library does to one number on its way to the model: plain arithmetic, and curved steps."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.affine import Operation
from mace_causal.predictors.chains import Chain, Step
from mace_causal.spec.numbers import Floats

Operations: TypeAlias = tuple[Operation | Step, ...]

_ARITHMETIC: dict[str, Callable[[Floats, float], Floats]] = {
    "add": np.add,
    "multiply": np.multiply,
    "divide": np.divide,
    "at least": np.maximum,
    "at most": np.minimum,
    "cast": lambda x, bits: x.astype(f"float{bits:.0f}").astype(np.float64),
}


def is_narrow(kind: Any) -> bool:
    """Whether this is a NumPy float of fewer than 64 bits."""
    return isinstance(kind, np.dtype) and kind.kind == "f" and kind.itemsize < 8


def is_linear(operation: Operation | Step) -> bool:
    return not isinstance(operation, Step) and operation[0] not in ("at least", "at most")


def in_width(
    operations: Sequence[Operation | Step], kind: np.dtype[Any], casts_numbers: bool = True
) -> Operations:
    """The operations as NumPy does them on an array of this type, which may round after each."""
    if not is_narrow(kind):
        return tuple(operations)
    rounded: list[Operation | Step] = []
    for operation in operations:
        if isinstance(operation, Step):
            rounded.append(chains.in_type(operation, kind))
            continue
        name, number = operation
        rounded += [
            (name, float(kind.type(number)) if casts_numbers else number),
            ("cast", 8 * kind.itemsize),
        ]
    return tuple(rounded)


def run(operations: Sequence[Operation | Step], x: Floats) -> Floats:
    with np.errstate(all="ignore"):
        for operation in operations:
            x = operation(x) if isinstance(operation, Step) else _arithmetic(x, *operation)
    return x


def _arithmetic(x: Floats, name: str, number: float) -> Floats:
    return _ARITHMETIC[name](x, number)


def as_chain(operations: Sequence[Operation | Step]) -> Chain:
    return chains.shared_chain(tuple(map(_as_step, operations)))


@lru_cache(maxsize=1 << 12)
def _as_step(operation: Operation | Step) -> Step:
    if isinstance(operation, Step):
        return operation
    name, number = operation
    if name == "cast":
        width = np.finfo(f"float{number:.0f}")
        return Step(_arithmetic, operation, noise=float(width.eps) / 2, floor=float(width.tiny))
    return Step(_arithmetic, operation, () if is_linear(operation) else (number,))
