"""What an experiment runs: every combination of its settings, from a file or from flags."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from mace_causal.files.problems.schema import Norms
from mace_causal.files.problems.toml import read_toml
from mace_causal.files.problems.validation import Keys, MustBe, Number, Whole, errors_at
from mace_causal.solving.options import Options
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError, suggestion, unknown
from mace_causal.spec.feature import is_number
from mace_causal.studies.models import MODELS
from mace_causal.studies.paper_problems import DATASETS

FORMAT = 1

_Names = Annotated[list[str], MustBe('a list of names, as in ["a", "b"]')]


class GridKeys(Keys):
    """The keys of an experiment file."""

    format: Whole
    datasets: _Names | None = None
    models: _Names | None = None
    methods: _Names | None = None
    engines: _Names | None = None
    costs: Annotated[list[Norms], MustBe('a list such as ["l1", { l0 = 0.1, l1 = 1 }]')] | None = None
    epsilons: Annotated[list[int | float], MustBe("a list of numbers, as in [0.01, 0.0001]")] | None = None
    seeds: Annotated[list[int], MustBe("a list of whole numbers, as in [0, 1]")] | None = None
    people: Whole | None = None
    time_limit: Number | None = None


@dataclass(frozen=True)
class Grid:
    datasets: Sequence[str] = ("german",)
    """Names from `DATASETS`, and problem files."""
    models: Sequence[str] = ("logistic",)
    methods: Sequence[str] = ("mint",)
    costs: Sequence[str | Mapping[str, float]] | None = None
    """None leaves each problem its own."""
    epsilons: Sequence[float] = (1e-4,)
    engines: Sequence[str] = ("auto",)
    seeds: Sequence[int] = (0,)
    people: int = 50
    time_limit: float = 60
    folder: Path = Path()
    """Where the paths of problem files start."""

    def __post_init__(self) -> None:
        for key, values in self.settings().items():
            if isinstance(values, list):
                distinct = [Cost.of(cost) for cost in values] if key == "costs" else values
                if not values or len(set(distinct)) < len(values):
                    raise RecourseError(f"{key} must list at least one value, each once, not {values!r}.")
        for name in self.datasets:
            if name not in DATASETS and not (self.folder / name).is_file():
                hint = suggestion(name, DATASETS)
                raise RecourseError(f"{name!r} is neither a data set nor a problem file. {hint}")
        for model in self.models:
            if model not in MODELS:
                raise unknown("model", model, MODELS)
        for seed in self.seeds:
            if not 0 <= seed < 2**32:
                raise RecourseError(f"seeds must be from 0 to {2**32 - 1}, not {seed}.")
        if self.people < 1:
            raise RecourseError(f"people must be at least 1, not {self.people}.")
        if not is_number(self.time_limit):
            raise RecourseError(f"time_limit must be a finite number of seconds, not {self.time_limit}.")
        list(self.options())

    def options(self) -> Iterator[Options]:
        for method, epsilon, engine in product(self.methods, self.epsilons, self.engines):
            yield Options(method=method, epsilon=epsilon, time_limit=self.time_limit, engine=engine)

    def settings(self) -> dict[str, Any]:
        """As plain JSON values."""
        given = {key.name: getattr(self, key.name) for key in fields(self) if key.name != "folder"}
        return {key: list(value) if isinstance(value, Sequence) else value for key, value in given.items()}


def read_grid(path: Path | None, flags: Mapping[str, Any]) -> Grid:
    """An experiment file's settings, with those flags that are not None in their place."""
    given = {key: value for key, value in flags.items() if value is not None}
    if path is None:
        return Grid(**given)
    if not path.is_file():
        raise RecourseError(f"There is no experiment file {path}. Check the path, or use flags alone.")
    table = read_toml(path)
    with errors_at(path):
        if type(table.get("format")) is int and table["format"] != FORMAT:
            raise RecourseError(
                f"This version of mace-causal reads format {FORMAT}. If the file is newer, upgrade."
            )
        if isinstance(table.get("model"), dict):
            raise RecourseError("This is a problem file, not an experiment file. Pass it with --dataset.")
    written = GridKeys.from_toml(table, path).given()
    kept = {key: value for key, value in written.items() if key != "format" and key not in given}
    with errors_at(path):
        Grid(**kept, folder=path.parent)
    return Grid(**kept, **given, folder=path.parent if "datasets" in kept else Path())
