import io
import tracemalloc

import pytest

from mace_causal.files.text import detect_encoding, read_text
from mace_causal.spec.errors import RecourseError

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def export(*cities):
    rows = [f"{n};{city};{30 + n};{1200 * n}\r\n" for n, city in enumerate(cities, 1)]
    return "id;city;age;income\r\n" + "".join(rows)


@pytest.fixture
def read(tmp_path):
    def read(content, encoding=None):
        (tmp_path / "file").write_bytes(content)
        return read_text(tmp_path / "file", encoding)

    return read


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("city", ["Bern", "Évora", "Plzeň", "東京"])
def test_unicode_is_read_with_or_without_its_mark(read, caplog, encoding, city):
    text = export("Oslo", city, "Rome")
    assert read(text.encode(encoding)) == text
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("city", "encoding"),
    [
        *((city, "cp1252") for city in ("Zürich", "Köln", "Genève", "Besançon", "Málaga", "São Paulo")),
        ("Plzeň", "cp1250"),
        ("Москва", "cp1251"),
        ("Αθήνα", "cp1253"),
    ],
)
def test_a_code_page_is_guessed_and_the_guess_is_told_once(read, caplog, city, encoding):
    text = export("Praha", city, "Brno", "Ostrava")
    assert read(text.encode(encoding)) == read(text.encode(encoding)) == text
    (said,) = caplog.messages
    assert "is read as cp125" in said
    assert "--encoding" in said


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_after_100_000_lines_is_read_right(read, encoding):
    text = export(*["Bern"] * 100_000, "Zürich")
    assert read(text.encode(encoding)).splitlines()[-1] == text.splitlines()[-1]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp932"])
@pytest.mark.parametrize("shift", range(3))
def test_the_sample_may_end_inside_a_character(read, encoding, shift):
    text = "x" * shift + export(*["東京都", "さいたま市", "ソウル"] * 1000)
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "BMI,age\n22,30\n",
        "MZ;Größe\n1;2\n",
        "x\n1\n\x1a",
        "city\nZürich\n\x1a",
        "drink\ncafé",
        'rule = "größe >= 5"\r[features."größe"]\r',
    ],
)
def test_short_text_is_not_taken_for_something_else(read, text, encoding):
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_may_be_all_digits(read, encoding):
    text = "x,y\n" + "1,0\n" * 50
    assert read(text.encode(encoding)) == text


def test_a_given_encoding_overrules_the_guess(read, caplog):
    assert read(export("Plzeò").encode("cp1252"), "cp1252") == export("Plzeò")
    assert caplog.text == ""


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        (bytes(range(256)), None, "is not valid text"),
        (b"Z\xfcrich", "utf-8", "is not utf-8 text"),
        (b"Z\xc3\xbcrich\nBern\nZ\xfcrich\n", None, "line 3: this is not UTF-8"),
        (b"Z\xc3\xbcrich\n" * 5000 + b"Z\xfcrich\n", None, "is not utf-8 text"),
    ],
    ids=range(4),
)
def test_what_cannot_be_decoded_is_refused(read, content, encoding, message):
    with pytest.raises(RecourseError, match=message):
        read(content, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_detection_takes_no_more_memory_for_a_longer_file(tmp_path, encoding):
    def peak(count):
        file = io.BytesIO(export(*["Zürich"] * count).encode(encoding))
        tracemalloc.start()
        try:
            detect_encoding(file, tmp_path)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    small = peak(2_000)
    assert peak(20_000) < small + 50_000
