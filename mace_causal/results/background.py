"""What a result's problem adds to it for a letter. A saved result does not hold this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from mace_causal.spec.actions import Action
from mace_causal.spec.world import World


@dataclass(frozen=True)
class Background:
    world: World | None
    """With the person's preferences. None if the result has been parted from its problem."""
    rejected_by: tuple[str, ...] | None
    """None if it is not known whether the row is turned down."""
    actions: Mapping[str, Action] = field(default_factory=dict)
    """The plan, in round numbers wherever those work too."""
    counterfactual: Mapping[str, Any] = field(default_factory=dict)
    """Where those numbers lead."""
    drift: Mapping[str, Fraction] = field(default_factory=dict)
    """How far each feature may land off, by radius and drift together."""
    obstacles: tuple[tuple[str, str], ...] = ()
    """The key and the subject of each restriction in the conflict."""
    has_spare_obstacles: bool = False
    """Whether the conflict may not be minimal."""


class PendingBackground:
    """Works out a result's background. It needs the model, so it stays behind in this process."""

    def __init__(self, source: Callable[[Any], Background] | None = None) -> None:
        self.source = source

    def __reduce__(self) -> tuple[Any, ...]:
        return PendingBackground, ()

    def __deepcopy__(self, memo: object) -> "PendingBackground":
        return self
