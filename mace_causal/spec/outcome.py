"""The true outcome that the model tries to predict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    """A node of the SCM that the model does not read and nobody can act on, and what counts as good."""

    name: str
    goal: str | None = None
