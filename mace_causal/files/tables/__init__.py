"""Reading tables as people save them: CSV, TSV, gzip, xlsx, Parquet and JSON.

`read` opens a file of any format as a `Table` of records. `training` makes a DataFrame of those, and
`applicants` streams them as rows. Both match names by `matching`, and parse cells by `numbers`,
in the format that `number_formats` settles for each column.
"""

from mace_causal.files.tables.applicants import Row, Rows, read_rows
from mace_causal.files.tables.options import TableOptions
from mace_causal.files.tables.training import read_table

__all__ = ["Row", "Rows", "TableOptions", "read_rows", "read_table"]
