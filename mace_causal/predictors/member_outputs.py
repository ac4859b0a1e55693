"""What one model hands to an ensemble, as a form: its probabilities, its scores, or its vote."""

from collections.abc import Sequence

import numpy as np

from mace_causal.predictors import chains
from mace_causal.predictors.chains import LARGEST, Chain, Step
from mace_causal.predictors.ensembles import Linked, loosened, scaled, summed
from mace_causal.predictors.forms import ROUNDING, Form
from mace_causal.predictors.scores import Response, Scores
from mace_causal.spec.errors import RecourseError

_FARTHEST_LOGIT = 60.0
"""A class that trails by more than this has a share that is lost in the rounding of the others'."""


class Unreadable(RecourseError):
    """A member reports something that no form can state."""


def reported(scores: Scores, method: str, position: int) -> Form:
    """The one number that this method gives for the class at this position, or for a regressor at 0."""
    if method in scores.responses:
        return through(scores.form, scores.responses[method][position])
    if method != "predict_proba" or scores.softmax is None:
        raise Unreadable(f"the {method} of one of its models cannot be read exactly")
    (scale, noise), picks = scores.softmax, np.eye(scores.outputs)
    rivals = (rival for rival in range(scores.outputs) if rival != position)
    leads = [scaled(scores.form, scale * (picks[:, [rival]] - picks[:, [position]])) for rival in rivals]
    return share_against([loosened(lead, noise) for lead in leads], noise)


def share_against(leads: Sequence[Form], noise: float) -> Form:
    """One share of a softmax, from how far each rival's logit is ahead of its own."""
    odds = Response().then(chains.clipped(-_FARTHEST_LOGIT, _FARTHEST_LOGIT)).then(chains.EXP, noise)
    share = Response().then(chains.clipped(0, np.inf)).then(chains.plus(1), noise).then(_INVERSE, noise)
    total = summed([loosened(through(lead, odds), len(leads) * ROUNDING) for lead in leads])
    return through(total, share).combined(np.eye(1), np.zeros(1), np.exp([-_FARTHEST_LOGIT]))


_INVERSE = Step(np.reciprocal)


def vote(scores: Scores, position: int) -> Form:
    """1 where the model predicts the class at this position, and else 0."""
    assert scores.predicts is not None
    margins = scores.predicts(position)
    form = scores.form.combined(margins.mix, margins.offset, margins.slack)
    wins = [
        through(form, Response(output).then(chains.exceeds(0.0 if strict else chains.BELOW_0)))
        for output, strict in enumerate(margins.strict)
    ]
    if len(wins) == 1:
        return wins[0]
    return through(summed(wins), Response().then(chains.exceeds(len(wins) - 0.5)))


def through(form: Form, response: Response) -> Form:
    """The form whose one output is the response."""
    steps = response.known_steps()
    if steps is None:
        raise Unreadable("one of its models has a link that cannot be read inside an ensemble")
    score = scaled(form, np.eye(form.output_count)[:, [response.output]])
    while steps and (line := chains.as_line(steps[0][0])):
        (slope, shift), noise = line, steps.pop(0)[1]
        score = score.combined(np.array([[slope]]), np.array([shift]), np.zeros(1))
        score = loosened(score, noise + ROUNDING)
    if not steps:
        return score
    directions = _directions([step for step, _ in steps])
    sign = float(np.prod(directions))
    lowest, highest = (_edge_of_band(steps, directions, side, sign) for side in (-1.0, 1.0))
    rising = scaled(loosened(score, 0.0), np.array([[sign]]))
    return Linked(rising, lowest, highest, np.ones(1), np.zeros(1), np.zeros(1))


def _directions(steps: Sequence[Step]) -> list[float]:
    """1 for each step that rises over all that it can be given, and -1 for each that falls."""
    ends, directions = np.array([-LARGEST, LARGEST]), []
    for step in steps:
        ends = Chain((step,)).at(ends)
        directions.append(-1.0 if ends[0] > ends[1] else 1.0)
        ends = np.sort(ends)
    return directions


def _edge_of_band(
    steps: Sequence[tuple[Step, float]], directions: Sequence[float], side: float, sign: float
) -> Chain:
    """The steps with each rounding taken to one side, as a rising function of the score times `sign`."""
    chain = Chain((chains.times(-1),) if sign < 0 else ())
    for index, (step, noise) in enumerate(steps):
        chain = Chain((*chain.steps, step)).moved_by(side * noise * float(np.prod(directions[index + 1 :])))
    is_finite = np.isfinite(chain.at([-LARGEST, LARGEST])).all()
    return chain if is_finite else Chain((*chain.steps, chains.clipped(-1e300, 1e300)))
