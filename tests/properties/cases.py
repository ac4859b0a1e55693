"""Small random problems, each decided by its seed, and their statement through the public API."""

import random
import warnings
from fractions import Fraction

from sklearn import ensemble, linear_model, neural_network, tree
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import mace_causal as mc
from tests.properties.oracle import Case, Joint, NoCounterfactual, Node, evaluate

F = Fraction
MODELS = (
    *("text", "linear", "tree", "forest", "text", "extra_trees", "boosting"),
    *("relu", "text", "tanh", "logistic", "identity", "forest"),
)
JOINT_COUNTS, RULE_COUNTS = (0, 0, 0, 1, 2), (0, 0, 1, 1, 2)
COSTS = (
    *({norm: 1} for norm in ("l0", "l1", "l1", "l1", "l2", "linf", "percentile")),
    {"l0": F("0.1"), "l1": 1},
    {"l0": F("0.3"), "linf": 2},
    {"l1": F("0.5"), "l2": 1, "linf": F("0.25")},
    {"l1": F("0.2"), "percentile": 1},
)
CURVED = (
    *(
        "{a} * {b} / 2",
        "{a} / ({b} + 0.75)",
        "3 / ({a} - 1)",
        "{a} ** 2 / 3",
        "{a} ** 3 / 10",
        "exp({a} / 3)",
    ),
    *("2 * log({a} + 1)", "2 * sqrt({a})", "2 * tanh({a} - 1)", "3 * sigmoid({a} - {b} / 2)"),
)
BENT = ("abs({a} - 1)", "min({a}, {b} + 1)", "max({a}, 1.5)", "(1.5 * {a} if {test} else 1 - {b})")


def text(number):
    return f"({float(number)!r})" if number < 0 else repr(float(number))


def draw_node(rng, name, kind):
    if kind == "boolean":
        return Node(name, "categorical", labels=(False, True))
    if kind == "categorical":
        return Node(name, kind, labels=("red", "green", "blue"))
    if kind == "ordinal":
        node = Node(
            name, kind, labels=rng.choice([("L0", "L1", "L2"), ("L0", "L1", "L2", "L3"), (0, 1, 3, 4)])
        )
        node.bounds = (node.values[0], node.values[-2]) if rng.random() < 0.1 else None
        return node
    low = F(rng.choice([0, 0, 1, -2]))
    if kind == "integer":
        return Node(name, kind, (low, low + rng.randint(2, 5)))
    step = F(rng.choice(["0.5", "0.7", "1"]))
    return Node(
        name, "real", (low, low + F(rng.choice(["2", "2.5", "3.3"]))), step=None if kind == "free" else step
    )


def draw_value(rng, node, margin=0):
    if node.labels:
        return rng.choice(node.values)
    scale = 1 if node.kind == "integer" else 10
    low, high = (int(bound * scale) for bound in node.bounds)
    return F(rng.randint(low - margin, high + margin), scale)


def draw_test(rng, node, prefix=""):
    name = prefix + node.name
    if node.labels == (False, True):
        return rng.choice([name, f"(not {name})"])
    if node.kind == "categorical":
        one, other = rng.sample(node.labels, 2)
        return rng.choice([f"{name} == {one!r}", f"{name} != {one!r}", f"{name} in ({one!r}, {other!r})"])
    value = draw_value(rng, node)
    shown = repr(node.write(value)) if node.labels else text(value)
    return f"{name} {rng.choice(['<', '<=', '>', '>=', *['!='] * (node.kind != 'real')])} {shown}"


def _number(rng, node, prefix=""):
    return (
        f"(1 if {draw_test(rng, node, prefix)} else 0)" if node.kind == "categorical" else prefix + node.name
    )


def draw_sum(rng, nodes, shapes=()):
    terms = [f"{text(rng.choice([-1, -0.5, 0.3, 0.5, 1, 1, 1.5]))} * {_number(rng, node)}" for node in nodes]
    if shapes:
        a, b = _number(rng, nodes[0]), _number(rng, nodes[-1])
        terms[0] = rng.choice(shapes).format(a=a, b=b, test=draw_test(rng, nodes[-1]))
    return " + ".join(terms)


def _pipeline(nodes, model):
    steps = []
    for node in nodes:
        if node.kind == "categorical":
            steps.append((node.name, OneHotEncoder(categories=[list(node.labels)]), [node.name]))
        elif node.labels and isinstance(node.labels[0], str):
            steps.append((node.name, OrdinalEncoder(categories=[list(node.labels)]), [node.name]))
    if not steps:
        return model
    rest = StandardScaler() if len(steps) % 2 else "passthrough"
    return make_pipeline(ColumnTransformer(steps, remainder=rest, sparse_threshold=0), model)


def fitted(case, states, nodes, model, labels):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _pipeline(nodes, model).fit(case.frame(states, [node.name for node in nodes]), labels)


def _network(kind, activation, layers):
    return kind(hidden_layer_sizes=layers, activation=activation, solver="lbfgs", max_iter=12, random_state=0)


def _draw_equation(rng, case, states, node, curved):
    parents = [case.nodes[name] for name in node.parents]
    if node.kind == "categorical":
        tests = [draw_test(rng, parent) for parent in parents]
        if node.labels == (False, True):
            return rng.choice([" and ", " or "]).join(tests)
        return f"'red' if {tests[0]} else 'green' if {tests[-1]} else 'blue'"
    shape = rng.random()
    if shape < 0.12 and all(parent.kind in ("real", "integer") for parent in parents):
        model = rng.choice(
            [
                linear_model.LinearRegression(),
                tree.DecisionTreeRegressor(max_depth=2, random_state=0),
                _network(neural_network.MLPRegressor, "relu", (2,)),
            ]
        )
        truth = draw_sum(rng, parents)
        return fitted(case, states, parents, model, [evaluate(truth, s) + rng.gauss(0, 0.3) for s in states])
    if curved and shape < 0.3 and node.kind == "real":
        scale = f"({draw_sum(rng, parents)} + 20.1)"
        node.abduction = f"{node.name} / {scale}"
        return f"{scale} * noise"
    return draw_sum(rng, parents, CURVED if curved and shape < 0.85 else BENT if shape > 0.7 else ())


def _draw_restrictions(rng, case, node):
    node.role = rng.choices([None, "mutable", "immutable"], [10, 3 * bool(node.parents), 0.7])[0]
    node.weight = F(rng.choice(["1", "1", "1", "1", "0.5", "2", "3", "0.1"]))
    node.fixed_cost = F(rng.choice(["0", "0", "0", "0", "0.05", "0.4"]))
    if rng.random() < 0.12:
        node.when = draw_test(rng, rng.choice(observed(case)), rng.choice(["old.", "new."]))
    if node.labels and rng.random() < 0.25:
        node.transitions = {value: rng.sample(node.values, rng.randint(1, 2)) for value in node.values[1:]}
    if node.kind == "categorical":
        return
    node.direction = rng.choices(["any", "increase", "decrease"], [8, 1, 1])[0]
    node.soft = rng.random() < 0.35
    if node.kind != "real" and rng.random() < 0.1:
        node.step = F(2)
    if rng.random() < 0.12:
        node.min_change = F(rng.choice(["0.6", "1", "2"]))
    if rng.random() < 0.12:
        node.max_change = F(rng.choice(["2", "2.4"] if node.min_change else ["0.8", "1", "2"]))


def observed(case):
    return [node for node in case.nodes.values() if node.name != case.outcome]


def _draw_rule(rng, case):
    a, b = rng.sample(observed(case), 2)
    actors = [node.name for node in (a, b)] + [joint.name for joint in case.joints]
    return rng.choice(
        [
            f"implies(acts({rng.choice(actors)}), {draw_test(rng, b, 'new.')})",
            f"implies(acts({a.name}), acts({b.name}))",
            f"not (acts({a.name}) and acts({rng.choice(actors[1:])}))",
            f"{draw_test(rng, a, 'new.')} or {draw_test(rng, b, 'new.')}",
            f"{_number(rng, a, 'new.')} <= 1.2 * {_number(rng, a, 'old.')} + 1",
            f"{_number(rng, a, 'new.')} - {_number(rng, b, 'new.')} <= {_number(rng, a, 'old.')} + 0.5",
        ]
    )


def _draw_joint(rng, case, name):
    touchable = [node for node in observed(case) if node.name not in case.frozen()]
    effects = {
        node.name: ("set", draw_value(rng, node))
        if node.kind == "categorical" or rng.random() < 0.4
        else ("add", F(rng.choice([-1, 1, 1, 2])))
        for node in rng.sample(touchable, min(len(touchable), rng.randint(1, 2)))
    }
    when = draw_test(rng, rng.choice(observed(case)), "new.") if rng.random() < 0.2 else None
    return Joint(name, effects, F(rng.choice(["0", "0.1", "0.25", "0.6"])), when)


def draw_classifier(rng, family):
    if family == "linear":
        return linear_model.LogisticRegression()
    if family == "tree":
        return tree.DecisionTreeClassifier(max_depth=4, random_state=0)
    if family in ("forest", "extra_trees"):
        kind = ensemble.RandomForestClassifier if family == "forest" else ensemble.ExtraTreesClassifier
        return kind(rng.randint(2, 4), max_depth=3, random_state=0)
    if family == "boosting":
        return ensemble.GradientBoostingClassifier(
            n_estimators=4, max_depth=2, learning_rate=0.7, random_state=0
        )
    # Z3 takes seconds over four S-curves, however few the plans.
    shapes = [(2,), (1, 1)] if family in ("tanh", "logistic") else [(3,), (2, 2)]
    return _network(neural_network.MLPClassifier, family, rng.choice(shapes))


def _draw_model(rng, case, states, family, curved):
    read = observed(case)
    read = read[1:] if len(read) > 2 and rng.random() < 0.3 else read
    case.inputs = tuple(node.name for node in read)
    score = draw_sum(rng, read, rng.choice([(), (), BENT]))
    if family != "text":
        scores = [evaluate(score, state) + rng.gauss(0, 0.4) for state in states]
        cut = sorted(scores)[len(scores) * 3 // 5]
        return fitted(case, states, read, draw_classifier(rng, family), [int(s >= cut) for s in scores])
    cut = round(sorted(evaluate(score, state) for state in states)[len(states) * 2 // 3], 1)
    if curved and rng.random() < 0.4:
        score += " + 0.3 * " + draw_sum(rng, read[:1], CURVED)
    extra = f" {rng.choice(['and', 'or'])} {draw_test(rng, rng.choice(read))}" if rng.random() < 0.25 else ""
    return f"{score} {rng.choice(['>', '>='])} {text(cut)}{extra}"


def has_equations_defined(case, state):
    try:
        for node in case.nodes.values():
            if isinstance(node.equation, str):
                evaluate(node.abduction or node.equation, state)
    except NoCounterfactual:
        return False
    return True


def draw_parents(rng, case, states, node, curved):
    """Give a node an equation over one or two of the nodes before it."""
    earlier = list(case.nodes)[: list(case.nodes).index(node.name)]
    node.parents = tuple(rng.sample(earlier, rng.randint(1, min(len(earlier), 2))))
    node.equation = _draw_equation(rng, case, states, node, curved)


def draw_world(rng, nodes, outcome, draw_model):
    """A case with no row yet. `draw_model` takes the case, its training states, and whether to use curves."""
    if outcome:
        nodes.insert(rng.randint(1, len(nodes)), Node("y", "real", (F(0), F(2)), role="mutable"))
    case = Case({node.name: node for node in nodes}, {}, outcome="y" if outcome else None)
    states = [{node.name: draw_value(rng, node) for node in nodes} for _ in range(40)]
    curved = rng.random() < 0.35
    for index, node in enumerate(nodes):
        if index and (node.name == "y" or rng.random() < 0.65):
            draw_parents(rng, case, states, node, curved)
        if node.name != "y":
            _draw_restrictions(rng, case, node)
    case.model = draw_model(case, states, curved)
    case.data = case.frame(states, [node.name for node in observed(case)])
    case.cost = rng.choice(COSTS)
    joints = [_draw_joint(rng, case, f"joint{index}") for index in range(rng.choice(JOINT_COUNTS))]
    case.joints = tuple(joint for joint in joints if joint.effects)
    case.rules = tuple(_draw_rule(rng, case) for _ in range(rng.choice(RULE_COUNTS)))
    case.max_actions = rng.choice([None] * 8 + [1, 2])
    case.method = "mace" if rng.random() < 0.15 else "mint"
    return case


def draw(seed, *, continuous=False, outcome=False):
    """With `continuous`, one or two features take actions of any size. Otherwise plans can be counted."""
    rng = random.Random(f"{seed} {continuous} {outcome}")
    kinds = rng.choices(["real", "integer", "ordinal", "categorical", "boolean"], [3, 4, 2, 1, 1], k=4)
    kinds = [*["free"] * rng.randint(1, 2), *kinds][:3] if continuous else kinds[: rng.randint(2, 4)]
    rng.shuffle(kinds)
    nodes, family = (
        [draw_node(rng, f"x{at}", kind) for at, kind in enumerate(kinds)],
        MODELS[seed % len(MODELS)],
    )
    case = draw_world(
        rng, nodes, outcome, lambda case, states, curved: _draw_model(rng, case, states, family, curved)
    )
    margin = int(rng.random() < 0.3)
    rows = [{node.name: draw_value(rng, node, margin) for node in nodes} for _ in range(30)]
    rows = [row for row in rows if has_equations_defined(case, row)]
    if not rows:
        return draw(seed + 1000 * len(MODELS), continuous=continuous, outcome=outcome)
    rejected = [row for row, accepted in zip(rows, case.accepts(rows), strict=True) if not accepted]
    case.old = (rejected if rejected and rng.random() < 0.96 else rows)[0]
    if outcome:
        case.goal = (
            f"y {rng.choice(['>=', '<'])} {text(case.old['y'] + F(rng.randint(-7, 7), 10) + F(1, 40))}"
        )
    return case


def action_of(node, action):
    verb, value = action
    return (
        mc.Set(node.write(value))
        if verb == "set"
        else mc.Add(float(value) if node.kind == "real" else int(value))
    )


def _feature(node):
    numbers = ("step", "min_change", "max_change", "weight", "fixed_cost", "scale")
    moves = {node.write(a): [node.write(b) for b in ends] for a, ends in (node.transitions or {}).items()}
    given = {key: float(getattr(node, key)) for key in numbers if getattr(node, key) is not None}
    if node.weight_down is not None:
        given["weight"] = {"increase": float(node.weight), "decrease": float(node.weight_down)}
    return mc.Feature(
        kind=node.kind,
        bounds=node.bounds and tuple(map(node.write, node.bounds)),
        categories=node.labels or None,
        role=node.role,
        direction=node.direction,
        intervention="soft" if node.soft else "hard",
        when=node.when,
        transitions=moves or None,
        codes=[node.write(code) for code in node.codes],
        default=node.write(node.default),
        **given,
    )


def scm_of(case):
    return mc.SCM({name: node.equation for name, node in case.nodes.items() if node.parents})


def problem_of(case):
    return mc.Problem(
        case.model,
        data=case.data,
        features={node.name: _feature(node) for node in observed(case)},
        scm=scm_of(case),
        policy=case.policy,
        rules=case.rules,
        joint_actions=[
            mc.JointAction(
                j.name, {n: action_of(case.nodes[n], a) for n, a in j.effects.items()}, float(j.cost), j.when
            )
            for j in case.joints
        ],
        cost={norm: float(weight) for norm, weight in case.cost.items()},
        outcome=case.outcome and mc.Outcome(case.outcome, case.goal),
        max_actions=case.max_actions,
    )


def row_of(case):
    return {name: node.write(case.old[name]) for name, node in case.nodes.items()}
