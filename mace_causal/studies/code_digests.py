"""A digest of someone's own code, by which a run can tell that a method has changed since it began."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib

_LIBRARIES = [Path(sysconfig.get_path(key)).resolve() for key in ("stdlib", "purelib", "platlib")]


def module_digest(*names: str) -> str:
    """Of these modules' source, and of all that they import from their own packages or from no library."""
    packages = {name.partition(".")[0] for name in names}
    sources: dict[str, bytes] = {}
    waiting, seen = list(names), set[str]()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        if (path := _source_of(name)) and (name.partition(".")[0] in packages or _is_own(name, path)):
            sources[name] = path.read_bytes()
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            waiting += _imports(sources[name], package)
    return _hashed(repr(sorted(sources.items())))


def object_digest(value: object) -> str:
    """Of a function or any other object: its code, and the values that it holds or refers to."""
    return _hashed(_Spelling().of(value))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _source_of(name: str) -> Path | None:
    """Found without importing, and the same whether or not anything has imported it yet."""
    top, *rest = name.split(".")
    module = sys.modules.get(top)
    if not rest and (file := getattr(module, "__file__", None)):
        return Path(file) if Path(file).is_file() else None
    homes = [Path(folder).parent for folder in getattr(module, "__path__", ())] or map(Path, sys.path)
    for stem in (home.joinpath(top, *rest) for home in homes):
        for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
            if path.is_file():
                return path
    return None


def _is_own(name: str, path: Path) -> bool:
    """Libraries may be upgraded in the course of a run, and so may this package."""
    if name.partition(".")[0] == "mace_causal" or "site-packages" in path.parts:
        return False
    return not any(map(path.resolve().is_relative_to, _LIBRARIES))


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Every name that could be a module, those imported inside a function included."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    base = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (base, *(f"{base}.{alias.name}" for alias in node.names if alias.name != "*"))


class _Spelling:
    """Text that is the same in every process. Code in a module counts by its files.

    Code in a script or a notebook counts by what it does, since the script has to be edited to resume.
    """

    def __init__(self) -> None:
        self._open: list[int] = []

    def of(self, value: Any) -> str:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            return repr(value)
        if id(value) in self._open:
            return "itself"
        self._open.append(id(value))
        try:
            return f"{type(value).__name__}({self._parts(value)})"
        finally:
            self._open.pop()

    def _parts(self, value: Any) -> str:
        match value:
            case tuple() | list():
                return ",".join(map(self.of, value))
            case set() | frozenset():
                return ",".join(sorted(map(self.of, value)))
            case Mapping():
                return ",".join(sorted(map(self.of, value.items())))
            case ModuleType():
                return _files_of(value.__name__)
            case CodeType():
                return self.of((value.co_code, value.co_consts, value.co_names))
            case FunctionType():
                return self._function(value)
            case MethodType():
                return self.of((value.__func__, value.__self__))
            case partial():
                return self.of((value.func, value.args, value.keywords))
            case staticmethod() | classmethod():
                return self.of(value.__func__)
            case property():
                return self.of(value.fget)
            case type() if _is_in_a_file(value.__module__):
                return value.__qualname__ + _files_of(value.__module__)
            case type():
                members = {k: v for k, v in vars(value).items() if k[:2] != "__" or callable(v)}
                return self.of((value.__bases__, members))
        if not _is_in_a_file(type(value).__module__) or (callable(value) and hasattr(value, "__dict__")):
            return self.of((type(value), getattr(value, "__dict__", None)))
        try:
            return self.of(type(value)) + str(joblib.hash(value))
        except Exception:  # It cannot be pickled as a whole, as an open file or the holder of a lambda.
            return self.of((type(value), getattr(value, "__dict__", None)))

    def _function(self, function: FunctionType) -> str:
        held: list[Any] = [function.__qualname__, function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                held.append(cell.cell_contents)
        scope = function.__globals__
        if _is_in_a_file(home := str(scope.get("__name__"))):
            # Two lambdas of one module have the same name.
            which = function.__code__ if "<" in function.__qualname__ else None
            return self.of((held, which)) + _files_of(home)
        read = {name: scope[name] for name in _names(function.__code__) if name in scope}
        return self.of((held, function.__code__, read))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _is_in_a_file(module: str) -> bool:
    return module != "__main__" and module in sys.modules


def _files_of(module: str) -> str:
    path = _source_of(module)
    return module + (module_digest(module) if path and _is_own(module, path) else "")
