"""How a reader describes what it reads. `registry.py` has the tables of these descriptions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns
from mace_causal.predictors.scores import Scores

Inputs: TypeAlias = tuple[Sequence[str] | None, int | None]
"""The names and the number of the columns that something takes."""

Transformer: TypeAlias = Callable[[Any, Columns, ColumnUsage], Columns]
"""From a fitted step and the columns going in, to the columns coming out."""


def named(module: str, names: str) -> tuple[str, ...]:
    return tuple(f"{module}.{name}" for name in names.split())


def _inputs(model: Any) -> Inputs:
    return getattr(model, "feature_names_in_", None), getattr(model, "n_features_in_", None)


@dataclass(frozen=True)
class NamedStep:
    """A transformer that picks its columns by name. Its reader says which it uses: others may be dropped."""

    read: Transformer
    inputs: Callable[[Any], Inputs] = _inputs
    """The number is None until it is fitted."""

    def __call__(self, step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
        return self.read(step, columns, usage)


@dataclass(frozen=True)
class FileFormat:
    name: str
    saved_by: str
    """What writes it, in words for the user."""
    starts: tuple[bytes, ...]
    """Every such file begins with one of these."""
    load: Callable[[Path], Any]
    unpack: Callable[[Path], bytes] = Path.read_bytes
    """What the loader gets to read, in which the libraries have left their versions."""
    recognises: Callable[[Path], bool] | None = None
    """A closer look at a file that begins so. A format that has one is tried before those that have none."""
    companions: Callable[[Path], Sequence[Path]] = lambda path: ()
    """The other files that the loader reads."""


@dataclass(frozen=True)
class Family:
    """All that the package knows about one family of models."""

    types: tuple[str, ...]
    """By public module and class name."""
    read: Callable[[Any, Columns, ColumnUsage], Scores]
    survey: Callable[[Any, Columns, ColumnUsage], object] | None = None
    """Takes note of the categories that the model itself knows."""
    inputs: Callable[[Any], Inputs] = _inputs
    spelling: Callable[[str], str] = str
    """What the library makes of a column's name."""
    adapt: Callable[[Any], Any] | None = None
    """Gives scikit-learn's methods to a model that lacks them."""
    file: FileFormat | None = None
    """The library's own format, if it has one."""
    trusted_types: tuple[str, ...] = ()
    """What a skops file of it may hold, beyond what skops trusts by itself."""
    is_fitted: Callable[[Any], bool] | None = None
    """For a model of which scikit-learn cannot tell."""
    title: Callable[[Any], str] | None = None
    """What reports call a model whose type's name says little."""
    by_name: bool = False
    """Whether it picks its columns by name. Then `survey` and `read` say which it uses."""


@dataclass(frozen=True)
class Wrapper:
    """A kind of model that is made of other models, such as a pipeline or a vote."""

    types: tuple[str, ...]
    members: Callable[[Any], Sequence[Any]]
    """The fitted models inside."""
    join: Callable[[Any, Sequence[Scores], Columns], Scores] = lambda model, members, columns: members[0]
    """Its scores, from those of its members and the columns that they were given."""
    steps: Callable[[Any], Sequence[Any]] = lambda model: ()
    """The transformers in front of the members."""
    share: Callable[[Any, int, Columns, ColumnUsage], Columns] = lambda model, member, columns, usage: columns
    """The columns that the member with this index gets."""
    inputs: Callable[[Any], Inputs] | None = None
    """Needed only if they differ from those of its first step or member."""
    adapt: Callable[[Any], Any] | None = None
    trusted_types: tuple[str, ...] = ()
    is_fitted: Callable[[Any], bool] | None = None
    in_points: Callable[[Any], Any] | None = None
    """For a scorecard: makes a supported regressor that predicts its points."""


@dataclass(frozen=True)
class Library:
    """All that is read of one optional library. Nothing imports it until one of its models appears."""

    extra: str
    """The name of our extra that installs it."""
    modules: tuple[str, ...]
    """What it is imported as."""
    families: tuple[Family, ...] = ()
    wrappers: tuple[Wrapper, ...] = ()
    transformers: Mapping[str, Transformer] = field(default_factory=dict)
    trusted_types: tuple[str, ...] = ()
    """What a skops file of its transformers may hold."""
    refused: Mapping[str, str] = field(default_factory=dict)
    """By class name, for the types that no reader could read: why, and the way out."""
