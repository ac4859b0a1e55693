"""TOML text: reading a file, with advice on slips of syntax, and writing keys and values."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from mace_causal.files.text import read_text
from mace_causal.spec.errors import RecourseError


def toml_key(name: str) -> str:
    return tomlkit.key(name).as_string()


def toml_value(value: Any) -> str:
    """A value on one line. Left to itself, tomlkit gives a table a line for each key."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{toml_key(k)} = {toml_value(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    return str(tomlkit.item(value).as_string())


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise RecourseError(f"{path} is not valid TOML: {error}.{_pointer(text, str(error))}") from None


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
