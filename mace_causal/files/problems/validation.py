"""Checking a TOML file's keys with pydantic, with errors that name the file and the key and give advice."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    GetCoreSchemaHandler,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from mace_causal.files.problems.toml import toml_key, toml_value
from mace_causal.spec.errors import RecourseError, suggestion


def error_at(file: Path, *keys: str | int, message: str) -> RecourseError:
    """An error that starts with its place, as in `loan.toml, joint_actions[1].cost: `."""
    place = "".join(f"[{key + 1}]" if isinstance(key, int) else f".{toml_key(key)}" for key in keys)
    return RecourseError(f"{file}, {place[1:]}: {message}" if place else f"{file}: {message}")


@contextmanager
def errors_at(file: Path, *keys: str | int) -> Iterator[None]:
    """Put this place in front of the errors raised inside."""
    try:
        yield
    except RecourseError as error:
        raise error_at(file, *keys, message=str(error)) from None


class Keys(BaseModel):
    """The keys of one table. A validator refuses a value by raising RecourseError."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)

    @classmethod
    def from_toml(cls, table: Mapping[str, Any], file: Path) -> Self:
        try:
            return cls.model_validate(table, context=file)
        except ValidationError as errors:
            first = errors.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        if first["type"] in ("model_type", "dict_type"):
            message = _must_be("a table", first["input"])
        raise error_at(file, *first["loc"], message=message)

    def given(self) -> dict[str, Any]:
        """Only the keys that the file has, so that the others keep the defaults of the Python API."""
        return {key: value for key, value in self if key in self.model_fields_set}

    @classmethod
    def advice(cls, unknown_key: str) -> str:
        if "pickle" in unknown_key:
            return "A file cannot allow pickles: pass --allow-pickle (allow_pickle=True in Python) instead."
        return suggestion(unknown_key, cls.model_fields)

    @model_validator(mode="wrap")
    @classmethod
    def _word_key_errors(cls, table: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        """An unknown key is reported first, since it is often the missing one misspelt."""
        try:
            return validate(table)
        except ValidationError as errors:
            faults = {str(e["loc"][0]): e["type"] for e in errors.errors() if len(e["loc"]) == 1}
            if unknown := [key for key in faults if faults[key] == "extra_forbidden"]:
                raise RecourseError(f"Unknown key {unknown[0]!r}. {cls.advice(unknown[0])}") from None
            if missing := [key for key in faults if faults[key] == "missing"]:
                notes = cls.model_fields[missing[0]].metadata
                how = "".join(f", as {note.words}" for note in notes if isinstance(note, MustBe))
                raise RecourseError(f"The key {missing[0]!r} is missing. Add it{how}.") from None
            raise


@dataclass(frozen=True)
class MustBe:
    """Annotates a type with the words for it, which replace pydantic's complaint about each alternative."""

    words: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return WrapValidator(self._check).__get_pydantic_core_schema__(source, handler)

    def _check(self, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError as errors:
            if errors.errors()[0]["type"] == "value_error":
                raise  # A part of the value has an error in our own words, which is more exact.
            raise RecourseError(_must_be(self.words, value)) from None


def _must_be(words: str, value: Any) -> str:
    return f"It must be {words}, not {toml_value(value)[:80]}."


def _existing(written: Any, info: ValidationInfo, *, may_be_a_folder: bool) -> Path:
    if not isinstance(written, str):
        raise RecourseError(_must_be("text in quotes", written))
    if re.search(r"[\x00-\x1f]", written):
        raise RecourseError(f"In {toml_value(written)} a backslash starts an escape. Write / instead.")
    assert isinstance(info.context, Path)
    # Backslashes come from Windows, where they separate folders.
    for spelling in (written, written.replace("\\", "/")):
        path = info.context.parent / spelling
        if path.is_file() or (may_be_a_folder and path.is_dir()):
            return path
    raise RecourseError(f"There is no file {path}. Give its path, relative to the problem file.")


def _existing_file(written: Any, info: ValidationInfo) -> Path:
    return _existing(written, info, may_be_a_folder=False)


def _existing_model(written: Any, info: ValidationInfo) -> Path:
    return _existing(written, info, may_be_a_folder=True)


Text = Annotated[str, MustBe("text in quotes")]
Whole = Annotated[int, MustBe("a whole number, without quotes")]
Number = Annotated[int | float, MustBe("a number, without quotes")]
File = Annotated[Path, PlainValidator(_existing_file), MustBe("text in quotes")]
"""An existing file, named relative to the one that is being read."""
SavedModel = Annotated[Path, PlainValidator(_existing_model), MustBe("text in quotes")]
"""The same, or a folder."""
