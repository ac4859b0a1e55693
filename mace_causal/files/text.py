"""The one place where a file's bytes become text. chardet names the encoding, unless the user does."""

import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO

from mace_causal.spec.errors import RecourseError

_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets save. Not cp1257 or Big5, for which chardet takes too many Western European files.
_CODE_PAGES = [
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "cp949", "mac_roman", "cp850"),
]
_SAMPLE_LINES = 1000
_SAMPLE_BYTES = 16_384  # chardet scores no more than this.


class EncodingError(RecourseError):
    """Bytes that are not text in the encoding that was given or detected."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a file that cannot be opened or unpacked as bad input."""
    try:
        yield
    except FileNotFoundError:
        raise RecourseError(f"There is no file {path}. Check the path.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise RecourseError(
            f"Cannot read {path}: {cause}. Check that the file is whole and readable."
        ) from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole file, without its byte-order mark and with its line ends as they are."""
    with reading(path):
        content = path.read_bytes()
    encoding = encoding or detect_encoding(io.BytesIO(content), path)
    if encoding is None:
        raise EncodingError(f"{path} is not valid text. Save it as UTF-8.")
    return "".join(read_lines(io.BytesIO(content), path, encoding))


def read_lines(file: IO[bytes], path: Path, encoding: str) -> Iterator[str]:
    """Stream the lines with their ends, which may be LF, CRLF or CR, and then close the file."""
    with io.TextIOWrapper(file, encoding=encoding, newline="") as text:
        try:
            for line in text:
                yield line.lstrip("\ufeff")
        except UnicodeError:
            raise EncodingError(f"{path} is not {encoding} text throughout. Save it as UTF-8.") from None


def detect_encoding(file: IO[bytes], path: Path) -> str | None:
    """The name of the file's encoding, or None if it is not text."""
    import chardet

    found = chardet.detect(
        _sample(file), max_bytes=_SAMPLE_BYTES, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False
    )
    encoding = found["encoding"]
    if encoding is not None and encoding not in _UNICODE:
        file.seek(0)
        _refuse_mixed(file, path)
        _warn_once(f"{path} is not UTF-8, and is read as {encoding}.")
    return encoding


def _sample(file: IO[bytes]) -> bytes:
    """The first line, and the next that are not plain ASCII, however late they come."""
    telling = (line for line in file if not line.isascii() or 0 in line)
    sample = file.readline() + b"".join(islice(telling, _SAMPLE_LINES))
    # chardet takes text that starts with "BM" for a bitmap, and a lone CR for a sign of Mac Roman.
    return (sample[:1].lower() + sample[1:]).replace(b"\r", b"\n")


def _refuse_mixed(file: IO[bytes], path: Path) -> None:
    """Files in UTF-8 and in a code page, pasted together, would decode without an error but garbled."""
    has_utf8, first_other = False, None
    for number, line in enumerate(read_lines(file, path, "latin-1"), 1):
        if not line.isascii():
            try:
                line.encode("latin-1").decode("utf-8")
                has_utf8 = True
            except UnicodeDecodeError:
                first_other = first_other or number
    if has_utf8 and first_other:
        raise EncodingError(
            f"{path}, line {first_other}: this is not UTF-8, but other lines are. Save it all as UTF-8."
        )


@cache
def _warn_once(guess: str) -> None:
    """A few accents fit several code pages, so the user has to know of the guess."""
    advice = "If its accents come out wrong, save it as UTF-8 or, for a table, give --encoding."
    logging.getLogger(__name__).warning("%s %s", guess, advice)
