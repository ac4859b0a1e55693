"""The cases of a `Robust`, in words."""

import math
from collections.abc import Iterator

from mace_causal.spec.numbers import show
from mace_causal.spec.robust import Robust


def overshoot_in_words(overshoot: float) -> str:
    if math.isinf(overshoot):
        return "an overshoot of inf (each change may turn out larger by any amount, within its limits)"
    times = "twice" if overshoot == 1 else f"{show(1 + overshoot)} times"
    return f"an overshoot of {show(overshoot)} (each change may turn out up to {times} as large as planned)"


def cases_in_words(robust: Robust) -> Iterator[str]:
    if robust.overshoot:
        yield overshoot_in_words(robust.overshoot)
    for name, size in robust.drift.items():
        yield f"a drift of {show(size)} in {name}"
    if robust.radius:
        yield f"a radius of {show(robust.radius)} (real features may land off by this share of their range)"
    if count := len(robust.models):
        yield f"{count} other model{'s' if count > 1 else ''}"
    if count := len(robust.scms):
        yield f"{count} other SCM{'s' if count > 1 else ''}"
