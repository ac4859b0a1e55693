"""Reading tables as people save them: CSV, TSV, gzip, xlsx, Parquet and JSON Lines."""

import re

from mace_causal.files.tables.frame import read_table
from mace_causal.files.tables.options import TableOptions
from mace_causal.files.tables.rows import Row, Rows, read_rows

__all__ = ["Row", "Rows", "TableOptions", "csv_cell", "read_rows", "read_table"]

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def csv_cell(text: str) -> str:
    """Text for a CSV cell, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
