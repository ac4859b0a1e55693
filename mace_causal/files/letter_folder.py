"""A folder of letters. Files are named by row number, and an index says whose each one is."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from mace_causal.files.results.escaping import csv_cell
from mace_causal.spec.errors import RecourseError

INDEX = "index.csv"
_OURS = re.compile(rf"row-\d+\.(txt|html)|{re.escape(INDEX)}")


class LetterFolder:
    """Letters that wait in a hidden folder until all are written."""

    def __init__(self, drafts: Path, suffix: str) -> None:
        self._drafts, self._suffix = drafts, suffix
        self.index: list[tuple[object, ...]] = [("row", "id", "file", "kind", "note")]

    def add(self, row: int, identifier: str | None, kind: str, note: str, text: str | None) -> None:
        """With no text, the row is only listed."""
        name = "" if text is None else f"row-{row:05d}{self._suffix}"
        if text is not None:
            (self._drafts / name).write_text(text, encoding="utf-8", errors="backslashreplace")
        shown = "" if identifier is None else csv_cell(str(identifier))
        self.index.append((row, shown, name, kind, csv_cell(note)))


@contextmanager
def letter_folder(out: Path, suffix: str, inputs: Sequence[Path], overwrite: bool) -> Iterator[LetterFolder]:
    """If the run ends well, its letters take the place of all earlier ones. Otherwise nothing changes."""
    earlier_letters(out, inputs, overwrite)
    out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".drafts-", dir=out) as name:
        drafts = Path(name)
        yield (folder := LetterFolder(drafts, suffix))
        # With a byte-order mark, without which Excel garbles accents.
        with (drafts / INDEX).open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows(folder.index)
        # The index goes first and comes last, so that it never lists another run's letters.
        for path in earlier_letters(out, inputs, overwrite):
            path.unlink()
        for path in sorted(drafts.iterdir(), key=lambda path: path.name == INDEX):
            path.rename(out / path.name)


def earlier_letters(out: Path, inputs: Sequence[Path], overwrite: bool) -> list[Path]:
    """The files that a run replaces, the index first. It is an error if they may not be replaced."""
    if out.exists() and not out.is_dir():
        raise RecourseError(f"{out} is not a folder. Choose another --out.")
    found = sorted(path for path in out.glob("*") if _OURS.fullmatch(path.name))
    kept = {source.resolve() for source in inputs}
    for path in found:
        if path.is_dir() or path.resolve() in kept:
            what = "a folder" if path.is_dir() else "one of the inputs"
            raise RecourseError(f"{path} is {what}, and letters need its name. Choose another --out.")
    if found and not overwrite:
        raise RecourseError(
            f"{out} already holds {found[0].name}{f' and {len(found) - 1:,} more' if found[1:] else ''}. "
            "Choose another --out, or replace the letters and their index with --overwrite."
        )
    return found
