"""Making a result's evidence, and comparing saved evidence with what is at hand."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version

from mace_causal.assurance.digests import model_digest, problem_digest
from mace_causal.results.evidence import Evidence
from mace_causal.solving.compiled import CompiledProblem

_SHOWN = 12
"""Digits of a hash, in a message."""


@dataclass(frozen=True)
class Sources:
    """The part of the evidence that a problem settles, whatever the rows."""

    model: str
    problem: str
    cutoff: str
    files: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_memory(cls, compiled: CompiledProblem) -> "Sources":
        return cls(model_digest(compiled), problem_digest(compiled), cutoff_of(compiled))

    def evidence(self, input_digest: str, time: str | None = None) -> Evidence:
        return Evidence(
            self.model, self.problem, input_digest, self.cutoff, own_version(), time or now(), self.files
        )


def cutoff_of(compiled: CompiledProblem) -> str:
    model = compiled.model
    return model.describe().partition("; accepted when it ")[2] if model.forms else "finds its rule true"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@cache
def own_version() -> str:
    try:
        return version("mace-causal")
    except PackageNotFoundError:  # The source was copied, and not installed.
        return "unknown"


class Comparison:
    """Gathers how the evidence of many results differs from a problem, so as to say each thing once."""

    def __init__(self, compiled: CompiledProblem, given: Sources, input_digest: str | None) -> None:
        self._compiled, self._given, self._input = compiled, given, input_digest
        self._counts, self._first = Counter[str](), dict[str, str]()
        self._total, self._without = 0, 0

    @property
    def is_same(self) -> bool:
        return not (self._counts or self._without)

    def add(self, saved: Evidence | None) -> None:
        self._total += 1
        self._without += saved is None
        for what, words in self._differences(saved) if saved else ():
            self._counts[what] += 1
            self._first.setdefault(what, words)

    def is_same_decision(self, saved: Evidence) -> bool:
        return self._is_same_model(saved) and saved.cutoff == self._given.cutoff

    def audit_lines(self) -> Iterator[str]:
        """For the one record that an audit holds."""
        if self._without:
            yield "The audit holds no evidence, so what it was made from cannot be compared."
        yield from self._difference_lines()

    def lines(self) -> Iterator[str]:
        if self._without:
            some = "The results hold" if self._without == self._total else f"{self._of(self._without)} hold"
            yield f"{some} no evidence, so what they were made from cannot be compared."
        yield from self._difference_lines()
        if self._counts.keys() & {"The model", "The cut-off"}:
            yield "The saved prediction and rejected_by are those of another decision, and are not checked."

    def _difference_lines(self) -> Iterator[str]:
        for what, words in self._first.items():
            count = self._counts[what]
            yield f"{what} differs{'' if count == self._total else f' for {self._of(count)}'}: {words}."
        if self._total > self._without and not self._counts:
            rows = "" if self._input is None else "the input, "
            yield f"The model, the problem, {rows}the cut-off and the version are as recorded."

    def _of(self, count: int) -> str:
        return f"{count:,} of the {self._total:,} results"

    @cached_property
    def _in_memory(self) -> Sources:
        """Results from `Problem(...)` name no file, but the file may state the very same problem."""
        return Sources.in_memory(self._compiled)

    def _is_same_model(self, saved: Evidence) -> bool:
        return saved.model == self._given.model or saved.model == self._in_memory.model

    def _differences(self, saved: Evidence) -> Iterator[tuple[str, str]]:
        given = self._given
        if not self._is_same_model(saved):
            yield "The model", _hashes(saved.model, given.model)
        if saved.problem != given.problem and saved.problem != self._in_memory.problem:
            yield "The problem", _hashes(saved.problem, given.problem)
        for name, digest in saved.files.items():
            if digest not in given.files.values():  # It may have been renamed.
                words = _hashes(digest, given.files[name]) if name in given.files else "it is named no more"
                yield f"The problem's file {name}", words
        if self._input is not None and saved.input != self._input:
            yield "The input", _hashes(saved.input, self._input)
        if saved.cutoff != given.cutoff:
            yield "The cut-off", f'it was that the model "{saved.cutoff}", and is now "{given.cutoff}"'
        if saved.version != own_version():
            yield "The version", f"it was mace-causal {saved.version}, and is now {own_version()}"


def _hashes(saved: str, given: str) -> str:
    return f"its SHA-256 began {saved[:_SHOWN]}, and now begins {given[:_SHOWN]}"
