"""Which outcome people want, as far as the names of the label and of its classes tell."""

import re
from collections.abc import Sequence

import pandas as pd

from mace_causal.files.problems.draft_hints import words_of
from mace_causal.spec.variable import Label

_HARM = re.compile(
    r"\b(bad|default\w*|delinq\w*|dlq\w*|late|overdue|past due|arrears|charged? ?off|writ(e|ten) ?off"
    r"|bankrupt\w*|foreclos\w*|fraud\w*|loss|reject\w*|den(y|ied|ial)|declin\w*|refus\w*|fail\w*|recid\w*"
    r"|reoffend\w*|(re)?arrest\w*|churn\w*|attrition|exited|drop ?out|dea(d|th)|died|mortality|disease\w*"
    r"|sick|diabet\w*|stroke|cancer|malignant|readmi\w*|relapse\w*|unpaid|risky?)\b"
)
_BENEFIT = re.compile(
    r"\b(good|ok|approv\w*|accept\w*|grant\w*|(re)?paid|hired|admit\w*|pass(ed)?|eligible|creditworthy"
    r"|surviv\w*|healthy|benign|success\w*)\b"
)
_NEGATION = re.compile(r"\b(no|not|non|never|without|low|free)\b")
_PLAIN_LABELS = {"label", "target", "y", "class", "outcome"}
_ANSWERS = dict.fromkeys(["0", "0.0", "-1", "-1.0", "false", "no", "n"], False) | dict.fromkeys(
    ["1", "1.0", "true", "yes", "y"], True
)


def wanted_class(classes: Sequence[Label], unread: pd.DataFrame) -> tuple[Label, str | None]:
    """The class, and any reason. `unread` are the columns that the model does not read, such as the label."""
    liking = {label: _liking(label) if isinstance(label, str) else 0 for label in classes}
    best = max(reversed(classes), key=liking.__getitem__)
    worst = min(classes, key=liking.__getitem__)
    if liking[worst] < min(0, liking[best]):
        return best, f"{worst!r} is named like a harm"
    if liking[best] > liking[worst]:
        return best, f"{best!r} is named like a benefit"
    if _is_yes_or_no(classes):
        labels = [name for name in unread if _is_yes_or_no(unread[name].dropna().unique().tolist())]
        if harm := named_harm([str(name) for name in labels]):
            no = next(label for label in classes if not _ANSWERS[str(label).lower()])
            return no, f"the label seems to be {harm!r}, which is named like a harm"
    return classes[-1], None


def named_harm(candidates: Sequence[str]) -> str | None:
    """Of the columns that could be the label, one that names a harm, unless another is as likely."""
    if any(words_of(name) in _PLAIN_LABELS or _liking(name) > 0 for name in candidates):
        return None
    return next((name for name in reversed(candidates) if _liking(name) < 0), None)


def _is_yes_or_no(values: Sequence[object]) -> bool:
    return len(values) == 2 and {_ANSWERS.get(str(value).lower()) for value in values} == {False, True}


def _liking(name: str) -> int:
    """1 for a benefit, -1 for a harm, else 0. `good_risk` and `no_default` are benefits."""
    words = words_of(name)
    harms, benefit = [found[0] for found in _HARM.finditer(words)], _BENEFIT.search(words)
    if benefit and set(harms) - {"risk"}:
        return 0
    liking = 1 if benefit else -1 if harms else 0
    return -liking if _NEGATION.search(words) else liking
