"""Which models box search takes, and which of those it is quickest on."""

from weakref import WeakKeyDictionary

from mace_causal.engines.boxes.members import members_of
from mace_causal.predictors.conditions import Condition, Predictor
from mace_causal.predictors.ensembles import Linked, parts_of, plain_forms
from mace_causal.predictors.forms import Decision, Form, Network, Trees
from mace_causal.predictors.terms import Above, Curved, Is, Missing, Value, features_of

_FEW_FEATURES = 3
_FITS: WeakKeyDictionary[Decision, bool] = WeakKeyDictionary()


def fits_boxes(decision: Decision) -> bool:
    """Whether it comes apart into members, and has anything that a plain linear model lacks."""
    if decision not in _FITS:
        form = decision.form
        links = [part for part in parts_of(form) if isinstance(part, Linked)]
        summands = [inner for part in parts_of(form) for inner in parts_of(getattr(part, "score", part))]
        is_plain = isinstance(form, Network) and not any(isinstance(t, Above | Curved) for t in form.terms)
        _FITS[decision] = (
            not is_plain
            and all(isinstance(part, Trees) or _is_additive(part) for part in summands)
            and (not links or (form.output_count == 1 and decision.odds is None))
        )
    return _FITS[decision]


def _is_additive(form: Form) -> bool:
    if not isinstance(form, Network) or len(form.layers) > 1:
        return False
    return all(isinstance(term, Value | Curved | Above | Is | Missing) for term in form.terms)


def suits_boxes(decision: Decision) -> bool:
    """Whether boxes are likely to be quickest. They fit splits badly that run across several features."""
    form = decision.form
    if not fits_boxes(decision):
        return False
    if isinstance(form, Network):
        return form.is_far_from_straight
    axes = (axis for part in plain_forms(form) if isinstance(part, Trees) for axis in part.axes)
    return all(isinstance(axis, str) or _is_ratio_or_product(axis) for axis in axes)


def _is_ratio_or_product(axis: Network) -> bool:
    """Of a few features. Formulas would have to enclose it, which is slower than to halve its ranges."""
    return (
        axis.is_curved and len({name for term in axis.terms for name in features_of(term)}) <= _FEW_FEATURES
    )


def in_boxes(condition: Condition) -> Predictor | None:
    """The condition, if box search can take it as its model."""
    return condition if isinstance(condition, Predictor) and fits_boxes(condition.decision) else None


def along_features(condition: Condition) -> Predictor | None:
    """The same, if none of its splits runs across several features."""
    model = in_boxes(condition)
    return model if model and members_of(model.decision).trees.is_axis_aligned else None
