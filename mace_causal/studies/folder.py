"""The folder that a study's files go to, and the manifest among them."""

import json
import os
import platform
from collections.abc import Collection, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mace_causal.spec.errors import RecourseError

FORMAT = 1

_PACKAGES = (
    "mace-causal",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "z3-solver",
    "pysmt",
    "highspy",
    "numba",
)


def versions() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}


def manifest(**entries: Any) -> bytes:
    machine = {"system": platform.system(), "processor": platform.machine(), "cores": os.cpu_count()}
    content = {"format": FORMAT, **entries, "versions": versions(), "machine": machine}
    return (json.dumps(content, indent=2) + "\n").encode()


def read_manifest(path: Path) -> dict[str, Any]:
    """Empty if it is lost or damaged: the records and their checkpoint are enough to go on with."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def earlier_versions(replaced: Mapping[str, Any]) -> list[dict[str, str]]:
    """The versions that a resumed run's records come from, apart from those installed now."""
    used = [*replaced.get("earlier_versions", []), replaced.get("versions")]
    return [entry for entry in used if entry and entry != versions()]


def claim(
    folder: Path, names: Iterable[str], *, replace: bool, advice: str, inputs: Collection[Path] = ()
) -> None:
    """Refuse now, and not after the work, if these files cannot or may not be written."""
    if folder.exists() and not folder.is_dir():
        raise RecourseError(f"{folder} is a file. Give --out a folder.")
    for path in (folder / name for name in names):
        if path.exists() and any(map(path.samefile, inputs)):
            raise RecourseError(f"{path} is an input of this run. Give --out another folder.")
        if path.exists() and not replace:
            raise RecourseError(f"{path} exists. {advice}")
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise RecourseError(f"Cannot write in {folder}. Give --out another folder.")


def save(folder: Path, files: Mapping[str, bytes]) -> None:
    """Each file is either whole or as it was."""
    for name, content in files.items():
        draft = folder / f".{name}.draft"
        try:
            draft.write_bytes(content)
            draft.replace(folder / name)
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise RecourseError(f"Cannot write {folder / name}: {error.strerror}. Mend that first.") from None
