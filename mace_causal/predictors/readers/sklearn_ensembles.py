"""Readers for scikit-learn's votes, bags and stacks, whose members may be of any families."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mace_causal.predictors import chains, float_widths
from mace_causal.predictors.affine import Affine
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Columns, Mixture
from mace_causal.predictors.ensembles import all_trees, loosened, scaled, summed
from mace_causal.predictors.float_search import ROUNDING32
from mace_causal.predictors.forms import ROUNDING, Form, Network, Trees
from mace_causal.predictors.member_outputs import Unreadable, reported, vote
from mace_causal.predictors.readers.kinds import Inputs, Wrapper, named
from mace_causal.predictors.readers.sklearn_forests import VOTE_GRID, mean_of_votes
from mace_causal.predictors.readers.sklearn_linear import several_outputs
from mace_causal.predictors.scores import (
    Margins,
    Response,
    Scores,
    above,
    beats,
    both_classes,
    either,
    regression,
)
from mace_causal.predictors.terms import Value, features_of
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Floats


@contextmanager
def members_of(model: Any) -> Iterator[None]:
    try:
        yield
    except Unreadable as reason:
        raise RecourseError(
            f"This {type(model).__name__} cannot be read: {reason}. Fit it without that model."
        ) from None


def _rounding(members: Sequence[Scores]) -> float:
    """The share by which a weighted mean of their figures can be off. Beside a float64, all are float64."""
    return (2 * len(members) + 4) * min(member.rounding for member in members)


def mean_probability(
    classes: Sequence[Any],
    probability: Callable[[int, int], Form | None],
    members: Sequence[Scores],
    weights: Floats,
) -> Scores:
    """A classifier that predicts the likeliest class, given each member's `probability` of each class."""
    # A float32 member's probabilities need not add up to 1 more nearly than its own rounding.
    rounding = _rounding(members) + 2 * max(member.rounding for member in members)

    def weighted(position: int, outputs: Floats) -> list[Form]:
        shares = ((probability(member, position), weight) for member, weight in enumerate(weights))
        return [
            loosened(scaled(p, w / weights.sum() * outputs), rounding) for p, w in shares if p is not None
        ]

    if len(classes) == 2:
        # The first class has a mean of its own, which is one less the second's but for rounding.
        form = summed(weighted(1, np.eye(1))).combined(np.eye(1), np.zeros(1), np.array([rounding]))
        shares = both_classes(Response())
        return Scores(form, tuple(classes), either(above(0.5)), {"predict_proba": shares})
    picks = np.eye(len(classes))
    form = summed(
        [part for position in range(len(classes)) for part in weighted(position, picks[[position]])]
    )
    responses = {"predict_proba": tuple(map(Response, range(len(classes))))}
    return Scores(form, tuple(classes), partial(beats, len(classes), 0.0), responses)


def _mean_of_members(classes: Sequence[Any], members: Sequence[Scores], weights: Floats) -> Scores:
    def probability(member: int, position: int) -> Form | None:
        own = members[member].classes or ()
        if len(own) == len(classes):
            return reported(members[member], "predict_proba", position)
        # A member of a bag may not have met every class. Its labels are the positions of those that it has.
        return reported(members[member], "predict_proba", own.index(position)) if position in own else None

    return mean_probability(classes, probability, members, weights)


def _counted_votes(classes: Sequence[Any], members: Sequence[Scores], weights: Floats) -> Scores:
    """The outputs are each class's votes. Round weights add up exactly, so a tie is a tie."""
    picks, is_exact = np.eye(len(classes)), bool((weights * VOTE_GRID % 1 == 0).all())
    parts = []
    for scores, weight in zip(members, weights, strict=True):
        assert scores.classes is not None
        # A member's first class has its vote unless another takes it.
        first, *others = (picks[int(code)] for code in scores.classes)
        for position, pick in enumerate(others, 1):
            held = weight * first * (position == 1)
            parts.append(vote(scores, position).combined(weight * (pick - first)[None], held, 0 * held))
    form = summed(parts if is_exact else [loosened(part, _rounding(members)) for part in parts])

    def predicts(position: int) -> Margins:
        margins = beats(len(classes), 0.0, position)
        # Half a vote's grain keeps a tie clear of any solver's tolerance.
        return replace(margins, offset=is_exact * np.where(margins.strict, -0.5, 0.5) / VOTE_GRID)

    return Scores(form, tuple(classes), predicts)


def _mean_prediction(members: Sequence[Scores], weights: Floats) -> Scores:
    parts = [
        loosened(scaled(reported(member, "predict", 0), np.array([[share]])), _rounding(members))
        for member, share in zip(members, weights / weights.sum(), strict=True)
    ]
    return regression(summed(parts), rounding=min(member.rounding for member in members))


def read_voting(model: Any, members: Sequence[Scores], columns: Columns) -> Scores:
    given = model._weights_not_none
    weights = np.ones(len(members)) if given is None else np.array(given, dtype=np.float64)
    with members_of(model):
        if members[0].classes is None:
            return _mean_prediction(members, weights)
        classes = model.classes_.tolist()
        if model.voting == "hard":
            return _counted_votes(classes, members, weights)
        return _mean_of_members(classes, members, weights)


def read_bagging(model: Any, members: Sequence[Scores], columns: Columns) -> Scores:
    weights = np.ones(len(members))
    with members_of(model):
        if members[0].classes is None:
            return _mean_prediction(members, weights)
        classes = model.classes_.tolist()
        if all(_is_one_tree(member) for member in members):
            picks = np.eye(len(classes))
            forms = [scaled(member.form, picks[np.array(member.classes, dtype=int)]) for member in members]
            return mean_of_votes(all_trees([form for form in forms if isinstance(form, Trees)]), classes)
        if hasattr(model.estimators_[0], "predict_proba"):
            return _mean_of_members(classes, members, weights)
        shares = tuple(Response(output).then(chains.over(len(members))) for output in range(len(classes)))
        return replace(_counted_votes(classes, members, weights), responses={"predict_proba": shares})


def _is_one_tree(scores: Scores) -> bool:
    """Whether its leaves hold its probabilities as they are."""
    shares, form = scores.responses.get("predict_proba", ()), scores.form
    lines = [[chains.as_line(step) for step, _ in share.known_steps() or ()] for share in shares]
    return isinstance(form, Trees) and len(form.roots) == 1 and lines == [[(1, 0)]] * form.output_count


def _drawn_columns(model: Any, member: int, columns: Columns, usage: ColumnUsage) -> Columns:
    """A bag puts its columns in one array, and draws some for each member."""
    columns = float_widths.converted(columns, float_widths.common_type(columns), usage)
    return [columns[index] for index in model.estimators_features_[member]]


def _own_inputs(model: Any) -> Inputs:
    return getattr(model, "feature_names_in_", None), model.n_features_in_


def _stacked(model: Any) -> list[tuple[int, str, int]]:
    """The first columns of the final model: each is a member, its method, and a class's position."""
    methods = [method for method in model.stack_method_ if method is not None]
    count = len(getattr(model, "classes_", ()))
    return [
        (member, method, position)
        for member, method in enumerate(methods)
        for position in ([0] if method == "predict" else [1] if count == 2 else range(count))
    ]


def _stand_in(index: int) -> Value:
    """The term for a member's figure, under a name that no feature can have."""
    return Value(f"\0{index}")


def _stack_columns(model: Any, member: int, columns: Columns, usage: ColumnUsage) -> Columns:
    if member < len(model.estimators_):
        return columns
    if isinstance(getattr(model, "_label_encoder", None), list):
        raise several_outputs(model)
    figures = (Affine((_stand_in(index),), np.ones(1), np.zeros(1)) for index in range(len(_stacked(model))))
    return [*map(Mixture, figures), *(columns if model.passthrough else ())]


def _figure(scores: Scores, method: str, position: int) -> Form:
    if method != "predict" or scores.classes is None:
        return reported(scores, method, position)
    first, *others = np.array(scores.classes, dtype=np.float64)
    votes = [scaled(vote(scores, at), np.array([[label - first]])) for at, label in enumerate(others, 1)]
    return summed(votes).combined(np.eye(1), np.array([first]), np.zeros(1))


def read_stacking(model: Any, members: Sequence[Scores], columns: Columns) -> Scores:
    """The final model is read over stand-ins for the members' figures, which are then put in their place."""
    final, stacked = members[-1], _stacked(model)
    line = final.form
    stand_ins = [_stand_in(index) for index in range(len(stacked))]
    if not (isinstance(line, Network) and line.is_affine and _is_linear_in(line, stand_ins)):
        raise RecourseError(
            f"This {type(model).__name__} ends in a {type(model.final_estimator_).__name__}, which is not "
            "linear in its models' predictions. Fit it with a linear final_estimator, such as the default."
        )
    (layer,), parts = line.layers, []
    # If every member reports float32, so may the final model's sum be.
    noise = (len(line.terms) + 4) * (ROUNDING32 if _rounding(members[:-1]) > ROUNDING32 else ROUNDING)
    with members_of(model):
        for row, term in enumerate(line.terms):
            if term in stand_ins and layer.weights[row].any():
                member, method, position = stacked[stand_ins.index(term)]
                weights = layer.weights[[row]]
                share = noise + float(layer.weight_error[row].max() / np.abs(weights[weights != 0]).min())
                parts.append(loosened(scaled(_figure(members[member], method, position), weights), share))
    own = [row for row, term in enumerate(line.terms) if term not in stand_ins]
    rest = replace(layer, weights=layer.weights[own], weight_error=layer.weight_error[own])
    if own or not parts:
        form = summed([*parts, loosened(Network(tuple(line.terms[row] for row in own), (rest,)), noise)])
    else:
        slack = layer.bias_error + noise * np.abs(layer.bias)
        form = summed(parts).combined(np.eye(line.output_count), layer.bias, slack)
    return replace(final, form=form, classes=final.classes and tuple(model.classes_.tolist()))


def _is_linear_in(line: Network, stand_ins: Sequence[Value]) -> bool:
    names = {term.feature for term in stand_ins}
    return all(term in stand_ins or names.isdisjoint(features_of(term)) for term in line.terms)


BAGGING = Wrapper(
    named("sklearn.ensemble", "BaggingClassifier BaggingRegressor"),
    lambda model: model.estimators_,
    read_bagging,
    share=_drawn_columns,
    inputs=_own_inputs,
)
WRAPPERS = (
    Wrapper(
        named("sklearn.ensemble", "VotingClassifier VotingRegressor"),
        lambda model: model.estimators_,
        read_voting,
    ),
    BAGGING,
    Wrapper(
        named("sklearn.ensemble", "StackingClassifier StackingRegressor"),
        lambda model: [*model.estimators_, model.final_estimator_],
        read_stacking,
        share=_stack_columns,
    ),
)
