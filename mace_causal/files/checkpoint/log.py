"""The checkpoint file: a line that identifies the run, then a line for each point that it can resume from.

Lines are only ever appended, so a write that is cut short spoils the last one alone.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from io import FileIO
from pathlib import Path

from filelock import lock_descriptor

from mace_causal.spec.errors import RecourseError

FORMAT = 1


@dataclass(frozen=True)
class Mark:
    """After so many items, the output had this size and CRC-32."""

    items: int = 0
    size: int = 0
    crc: int = 0
    tally: dict[str, int] = field(default_factory=dict)
    finished: bool = False


def checkpoint_of(output: Path) -> Path:
    return output.with_name(output.name + ".checkpoint")


def write_all(file: FileIO, data: bytes) -> None:
    """Unbuffered, so that nothing is left to fail when the file is closed."""
    while data:
        data = data[file.write(data) :]


class Log:
    """Holds the lock on an output. The system frees it however the process ends."""

    def __init__(self, output: Path) -> None:
        self.path = checkpoint_of(output)
        self.began: str | None = None
        """When the run that was read or started began, if its checkpoint says."""
        self._file = FileIO(self.path, "a+")
        # The checkpoint itself is locked, so there is no lock file to leave behind.
        if not lock_descriptor(self._file.fileno(), blocking=False):
            self.close()
            raise RecourseError(f"Another run is writing {output}. Wait for it, or choose another name.")

    def read(self) -> tuple[dict[str, str], list[Mark]] | None:
        """The fingerprint and the marks, or None if no run has got as far as writing them."""
        self._file.seek(0)
        self._lines = self._file.readall().split(b"\n")[:-1]
        if not self._lines:
            return None
        try:
            first = json.loads(self._lines[0])
            if first["format"] != FORMAT:
                raise RecourseError(
                    f"{self.path} has format {first['format']!r}, and this version of mace-causal reads "
                    f"{FORMAT}. Resume with the version that wrote it, or start again with --overwrite."
                )
            self.began = first.get("began")
            return dict(first["fingerprint"]), [Mark(**json.loads(line)) for line in self._lines[1:]]
        except RecourseError:
            raise
        except (ValueError, KeyError, TypeError):
            raise RecourseError(f"{self.path} is damaged. Start again with --overwrite.") from None

    def start(self, fingerprint: Mapping[str, str], began: str | None = None) -> None:
        self._file.truncate(0)
        self.began = began
        self._append(
            {"format": FORMAT, "fingerprint": dict(fingerprint)} | ({"began": began} if began else {})
        )

    def keep(self, marks: int) -> None:
        """Drop all but the first so many of the marks that were read."""
        self._file.truncate(sum(len(line) + 1 for line in self._lines[: marks + 1]))

    def add(self, mark: Mark) -> None:
        self._append(asdict(mark))

    def close(self) -> None:
        self._file.close()

    def _append(self, value: object) -> None:
        write_all(self._file, json.dumps(value).encode() + b"\n")
        os.fsync(self._file.fileno())


def is_unfinished(output: Path) -> bool:
    """Whether a checkpoint beside the output says that its run has not ended."""
    with suppress(OSError, ValueError, IndexError, AttributeError):
        return not json.loads(checkpoint_of(output).read_bytes().split(b"\n")[-2]).get("finished")
    return False
