"""What an experiment asks of a plan beyond working: a confidence, or robustness. No query takes both."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from mace_causal.spec.confidence import Confidence
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.robust import Robust

NONE, OWN = "none", "own"


@dataclass(frozen=True)
class Requirement:
    label: str = NONE
    robust: Robust | None = None
    confidence: Confidence | None = None


def read_robust(text: str) -> Robust | None:
    """From text such as `radius=0.01,drift.balance=250`."""
    if text == NONE:
        return None
    keys: dict[str, Any] = {"drift": {}}
    for entry in text.split(","):
        key, _, size = (part.strip() for part in entry.rpartition("="))
        table, name = (keys["drift"], key[6:]) if key.startswith("drift.") else (keys, key)
        try:
            if (table is keys and key not in ("radius", "overshoot")) or name in table:
                raise ValueError
            table[name] = float(size)
        except ValueError:
            raise RecourseError(
                "robust takes none, own, or any of radius=0.01, overshoot=1 and drift.FEATURE=250 joined by "
                f"commas, not {text!r}."
            ) from None
    return None if (robust := Robust(**keys)) == Robust() else robust


def distinct(requirements: Iterable[Requirement]) -> list[Requirement]:
    """Both axes may ask for the plain query. With neither, it is the only one."""
    return list({each.label: each for each in requirements}.values()) or [Requirement()]
