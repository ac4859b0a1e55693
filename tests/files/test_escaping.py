import csv
import io

import pytest

from mace_causal.files.results.escaping import csv_cell


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\uff1d1"])
def test_text_never_becomes_a_formula(text):
    file = io.StringIO(newline="")
    csv.writer(file).writerow([csv_cell(text)])
    file.seek(0)
    assert next(csv.reader(file)) == ["'" + text]


@pytest.mark.parametrize("text", ["", "own", "a=b", "-1.5", "007"])
def test_harmless_text_is_left_alone(text):
    assert csv_cell(text) == text
