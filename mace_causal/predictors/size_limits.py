"""The largest models that are read. Beyond these sizes a refusal is kinder than running out of memory."""

from mace_causal.spec.errors import RecourseError

LIMITS = {
    "trees": 100_000,
    "tree nodes": 10_000_000,
    "tree nodes times classes": 50_000_000,
    "tree nodes once splits on bins and codes are written out": 4_000_000,
    "weights": 20_000_000,
    "categories times encoded columns": 50_000_000,
}


def check_size(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise RecourseError(
            f"The model is too large: it has at least {count:,} {what}, and the limit is "
            f"{LIMITS[what]:,}. Fit a smaller one."
        )
