"""Cutting a JSON array, or a run of indented objects, into the text of each value.

json.load holds the whole file, and loses every row to one bad one.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mace_causal.spec.errors import RecourseError

_TOKEN = re.compile(r'"(?:[^"\\\r\n]|\\.)*+"|[][{},]|[^][{},"\s]+|"')


def split_values(lines: Iterable[str], path: Path, in_array: bool) -> Iterator[tuple[int, str]]:
    """Each value with the line on which it starts."""
    floor, depth, first_line = int(in_array), 0, 0
    parts: list[str] = []
    for number, line in enumerate(lines, 1):
        start = 0 if parts else None
        for token in _TOKEN.finditer(line):
            mark = token[0]
            if depth < floor:
                if mark != "[":
                    raise RecourseError(f"{path}, line {number}: this is outside the array. Move it inside.")
                depth += 1
                continue
            if depth == floor and mark in (",", "]"):
                depth -= in_array and mark == "]"
                end = token.start()
            else:
                if start is None:
                    start, first_line = token.start(), number
                depth += (mark in ("{", "[")) - (mark in ("}", "]"))
                if depth > floor or mark not in ("}", "]"):
                    continue
                end = token.end()
            if start is not None:
                yield first_line, "".join(parts) + line[start:end]
            start, parts = None, []
        if start is not None:
            parts.append(line[start:])
    if depth or parts:
        place = f"{path}, line {first_line}" if parts else str(path)
        raise RecourseError(f"{place}: a bracket is never closed. Close it, or check that the file is whole.")
