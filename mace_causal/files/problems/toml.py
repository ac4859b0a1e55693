"""A TOML file's tables, with errors that name the file and the key."""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mace_causal.spec.errors import RecourseError, suggestion


@dataclass(frozen=True)
class Shape:
    """What a key may hold."""

    wanted: str
    fits: Callable[[Any], bool]


def list_of(item: Shape, wanted: str, length: int | None = None) -> Shape:
    return Shape(
        wanted, lambda v: isinstance(v, list) and length in (None, len(v)) and all(map(item.fits, v))
    )


def table_of(item: Shape, wanted: str) -> Shape:
    return Shape(wanted, lambda value: isinstance(value, dict) and all(map(item.fits, value.values())))


def either(one: Shape, other: Shape, wanted: str) -> Shape:
    return Shape(wanted, lambda value: one.fits(value) or other.fits(value))


TEXT = Shape("text in quotes", lambda value: isinstance(value, str))
NUMBER = Shape("a number, without quotes", lambda value: type(value) in (int, float))
WHOLE = Shape("a whole number, without quotes", lambda value: type(value) is int)
LABEL = Shape("text, a number, true or false", lambda value: isinstance(value, str | int | float))
TABLE = Shape("a table", lambda value: isinstance(value, dict))
TEXTS = either(TEXT, list_of(TEXT, ""), 'a list of texts, as in ["a", "b"]')


def toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_value(value: Any) -> str:
    """A value as it is written in a file, on one line."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{toml_key(k)} = {toml_value(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)


@dataclass(frozen=True)
class Section:
    """One table of a file, and the keys that lead to it."""

    file: Path
    place: str
    entries: Mapping[str, Any]

    def name(self, key: str) -> str:
        return f"{self.place}.{toml_key(key)}" if self.place else toml_key(key)

    def error(self, message: str, key: str | None = None) -> RecourseError:
        place = self.place if key is None else self.name(key)
        return RecourseError(f"{self.file}{f', {place}' if place else ''}: {message}")

    @contextmanager
    def blamed(self, key: str | None = None) -> Iterator[None]:
        """Put this place in front of the errors raised inside."""
        try:
            yield
        except RecourseError as error:
            raise self.error(str(error), key) from None

    def get(self, key: str, shape: Shape) -> Any:
        value = self.entries.get(key)
        if value is not None and not shape.fits(value):
            raise self.error(f"It must be {shape.wanted}, not {toml_value(value)[:80]}.", key)
        return value

    def checked(self, shapes: Mapping[str, Shape], required: Collection[str] = ()) -> dict[str, Any]:
        """The entries, if each is known and has its shape."""
        for key in self.entries:
            if key not in shapes:
                raise self.error(f"Unknown key {key!r}. {self._advice(key, shapes)}")
        for key in required:
            if key not in self.entries:
                raise self.error(f"The key {key!r} is missing. Add it, as {shapes[key].wanted}.")
        return {key: self.get(key, shapes[key]) for key in self.entries}

    def section(self, key: str) -> "Section":
        return Section(self.file, self.name(key), self.get(key, TABLE) or {})

    def path(self, key: str) -> Path | None:
        """An existing file, named relative to this one."""
        written: str | None = self.get(key, TEXT)
        if written is None:
            return None
        if re.search(r"[\x00-\x1f]", written):
            raise self.error(f"In {toml_value(written)} a backslash starts an escape. Write / instead.", key)
        # Backslashes come from Windows, where they separate folders.
        for spelling in (written, written.replace("\\", "/")):
            path = self.file.parent / spelling
            if path.is_file():
                return path
        raise self.error(f"There is no file {path}. Give its path, relative to the problem file.", key)

    def _advice(self, key: str, known: Collection[str]) -> str:
        if "pickle" in key:
            return "A file cannot allow pickles: pass --allow-pickle (allow_pickle=True in Python) instead."
        if self.place and key in ("format", "data", "rules", "cost", "max_actions", "target"):
            return "Move it to the top of the file, above the first [table heading]."
        return suggestion(key, known)


def read_toml(path: Path) -> Section:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise RecourseError(f"Cannot open the problem file {path}: {error.strerror}.") from None
    text = re.sub(r"\r\n?", "\n", _decoded(raw))
    try:
        return Section(path, "", tomllib.loads(text))
    except (ValueError, RecursionError) as error:
        raise RecourseError(f"{path} is not valid TOML: {error}.{_pointer(text, str(error))}") from None


def _decoded(raw: bytes) -> str:
    try:
        return raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def _pointer(text: str, message: str) -> str:
    """The line at fault, with advice on the commonest slips."""
    found = re.search(r"at line (\d+)", message)
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    if "\u00a0" in line:
        return " That line has a no-break space, as text from a web page may. Replace it with a plain one."
    if not line.expandtabs().isprintable() or not line:
        return " A problem file is text with lines such as format = 1."
    advice = "Text goes in straight quotes, as does a name with spaces, and each key is given once."
    if line.startswith("```"):
        advice = "Remove the code fence."
    elif "\\" in line:
        advice = "Write paths with / between folders."
    elif re.search("[\u2018\u2019\u201c\u201d]", line):
        advice = 'Replace the curly quotes with straight ones (").'
    return f"\n    {line[:200]}\n{advice}"
