"""Tables to try things on. The last column of each is the label, and 1 is favourable."""

from __future__ import annotations

from importlib.resources import files
from numbers import Integral
from typing import TYPE_CHECKING

from mace_causal.spec.errors import RecourseError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from mace_causal.datasets.known_world import KnownWorld

__all__ = ["adult", "german_credit", "salary_and_balance", "world"]


def salary_and_balance(n: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Draw the loan applicants of Karimi, Schölkopf and Valera (2021), section 4.3.

    `salary` is 10,000 * Poisson(10), `balance` is 0.3 * salary + 2,500 * N(0, 1), and `approved` is 1 where
    salary + 5 * balance >= 225,000.
    """
    import numpy as np
    import pandas as pd

    _check_whole("n", n, 0)
    _check_whole("seed", seed, 0)
    random = np.random.default_rng(seed)
    salary = 10_000.0 * random.poisson(10, n)
    balance = 0.3 * salary + 2_500.0 * random.standard_normal(n)
    approved = (salary + 5 * balance >= 225_000).astype(np.int64)
    return pd.DataFrame({"salary": salary, "balance": balance, "approved": approved})


def german_credit() -> pd.DataFrame:
    """Statlog German Credit, by Hans Hofmann (UCI, CC BY 4.0): 1,000 rows, with the label `good_risk`."""
    return _packaged("german_credit.csv.gz")


def adult() -> pd.DataFrame:
    """Adult, by Barry Becker and Ronny Kohavi (UCI, CC BY 4.0): 48,842 rows, with the label `high_income`.

    `workclass`, `occupation` and `native_country` have missing values.
    """
    return _packaged("adult.csv.gz")


def world(name: str, n: int = 1000, seed: int = 0) -> KnownWorld:
    """Draw people from a paper's SCM. See docs/papers.md for the worlds, and for what the answer holds.

    Karimi et al. (2020) have `linear`, `nonlinear-additive`, `non-additive` and `loan`. König et al. (2023)
    have `3var-causal`, `3var-noncausal`, `5var-skill` and `7var-covid`.
    """
    from mace_causal.datasets.worlds import WORLDS

    if name not in list(WORLDS):
        raise unknown("world", name, WORLDS)
    _check_whole("n", n, 1)
    _check_whole("seed", seed, 0)
    return WORLDS[name](int(n), int(seed))


def _check_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise RecourseError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def _packaged(name: str) -> pd.DataFrame:
    import pandas as pd

    with files(__name__).joinpath(name).open("rb") as file:
        return pd.read_csv(file, compression="gzip", keep_default_na=False, na_values=[""])
