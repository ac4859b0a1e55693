"""Opening a table in whichever format it is."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TypeAlias

from mace_causal.files.tables.delimited import open_delimited
from mace_causal.files.tables.json_lines import open_json_lines
from mace_causal.files.tables.matching import as_text, match_columns
from mace_causal.files.tables.notes import without_notes
from mace_causal.files.tables.numbers import code_in
from mace_causal.files.tables.options import TableOptions, option
from mace_causal.files.tables.parquet import open_parquet
from mace_causal.files.tables.records import Record, Table, lines, open_bytes
from mace_causal.files.tables.workbook import open_workbook
from mace_causal.files.text import EncodingError, detect_encoding, reading
from mace_causal.spec.errors import RecourseError

Codes: TypeAlias = Mapping[str, tuple[float, ...]]
"""By feature, for those that have any."""
NO_CODES: Codes = MappingProxyType({})

_NEEDLESS_ZEROS = re.compile(r"(?<=\d)[.,](0{1,2}|0{4,})$")  # Three of them may be thousands.
_JSON = re.compile(r'\s*(\{\s*("|$)|\[\s*(\{|\[|\]|$))')


def open_table(path: Path, options: TableOptions, names: Collection[str], codes: Codes = NO_CODES) -> Table:
    """`names` are the columns to expect. They help to find the layout."""
    with _reading(path):
        if path.exists() and not path.is_file():
            raise RecourseError(f"{path} is a folder or a stream. Give the path of a saved file.")
        table = _by_contents(path, options, names)
        kept = {at: codes[name] for name, at in match_columns(table, codes).items()}

    def records() -> Iterator[Record]:
        with _reading(path):
            yield from _with_gaps(table.records(), options.missing, kept)

    return replace(table, records=without_notes(replace(table, records=records)))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except EncodingError as error:
        raise RecourseError(f"{error} Or name its encoding, as in {option('encoding', 'cp1252')}.") from None


def _by_contents(path: Path, options: TableOptions, names: Collection[str]) -> Table:
    with open_bytes(path) as file:
        signature = file.read(4)
        if signature == b"PAR1":  # Parquet ends as it starts, unless it is cut short.
            file.seek(file.seek(0, 2) - 4)
            if file.read() == signature or ".parquet" in map(str.lower, path.suffixes[-2:]):
                return open_parquet(path)
    if signature == b"PK\x03\x04":
        return open_workbook(path, options, names)
    if signature == b"\xd0\xcf\x11\xe0":
        raise RecourseError(
            f"{path} is an old or password-protected Excel file. Save it as plain xlsx or CSV."
        )
    with open_bytes(path) as file:
        encoding = options.encoding or detect_encoding(file, path)
    if encoding is None:
        raise RecourseError(f"{path} is not a table. Save it as CSV, TSV, xlsx, Parquet or JSON.")
    first = next((line for line in lines(path, encoding) if line.strip()), "")
    if _JSON.match(first) or path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson")):
        return open_json_lines(path, encoding)
    return open_delimited(path, encoding, options, names)


def _with_gaps(
    records: Iterator[Record], missing: Collection[str], codes: Mapping[int, tuple[float, ...]]
) -> Iterator[Record]:
    """`missing` speaks for every column, and so gives way to what a feature says of its own."""
    spellings = {as_text(spelling).casefold() for spelling in missing}
    if not spellings:
        return records

    def is_gap(at: int, cell: object) -> bool:
        text = as_text(cell).casefold()
        is_listed = text in spellings or _NEEDLESS_ZEROS.sub("", text) in spellings
        return is_listed and code_in(cell, codes.get(at, ())) is None

    return (
        record._replace(cells=[None if is_gap(at, c) else c for at, c in enumerate(record.cells)])
        for record in records
    )
