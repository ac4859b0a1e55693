"""A result's lower bound as SMT-LIB 2 text that any solver can check, whichever engine found it."""

import json
import math
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Literal, NamedTuple

from mace_causal import engines
from mace_causal.encoders.encoding import Encoding, Refinements
from mace_causal.encoders.smtlib import Script, comment, real
from mace_causal.engines.protocol import Undecided
from mace_causal.engines.smt.cheaper_plan import CheaperPlan
from mace_causal.engines.smt.engine import shrinks_with_reach
from mace_causal.engines.smt.z3_solver import is_satisfiable
from mace_causal.results.result import Result
from mace_causal.runtime.deadline import CLOCK, LOCK, Deadline, OutOfTime
from mace_causal.semantics.query import Query
from mace_causal.semantics.replay import Replayed
from mace_causal.semantics.request import avoiding
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.scenarios import pose_row, slips_in, slips_of
from mace_causal.spec.errors import RecourseError
from mace_causal.spec.numbers import Bound, exact, show

FORMAT = 1
_LEAST_TIME_TO_WRITE = 10.0
"""Seconds. Under a shorter limit the text is still wanted, for another solver to check."""

Verdict = Literal["confirmed", "refuted", "timed out", "not confirmed"]


class _Draft(NamedTuple):
    commands: str
    assumptions: list[str]
    has_enclosures: bool


class Proof:
    """The claim that no plan costs less than a result's `lower_bound`, posed afresh from its row."""

    def __init__(self, compiled: CompiledProblem, result: Result) -> None:
        if result.status == "error":
            raise RecourseError(
                "This result is an error, so it claims nothing. Mend its row and solve it again."
            )
        if result.scenarios:
            raise RecourseError(
                "This result's bound speaks of drawn scenarios, and has no certificate. Only one from a "
                "closed form has. Solving the row again with the same seed gives the same draws."
            )
        robust = result.robust
        if not robust:
            compiled = compiled.without_robustness
        if robust and (robust.models, robust.scms) != (len(compiled.challengers), len(compiled.rivals)):
            raise RecourseError(
                f"This result is robust to {robust.models} other model(s) and {robust.scms} other SCM(s), "
                "which are not all in the problem file's [robust] table. Put them there as they were, or in "
                "Python, pass the same Robust(...) to certificate."
            )
        compiled = compiled.for_row(result.factual, result.preferences)
        self.compiled, self.result, self.refinements = compiled, result, Refinements()
        self.bound: Bound = exact(result.lower_bound) if result.lower_bound < math.inf else math.inf
        slips = slips_of(compiled.world, slips_in(robust) if robust else None)
        state, epsilon = compiled.read(result.factual)[1], exact(result.epsilon)
        rules = avoiding(result.avoids)
        query = pose_row(compiled, state, result.method, epsilon, slips, rules, confidence=result.confidence)
        # The adversary only suggests scenarios, each of which can really happen, so any engine's will do.
        self.query = engines.with_adversary(engines.choose(query, "auto"), query)

    def check(self, deadline: Deadline) -> Verdict:
        """Ask Z3. What it takes to get there (knots, rejected candidates, scenarios) is kept for the text."""
        if self.bound <= 0:
            return "confirmed"
        adversary = self.query.adversary
        try:
            with LOCK:
                while found := self._cheaper_plan(self.query.relaxed, deadline):
                    if adversary is None or adversary.counterexample(found.plan, deadline) is None:
                        return "refuted"
        except (OutOfTime, Undecided):
            return "timed out"
        return "confirmed"

    def _reach(self, query: Query) -> Bound:
        """Wide enough to hold the result's own plan, so that the formulas can be seen to admit it."""
        if self.bound == math.inf or not shrinks_with_reach(query):
            return math.inf
        return max(Fraction(self.bound), exact(self.result.cost or 0)) + query.epsilon

    def _cheaper_plan(self, query: Query, deadline: Deadline) -> Replayed | None:
        return CheaperPlan(self._encoding(query, deadline), self.bound).run()

    def _encoding(self, query: Query, deadline: Deadline) -> Encoding:
        return Encoding(query, self._reach(query), self.refinements, deadline, spelled_out=True)

    def certificate(self, deadline: Deadline) -> tuple[Verdict, str | None]:
        """The text, or None if there was no time to write it.

        It is called confirmed only if Z3 has read these very commands and found them unsat.
        """
        started = CLOCK.now()
        try:
            draft = self._draft(Deadline(max(deadline.at, started + _LEAST_TIME_TO_WRITE)))
        except OutOfTime:
            return "timed out", None
        writing = CLOCK.now() - started
        # Enclosures are all but certain to need refining, so Z3 is not asked about the first draft of them.
        verdict = "not confirmed" if draft.has_enclosures else _verdict_on(draft.commands, deadline)
        if verdict == "not confirmed":
            verdict = self.check(deadline.earlier(2 * writing))
            with suppress(OutOfTime):  # The first draft holds too, though it is less tight.
                draft = self._draft(deadline)
            if verdict == "confirmed":
                verdict = _verdict_on(draft.commands, deadline)
        header = [
            comment(line)
            for paragraph in (*self._header(verdict), "", *draft.assumptions)
            for line in textwrap.wrap(paragraph, 110, subsequent_indent="  ") or [""]
        ]
        return verdict, "\n".join([*header, draft.commands, "(check-sat)", ""])

    def _draft(self, deadline: Deadline) -> _Draft:
        encoding = self._encoding(self.query.relaxed, deadline)
        formulas = encoding.formulas
        cost = formulas.number("the cost", -math.inf, math.inf)
        with formulas.group("the cost"):
            formulas.require(formulas.is_0(cost - encoding.cost))
        script = Script(formulas, pseudo_boolean=False)
        lines = ["(set-logic QF_LIRA)", *script.new_commands()]
        if isinstance(self.bound, Fraction):
            lines += [comment("the claim, negated"), f"(define-fun lower_bound () Real {real(self.bound)})"]
            lines.append(f"(assert (< {script.names[next(iter(cost.terms))]} lower_bound))")
        return _Draft("\n".join(lines), list(self._assumptions()), bool(formulas.refiners))

    def _header(self, verdict: Verdict) -> Iterator[str]:
        world, result, model = self.query.world, self.result, self.compiled.model
        claim = (
            "no plan exists" if self.bound == math.inf else f"no plan costs less than {result.lower_bound!r}"
        )
        if result.robust:
            claim += f", among those robust to radius {result.robust.radius}"
            if result.robust.overshoot:
                claim += f", overshoot {result.robust.overshoot}"
            for name, size in result.robust.drift.items():
                claim += f", a drift of {size} in {name}"
            claim += f", {result.robust.models} other model(s) and {result.robust.scms} other SCM(s)"
        if result.confidence:
            level, over = result.confidence.level, result.confidence.over
            claim += f", among those that work with probability {level} over the {over}"
        for rule in avoiding(result.avoids):
            claim += f", given {rule.text}"
        if plausibility := self.compiled.plausibility:
            claim += ", given that a plan must end on an inlier of the isolation forest"
        yield f"mace-causal certificate, format {FORMAT}"
        yield f"Claim: {claim}. It holds if these formulas are unsatisfiable."
        yield f"Z3's verdict when they were written: {verdict}."
        if verdict == "timed out":
            yield "So the claim is unconfirmed: this text proves it only once a solver has answered unsat."
        yield f"Method: {result.method}. Cost: {world.cost}."
        yield "Row: " + ", ".join(f"{name} = {show(value)}" for name, value in result.factual.items())
        yield f"Model: {model.describe()}"
        for policy in world.policy:
            yield f"Policy: {policy.text}"
        if result.preferences:
            yield f"Preferences: {json.dumps(result.preferences, ensure_ascii=False)}"
        for condition in plausibility:
            yield f"Plausibility: {condition.describe()}"
        for name, equation in world.equations.items():
            yield f"Equation: {name} = {equation.text}"

    def _assumptions(self) -> Iterator[str]:
        query, result, model = self.query.relaxed, self.result, self.compiled.model
        plausibility, reach = self.compiled.plausibility, self._reach(query)
        yield "It assumes that:"
        kinds = "roles, bounds, rules and plausibility" if plausibility else "roles, bounds and rules"
        yield f"- the equations are true, and the {kinds} are all the restrictions;"
        yield "- the formulas below state them faithfully, with the row's numbers read as exact decimals;"
        if model.forms or plausibility:
            which = "each model" if plausibility else "the model"
            yield f"- {which} predicts as it was read, to within a rounding error granted to every plan;"
            yield "- leaves and neuron states that no allowed plan can reach may be left out;"
        if reach != math.inf:
            yield f"- so may all that only plans dearer than {float(reach):.6g} can reach;"
        if self.refinements.knots:
            yield "- curves, products and costs lie within the piecewise-linear bounds given for them;"
        if self.refinements.excluded:
            yield f"- {len(self.refinements.excluded)} candidate(s) on a boundary fail, as the replay found;"
        if len(query.scenarios) > 1:
            plan = "a robust plan" if result.robust else "a plausible plan"
            yield f"- {plan} must also work in the {len(query.scenarios) - 1} further case(s) below;"
        yield "- and nothing else."


def _verdict_on(commands: str, deadline: Deadline) -> Verdict:
    try:
        with LOCK:
            return "not confirmed" if is_satisfiable(commands, deadline) else "confirmed"
    except (OutOfTime, Undecided):
        return "timed out"
