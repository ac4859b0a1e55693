"""Tables as they are published: with signs, copies of columns, no header, notes, or as JSON arrays."""

import json
import tracemalloc
from fractions import Fraction

import openpyxl
import pandas as pd
import pytest

from mace_causal.files.tables import TableOptions, read_rows, read_table
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.variable import Variable


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "table"
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
            return path
        book = openpyxl.Workbook()
        for line, row in enumerate(content, 1):
            for at, cell in enumerate(row, 1):
                value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                book.active.cell(line, at, value).number_format = shown
        book.save(path)
        return path

    return write


def xs(path, bounds=None, **options):
    """Each applicant's x, or their error."""
    x = Variable("x", "real", bounds=bounds and tuple(map(Fraction, bounds)))
    return [row.error or row.values["x"] for row in read_rows(path, {"x": x}, TableOptions(**options))]


def column(*cells):
    return "id;x\n" + "".join(f"p{at};{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ("$1,200.50", "-$7", "0"),
        ("$ 1200.5", "($7.00)", "$0"),
        ("1.200,50 €", "-7\u00a0€", "0 €"),
        ("R$ 1.200,50", "R$ -7", "R$ 0"),
        ("£1200.5", "£(7)", "£0"),
    ],
)
def test_one_currency_throughout_is_dropped(save, cells):
    path = save(column(*cells))
    assert xs(path) == read_table(path).x.tolist() == [1200.5, -7, 0]


def test_a_second_currency_costs_its_row(save):
    *good, bad = xs(save(column("$1", "$2", "€3")))
    assert (good, "has the sign €, but most of its column has $" in bad) == ([1, 2], True)
    assert all("no one sign throughout" in error for error in xs(save(column("$1", "€3"))))


def test_money_with_three_decimals_is_asked_about(save):
    with pytest.raises(RecourseError, match=r"ambiguous.*--decimal"):
        xs(save("id,x\na,1.234 €\n"))


@pytest.mark.parametrize("bounds", [None, (0, 150), (0, 50708), (0, 30)])
def test_a_percentage_that_nothing_settles_is_asked_about(save, bounds):
    path = save(column("83.7%", "45 %"))
    for read in (lambda: xs(path, bounds), lambda: read_table(path)):
        with pytest.raises(RecourseError, match=r"line 2, column 'x'.*--percent.* 83.7, .* 0.837\."):
            read()
    assert xs(path, bounds, percent="points") == [83.7, 45]
    assert read_table(path, TableOptions(percent="fraction")).x.tolist() == [0.837, 0.45]


@pytest.mark.parametrize(
    ("bounds", "number"), [((0, 100), 20), ((5, 31), 20), ((0, 1), 0.2), ((0, 1.3), 0.2)]
)
def test_bounds_settle_a_percentage_aloud(save, caplog, bounds, number):
    assert xs(save(column("20%")), bounds) == [number]
    assert f"20% is read as {number}," in caplog.text
    assert xs(save([["id", "x"], ["a", (0.2, "0.0%")]]), bounds) == [number]


def test_a_workbooks_percentage_is_not_taken_for_points_unasked(save, caplog):
    path = save([["x", "y"], [(0.07, "0%"), (7, '0"%"')], [(0.125, "0.0%"), (8, r"0\%")]])
    assert read_table(path).to_dict("list") == {"x": [0.07, 0.125], "y": [7, 8]}
    assert "7% is read as 0.07, since the workbook stores it so" in caplog.text
    with pytest.raises(RecourseError, match="--percent"):
        xs(path, (0, 30))
    assert xs(path, (0, 30), percent="points") == [7, 12.5]


def test_each_column_may_have_its_own_percent(save, caplog):
    path = save("x,y\n10%,20%\n")
    assert read_table(path, TableOptions(percent=("points", "Y=fraction"))).values.tolist() == [[10, 0.2]]
    read_table(path, TableOptions(percent=("points", "z=fraction")))
    assert "percent names 'z'" in caplog.text


def test_a_plain_number_among_percentages_costs_its_row(save):
    *good, bad = xs(save(column("10%", "20%", "0", "0.3")), percent="points")
    assert (good, "has no sign" in bad) == ([10, 20, 0], True)


@pytest.mark.parametrize(
    "cell", ["83.70%", "$5", "12 kg", "twelve", "yes", "inf", "<5", "unknown", "#DIV/0!"]
)
def test_only_what_sounds_missing_is_offered_to_missing(save, cell):
    error = xs(save(column(1, 2, cell)))[-1]
    assert ("--missing" in error) == (cell in ("unknown", "#DIV/0!"))


def test_copies_of_a_column_must_agree(save):
    path = save("x,n,x,n\n1,a,1,a\n2,b,2,b\n")
    assert xs(path) == [1, 2]
    assert read_table(path).to_dict("list") == {"x": [1, 2], "n": ["a", "b"]}
    with pytest.raises(RecourseError, match=r"column 1 .* column 3 .* differ in line 3"):
        xs(save("x,x,x\n1,1,1\n2,2,3\n"))


@pytest.mark.parametrize("header", [",x,y", ",x,x", ",Unnamed: 0,x", "x,,y"])
def test_columns_answer_to_the_names_that_pandas_gives_them(save, header):
    path = save(f"{header}\n0,5,7\n1,6,8\n")
    frame = pd.read_csv(path)
    pd.testing.assert_frame_equal(read_table(path, expected=list(frame)), frame)


@pytest.mark.parametrize(
    "content",
    [
        "1, a, 5\n2, b, 6\n",
        "| Rows of the test set\n1,a,5\n2,b,6\n",
        "y,x,n\n5,1,a\n6,2,b\n",
        [[1, "a", 5], [2, "b", 6]],
    ],
    ids=["bare", "below a title", "a header wins", "workbook"],
)
def test_columns_names_a_file_with_no_header(save, content):
    path = save(content)
    assert xs(path, columns="x,n,y") == [1, 2]
    frame = read_table(path, TableOptions(columns=("x", "n", "y")))
    assert frame.to_dict("list") == {"x": [1, 2], "n": ["a", "b"], "y": [5, 6]}


def test_columns_must_name_them_all(save):
    with pytest.raises(RecourseError, match=r"has 3 columns, .* names 2"):
        xs(save("7,1,5\n8,2,6\n"), columns="x,y")


def test_without_names_a_column_is_taken_only_if_no_other_fits(save, caplog):
    assert xs(save("a,10\nb,11\n")) == [10, 11]
    assert "'x' as column 2" in caplog.text
    for content in ("1,10\n2,11\n", "1,10 kg\n2,11 kg\n", "1,?\n2,?\n"):
        with pytest.raises(RecourseError, match="--columns"):
            xs(save(content))


ROWS = "id,x,y\na,1,10\nb,2,20\nc,4,40\n"


@pytest.mark.parametrize(
    "footer",
    [
        "\nSource: the bank, 2020\nAll amounts in euros\n",
        "Total,7,70\n",
        "Total,,70\nAverage,,23\n\n* Provisional\n",
        "(3 rows),,\n",
        "\nInternal use\n",
    ],
)
def test_notes_and_totals_below_are_left_out_aloud(save, caplog, footer):
    text = ROWS + footer
    for content in (text, [[cell or None for cell in line.split(",")] for line in text.splitlines()]):
        path = save(content)
        assert xs(path) == read_table(path).x.tolist() == [1, 2, 4]
    assert "is left out" in caplog.text


@pytest.mark.parametrize("last", ["Ann Lee", "Ann van Lee;5;50", '"Ann van Lee,5,50', "Sum,5,50", ",7,70"])
def test_a_last_line_that_may_be_a_person_is_an_error_and_is_not_lost(save, last):
    *good, bad = xs(save(f"{ROWS}{last}\n"))
    assert (good, "line 5" in bad) == ([1, 2, 4], True)


def test_people_named_like_totals_stay(save):
    assert xs(save(f"{ROWS}Max,5,50\n")) == [1, 2, 4, 5]
    assert xs(save(f"{ROWS}Max,5,\n")) == [1, 2, 4, 5]
    assert xs(save("cover,x\ntotal,1\npart,1\ntotal,2\n")) == [1, 1, 2]


def test_a_heading_between_rows_is_no_row_of_data(save):
    path = save(f"{ROWS}Subtotal,7,70\n\nLate applications\nd,8,80\n")
    assert read_table(path).x.tolist() == [1, 2, 4, 8]
    assert [x for x in xs(path) if not isinstance(x, str)] == [1, 2, 4, 8]


@pytest.mark.parametrize("units", [",-,-", "---,---,---", ",[EUR],(years)"])
def test_a_line_of_units_is_no_row_of_data(save, units):
    assert read_table(save(ROWS.replace("\n", f"\n{units}\n", 1))).x.tolist() == [1, 2, 4]


OBJECTS = [{"x": 1, "n": 'a "}], {'}, {"x": 2.5, "n": [1, {"b": 2}]}]


@pytest.mark.parametrize(
    "text",
    [json.dumps(OBJECTS), json.dumps(OBJECTS, indent=1), "\n".join(json.dumps(o, indent=1) for o in OBJECTS)],
)
def test_json_need_not_be_in_lines(save, text):
    assert xs(save(text)) == read_table(save(text), expected=["x"]).x.tolist() == [1, 2.5]


def test_a_bad_item_of_an_array_costs_only_itself(save):
    first, broken, number, last = xs(save('[\n{"x": 1},\n{"x": oops},\n7,\n{"x": 4}\n]'))
    assert (first, "line 3" in broken, "line 4" in number, last) == (1, True, True, 4)
    with pytest.raises(RecourseError, match="line 2: a bracket is never closed"):
        xs(save('[{"x": 1},\n{"x": 2'))
    with pytest.raises(RecourseError, match='orient="records"'):
        xs(save('{"x": {"0": 1, "1": 2}}'))


def test_an_array_streams(save):
    def peak(count):
        path = save(json.dumps([{"x": row} for row in range(count)], indent=1))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_rows(path, {"x": Variable("x", "real")})) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(1_000)
    assert peak(3_000) < small + 30_000


@pytest.mark.parametrize(("cells", "offered"), [((10115, 20095, "SW1"), True), ((1.5, 2, "about 3"), False)])
def test_only_codes_are_offered_as_categories(save, cells, offered):
    with pytest.raises(RecourseError) as refusal:
        read_table(save(column(*cells)))
    assert ("categorical" in str(refusal.value)) == offered
