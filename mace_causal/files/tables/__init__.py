"""Reading tables as people save them: CSV, TSV, gzip, xlsx, Parquet and JSON Lines."""

from mace_causal.files.tables.frame import read_table
from mace_causal.files.tables.options import TableOptions
from mace_causal.files.tables.rows import Row, Rows, read_rows

__all__ = ["Row", "Rows", "TableOptions", "read_rows", "read_table"]
