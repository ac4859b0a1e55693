"""How a model turns the outputs of its form into labels, probabilities and predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.chains import Step
from mace_causal.predictors.float_search import last_true
from mace_causal.predictors.forms import ROUNDING, Form
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats


@dataclass(frozen=True, eq=False)
class Margins:
    """`outputs @ mix + offset`. Within `slack` of 0, a margin leaves the decision to the library."""

    mix: Floats
    offset: Floats
    slack: Floats
    strict: tuple[bool, ...]
    odds_error: float | None = None

    def opposite(self) -> "Margins":
        (strict,) = self.strict
        return Margins(-self.mix, -self.offset, self.slack, (not strict,))

    def also(self, other: "Margins") -> "Margins":
        return Margins(
            np.hstack([self.mix, other.mix]),
            np.append(self.offset, other.offset),
            np.append(self.slack, other.slack),
            self.strict + other.strict,
        )


def above(level: float = 0.0, *, strict: bool = True, slack: float = 0.0) -> Margins:
    """The only output is above this level."""
    return Margins(np.ones((1, 1)), np.array([-level]), np.array([slack]), (strict,))


def beats(count: int, slack: float, winner: int) -> Margins:
    """This output is the largest, with ties going to the first."""
    rivals = [rival for rival in range(count) if rival != winner]
    mix = np.eye(count)[:, [winner]] - np.eye(count)[:, rivals]
    return Margins(mix, np.zeros(count - 1), np.full(count - 1, slack), tuple(r < winner for r in rivals))


@dataclass(frozen=True)
class Response:
    """A number that the library reports: one output after monotone steps, each with its relative error."""

    output: int = 0
    steps: tuple[tuple[Callable[[Floats], Floats], float], ...] = ()

    def then(self, step: Callable[[Floats], Floats], noise: float = 0.0) -> "Response":
        return Response(self.output, (*self.steps, (step, noise)))

    def known_steps(self) -> list[tuple[Step, float]] | None:
        """Its steps, unless the bends of one are unknown. Only then can it be followed inside an ensemble."""
        steps = [(_AS_STEPS.get(step, step), noise) for step, noise in self.steps]
        known = [(step, noise) for step, noise in steps if isinstance(step, Step)]
        return known if len(known) == len(steps) else None

    def band(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The least and the most that the library can report for an output in this range."""
        with np.errstate(all="ignore"):
            for step, noise in self.steps:
                ends = step(low), step(high)
                low, high = np.minimum(*ends), np.maximum(*ends)
                low, high = low * (1 - noise * np.sign(low)), high * (1 + noise * np.sign(high))
        return low, high

    def at_least(self, level: float, outputs: int) -> Margins:
        far = np.array([-1e300, 1e300])
        ends = self.band(far, far)[1]
        sign = 1.0 if ends[0] <= ends[1] else -1.0

        def short(x: Floats) -> Any:
            low, high = self.band(sign * x, sign * x)
            return np.array([high[0], low[1]]) < level

        fails, may_fail = last_true(short, 2)
        mix = np.zeros((outputs, 1))
        if fails == np.inf or may_fail == -np.inf:
            return Margins(mix, np.array([-1.0 if fails == np.inf else 1.0]), np.zeros(1), (False,))
        if not np.isfinite(may_fail - fails):
            raise RecourseError(
                f"The model reaches a cut-off of {abs(level):.17g} only by rounding. Choose one a little "
                "further from the end of its range, such as a probability of 0.999."
            )
        mix[self.output] = sign
        first, sure = np.nextafter([fails, may_fail], np.inf)
        middle = first + (sure - first) / 2
        slack = 0.0 if first == sure else max(middle - fails, sure - middle)
        return Margins(mix, np.array([-middle]), np.array([slack]), (False,))


def expit(x: Floats) -> Floats:
    from scipy import special

    return np.asarray(special.expit(x))


_AS_STEPS: dict[Any, Step] = {expit: chains.EXPIT, np.exp: chains.EXP, np.negative: chains.times(-1)}


def both_classes(positive: Response, rounding: float = 0.0) -> tuple[Response, Response]:
    return positive.then(np.negative).then(chains.plus(1), rounding), positive


@dataclass(frozen=True, eq=False)
class Scores:
    form: Form
    classes: tuple[Any, ...] | None = None
    """None for a regressor."""
    predicts: Callable[[int], Margins] | None = None
    """When the class at this position is predicted."""
    responses: Mapping[str, tuple[Response, ...]] = field(default_factory=dict)
    """By the name of the library's method, one per class."""
    softmax: tuple[float, float] | None = None
    """If probabilities are a softmax: what scales the outputs first, and the relative error."""
    divisor: float | None = 1.0
    """A regressor predicts its output divided by this. None if it applies another function."""
    rounding: float = ROUNDING
    """That of the floats in which the library reports."""

    @property
    def outputs(self) -> int:
        return self.form.output_count


def either(positive: Margins) -> Callable[[int], Margins]:
    return lambda position: positive if position else positive.opposite()


def regression(form: Form, *, log_link: bool = False, rounding: float = ROUNDING) -> Scores:
    if log_link:
        response = Response().then(np.exp, 4 * rounding)
        return Scores(form, responses={"predict": (response,)}, divisor=None, rounding=rounding)
    return Scores(form, responses={"predict": (Response(),)}, rounding=rounding)


def classification(
    form: Form, classes: Any, *, scale: float | None = 1.0, rounding: float = ROUNDING, by_score: bool = True
) -> Scores:
    """A model with one score per class, or just one for two classes.

    The scores times `scale` are logits, unless that is None. With `by_score` the library picks the label
    from the scores and reports them; otherwise it picks it from rounded probabilities.
    """
    scores = Scores(form, tuple(np.asarray(classes).tolist()), rounding=rounding)
    count, slack = scores.outputs, 0.0 if by_score else 4 * rounding / (scale or 1.0)
    responses: dict[str, tuple[Response, ...]] = {}
    if count > 1:
        if by_score:
            responses["decision_function"] = tuple(Response(output) for output in range(count))
        softmax = None if scale is None else (scale, (count + 8) * rounding)
        return replace(scores, predicts=partial(beats, count, slack), responses=responses, softmax=softmax)
    if by_score:
        responses["decision_function"] = Response().then(np.negative), Response()
    if scale is not None:
        logit = Response() if scale == 1 else Response().then(chains.times(scale), rounding)
        responses["predict_proba"] = both_classes(logit.then(expit, 2 * rounding), rounding)
    return replace(scores, predicts=either(above(slack=slack)), responses=responses)
