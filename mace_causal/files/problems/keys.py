"""The keys of a problem file, read into the arguments of `Problem`. No other file is opened here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mace_causal.files.problems.toml import (
    LABEL,
    NUMBER,
    TABLE,
    TEXT,
    TEXTS,
    WHOLE,
    Section,
    Shape,
    either,
    list_of,
    read_toml,
    table_of,
)
from mace_causal.files.tables.options import TableOptions
from mace_causal.spec.actions import Action, Add, JointAction, Set
from mace_causal.spec.cost import Cost
from mace_causal.spec.feature import Feature
from mace_causal.spec.goals import Outcome, Target

FORMAT = 1

_LABELS = list_of(LABEL, 'a list of categories, as in ["low", "high"]')
TOP_KEYS = {
    "format": WHOLE,
    "data": TEXT,
    "rules": TEXTS,
    "cost": either(
        TEXT, table_of(NUMBER, ""), 'a name such as "l1", or weights such as { l0 = 0.1, l1 = 1 }'
    ),
    "max_actions": WHOLE,
    "target": either(LABEL, TABLE, "a class, or a table such as { label = 1, probability = 0.7 }"),
    **dict.fromkeys(("table", "model", "features", "scm", "outcome"), TABLE),
    "joint_actions": list_of(TABLE, "a list of tables, each headed [[joint_actions]]"),
}
TABLE_KEYS = {
    **dict.fromkeys(("separator", "decimal", "thousands", "encoding", "sheet"), TEXT),
    "header_row": WHOLE,
    "missing": TEXTS,
}
FEATURE_KEYS = {
    **dict.fromkeys(("kind", "role", "direction", "intervention", "when"), TEXT),
    **dict.fromkeys(("step", "min_change", "max_change", "weight", "fixed_cost"), NUMBER),
    "bounds": list_of(LABEL, "a pair, as in [0, 100]", length=2),
    "categories": _LABELS,
    "transitions": table_of(either(LABEL, _LABELS, ""), 'a table such as { rent = ["own"], own = [] }'),
    "dummies": table_of(TEXT, 'a table of categories and their columns, such as { own = "home_own" }'),
}
TARGET_KEYS = {"label": LABEL, **dict.fromkeys(("probability", "low", "high"), NUMBER)}
SCM_KEYS = {
    "graph": TEXT,
    "edges": list_of(list_of(TEXT, "", length=2), 'a list of pairs, as in [["parent", "child"]]'),
    "hidden": TEXTS,
    "noiseless": TEXTS,
    "mechanism": either(TEXT, table_of(TEXT, ""), 'a name such as "linear", or a table of them by child'),
    "fit": TABLE,
    "equations": TABLE,
}
JOINT_KEYS = {"name": TEXT, "effects": TABLE, "cost": NUMBER, "when": TEXT}
_EQUATION = either(TEXT, TABLE, 'text in quotes, or a model such as { path = "regressor.skops" }')
_EFFECT = Shape("{ set = value } or { add = amount }", TABLE.fits)


@dataclass(frozen=True)
class Causes:
    """The [scm] table."""

    section: Section
    graph: Path | None
    edges: list[tuple[str, str]]
    hidden: list[str]
    noiseless: list[str]
    mechanism: str | dict[str, str]
    fit: dict[str, list[str]]
    equations: dict[str, str | Path]


@dataclass(frozen=True)
class ProblemKeys:
    top: Section
    model: str | Path
    data: Path | None
    table: TableOptions
    features: dict[str, Feature]
    causes: Causes
    rules: list[str]
    joint_actions: list[JointAction]
    cost: str | dict[str, float]
    max_actions: int | None
    target: Target | None
    outcome: Outcome | None


def read_keys(path: Path) -> ProblemKeys:
    top = read_toml(path)
    _check_format(top)
    given = top.checked(TOP_KEYS)
    with top.blamed("cost"):
        Cost.of(given.get("cost", "l1"))
    features = top.section("features")
    return ProblemKeys(
        top=top,
        model=_model(top.section("model")),
        data=top.path("data"),
        table=_table(top.section("table")),
        features={name: _feature(features.section(name)) for name in features.entries},
        causes=_causes(top.section("scm")),
        rules=_listed(given.get("rules", [])),
        joint_actions=[
            _joint_action(Section(path, f"joint_actions[{number}]", entries))
            for number, entries in enumerate(given.get("joint_actions", ()), start=1)
        ],
        cost=given.get("cost", "l1"),
        max_actions=given.get("max_actions"),
        target=_target(top) if "target" in given else None,
        outcome=_outcome(top.section("outcome")) if "outcome" in given else None,
    )


def _check_format(top: Section) -> None:
    version = top.get("format", WHOLE)
    if version is None:
        raise top.error(f"The format is missing. Make format = {FORMAT} the first line of the file.")
    if version > FORMAT:
        raise top.error(f"It has format {version}, and this version reads {FORMAT}. Upgrade mace-causal.")
    if version < 1:
        raise top.error(f"There is no format {version}. Write format = {FORMAT}.")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _model(section: Section) -> str | Path:
    given = section.checked({"path": TEXT, "rule": TEXT})
    if len(given) != 1:
        raise section.error('Under [model], give either path = "model.skops" or rule = "income >= 50000".')
    return section.path("path") or str(given["rule"])


def _table(section: Section) -> TableOptions:
    given = section.checked(TABLE_KEYS)
    with section.blamed():
        return TableOptions(**given)


def _feature(section: Section) -> Feature:
    given = section.checked(FEATURE_KEYS)
    if "dummies" in given:
        # A TOML key is always text, so "1" and "true" may stand for 1 and True.
        labels = {str(c).lower(): c for c in given.get("categories", ()) if not isinstance(c, str)}
        given["dummies"] = {labels.get(key, key): column for key, column in given["dummies"].items()}
    with section.blamed():
        return Feature(**given)


def _target(top: Section) -> Target:
    value = top.entries["target"]
    given = top.section("target").checked(TARGET_KEYS) if isinstance(value, dict) else {"label": value}
    with top.blamed("target"):
        return Target(**given)


def _outcome(section: Section) -> Outcome:
    return Outcome(**section.checked({"name": TEXT, "goal": TEXT}, required=["name"]))


def _joint_action(section: Section) -> JointAction:
    given = section.checked(JOINT_KEYS, required=["name", "effects", "cost"])
    effects = section.section("effects")
    given["effects"] = {name: _effect(effects, name) for name in effects.entries}
    with section.blamed():
        return JointAction(**given)


def _effect(effects: Section, name: str) -> Action:
    effects.get(name, _EFFECT)
    given = effects.section(name).checked({"set": LABEL, "add": NUMBER})
    if len(given) != 1:
        raise effects.error(f"Give either {_EFFECT.wanted}.", name)
    return Set(given["set"]) if "set" in given else Add(given["add"])


def _causes(section: Section) -> Causes:
    given = section.checked(SCM_KEYS)
    fit, equations = section.section("fit"), section.section("equations")
    for child in fit.entries:
        if child in equations.entries:
            raise fit.error("It also has an equation under [scm.equations]. Remove one of the two.", child)
    return Causes(
        section=section,
        graph=section.path("graph"),
        edges=[(parent, child) for parent, child in given.get("edges", ())],
        hidden=_listed(given.get("hidden", [])),
        noiseless=_listed(given.get("noiseless", [])),
        mechanism=given.get("mechanism", "linear"),
        fit={child: _listed(fit.get(child, TEXTS)) for child in fit.entries},
        equations={child: _equation(equations, child) for child in equations.entries},
    )


def _equation(equations: Section, child: str) -> str | Path:
    written = equations.get(child, _EQUATION)
    if isinstance(written, dict):
        equations.section(child).checked({"path": TEXT}, required=["path"])
        return equations.section(child).path("path") or ""
    return str(written)
