"""The law of one variable's noise: stated as a SciPy distribution, or left over from a fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

import numpy as np

from mace_causal.spec.errors import RecourseError, unknown
from mace_causal.spec.numbers import Floats

_GRID = 2048


@dataclass(frozen=True, eq=False, repr=False)
class StatedLaw:
    frozen: Any
    """A SciPy distribution with its parameters, or anything with the same methods."""

    @classmethod
    def of(cls, name: str, given: Any) -> "StatedLaw":
        has_methods = all(hasattr(given, method) for method in ("rvs", "cdf", "ppf"))
        if not has_methods or not (hasattr(given, "pdf") or hasattr(given, "pmf")):
            raise RecourseError(
                f"The noise of {name!r} must be a SciPy law such as scipy.stats.norm(0, 1), with the methods "
                f"rvs, cdf and ppf, and not {type(given).__name__}."
            )
        try:
            median = np.asarray(given.ppf(0.5), dtype=float)
        except (TypeError, ValueError):
            median = np.array(np.nan)
        if median.shape or not np.isfinite(median):
            raise RecourseError(
                f"The noise of {name!r} has a parameter that is missing or out of range. Give one number for "
                "each, as in scipy.stats.gamma(2, scale=3). For no noise at all, list it as noiseless."
            )
        return cls(given)

    def __repr__(self) -> str:
        named = (f"{key}={value}" for key, value in getattr(self.frozen, "kwds", {}).items())
        parameters = ", ".join([*map(str, getattr(self.frozen, "args", ())), *named])
        return f"{self.family or type(self.frozen).__name__}({parameters})"

    @property
    def family(self) -> str | None:
        """SciPy's name for it, if it is one of SciPy's own."""
        generator = getattr(self.frozen, "dist", self.frozen)
        return str(generator.name) if type(generator).__module__.startswith("scipy.") else None

    @property
    def is_discrete(self) -> bool:
        return hasattr(getattr(self.frozen, "dist", self.frozen), "pmf")

    @cached_property
    def mean(self) -> float:
        return float(self.frozen.mean())

    @cached_property
    def spread(self) -> float:
        """Its standard deviation."""
        return float(self.frozen.std())

    @cached_property
    def width(self) -> float:
        """Of its middle half, which unlike a standard deviation every law has. If that is one value, 1."""
        return float(np.ptp(self.ppf([0.25, 0.75]))) or 1.0

    @cached_property
    def quantiles(self) -> Floats:
        """From one far tail to the other."""
        tail = np.array([1e-15, 1e-9, 1e-5, 1e-3])
        return self.ppf(np.concatenate([tail, np.linspace(0.02, 0.98, 25), 1 - tail[::-1]]))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return np.asarray(self.frozen.rvs(size=count, random_state=rng), dtype=float)

    def cdf(self, x: Any) -> Floats:
        return np.asarray(self.frozen.cdf(x), dtype=float)

    def ppf(self, share: Any) -> Floats:
        return np.asarray(self.frozen.ppf(share), dtype=float)

    def density(self, x: Floats) -> Floats:
        """For a discrete law, the probability of the whole number that x is, but for rounding."""
        if not self.is_discrete:
            return np.asarray(self.frozen.pdf(x), dtype=float)
        whole = np.round(x)
        return np.asarray(self.frozen.pmf(np.where(np.abs(x - whole) < 1e-6, whole, x)), dtype=float)


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a fitted equation leaves unexplained in its own rows."""

    values: Floats
    is_discrete: ClassVar[bool] = False

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return np.asarray(rng.choice(self.values, count))

    def density(self, x: Floats) -> Floats:
        """Smoothed, so that a value between two residuals is not impossible."""
        return np.asarray(np.interp(x, *self._smoothed))

    def cdf(self, x: Any) -> Floats:
        """Of the smoothed density, as is `ppf`."""
        return np.asarray(np.interp(x, self._smoothed[0], self._shares))

    def ppf(self, share: Any) -> Floats:
        return np.asarray(np.interp(share, self._shares, self._smoothed[0]))

    @cached_property
    def _shares(self) -> Floats:
        density = self._smoothed[1]
        return np.asarray((density.cumsum() - density / 2) / density.sum())

    @cached_property
    def _smoothed(self) -> tuple[Floats, Floats]:
        from scipy.ndimage import gaussian_filter1d

        # Silverman's rule for the width of the kernel.
        width = 1.06 * (float(self.values.std()) or 1e-9) * len(self.values) ** -0.2
        ends = self.values.min() - 8 * width, self.values.max() + 8 * width
        counts, edges = np.histogram(self.values, _GRID, ends, density=True)
        smooth = gaussian_filter1d(counts, width / (edges[1] - edges[0]), mode="constant", truncate=8)
        return edges[:-1] / 2 + edges[1:] / 2, smooth + 1e-20 * smooth.max()


Law: TypeAlias = StatedLaw | Residuals


def scipy_law(name: str, parameters: Mapping[str, float]) -> Any:
    """The law that a problem file names."""
    from scipy import stats

    kinds = (stats.rv_continuous, stats.rv_discrete)
    families = {key: value for key, value in vars(stats).items() if isinstance(value, kinds)}
    if name not in families:
        raise unknown("SciPy law", name, families)
    family = families[name]
    shapes = (family.shapes or "").replace(",", " ").split()
    known = [*shapes, "loc", *(["scale"] if isinstance(family, stats.rv_continuous) else [])]
    for key in parameters:
        if key not in known:
            raise unknown("parameter", key, known, f"the law {name!r}")
    for key in shapes:
        if key not in parameters:
            raise RecourseError(f"The law {name!r} needs its parameter {key!r}. Add it.")
    return family(**parameters)
