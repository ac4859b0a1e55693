"""What we compare with, under build/: other people's tools, and our own released version."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from experiments.workloads import BUILD, CHECKOUT

RELEASE = "ce2737d"


def environment(name: str, requirements: Sequence[str], least: int, python: str | None = None) -> Path:
    """Its interpreter, of Python 3.`least` or newer. It is installed once for each list of requirements."""
    folder = BUILD / name
    interpreter, installed = folder / "bin" / "python", folder / "requirements.txt"
    wanted = "\n".join(requirements)
    if not interpreter.exists():
        subprocess.run([_find_python(least, python), "-m", "venv", folder], check=True)
    if not installed.exists() or installed.read_text() != wanted:
        print(f"Installing {', '.join(requirements)}", file=sys.stderr)
        if subprocess.run([interpreter, "-m", "pip", "install", "--quiet", *requirements]).returncode:
            raise SystemExit(f"pip could not fill {folder}; its reasons are above.")
        installed.write_text(wanted)
    return interpreter


def released() -> Path:
    """A folder with the package as it was released, from the checkout's own history."""
    folder = BUILD / RELEASE
    if not (folder / "mace_causal").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = ["git", "archive", RELEASE, "mace_causal", "encoders"]
        archive = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, check=True).stdout
        subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def _find_python(least: int, given: str | None) -> str:
    candidates = [given] if given else [sys.executable, *(f"python3.{least + n}" for n in range(3))]
    test = f"import sys; sys.exit(sys.version_info < (3, {least}))"
    for candidate in candidates:
        path = shutil.which(os.path.expanduser(candidate))
        if path and subprocess.run([path, "-c", test], capture_output=True).returncode == 0:
            return path
    raise SystemExit(
        f"Python 3.{least} or newer is needed, and none of these is one: {', '.join(candidates)}. "
        "Name one with --peer-python."
    )
