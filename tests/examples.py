"""Problems that several test files share."""

from functools import cache

import mace_causal as mc

ROW = {"salary": 75_000, "balance": 25_000}
GERMAN_GRAPH = {"credit": ["sex", "age"], "duration": ["credit"]}


def loan(salary=None, balance=None, **arguments):
    """The first example of Karimi et al."""
    features = {
        "salary": mc.Feature(**{"bounds": (0, 200_000), **(salary or {})}),
        "balance": mc.Feature(**{"bounds": (0, 60_000), **(balance or {})}),
    }
    arguments.setdefault("scm", mc.SCM({"balance": "0.3 * salary"}))
    return mc.Problem(
        arguments.pop("model", "salary + 5 * balance >= 225000"), features=features, **arguments
    )


def box(model, *names, bounds=(0, 10), kind=None, **arguments):
    """A problem whose features are all alike, apart from those given under `features`."""
    features = {name: mc.Feature(bounds=bounds, kind=kind) for name in names}
    return mc.Problem(model, features=features | arguments.pop("features", {}), **arguments)


@cache
def german():
    """The paper's four columns, as training inputs, training labels and test inputs."""
    data = mc.datasets.german_credit()
    inputs = data[["sex", "age", "credit", "duration"]].assign(sex=(data["sex"] == "male").astype(int))
    return inputs[:700], data["good_risk"][:700], inputs[700:]


def german_problem(model, **arguments):
    train = german()[0]
    features = {
        "sex": mc.Feature(role="immutable"),
        "age": mc.Feature(direction="increase"),
        "credit": mc.Feature(kind="real"),
        "duration": mc.Feature(role="mutable"),
    }
    return mc.Problem(model, data=train, features=features, scm=mc.SCM.fit(train, GERMAN_GRAPH), **arguments)
