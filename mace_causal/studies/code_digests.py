"""A digest of someone's own code, by which a run can tell that a method has changed since it began."""

import ast
import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from mace_causal.problem import Problem, data_of, sources_of
from mace_causal.spec.scm import SCM, fits_of

_DEEPEST = 60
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
        self._depth = 0
        self._seen: dict[int, tuple[object, str]] = {}
        """Each object is kept, so that no other gets its id."""
        self._files_of = cache(_files_of)

    def of(self, value: Any) -> str:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            return repr(value)
        if id(value) not in self._seen and self._depth < _DEEPEST:
            self._seen[id(value)] = value, "itself"
            self._depth += 1
            self._seen[id(value)] = value, _hashed(f"{type(value).__name__}({self._parts(value)})")
            self._depth -= 1
        return self._seen.get(id(value), (value, "too deep"))[1]

    def _parts(self, value: Any) -> str:
        match value:
            case tuple() | list():
                return ",".join(map(self.of, value))
            case set() | frozenset():
                return ",".join(sorted(map(self.of, value)))
            case Mapping():
                return ",".join(sorted(map(self.of, value.items())))
            case ModuleType():
                return self._files_of(value.__name__)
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
                return value.__qualname__ + self._files_of(value.__module__)
            case type():
                members = {k: v for k, v in vars(value).items() if k[:2] != "__" or callable(v)}
                return self.of((value.__bases__, members))
        return self.of((type(value), _state(value)))

    def _function(self, function: FunctionType) -> str:
        held: list[Any] = [function.__qualname__, function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            with suppress(ValueError):
                held.append(cell.cell_contents)
        scope = function.__globals__
        if _is_in_a_file(home := str(scope.get("__name__"))):
            # Two lambdas of one module have the same name.
            which = function.__code__ if "<" in function.__qualname__ else None
            return self.of((held, which)) + self._files_of(home)
        read = {name: scope[name] for name in _names(function.__code__) if name in scope}
        return self.of((held, function.__code__, read))


def _state(value: Any) -> object:
    """What an object holds, less what varies between processes or fills up with use."""
    match value:
        case np.ndarray() if value.dtype.names:  # Its bytes include padding.
            return [value[name] for name in value.dtype.names]
        case np.ndarray() if value.dtype.hasobject:
            return value.tolist()
        case np.ndarray():
            return value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        case pd.DataFrame() | pd.Series():
            return _hashed(value.to_csv())
        case Problem():
            return sources_of(value).model, sources_of(value).problem, data_of(value)
        case SCM():
            return value.equations, value.edges, value.hidden, value.noiseless, value.noise, fits_of(value)
    if value is np.random.mtrand._rand:  # NumPy's own generator, to which every SciPy law refers.
        return None
    if is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in fields(value)}
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # It cannot be pickled, as an open file cannot.
        return getattr(value, "__dict__", None)
    if isinstance(recipe, str):  # A name, as that of a cached function.
        return recipe, getattr(value, "__wrapped__", None)
    return [list(part) if isinstance(part, Iterator) else part for part in recipe[1:]]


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
