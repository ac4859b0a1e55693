"""The things a person can do."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import is_number


@dataclass(frozen=True)
class Set:
    """A hard intervention (Eq. 7): the variable takes this value, whatever its parents do."""

    value: Any


@dataclass(frozen=True)
class Add:
    """A soft intervention (Eq. 8): this is added to whatever the parents make of the variable."""

    amount: Any


Action: TypeAlias = Set | Add


@dataclass(frozen=True)
class JointAction:
    """One real-world step, with its own cost, that intervenes on several variables at once."""

    name: str
    effects: Mapping[str, Action]
    cost: float
    when: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise RecourseError(f"A joint action's name must be text, not {self.name!r}.")
        if not is_number(self.cost) or self.cost < 0:
            raise RecourseError(f"Joint action {self.name!r} needs a cost of at least 0, not {self.cost!r}.")
        if not isinstance(self.effects, Mapping) or not self.effects:
            raise RecourseError(f"Joint action {self.name!r} needs effects: features mapped to Set or Add.")


@dataclass(frozen=True)
class Plan:
    """Actions in the engine's own terms: exact numbers, with a category as its position."""

    actions: Mapping[str, Action] = field(default_factory=dict)
    joint_actions: tuple[str, ...] = ()

    def without(self, name: str) -> "Plan":
        """The plan less one action or joint action."""
        actions = {key: action for key, action in self.actions.items() if key != name}
        return Plan(actions, tuple(key for key in self.joint_actions if key != name))

    def changed(self, actions: Mapping[str, Action]) -> "Plan":
        return Plan({**self.actions, **actions}, self.joint_actions)
