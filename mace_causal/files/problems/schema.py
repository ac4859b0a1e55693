"""The keys of a problem file: a class for each table and a line for each key. No other file is opened here.

Only a key's type is checked here. Its value is checked by the class of `spec` that it goes to, as in Python.
"""

# ruff: noqa: RUF012 (pydantic copies a mutable default for each instance)

from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidateAs,
    ValidationInfo,
    model_validator,
)

from mace_causal.files.problems.toml import read_toml
from mace_causal.files.problems.validation import File, Keys, MustBe, Number, SavedModel, Text, Whole
from mace_causal.files.tables.options import TableOptions
from mace_causal.spec.actions import Action, Add, JointAction, Set
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.feature import Feature
from mace_causal.spec.goals import Outcome, Target
from mace_causal.spec.variable import Label

FORMAT = 1

# The types that keys may have, each with the words that an error uses for it.
_PAIR = Field(min_length=2, max_length=2)
_ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)

Texts = Annotated[list[str], _ONE_OR_MORE, MustBe('a list of texts, as in ["a", "b"]')]
Category = Annotated[Label, MustBe("text, a number, true or false")]
Categories = Annotated[list[Label], MustBe('a list of categories, as in ["low", "high"]')]
Bounds = Annotated[list[Label], _PAIR, MustBe("a pair, as in [0, 100]")]
Transitions = Annotated[
    dict[str, Label | list[Label]], MustBe('a table such as { rent = ["own"], own = [] }')
]
Dummies = Annotated[
    dict[str, str], MustBe('a table of categories and their columns, such as { own = "home_own" }')
]
Codes = Annotated[list[int | float], MustBe("a list of numbers, as in [-7, -8, -9]")]
Weight = Annotated[
    int | float | dict[str, int | float],
    MustBe("a number, or a table such as { increase = 1, decrease = 0.2 }"),
]
Edges = Annotated[list[Annotated[list[str], _PAIR]], MustBe('a list of pairs, as in [["parent", "child"]]')]
Mechanism = Annotated[str | dict[str, str], MustBe('a name such as "linear", or a table of them by child')]
Norms = str | dict[str, int | float]


class _Table(Keys):
    """Any table below the top level."""

    @classmethod
    def advice(cls, unknown_key: str) -> str:
        if unknown_key in (
            "format",
            "data",
            "policy",
            "rules",
            "cost",
            "max_actions",
            "target",
            "plausibility",
        ):
            return "Move it to the top of the file, above the first [table heading]."
        return super().advice(unknown_key)


def _becomes(kind: type[Any], keys: type[Keys]) -> ValidateAs:
    """Check a table against `keys`, and pass what it gives to `kind`."""
    return ValidateAs(keys, lambda table: kind(**table.given()))


class ModelKeys(_Table):
    _WHERE: ClassVar[str] = "Under [model]"

    path: SavedModel | None = None
    rule: Text | None = None

    @model_validator(mode="after")
    def _one_of_the_two(self) -> Self:
        if len(self.given()) != 1:
            raise RecourseError(
                f'{self._WHERE}, give either path = "model.skops" or rule = "income >= 50000".'
            )
        return self


class OtherModelKeys(ModelKeys):
    _WHERE = "For each model"


class TableKeys(_Table):
    separator: Text | None = None
    decimal: Text | None = None
    thousands: Text | None = None
    encoding: Text | None = None
    sheet: Text | None = None
    header_row: Whole | None = None
    missing: Texts | None = None
    percent: Texts | None = None
    columns: Texts | None = None


class FeatureKeys(_Table):
    kind: Text | None = None
    role: Text | None = None
    direction: Text | None = None
    intervention: Text | None = None
    when: Text | None = None
    step: Number | None = None
    min_change: Number | None = None
    max_change: Number | None = None
    scale: Number | None = None
    weight: Weight | None = None
    fixed_cost: Number | None = None
    bounds: Bounds | None = None
    categories: Categories | None = None
    transitions: Transitions | None = None
    dummies: Dummies | None = None
    codes: Codes | None = None
    default: Category | None = None
    label: Text | None = None
    unit: Text | None = None

    def feature(self) -> Feature:
        given = self.given()
        if self.dummies:
            # A TOML key is always text, so "1" and "true" may stand for 1 and True.
            labels = {str(c).lower(): c for c in self.categories or () if not isinstance(c, str)}
            given["dummies"] = {labels.get(key, key): column for key, column in self.dummies.items()}
        return Feature(**given)


class TargetKeys(_Table):
    label: Category | None = None
    probability: Number | None = None
    low: Number | None = None
    high: Number | None = None


class OutcomeKeys(_Table):
    name: Text
    goal: Text | None = None


class EffectKeys(_Table):
    set: Category | None = None
    add: Number | None = None

    def action(self) -> Action:
        if len(self.given()) != 1:
            raise RecourseError("Give either { set = value } or { add = amount }.")
        return Set(self.set) if self.add is None else Add(self.add)


Effect = Annotated[
    Action, ValidateAs(EffectKeys, EffectKeys.action), MustBe("{ set = value } or { add = amount }")
]


class JointActionKeys(_Table):
    name: Text
    effects: Annotated[dict[str, Effect], MustBe("a table")]
    cost: Number
    when: Text | None = None


class RegressorKeys(_Table):
    path: SavedModel


def _text_or_regressor(value: Any, info: ValidationInfo) -> str | Path:
    return value if isinstance(value, str) else RegressorKeys.model_validate(value, context=info.context).path


Equation = Annotated[
    str | Path,
    PlainValidator(_text_or_regressor),
    MustBe('text in quotes, or a model such as { path = "regressor.skops" }'),
]


def _law(table: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(table.get("law"), str):
        raise RecourseError('Name the law, as in { law = "norm", loc = 0, scale = 1 }.')
    for key, value in table.items():
        if key != "law" and isinstance(value, str):
            raise RecourseError(f"The parameter {key!r} must be a number, without quotes.")
    return table


LawKeys = Annotated[
    dict[str, str | int | float],
    MustBe('a SciPy name with its parameters, as in { law = "norm", loc = 0, scale = 1 }'),
    AfterValidator(_law),
]


class ScmKeys(_Table):
    graph: File | None = None
    edges: Edges = []
    hidden: Texts = []
    noiseless: Texts = []
    mechanism: Mechanism = "linear"
    fit: dict[str, Texts] = {}
    equations: dict[str, Equation] = {}
    noise: dict[str, LawKeys] = {}


class RobustKeys(_Table):
    radius: Number = 0
    overshoot: Annotated[int | float, MustBe("a number or inf, without quotes")] = 0
    drift: Annotated[dict[str, Number], MustBe("a table such as { balance = 250 }")] = {}
    models: Annotated[
        list[OtherModelKeys],
        MustBe('a list such as [{ path = "other.skops" }, { rule = "income >= 50000" }]'),
    ] = []
    scms: Annotated[list[ScmKeys], MustBe("a list of tables, each headed [[robust.scms]]")] = []


def _known_norms(cost: Norms) -> Norms:
    Cost.of(cost)
    return cost


CostKey = Annotated[
    Norms,
    AfterValidator(_known_norms),
    MustBe('a name such as "l1", or weights such as { l0 = 0.1, l1 = 1 }'),
]
TargetKey = Annotated[
    Target,
    _becomes(Target, TargetKeys),
    BeforeValidator(lambda value: {"label": value} if isinstance(value, Label) else value),
    MustBe("a class, or a table such as { label = 1, probability = 0.7 }"),
]
JointActions = Annotated[
    list[Annotated[JointAction, _becomes(JointAction, JointActionKeys)]],
    MustBe("a list of tables, each headed [[joint_actions]]"),
]


class ProblemKeys(Keys):
    format: Whole
    data: File | None = None
    policy: Texts = []
    rules: Texts = []
    cost: CostKey = "l1"
    max_actions: Whole | None = None
    target: TargetKey | None = None
    plausibility: SavedModel | None = None
    table: Annotated[TableOptions, _becomes(TableOptions, TableKeys)] = TableOptions()
    model: ModelKeys
    functions: dict[
        str,
        Annotated[str | dict[str, str], MustBe('a table such as { dti = "debt / income" }, or a text in x')],
    ] = {}
    features: dict[str, Annotated[Feature, ValidateAs(FeatureKeys, FeatureKeys.feature)]] = {}
    scm: ScmKeys = ScmKeys()
    outcome: Annotated[Outcome, _becomes(Outcome, OutcomeKeys)] | None = None
    joint_actions: JointActions = []
    robust: RobustKeys = RobustKeys()

    @model_validator(mode="before")
    @classmethod
    def _check_format(cls, table: dict[str, Any]) -> dict[str, Any]:
        """Before the keys, since a later format may have others."""
        version = table.get("format")
        if version is None:
            raise RecourseError(f"The format is missing. Make format = {FORMAT} the first line of the file.")
        if type(version) is int and version > FORMAT:
            raise RecourseError(
                f"It has format {version}, and this version reads {FORMAT}. Upgrade mace-causal."
            )
        if type(version) is int and version < 1:
            raise RecourseError(f"There is no format {version}. Write format = {FORMAT}.")
        return table


def saved_models(keys: ProblemKeys) -> list[Path]:
    """Every fitted model that the problem names."""
    named: list[object] = [keys.plausibility, *(model.path for model in (keys.model, *keys.robust.models))]
    named += [equation for scm in (keys.scm, *keys.robust.scms) for equation in scm.equations.values()]
    return [item for item in named if isinstance(item, Path)]


def read_keys(path: Path) -> ProblemKeys:
    # A file with no [model] gets the same advice as one where it is empty.
    return ProblemKeys.from_toml({"model": {}, **read_toml(path)}, path)
