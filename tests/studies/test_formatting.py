import csv
import io

from mace_causal.studies.formatting import Table

TABLE = Table(
    "t",
    "Title",
    ["name", "cost"],
    [["=SUM(A1)", -1.5], ["a|b\n<i>*c*", None], [r"[x] 5% & \input{y}_$", 3]],
)


def test_a_spreadsheet_reads_text_as_text_and_numbers_as_numbers():
    assert list(csv.reader(io.StringIO(TABLE.csv()))) == [
        ["name", "cost"],
        ["'=SUM(A1)", "-1.5"],
        ["a|b\n<i>*c*", ""],
        [r"[x] 5% & \input{y}_$", "3"],
    ]


def test_markdown_keeps_a_cell_in_its_place_and_free_of_markup():
    lines = TABLE.markdown().splitlines()
    assert lines[2:6] == ["| name | cost |", "|---|--:|", "| =SUM(A1) | -1.5 |", r"| a\|b \<i\>\*c\* | - |"]


def test_latex_runs_no_command_from_a_cell():
    lines = TABLE.latex().splitlines()
    assert lines[1] == r"\begin{tabular}{lr}"
    assert lines[-3] == r"{[}x{]} 5\% \& \textbackslash{}input\{y\}\_\$ & 3 \\"
