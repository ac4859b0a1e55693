"""From a file's bytes to its lines: compression and character encoding."""

import codecs
import gzip
import io
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, cast

from mace_causal.files.tables.options import option
from mace_causal.spec.errors import RecourseError

_BLOCK = 1 << 16
_BYTE_ORDER_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
]
_LEGACY = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac_roman", "cp850"),
]
# Other scripts, misread as Western European, give runs of accents or symbols inside words.
_GARBLED = re.compile(
    r"[^\x00-\x7f\xa0]{4}|[^\W\d][\xa1-\xac\xaf\xb1\xb3\xb6\xb8\xb9\xbc-\xbf\xf7\u0192\u2020\u2021\u2030][^\W\d]"
)
_LEAST_COHERENCE = 0.5


def open_bytes(path: Path) -> IO[bytes]:
    """The file's contents, unpacked if they are gzip, whatever its name says."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if packed else path.open("rb")


def lines(path: Path, encoding: str) -> Iterator[str]:
    """The lines with their ends, which may be LF, CRLF or CR."""
    with io.TextIOWrapper(open_bytes(path), encoding=encoding, newline="") as file:
        try:
            for line in file:
                yield line.lstrip("\ufeff")
        except UnicodeError:
            raise RecourseError(
                f"{path} is not {encoding} text throughout. Save it as UTF-8, or name its encoding, as in "
                f"{option('encoding', 'cp1252')}."
            ) from None


def detect_encoding(path: Path, words: Collection[str]) -> str:
    """The encoding of a text file. `words` are names and categories that it is likely to hold."""
    with open_bytes(path) as file:
        head = file.read(4096)
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < max(even, odd) / 8:
        return "utf-16-le" if odd > even else "utf-16-be"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > max(2, len(head) / 50):
        raise RecourseError(f"{path} is not a table. Save it as CSV, TSV, xlsx, Parquet or JSON Lines.")
    sample, first_fault, has_utf8 = bytearray(), 0, False
    for number, line in enumerate(lines(path, "latin-1"), 1):
        if line.isascii():
            continue
        raw = line.encode("latin-1")
        try:
            raw.decode("utf-8")
            has_utf8 = True
        except UnicodeDecodeError:
            first_fault = first_fault or number
        if len(sample) < _BLOCK:
            sample += raw
    if not first_fault:
        return "utf-8"
    found = _legacy_encoding(bytes(sample), words, has_utf8)
    if found is None:
        raise RecourseError(
            f"{path}, line {first_fault}: this is not UTF-8, and the file does not show its encoding. "
            f"Save it as UTF-8, or name the encoding, as in {option('encoding', 'cp1250')}."
        )
    return found


def _legacy_encoding(sample: bytes, words: Collection[str], has_utf8: bool) -> str | None:
    readings = {}
    for encoding in _LEGACY:
        try:
            readings[encoding] = sample.decode(encoding)
        except UnicodeDecodeError:
            continue
    telling = {word.casefold() for word in words if not word.isascii()}

    def recognised(encoding: str) -> int:
        text = readings[encoding].casefold()
        return sum(word in text for word in telling)

    best = max(readings, key=recognised)
    if recognised(best):
        return best
    if has_utf8:  # Files in two encodings, pasted together.
        return None
    if "cp1252" in readings and not _GARBLED.search(readings["cp1252"]):
        return "cp1252"
    from charset_normalizer import from_bytes

    guess = from_bytes(sample, cp_isolation=_LEGACY[1:]).best()
    return guess.encoding if guess and guess.coherence >= _LEAST_COHERENCE else None
