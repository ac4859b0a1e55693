"""A program written against the release keeps working."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import typer

import mace_causal as mc
from tests.release.surface import (
    ROW,
    breaks,
    command_surface,
    describe,
    flags,
    hiring,
    hopeless,
    members,
    python_surface,
)

RELEASE = Path(__file__).parent / "ce2737d"


@pytest.mark.parametrize(("name", "today"), [("python", python_surface), ("commands", command_surface)])
def test_nothing_public_is_gone_or_changed(name, today):
    released = json.loads((RELEASE / f"{name}.json").read_text())
    assert released
    assert breaks(released, today()) == []


def test_the_options_that_no_signature_spells_out_are_still_taken():
    options = {"method": "mace", "epsilon": 0.01, "time_limit": None, "engine": "smt", "robust": None}
    problem = hiring()
    results = [
        problem.solve_many([ROW], **options)[0],
        problem.alternatives(ROW, 1, **options)[0],
        problem.score(ROW, {"score": mc.Set(7)}, **options).optimum,
    ]
    assert [(r.method, r.epsilon, r.engine) for r in results] == [("mace", 0.01, "smt")] * 3
    assert hopeless().loosening({"score": 3}, **options).new == pytest.approx(6, abs=0.05)


# The rest shows that the comparison objects to what breaks a caller, and to nothing else.


@pytest.mark.parametrize(
    ("later", "objection"),
    [
        (lambda row, k=3, *, a=1, b=2: None, None),
        (lambda row, k=3, new=0, *, b=2, newer=0, a=1: None, None),
        (lambda row, k=3, *, a=1: None, "b is gone"),
        (lambda person, k=3, *, a=1, b=2: None, "row is gone"),
        (lambda row, k=4, *, a=1, b=2: None, "k has changed"),
        (lambda row, k, *, a=1, b=2: None, "k has changed"),
        (lambda row, new=0, k=3, *, a=1, b=2: None, "k has changed"),
        (lambda row, *, k=3, a=1, b=2: None, "k has changed"),
        (lambda row, k=3, *, a=1, b=2, new: None, "new is new and required"),
        (3, "from function to attribute"),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(later, objection):
    found = breaks({"f": describe(lambda row, k=3, *, a=1, b=2: None)}, {"f": describe(later)})
    assert objection in found[0] if objection else not found


def test_a_field_may_move_to_a_base_class_but_not_go():
    @dataclass(kw_only=True)
    class Released:
        cost: float = 0
        actions: dict = field(default_factory=dict)

    @dataclass(kw_only=True)
    class Base:
        actions: dict = field(default_factory=dict)

    @dataclass(kw_only=True)
    class Later(Base):
        cost: float = 0

    released, later, base = ({"R": describe(c), **members("R", c())} for c in (Released, Later, Base))
    assert breaks(released, later) == []
    assert breaks(released, base) == ["R: cost is gone", "R.cost is gone"]


def test_a_command_may_only_gain_optional_flags():
    def released(rows: str, jobs: int = 1): ...
    def grown(people: str, fast: bool = False, jobs: int = 1): ...
    def renamed(rows: str, workers: int = 1): ...
    def altered(rows: str, jobs: int = 2): ...
    def demanding(rows: str, out: str, jobs: int = 1): ...

    def surface(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return {"run": {"is": "command", "parameters": flags(typer.main.get_command(app))}}

    assert breaks(surface(released), surface(grown)) == []
    assert breaks(surface(released), surface(renamed)) == ["run: --jobs is gone"]
    assert "--jobs has changed" in breaks(surface(released), surface(altered))[0]
    assert breaks(surface(released), surface(demanding)) == ["run: argument 2 is new and required"]
    assert breaks(surface(released), {}) == ["run is gone"]
