"""How a result names the other models and SCMs that it is robust to, and how they are found again.

A result is too small to hold a model. So it holds a digest of each one that came from the problem file.
"""

from collections.abc import Sequence
from dataclasses import replace

from mace_causal.results.findings import Robustness
from mace_causal.results.result import Result
from mace_causal.spec.robust import Robust


def with_digests(result: Result, digests: tuple[str, ...]) -> Result:
    """For a result that was solved under the problem file's models and SCMs, or under none."""
    robust = result.robust
    if robust is None or not digests or not (robust.models or robust.scms):
        return result
    return replace(result, robust=replace(robust, digests=digests))


def named_in(recorded: Robustness, table: Robust, digests: Sequence[str]) -> Robust:
    """Those of the table's models and SCMs that a result names. `digests` are theirs, the models first."""
    models = dict(zip(digests[: len(table.models)], table.models, strict=True))
    scms = dict(zip(digests[len(table.models) :], table.scms, strict=True))
    return Robust(
        models=[models[digest] for digest in recorded.digests if digest in models],
        scms=[scms[digest] for digest in recorded.digests if digest in scms],
    )
