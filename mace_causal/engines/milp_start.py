"""Where the search should start. This is a guess, on which no proof rests."""

import math
from fractions import Fraction

from mace_causal.predictors.forms import Network
from mace_causal.query import Bound, Query
from mace_causal.spec.expression import Condition


def first_threshold(query: Query) -> Bound:
    for case in (query, *query.variants):
        if not isinstance(case.model, Condition):
            form = case.model.acceptance.form
            if not isinstance(form, Network) or len(form.layers) > 1:
                return Fraction(1, 200)
    return math.inf
