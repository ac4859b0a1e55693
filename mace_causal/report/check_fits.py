"""For `check`: whether a more flexible mechanism predicts held-out rows clearly better."""

from collections.abc import Iterator

import numpy as np

from mace_causal.spec.noise.bootstrap import fitted_estimator
from mace_causal.spec.noise.fits import Fit
from mace_causal.spec.noise.gaussian_process import fit_posterior, standardising
from mace_causal.spec.numbers import Floats

_FOLDS = 5
_FEWEST_ROWS, _MOST_ROWS = 30, 2000
_STANDARD_ERRORS, _LEAST_GAIN = 3, 0.05
"""To be clearly better, a mechanism must cut the error by this many standard errors, and by this share."""


def better_mechanism(fit: Fit) -> Iterator[str]:
    """A sentence, if there is one. The error is squared; for classes, it is that of their probabilities."""
    rows = np.random.default_rng(0).permutation(len(fit.design))[:_MOST_ROWS]
    if len(rows) < _FEWEST_ROWS:
        return
    design, observed, classes = fit.design[rows], fit.observed[rows], len(fit.classes)
    own = _held_out_errors(fit.mechanism, design, observed, classes)
    rivals = [
        name for name in ("gp", "tree") if name != fit.mechanism and (name, classes > 2) != ("gp", True)
    ]
    gains = {
        name: own - _held_out_errors(name, design[:, : fit.first_order], observed, classes) for name in rivals
    }
    for name, gain in sorted(gains.items(), key=lambda item: -item[1].mean()):
        if gain.mean() > max(_STANDARD_ERRORS * gain.std() / np.sqrt(len(gain)), _LEAST_GAIN * own.mean()):
            yield (
                f'mechanism = "{name}" fits clearly better: on held-out rows, its error is '
                f"{gain.mean() / own.mean():.0%} lower. Plans that rely on this equation may fail."
            )
            return


def _held_out_errors(mechanism: str, design: Floats, observed: Floats, classes: int) -> Floats:
    truth = np.eye(classes)[observed.astype(int)] if classes else observed[:, None]
    predicted = np.zeros(truth.shape)
    for fold in range(_FOLDS):
        is_held = np.arange(len(design)) % _FOLDS == fold
        predicted[is_held] = _predicted(
            mechanism, design[~is_held], observed[~is_held], classes, design[is_held]
        )
    return np.asarray(((predicted - truth) ** 2).sum(axis=1))


def _predicted(mechanism: str, design: Floats, observed: Floats, classes: int, inputs: Floats) -> Floats:
    if mechanism not in ("tree", "network"):
        outputs = fit_posterior(design, observed, classes, bends=mechanism == "gp").mean.at(inputs)
        odds = np.column_stack([np.zeros(len(inputs)), outputs])
        return np.exp(odds - np.logaddexp.reduce(odds, axis=1, keepdims=True)) if classes else outputs
    centre, spread = standardising(design)
    level, size = (0.0, 1.0) if classes else (observed.mean(), observed.std() or 1.0)
    model = fitted_estimator(mechanism, (design - centre) / spread, (observed - level) / size, bool(classes))
    if not classes:
        return np.asarray(model.predict((inputs - centre) / spread) * size + level)[:, None]
    shares = np.zeros((len(inputs), classes))
    shares[:, model.classes_.astype(int)] = model.predict_proba((inputs - centre) / spread)[
        :, : len(model.classes_)
    ]
    return shares
