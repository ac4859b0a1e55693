"""Conditions over terms, built so that one which never holds is `NEVER` itself."""

from mace_causal.predictors.terms import SimpleTerm, as_expression
from mace_causal.spec.expressions.tree import Expr

NEVER = Expr("truth", value=False)
ALWAYS = Expr("truth", value=True)


def is_never(condition: Expr) -> bool:
    return condition.op == "truth" and not condition.value


def is_one(term: SimpleTerm) -> Expr:
    return Expr("above_0", (as_expression(term),))


def negated(condition: Expr) -> Expr:
    if condition.op == "truth":
        return NEVER if condition.value else ALWAYS
    return condition.args[0] if condition.op == "not" else Expr("not", (condition,))


def any_of(*conditions: Expr) -> Expr:
    possible = tuple(dict.fromkeys(each for each in conditions if not is_never(each)))
    if any(each.op == "truth" for each in possible):
        return ALWAYS
    return NEVER if not possible else possible[0] if len(possible) == 1 else Expr("or", possible)


def all_of(*conditions: Expr) -> Expr:
    if any(map(is_never, conditions)):
        return NEVER
    open_ = tuple(dict.fromkeys(each for each in conditions if each.op != "truth"))
    return ALWAYS if not open_ else open_[0] if len(open_) == 1 else Expr("and", open_)


def either(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return any_of(all_of(condition, then), all_of(negated(condition), otherwise))
