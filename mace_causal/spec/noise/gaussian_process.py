"""The posterior over a function that is a line, or with hinges added, a Gaussian process.

Hinges with independent Gaussian weights add up to a process whose second derivative is white noise, which is
the prior behind a cubic smoothing spline. Each numeric parent has a group of hinges, and one more group lets
the parents interact. A group's amplitude, like the size of the noise, is set by the marginal likelihood.
Being piecewise linear, the mean and every draw are equations that the engines can follow exactly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mace_causal.spec.noise.functions import Hinges
from mace_causal.spec.numbers import Floats, Ints

_KNOTS = 16
_KNOTS_BEYOND = np.array([0.0, 0.5, 1.0, 2.0])
"""Past each end of the data, in standard deviations. They bend no mean, but let the draws fan out."""
_INTERACTIONS = 32
_USUAL_BEND, _USUAL_INTERACTION = 0.5, 0.2
"""A group's amplitude counts these as one observation. Else a bend that few rows show would be ruled out."""
_FLAT, _WEAK = 1e-8, 1e-2
"""The prior precision of a slope: for a numeric child, and for log-odds, which separable classes run off."""
_ROUNDS = 40


@dataclass(frozen=True, eq=False)
class GaussianPosterior:
    """Over the weights of a constant, the standardised inputs and the hinges, for each output in turn."""

    centre: Floats
    spread: Floats
    directions: Floats
    offsets: Floats
    weights: Floats
    """Their mean: outputs by terms."""
    root: Floats
    """Times a standard normal vector, this has their covariance."""

    @property
    def mean(self) -> Hinges:
        return self._functions(self.weights[None])

    def draw(self, count: int, rng: np.random.Generator) -> Hinges:
        departures = rng.standard_normal((count, len(self.root))) @ self.root.T
        return self._functions(self.weights + departures.reshape(count, *self.weights.shape))

    def _functions(self, weights: Floats) -> Hinges:
        bias, slopes, bends = np.split(weights.transpose(0, 2, 1), [1, 1 + len(self.centre)], axis=1)
        directions, offsets = self.directions[None], self.offsets[None]
        return Hinges(self.centre, self.spread, bias[:, 0], slopes, directions, offsets, bends, True)


def standardising(design: Floats) -> tuple[Floats, Floats]:
    """The centre and the spread of each input. One that never varies is left at 0 wherever it goes."""
    return design.mean(axis=0), np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)


def fit_posterior(design: Floats, observed: Floats, classes: int, *, bends: bool) -> GaussianPosterior:
    """`observed` holds numbers, or if there are classes, their positions."""
    centre, spread = standardising(design)
    z = (design - centre) / spread
    groups = _hinge_groups(z) if bends else []
    directions = np.hstack([np.zeros((z.shape[1], 0)), *(group.directions for group in groups)])
    offsets = np.concatenate([np.zeros(0), *(group.offsets for group in groups)])
    terms = np.column_stack([np.ones(len(z)), z, np.maximum(z @ directions + offsets, 0.0)])
    if classes:
        weights, root = _with_best_prior(_Logistic(terms, observed.astype(int), classes), groups)
    else:
        level, size = observed.mean(), observed.std() or 1.0
        weights, root = _with_best_prior(_Regression(terms, (observed - level) / size), groups)
        weights, root = weights * size, root * size
        weights[0, 0] += level
    return GaussianPosterior(centre, spread, directions, offsets, weights, root)


@dataclass(frozen=True)
class _Group:
    """Hinges whose weights share a prior variance."""

    directions: Floats
    offsets: Floats
    usual: float


def _hinge_groups(z: Floats) -> list[_Group]:
    """Every hinge opens away from the centre of the data, so that the slopes describe that centre."""
    groups, varies = [], np.ptp(z, axis=0) > 0
    for axis, column in enumerate(z.T):
        if len(values := np.unique(column)) > 2:
            # Halfway between even steps and quantiles, which suits a skewed column too.
            shares = np.linspace(0, 1, _KNOTS + 2)[1:-1]
            inside = (np.quantile(column, shares) + values[0] + shares * (values[-1] - values[0])) / 2
            inside = values[1:-1] if len(values) - 2 <= _KNOTS else inside
            knots = np.concatenate([values[0] - _KNOTS_BEYOND, inside, values[-1] + _KNOTS_BEYOND])
            directions = np.outer(np.eye(z.shape[1])[axis], np.where(knots < 0, -1.0, 1.0))
            groups.append(_Group(directions, -np.abs(knots), _USUAL_BEND))
    if varies.sum() > 1:
        rng = np.random.default_rng(0)
        directions = rng.standard_normal((z.shape[1], _INTERACTIONS)) * varies[:, None]
        directions /= np.linalg.norm(directions, axis=0)
        through = np.einsum("kp,pk->k", z[rng.integers(len(z), size=_INTERACTIONS)], directions)
        groups.append(_Group(directions * np.where(through < 0, -1, 1), -np.abs(through), _USUAL_INTERACTION))
    return groups


class _Regression:
    slope_precision, outputs = _FLAT, 1

    def __init__(self, terms: Floats, observed: Floats) -> None:
        self.terms, self._observed, self._gram = terms, observed, terms.T @ terms
        self._noise = 1.0

    def improved(self, prior: Floats) -> tuple[Floats, Floats]:
        """The weights' mean and the root of their covariance. This also refines the noise's variance."""
        root = _root_of_inverse(self._gram / self._noise + np.diag(prior))
        weights = root @ (root.T @ (self.terms.T @ self._observed)) / self._noise
        spent = (1 - prior * (root**2).sum(axis=1)).sum()
        squares = ((self._observed - self.terms @ weights) ** 2).sum()
        self._noise = max(squares / max(len(self.terms) - spent, 1.0), 1e-10)
        return weights, root


class _Logistic:
    """Laplace's approximation: a Gaussian around the most probable weights."""

    slope_precision = _WEAK

    def __init__(self, terms: Floats, observed: Ints, classes: int) -> None:
        self.terms, self.outputs, self._observed = terms, classes - 1, observed
        self._weights = np.zeros(self.outputs * terms.shape[1])

    def improved(self, prior: Floats) -> tuple[Floats, Floats]:
        """One step of Newton's method, halved until it gains."""
        shares = np.exp(self._log_shares(self._weights))[:, 1:]
        hits = self._observed[:, None] == np.arange(1, self.outputs + 1)
        gradient = ((hits - shares).T @ self.terms).ravel() - prior * self._weights
        blocks = [
            [(self.terms.T * (one * ((i == j) - other))) @ self.terms for j, other in enumerate(shares.T)]
            for i, one in enumerate(shares.T)
        ]
        root = _root_of_inverse(np.block(blocks) + np.diag(prior))
        step, before = root @ (root.T @ gradient), self._loss(self._weights, prior)
        tried = (self._weights + step / 2**halvings for halvings in range(20))
        self._weights = next((w for w in tried if self._loss(w, prior) <= before), self._weights)
        return self._weights, root

    def _log_shares(self, weights: Floats) -> Floats:
        odds = np.column_stack([np.zeros(len(self.terms)), self.terms @ weights.reshape(self.outputs, -1).T])
        return np.asarray(odds - np.logaddexp.reduce(odds, axis=1, keepdims=True))

    def _loss(self, weights: Floats, prior: Floats) -> float:
        fitted = self._log_shares(weights)[np.arange(len(self.terms)), self._observed]
        return float(prior @ weights**2 / 2 - fitted.sum())


def _with_best_prior(model: _Regression | _Logistic, groups: Sequence[_Group]) -> tuple[Floats, Floats]:
    """MacKay's iteration: a group's variance is its squared weights over the number that the data fix."""
    sizes = [len(group.offsets) for group in groups]
    prior = np.full((model.outputs, model.terms.shape[1]), model.slope_precision)
    starts = prior.shape[1] - sum(sizes) + np.cumsum([0, *sizes])[:-1]
    usual = {
        (start, start + size): group.usual**2 / size
        for start, size, group in zip(starts, sizes, groups, strict=True)
    }
    for (start, end), variance in usual.items():
        prior[:, start:end] = 1 / variance
    weights = np.zeros(prior.shape)
    for _ in range(_ROUNDS):
        flat, root = model.improved(prior.ravel())
        before, weights = weights, flat.reshape(prior.shape)
        fixed = 1 - prior * (root**2).sum(axis=1).reshape(prior.shape)
        for (start, end), variance in usual.items():
            squares = (weights[:, start:end] ** 2).sum()
            prior[:, start:end] = (fixed[:, start:end].sum() + 1) / (squares + variance)
        if before.any() and np.abs(weights - before).max() < 1e-6:
            break
    return weights, root


def _root_of_inverse(precision: Floats) -> Floats:
    """By eigenvalues, since parents that move together make the matrix all but singular."""
    values, vectors = np.linalg.eigh(precision)
    values = np.maximum(values, 1e-15 * values.max())
    # The symmetric root is unique, so the same seed gives the same draws with any linear algebra library.
    return np.asarray((vectors / np.sqrt(values)) @ vectors.T)
