"""The versions of the libraries that are installed."""

import re
from importlib import import_module

Version = tuple[int, ...]


def minor(version: str) -> Version:
    """(1, 6) for "1.6.1" or "1.6rc1"."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def installed(module: str) -> str:
    return str(import_module(module).__version__)


def at_least(module: str, version: str) -> bool:
    return minor(installed(module)) >= minor(version)
