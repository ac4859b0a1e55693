"""What a letter says, as the data that its template lays out."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from mace_causal.results.background import Background
from mace_causal.results.findings import THE_MODEL, Findings
from mace_causal.results.letters import reasons
from mace_causal.results.letters.chances import chance_in_words
from mace_causal.results.letters.steps import LetterPlan, letter_plan
from mace_causal.results.letters.vocabulary import Vocabulary
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import exact

Kind: TypeAlias = Literal["plan", "comparison", "no_plan", "not_found", "accepted", "error"]


@dataclass(frozen=True)
class Letter:
    """docs/letters.md describes each field, since templates are written against them."""

    kind: Kind
    decision: Literal["declined", "accepted"] | None = None
    reasons: tuple[str, ...] = ()
    plans: tuple[LetterPlan, ...] = ()
    obstacles: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    application: Mapping[str, Any] = field(default_factory=dict)
    named: tuple[str, ...] = ()
    """The features that it names."""
    chance: str = ""


def compose(result: Findings, alternatives: Iterable[Findings] = ()) -> Letter:
    results = _with_alternatives(result, alternatives)
    if result.status == "error":
        return Letter("error")
    background = _background_of(result)
    words, rejected_by = Vocabulary(background.world, result.factual), background.rejected_by
    letter = Letter(
        _kind(result, background),
        None if rejected_by is None else "declined" if rejected_by else "accepted",
        tuple(reasons.reasons(rejected_by or (), words)),
        application=dict(result.factual),
    )
    if letter.kind in ("plan", "comparison"):
        others = (letter_plan(r, _background_of(r), words) for r in results[1:] if _has_plan(r))
        letter = replace(letter, plans=(letter_plan(result, background, words), *others))
        letter = replace(letter, chance=chance_in_words(result, len(letter.plans) > 1))
    if letter.kind == "no_plan":
        obstacles = (*reasons.obstacles(background, words), *reasons.gaps(background, words))
        letter = replace(letter, obstacles=obstacles)
    assumptions = tuple(_assumptions(letter, result, background, words))
    return replace(letter, assumptions=assumptions, named=tuple(words.named))


def _has_plan(result: Findings) -> bool:
    """Under `icr`, someone who is turned down may meet the goal as they are, and so get nothing to do."""
    return result.status in ("optimal", "feasible") and bool(result.actions or result.joint_actions)


def _kind(result: Findings, background: Background) -> Kind:
    world = background.world
    ignores_causes = result.method == "mace" and (world is None or bool(world.edges))
    if _has_plan(result):
        return "comparison" if ignores_causes else "plan"
    if background.rejected_by == ():
        return "accepted"
    # That nothing works when causes are ignored does not show that nothing works.
    return "no_plan" if result.status == "infeasible" and not ignores_causes else "not_found"


def _assumptions(
    letter: Letter, result: Findings, background: Background, words: Vocabulary
) -> Iterator[str]:
    if letter.kind == "accepted":
        return
    if letter.kind == "plan":
        if letter.chance:
            yield "Things can turn out otherwise than we expect, so the plan is not certain to work."
        elif any(plan.follows for plan in letter.plans):
            yield "The changes that we expect to follow do come about."
        yield "Everything else in your application stays as it is."
    if letter.plans:
        yield from reasons.drift_covered(background.drift, words)
    elif letter.kind == "no_plan":
        yield "We considered only changes that you can make yourself, and what follows from them."
        if not reasons.has_no_lever(background, words):
            yield from reasons.narrower_search(result)
    yield from reasons.preferences_followed(result, words)
    if letter.kind != "not_found":
        yield "Our requirements, and the way that we assess applications, stay as they are today."
    if result.status == "feasible":
        yield "There may be an easier way that we did not find."


def _background_of(result: Findings) -> Background:
    """From the result's problem. Failing that, from what the result itself holds."""
    if result._background and result._background.source:
        return result._background.source(result)
    robust, rejected_by = result.robust, result.rejected_by or None
    if result.status == "already_accepted":
        rejected_by = ()
    elif not (rejected_by or result.method in ("mar", "icr") or (robust and robust.asks_anything)):
        # A result saved before there was policy. Nothing else would have called for a search.
        rejected_by = (THE_MODEL,)
    drift = {name: exact(size) for name, size in (robust.drift if robust else {}).items()}
    for name, size in drift.items():
        value = result.factual.get(name)
        drift[name] = exact(0 if value is None else int(size) if isinstance(value, int) else size)
    drift = {name: size for name, size in drift.items() if size}
    return Background(None, rejected_by, result.actions, result.counterfactual or {}, drift)


def _with_alternatives(result: Findings, alternatives: Iterable[Findings]) -> list[Findings]:
    """The result first. It may be among its alternatives too, as `Problem.alternatives` returns it."""
    if not isinstance(alternatives, Iterable):
        raise RecourseError("alternatives must be a list of results, as Problem.alternatives returns.")
    results = [result]
    for other in alternatives:
        if not isinstance(other, Findings):
            raise RecourseError(f"Each of alternatives must be a Result, not {type(other).__name__}.")
        if _question(other) != _question(result):
            raise RecourseError(
                "An alternative is for another row, or was solved with other options. Give the results of "
                "one call to Problem.alternatives."
            )
        if all((other.actions, other.joint_actions) != (r.actions, r.joint_actions) for r in results):
            results.append(other)
    return results


def _question(result: Findings) -> tuple[Any, ...]:
    cases = result.robust and replace(result.robust, price=None)
    return result.factual, result.method, result.preferences, cases, result.confidence
