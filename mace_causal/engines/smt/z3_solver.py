"""Z3 behind SMT-LIB text, which it reads many times faster than it takes terms from Python."""

from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache

import z3

from mace_causal.encoders.formulas import Formulas
from mace_causal.encoders.linear import Formula, Values
from mace_causal.encoders.smtlib import Script
from mace_causal.engines.protocol import Undecided
from mace_causal.runtime.deadline import Deadline


def is_satisfiable(commands: str, deadline: Deadline) -> bool:
    """For SMT-LIB text on its own, read as anyone who checks it would."""
    context = z3.Context()
    solver = z3.SimpleSolver(ctx=context)
    solver.set("ctrl_c", False)

    def check() -> z3.CheckSatResult:
        solver.from_string(commands)
        return solver.check()

    verdict = deadline.run(check, context.interrupt)
    if verdict == z3.unknown:
        raise Undecided
    return bool(verdict == z3.sat)


class Z3Solver:
    """An incremental solver that keeps up with a growing set of formulas.

    Give each query a fresh context: in a shared one, what was solved before sways which plan is found.
    """

    def __init__(self, formulas: Formulas, context: z3.Context, deadline: Deadline) -> None:
        self.formulas, self.context, self.deadline = formulas, context, deadline
        self._script = Script(formulas, pseudo_boolean=True)
        self._solver = z3.SimpleSolver(ctx=context)
        self._solver.set("ctrl_c", False)
        booleans = sum(symbol.symbol_type().is_bool_type() for symbol in formulas.ranges)
        if booleans > 100 and booleans > 0.9 * len(formulas.ranges):
            # Ensembles need little arithmetic, and Z3's plainer simplex solves them 2 to 4 times faster.
            self._solver.set("arith.solver", 2, "relevancy", 0)
        self._switches: dict[Formula, Formula] = {}

    def solve(self, assumptions: Sequence[Formula] = ()) -> Values | None:
        """A solution in which the assumptions hold too; None if it is proved that there is none."""
        formulas, solver = self.formulas, self._solver
        if formulas.false in assumptions:
            return None
        switches = [self._switch(formula) for formula in assumptions if formula is not formulas.true]
        text = "\n".join(self._script.new_commands())
        literals = [z3.Bool(self._script.names[switch][1:-1], self.context) for switch in switches]

        def check() -> z3.CheckSatResult:
            solver.from_string(text)
            return solver.check(*literals)

        verdict = self.deadline.run(check, self.context.interrupt)
        if verdict == z3.unsat:
            return None
        if verdict != z3.sat:
            self.deadline.check()
            raise Undecided
        return self._values(solver.model())

    def _switch(self, formula: Formula) -> Formula:
        if formula not in self._switches:
            self._switches[formula] = switch = self.formulas.boolean("an assumption")
            self.formulas.require(self.formulas.implies(switch, formula))
        return self._switches[formula]

    def _values(self, model: z3.ModelRef) -> Values:
        context = self.context
        sorts = {"Bool": z3.BoolSort(context), "Int": z3.IntSort(context), "Real": z3.RealSort(context)}

        @cache
        def value(symbol: Formula) -> Fraction:
            sort = str(symbol.symbol_type())
            found = model.eval(z3.Const(self._script.names[symbol][1:-1], sorts[sort]), model_completion=True)
            if sort == "Bool":
                return Fraction(z3.is_true(found))
            # By way of Decimal, since Python refuses to read an int of more than 4,300 digits.
            return Fraction(*(int(Decimal(part)) for part in found.as_string().split("/")))

        return value
