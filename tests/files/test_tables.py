import gzip
import io
import json
import random
import tracemalloc
from decimal import Decimal

import openpyxl
import pandas as pd
import pytest

from mace_causal.files.tables import TableOptions, read_rows, read_table
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.variable import Variable

VARIABLES = {
    "city": Variable("city", "categorical", categories=("Zürich", "none", "NA")),
    "net_pay": Variable("net_pay", "integer"),
    "rate": Variable("rate", "real"),
}
TRUE_ROWS = [
    {"city": "Zürich", "net_pay": 1200, "rate": 0.5},
    {"city": "none", "net_pay": 35, "rate": -1.125},
    {"city": "NA", "net_pay": 1234567, "rate": 2.0},
]
CLEAN = "city,net_pay,rate\nZürich,1200,0.5\nnone,35,-1.125\nNA,1234567,2.0\n"
EUROPEAN = "city;net_pay;rate\nZürich;1.200;0,5\nnone;35;-1,125\nNA;1.234.567;2,0\n"
LAYOUTS = {
    "clean": CLEAN,
    "european": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "grouped by commas": CLEAN.replace("1200", '"1,200"').replace("1234567", '"1,234,567"'),
    "grouped in lakhs": CLEAN.replace("1234567", '"12,34,567"'),
    "grouped by spaces": CLEAN.replace("1200", "1\u00a0200").replace("1234567", "1 234 567"),
    "grouped by apostrophes": CLEAN.replace("1200", "1'200"),
    "brackets": CLEAN.replace("-1.125", "(1.125)"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + EUROPEAN,
    "title": "Applicants, May\n\n" + CLEAN,
    "padded title": "Applicants;;\nRows;3;\n;;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\nnone", "\n\n,,\n  \nnone") + "\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "pandas index": ",city,net_pay,rate\n0,Zürich,1200,0.5\n1,none,35,-1.125\n2,NA,1234567,2.0\n",
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows": EUROPEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": "".join(json.dumps(row) + "\n" for row in TRUE_ROWS),
    "json array": json.dumps(TRUE_ROWS),
}
RESPELLED = {
    "headers": CLEAN.replace("city,net_pay,rate", "CITY, Net Pay ,Rate"),
    "categories": CLEAN.replace("Zürich", " ZU\u0308RICH").replace("none", "None "),
    "mac": CLEAN.encode("mac_roman"),
    "shuffled and extra": (
        'rate,note,city,net_pay\n0.5,1,Zürich,1200\n-1.125,"a,\nb",none,35\n2.0,3,NA,1234567\n'
    ),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def real(*names):
    return {name: Variable(name, "real") for name in names}


def values(path, variables=VARIABLES, **options):
    rows = list(read_rows(path, variables, TableOptions(**options)))
    assert [row.error for row in rows if row.error] == []
    return [row.values for row in rows]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


SHEET = [["Applicants"], [], list(VARIABLES), *(list(row.values()) for row in TRUE_ROWS)]


@pytest.mark.parametrize("form", [*LAYOUTS, *RESPELLED])
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, form):
    path = save((LAYOUTS | RESPELLED)[form])
    assert values(path) == TRUE_ROWS
    frame = read_table(path, expected=list(VARIABLES), categories={"city": VARIABLES["city"].categories})
    pd.testing.assert_frame_equal(frame[list(VARIABLES)], pd.DataFrame(TRUE_ROWS))


@pytest.mark.parametrize("form", LAYOUTS)
def test_the_layout_is_found_with_no_names_to_go_by(save, form):
    pd.testing.assert_frame_equal(read_table(save(LAYOUTS[form])), pd.DataFrame(TRUE_ROWS))


@pytest.mark.parametrize(
    ("content", "decimal", "number"),
    [
        ("x;y\n1.234;1\n", ".", 1.234),
        ("x;y\n1.234;1\n", ",", 1234),
        ("x\ty\n1,234\t1\n", ",", 1.234),
        ('x,y\n"1,234",1\n', ".", 1234),
        ('x,y\n1.234,1\n"1,5",2\n', ".", 1.234),
    ],
)
def test_an_ambiguous_number_is_asked_about(save, content, decimal, number):
    path = save(content)
    for read in (lambda: read_rows(path, real("x")), lambda: read_table(path)):
        with pytest.raises(RecourseError, match=r"line 2, column 'x'.*ambiguous.*--decimal.*\[table\]"):
            read()
    assert next(read_rows(path, real("x"), TableOptions(decimal=decimal))).values == {"x": number}


@pytest.mark.parametrize(
    ("content", "options", "number"),
    [
        ("x,y\n1.234,1\n", {}, 1.234),
        ("x\n1.234\n", {}, 1.234),
        ("x\n1,5\n2,25\n", {}, 1.5),
        ("x;y\n1.234;0,5\n", {}, 1234),
        ("x;y\n1,234;0,5\n", {}, 1.234),
        ("x;y\n1.234;1\n" + "7;1\n" * 500 + "0,5;1\n", {}, 1234),
        ("x;y\n1.234;1\n", {"thousands": "."}, 1234),
        ("x;y\n1.234;1\n", {"thousands": ""}, 1.234),
    ],
    ids=range(8),
)
def test_the_rest_of_the_file_or_an_option_settles_a_number(save, content, options, number):
    assert values(save(content), real("x"), **options)[0] == {"x": number}
    assert read_table(save(content), TableOptions(**options)).x[0] == number


def test_numbers_come_back_exactly(save):
    draw = random.Random(0)
    numbers = [draw.uniform(-1, 1) * 10 ** draw.randint(-30, 30) for _ in range(500)]
    path = save("x,n\n" + "".join(f"{number!r},9007199254740993\n" for number in numbers))
    rows = values(path, real("x") | {"n": Variable("n", "integer")})
    assert [row["x"] for row in rows] == read_table(path).x.tolist() == numbers
    assert rows[0]["n"] == read_table(path).n[0] == 2**53 + 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("abc,1", "line 3, column 'x': 'abc' is not a finite number"),
        ("1e999,1", "line 3, column 'x': '1e999' is not a finite number"),
        ("2\u00b2,1", "line 3, column 'x'"),
        ('"1,5",1', "line 3, column 'x': '1,5' does not fit"),
        ("1", "line 3: it has 1 cell,"),
        ("1,5,2", "line 3: it has 3 cells"),
        ("1,5,", "line 3: it has 3 cells"),
        ('"1,2', "line 3: a quotation mark is never closed"),
    ],
)
def test_a_bad_row_spoils_only_itself(save, line, message):
    path = save(f'x,y\n0.5,1\n{line}\n2.5,3\n"4.5",5\n')
    rows = read_rows(path, real("x", "y"))
    assert len(rows) == 4
    first, bad, *rest = rows
    assert bad.error.startswith(f"{path}, {message}")
    assert [(row.line, row.values["x"]) for row in (first, *rest)] == [(2, 0.5), (4, 2.5), (5, 4.5)]
    with pytest.raises(RecourseError, match=message):
        read_table(path)


def test_a_lone_column_is_found_below_its_title(save):
    assert values(save("Applicants\nx\n1\n2\n"), real("x")) == [{"x": 1}, {"x": 2}]


def test_a_code_for_missing_is_recognised_with_decimals_too(save):
    assert values(save("x,y\n-999.0,-999\n"), real("x", "y"), missing=("-999",)) == [{"x": None, "y": None}]


def test_an_unreadable_extra_column_is_left_out(save):
    path = save("x,ticket\n1,10\n2,11\n3,lost\n")
    assert list(read_table(path, expected=["x"])) == ["x"]
    with pytest.raises(RecourseError, match="line 4, column 'ticket': 'lost'"):
        read_table(path, expected=["x", "ticket"])


def test_a_row_of_totals_is_no_applicant(save):
    assert values(save(CLEAN + "Total,1235802,1.375\n")) == TRUE_ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("city,netpey,rate\n", "no column 'net_pay'. Did you mean 'netpey'"),
        ("city,net_pay,rate,rate\n", "'rate' appears twice, as column 3 .* column 4"),
        ("city,net_pay,Rate,RATE\n", "'rate' appears twice"),
        ("\n\n", "is empty"),
        ("none,35,0.5\nNA,36,0.5\n", "no line that looks like a header.*--header-row"),
        (gzip.compress(CLEAN.encode())[:-9], "Cannot read"),
        (b"PK\x03\x04 cut short", "not a readable xlsx"),
        (b"PAR1 nothing PAR1", "not a readable Parquet|Cannot read"),
        (b"\xd0\xcf\x11\xe0 old", "Save it as plain xlsx"),
        (bytes(range(256)), "is not a table"),
        (b"city,net_pay,rate\nS\xc3\xa8te,1,1\nS\xe8te,1,1\n", "line 3: this is not UTF-8.*--encoding"),
        ('[["none", 35, 0.5]]', "one object for each row"),
    ],
    ids=range(12),
)
def test_a_fault_of_the_file_is_raised_before_any_row(save, content, message):
    with pytest.raises(RecourseError, match=message):
        read_rows(save(content), VARIABLES)


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(RecourseError, match="There is no file"):
        read_table(tmp_path / "-")
    with pytest.raises(RecourseError, match="is a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ";;"},
        {"decimal": "x"},
        {"decimal": ",", "thousands": ","},
        {"encoding": "hex"},
        {"header_row": 0},
    ],
)
def test_a_bad_option_is_refused(options):
    with pytest.raises(RecourseError, match=f"option {list(options)[-1]} must be"):
        TableOptions(**options)


def test_options_override_what_is_detected(save):
    path = save("a:b\n2019:2020\n1:Łódź\n-999:?\n".encode("cp1250"))
    options = TableOptions(separator=":", header_row=2, encoding="cp1250", missing=("-999", "?"))
    frame = read_table(path, options)
    assert frame.iloc[0].to_dict() == {"2019": 1, "2020": "Łódź"}
    assert frame.iloc[1].isna().all()


@pytest.mark.parametrize(("word", "encoding"), [("Łódź", "cp1250"), ("Москва", "cp1251"), ("東京", "cp932")])
def test_a_category_in_another_code_page_is_recognised(save, word, encoding):
    variables = {"city": Variable("city", "categorical", categories=(word,))}
    assert values(save(f"city,x\n{word},1\n".encode(encoding)), variables) == [{"city": word}]


def test_another_script_is_not_read_as_western_european(save):
    city = "Москва"
    assert read_table(save(f"city,x\n{city},1\n".encode("cp1251"))).city.tolist() == [city]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_first_accent_is_read_right(save, encoding):
    path = save(("city\n" + "none\n" * 100_000 + "Zürich\n").encode(encoding))
    assert values(path, {"city": VARIABLES["city"]})[-1] == {"city": "Zürich"}


def test_a_wrong_encoding_is_refused_with_the_option_that_sets_it(save):
    with pytest.raises(RecourseError, match=r"not utf-8 text.*--encoding"):
        read_rows(save(CLEAN.encode("cp1252")), VARIABLES, TableOptions(encoding="utf-8"))


@pytest.mark.parametrize("name", ["größe", "年"])
def test_an_absent_column_with_accents_mentions_the_encoding(save, name):
    with pytest.raises(RecourseError, match=rf"no column '{name}'.*--encoding"):
        read_rows(save(f"x,{name}\n1,2\n"), real("x", name), TableOptions(encoding="cp1252"))


def test_labels_come_in_their_own_type(save):
    variables = {
        "owner": Variable("owner", "categorical", categories=(False, True)),
        "level": Variable("level", "ordinal", categories=(1, 2)),
        "code": Variable("code", "categorical", categories=("01", "1", "A-", "A")),
    }
    path = save("owner,level,code\nTRUE,2.0,01\n0,NA,a-\nmaybe,3,B\n,,\nno,1,\n")
    assert repr([tuple(row.values()) for row in values(path, variables)]) == repr(
        [(True, 2, "01"), (False, None, "A-"), ("maybe", "3", "B"), (False, 1, None)]
    )


def test_an_identifier_stays_text_and_optional_columns_may_be_absent(save):
    rows = read_rows(save("ID,x\n007,1\n1.000,oops\n,3\n"), real("x", "y"), id_column="id", optional=["y"])
    assert [(row.id, row.values) for row in rows] == [("007", {"x": 1}), ("1.000", {}), (None, {"x": 3})]


def test_dummy_columns_stand_in_for_their_variable(save):
    home = {
        "home": Variable("home", "categorical", categories=("a", "b", "c"), dummies=(None, "is_b", "is_c"))
    }
    assert values(save("Is B,is_c\nTrue,0\n"), home) == [{"is_b": 1, "is_c": 0}]
    assert values(save("home\nB\n"), home) == [{"home": "b"}]
    with pytest.raises(RecourseError, match="no column 'is_c'"):
        values(save("is_b,x\n1,0\n"), home)


def test_types_are_inferred(save):
    frame = read_table(
        save(
            "n,gaps,x,flag,word,band\n"
            "1,NA,1.0,true,Own,0\n2,5,2,FALSE, own ,1\n3,6,,True,own,3+\n4,7,4,true,NA,1\n"
        )
    )
    assert [str(dtype) for dtype in frame.dtypes[:4]] == ["int64", "Int64", "float64", "bool"]
    assert frame.gaps.isna().tolist() == [True, False, False, False]
    assert frame.word.tolist() == ["own", "own", "own", "NA"]
    assert frame.band.tolist() == ["0", "1", "3+", "1"]


def test_declared_types_win(save):
    path = save("zip,x\n01067,a\n10115,b\n")
    assert read_table(path, text=["zip"]).zip.tolist() == ["01067", "10115"]
    with pytest.raises(RecourseError, match="line 2, column 'x'"):
        read_table(path, numeric=["x"])


def test_amounts_with_a_currency_do_not_become_categories(save):
    assert read_table(save("pay,x\n$10,1\n$20,2\n")).pay.tolist() == [10, 20]


def test_the_sheet_with_the_table_is_found(save):
    path = save(workbook(ColumnUsage=[["Read me"]], Data=SHEET), "table.xlsx")
    assert values(path) == read_table(path).to_dict("records") == TRUE_ROWS
    assert [row.line for row in read_rows(path, VARIABLES)] == [4, 5, 6]


def test_two_sheets_with_tables_are_asked_about(save):
    path = save(workbook(Train=SHEET, Test=SHEET[:4]), "table.xlsx")
    with pytest.raises(RecourseError, match=r"'Train', 'Test'.*--sheet"):
        read_rows(path, VARIABLES)
    assert values(path, sheet="test") == TRUE_ROWS[:1]
    with pytest.raises(RecourseError, match="Did you mean 'Train'"):
        values(path, sheet="Trian")


def test_a_formula_with_no_saved_value_is_not_a_gap(save):
    path = save(workbook(Data=[["x", "y"], [1, "=A2*2"], [2, 4]]), "table.xlsx")
    bad, good = read_rows(path, real("x", "y"))
    assert "formula in B2" in bad.error
    assert good.values == {"x": 2, "y": 4}


def test_parquet_keeps_its_dtypes(tmp_path):
    frame = pd.DataFrame(
        {
            "level": pd.Categorical(["low", "high", None], ["low", "mid", "high"], ordered=True),
            "x": pd.Series([0.1, 2, None], dtype="float32"),
            "n": pd.Series([1, None, 3], dtype="Int16"),
            "zip": ["01", "02", "03"],
        }
    )
    path = tmp_path / "table.parquet"
    frame.set_axis([7, 3, 5]).rename(columns={"x": "X"}).to_parquet(path)
    pd.testing.assert_frame_equal(read_table(path, expected=["x"]), frame)
    known = read_table(path, expected=["x"], categories={"level": ["Low", "Mid", "High"]})
    assert known.level.dtype == pd.CategoricalDtype(["Low", "Mid", "High"], ordered=True)
    assert values(path, real("x")) == [{"x": float(frame.x[0])}, {"x": 2}, {"x": None}]
    assert read_table(path, TableOptions(missing=("3",))).n.isna().tolist() == [False, True, True]


def test_parquet_decimals_are_numbers(tmp_path):
    pd.DataFrame({"x": [Decimal("1.234"), None]}).to_parquet(tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet").x.dropna().tolist() == [1.234]


def test_json_lines_may_vary_from_line_to_line(save):
    path = save('{"x": 1}\n{"X": 2, "y": 3}\n{"x": 1, "x": 2}\n{"x": \n{"x": [1], "y": 1}\n', "table.jsonl")
    rows = list(read_rows(path, real("x", "y")))
    assert [row.values for row in rows[:2]] == [{"x": 1, "y": None}, {"x": 2, "y": 3}]
    for row, cause in zip(rows[2:], ["appears twice", "not JSON", "not a finite number"], strict=True):
        assert cause in row.error


def test_memory_does_not_grow_with_the_rows(save):
    def peak(count):
        path = save("id,x\n" + "".join(f"p{row},{row}.5\n" for row in range(count)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_rows(path, real("x"), id_column="id")) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(1_000)
    assert peak(10_000) < small + 50_000
