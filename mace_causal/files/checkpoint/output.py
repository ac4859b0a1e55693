"""An output file that a run can go on with after any interruption.

About once a second the file is synced, and its size and checksum go into the checkpoint. Resuming cuts the
file back to the last such mark, so an item is never lost and never written twice.
"""

import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Self

from mace_causal.files.checkpoint.log import Log, Mark, checkpoint_of, write_all
from mace_causal.files.fingerprint import Fingerprint, changes
from mace_causal.spec.errors import RecourseError

_SECONDS_BETWEEN_MARKS = 1.0


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Output:
    """A context manager. `fingerprint` names all that decides the results, each with its value or digest.

    A format that cannot be appended to gives `convert(source, target)`. The items then gather in a file
    beside the output, and `finish` converts it.
    """

    def __init__(
        self,
        path: Path,
        fingerprint: Fingerprint,
        *,
        inputs: Iterable[Path] = (),
        resume: bool = False,
        overwrite: bool = False,
        began: str | None = None,
        header: bytes = b"",
        convert: Callable[[Path, Path], None] | None = None,
    ) -> None:
        if resume and overwrite:
            raise RecourseError("Give --resume to go on with a run, or --overwrite to start again, not both.")
        if not path.parent.is_dir():
            raise RecourseError(f"There is no folder {path.parent} to write {path.name} in. Create it.")
        if path.is_dir():
            raise RecourseError(f"{path} is a folder. Give the name of a file.")
        self.path, self._convert = path, convert
        self._growing = path.with_name(path.name + ".partial") if convert else path
        self._converted = path.with_name(path.name + ".converting") if convert else path
        for source in inputs:
            for ours in (path, self._growing, self._converted, checkpoint_of(path)):
                if ours.exists() and source.exists() and ours.samefile(source):
                    raise RecourseError(f"{ours} is an input of this run. Write the output somewhere else.")
        if not checkpoint_of(path).exists():
            # Early as well, so that a refusal leaves no checkpoint behind.
            self._refuse_to_replace(resume, overwrite)
        self._mark = self._saved = Mark()
        self._saved_at = 0.0
        with ExitStack() as files, self._writing():
            self._log = Log(path)
            files.callback(self._log.close)
            if not (resume and self._has_content() and self._resume(fingerprint)):
                self._refuse_to_replace(resume, overwrite)
                if convert:
                    path.unlink(missing_ok=True)
                self._growing.write_bytes(b"")
                self._log.start({name: str(entry) for name, entry in fingerprint.items()}, began)
            if not self._mark.finished:
                self._file = files.enter_context(FileIO(self._growing, "a"))
                self._file.truncate(self._mark.size)
                if header and not self._mark.size:
                    write_all(self._file, header)
                    self._mark = Mark(0, len(header), zlib.crc32(header))
            self._files = files.pop_all()

    @property
    def began(self) -> str | None:
        """The time that was given when the run first started."""
        return self._log.began

    @property
    def done(self) -> int:
        return self._mark.items

    @property
    def is_finished(self) -> bool:
        return self._mark.finished

    @property
    def tally(self) -> Mapping[str, int]:
        return self._mark.tally

    def write(self, data: bytes, label: str) -> None:
        """Add all that one item gives, and count it under the label."""
        old = self._mark
        tally = old.tally | {label: old.tally.get(label, 0) + 1}
        with self._writing():
            write_all(self._file, data)
            # One assignment, so that Ctrl-C finds the item either counted or not.
            self._mark = Mark(old.items + 1, old.size + len(data), zlib.crc32(data, old.crc), tally)
            if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_MARKS:
                self._save()

    def finish(self) -> None:
        with self._writing():
            if not self._mark.finished:
                self._save()
                self._file.close()
                mark = self._converted_mark(self._convert) if self._convert else self._mark
                self._mark = self._saved = replace(mark, finished=True)
                self._log.add(self._mark)
            if self._convert:
                self._growing.unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._files, suppress(OSError):
            self._save()

    def _save(self) -> None:
        if self._mark != self._saved:
            # Never tried twice: a second line after half of one would spoil both.
            self._saved = self._mark
            os.fsync(self._file.fileno())
            self._log.add(self._mark)
            self._saved_at = time.monotonic()

    def _converted_mark(self, convert: Callable[[Path, Path], None]) -> Mark:
        try:
            convert(self._growing, self._converted)
            with self._converted.open("r+b") as file:
                os.fsync(file.fileno())
            self._converted.replace(self.path)
        finally:
            self._converted.unlink(missing_ok=True)
        size = _size(self.path)
        return replace(self._mark, size=size, crc=_crc(self.path, size))

    def _has_content(self) -> bool:
        return bool(_size(self.path) or _size(self._growing))

    def _refuse_to_replace(self, resume: bool, overwrite: bool) -> None:
        if resume and self._has_content():
            raise RecourseError(
                f"Cannot resume {self.path} without its checkpoint, {checkpoint_of(self.path).name}. Start "
                "again with --overwrite, or choose another name."
            )
        for path in (self.path, self._growing):
            if path.exists() and not (resume or overwrite):
                advice = "go on with it by --resume, " if checkpoint_of(self.path).exists() else ""
                raise RecourseError(
                    f"{path} exists. Replace it with --overwrite, {advice}or choose another name."
                )

    def _resume(self, fingerprint: Fingerprint) -> bool:
        if (saved := self._log.read()) is None:
            return False
        before, marks = saved
        if changed := changes(before, fingerprint):
            raise RecourseError(
                f"Cannot resume {self.path}: {' and '.join(changed)} changed since it was started. Undo the "
                "change, or start again with --overwrite."
            )
        finished = bool(marks) and marks[-1].finished
        file = self.path if finished and self._convert else self._growing
        size = _size(file)
        # A file that has lost its end goes on from an earlier mark. One that was edited is left alone.
        reached = [mark for mark in marks if mark.size <= size and (file == self._growing or mark.finished)]
        mark = reached[-1] if reached else Mark()
        if (
            (marks and not reached)
            or _crc(file, mark.size) != mark.crc
            or (mark.finished and size > mark.size)
        ):
            raise RecourseError(
                f"Cannot resume: {file} is not as the run left it. Start again with --overwrite."
            )
        if not mark.finished:
            self._log.keep(len(reached))
        self._mark = self._saved = mark
        return True

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            advice = "Make room or mend that, then run the same command with --resume."
            raise RecourseError(f"Cannot write {self.path}: {error.strerror or error}. {advice}") from None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _crc(path: Path, size: int) -> int:
    crc = 0
    if size:
        with path.open("rb") as file:
            while block := file.read(min(size - file.tell(), 1 << 20)):
                crc = zlib.crc32(block, crc)
    return crc
