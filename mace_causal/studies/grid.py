"""What an experiment runs: every combination of its settings, from a file, from flags or from Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from mace_causal.datasets.worlds import WORLDS
from mace_causal.engines import ENGINES
from mace_causal.files.problems.schema import Norms
from mace_causal.files.problems.toml import read_toml
from mace_causal.files.problems.validation import Keys, MustBe, Number, Text, Whole, errors_at
from mace_causal.problem import Problem, default_robust
from mace_causal.semantics.request import METHODS
from mace_causal.solving.options import Options
from mace_causal.spec.confidence import Confidence, Over
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError, suggestion, unknown
from mace_causal.spec.feature import is_number
from mace_causal.spec.robust import Robust
from mace_causal.spec.scm import SCM
from mace_causal.spec.scm_fitting import MECHANISMS
from mace_causal.studies.models import MODELS
from mace_causal.studies.own_methods import OwnMethod
from mace_causal.studies.paper_problems import DATASETS
from mace_causal.studies.requirements import NONE, OWN, Requirement, distinct, read_robust

FORMAT = 1
NAMED = (*DATASETS, *WORLDS)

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
    scms: _Names | None = None
    judge: Text | None = None
    confidences: Annotated[list[int | float], MustBe("a list of numbers, as in [0.75, 0.9]")] | None = None
    over: _Names | None = None
    samples: Whole | None = None
    robust: Annotated[list[str], MustBe('a list such as ["none", "radius=0.01"]')] | None = None


@dataclass(frozen=True)
class Objects:
    """What the names in a grid stand for, where they were given from Python."""

    datasets: Mapping[str, Problem] = field(default_factory=dict)
    scms: Mapping[str, SCM] = field(default_factory=dict)
    robust: Mapping[str, Robust] = field(default_factory=dict)


@dataclass(frozen=True)
class Grid:
    datasets: Sequence[str] = ("german",)
    """Those of `NAMED`, and problem files."""
    models: Sequence[str] = ("logistic",)
    methods: Sequence[str] = ("mint",)
    costs: Sequence[str | Mapping[str, float]] | None = None
    """None leaves each problem its own."""
    epsilons: Sequence[float] = (1e-4,)
    engines: Sequence[str] = ("auto",)
    seeds: Sequence[int] = (0,)
    people: int = 50
    time_limit: float = 60
    scms: Sequence[str] = (OWN,)
    """To plan under: each problem's own, a mechanism to fit on its graph, or another problem file's."""
    judge: str = OWN
    confidences: Sequence[float] | None = None
    """0 asks for none."""
    over: Sequence[Over] = (Confidence.over,)
    samples: int = Confidence.samples
    robust: Sequence[str] | None = None
    folder: Path = Path()
    """Where the paths of the data sets' problem files start."""
    scm_folders: Mapping[str, Path] = field(default_factory=dict)
    """The same for those of `scms` and `judge` that an experiment file names."""
    own_methods: Mapping[str, OwnMethod] = field(default_factory=dict)
    objects: Objects = Objects()

    def __post_init__(self) -> None:
        for key, values in self.settings().items():
            if isinstance(values, list):
                different = [Cost.of(cost) for cost in values] if key == "costs" else values
                if not values or len(set(different)) < len(values):
                    raise RecourseError(f"{key} must list at least one value, each once, not {values!r}.")
        self._check_names()
        for seed in self.seeds:
            if not 0 <= seed < 2**32:
                raise RecourseError(f"seeds must be from 0 to {2**32 - 1}, not {seed}.")
        if self.people < 1:
            raise RecourseError(f"people must be at least 1, not {self.people}.")
        if not is_number(self.time_limit):
            raise RecourseError(f"time_limit must be a finite number of seconds, not {self.time_limit}.")
        for epsilon in self.epsilons:
            Options(epsilon=epsilon, time_limit=self.time_limit)
        list(self._confidences(0))
        for text in self.robust or ():
            if text != OWN and text not in self.objects.robust:
                read_robust(text)

    def _check_names(self) -> None:
        for name in self.datasets:
            if name not in (*NAMED, *self.objects.datasets) and not (self.folder / name).is_file():
                hint = suggestion(name, NAMED)
                raise RecourseError(f"{name!r} is neither a data set nor a problem file. {hint}")
        for model in self.models:
            if model not in MODELS:
                raise unknown("model", model, MODELS)
        for engine in self.engines:
            if engine not in ENGINES:
                raise unknown("engine", engine, ENGINES)
        for method in self.methods:
            if method not in (*METHODS, *self.own_methods):
                error = unknown("method", method, METHODS)
                raise RecourseError(f"{error} A method of your own is named as module:function.")
        for name in (*self.scms, self.judge):
            if (path := self.scm_file(name)) and not path.is_file():
                hint = suggestion(name, (OWN, *MECHANISMS))
                raise RecourseError(f"The SCM {name!r} is neither a mechanism nor a problem file. {hint}")

    @property
    def varies_the_scm(self) -> bool:
        return {*self.scms, self.judge} != {OWN}

    @property
    def asks_more(self) -> bool:
        return self.robust is not None or self.confidences is not None

    def scm_file(self, name: str) -> Path | None:
        is_named = name in (OWN, *MECHANISMS, *self.objects.scms)
        return None if is_named else self.scm_folders.get(name, Path()) / name

    def requirements(self, problem: Problem, seed: int) -> list[Requirement]:
        found = list(self._confidences(seed))
        for text in self.robust or ():
            robust = self.objects.robust.get(text) or (
                default_robust(problem) if text == OWN else read_robust(text)
            )
            if text == OWN and robust is None:
                raise RecourseError("robust own needs a problem file with a [robust] table. Add one.")
            found.append(Requirement(text if robust else NONE, robust))
        return distinct(found)

    def _confidences(self, seed: int) -> Iterator[Requirement]:
        for level, over in product(self.confidences or (), self.over):
            if level == 0:
                yield Requirement()
            else:
                yield Requirement(f"{level} {over}", confidence=Confidence(level, over, self.samples, seed))

    def check_together(self) -> None:
        """Apart from the rest, since a file may leave the confidence to a flag."""
        if any(self.confidences or ()):
            return
        uses = {"The method icr": "icr" in self.methods, "over": tuple(self.over) != Grid.over}
        for name, is_used in (uses | {"samples": self.samples != Grid.samples}).items():
            if is_used:
                raise RecourseError(
                    f"{name} needs a confidence. Give --confidence 0.9, or the setting confidences = [0.9]."
                )

    def settings(self) -> dict[str, Any]:
        """As plain JSON values."""
        given = {
            key.name: getattr(self, key.name) for key in fields(self) if key.name in GridKeys.model_fields
        }
        return {
            key: list(value) if isinstance(value, tuple | list) else value for key, value in given.items()
        }


def read_grid(path: Path | None, flags: Mapping[str, Any]) -> Grid:
    """An experiment file's settings, with those flags that are not None in their place."""
    given = {key: value for key, value in flags.items() if value is not None}
    kept = {} if path is None else _written(path, given)
    own = {name: OwnMethod.named(name) for name in given.get("methods", ()) if ":" in name}
    return Grid(**kept, **given, own_methods=own)


def _written(path: Path, given: Mapping[str, Any]) -> dict[str, Any]:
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
    with errors_at(path, "methods"):
        for name in written.get("methods", ()):
            if ":" in name:
                raise RecourseError(
                    f"A file cannot name code to run. Remove {name!r}, and if you trust it, give it to "
                    "--method on the command line."
                )
    kept = {key: value for key, value in written.items() if key != "format" and key not in given}
    kept["folder"] = path.parent if "datasets" in kept else Path()
    kept["scm_folders"] = dict.fromkeys([*kept.get("scms", ()), kept.get("judge", OWN)], path.parent)
    with errors_at(path):
        Grid(**kept)
    return kept
