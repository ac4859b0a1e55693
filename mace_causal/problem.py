"""The public face: a model, a causal world, and what may be done in it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Unpack

import numpy as np
import pandas as pd

from mace_causal.assurance.alternatives import alternatives
from mace_causal.assurance.digests import RowsDigest, frame_digest, problem_digest, row_digest
from mace_causal.assurance.evidence import Sources, now
from mace_causal.assurance.named_cases import named_in, with_digests
from mace_causal.assurance.scoring import Score, compared, judge_robustly
from mace_causal.assurance.under_noise import judge_under_noise
from mace_causal.engines.protocol import Undecided
from mace_causal.outcomes.stability import Stability, stability
from mace_causal.predictors.conditions import TextRule
from mace_causal.predictors.statements import Functions, stating
from mace_causal.results.result import Result, Results
from mace_causal.runtime.deadline import Deadline, OutOfTime
from mace_causal.semantics.counterfactual import simulate
from mace_causal.solving.arrays import as_frame, as_named_row
from mace_causal.solving.batch import solve_all
from mace_causal.solving.challengers import Challengers, read_other_model
from mace_causal.solving.compiled import CompiledProblem
from mace_causal.solving.compiling import compile_problem
from mace_causal.solving.loosening import Loosening, find_loosening
from mace_causal.solving.noise.model import noise_model
from mace_causal.solving.options import Options, SolveOptions
from mace_causal.solving.preferences import Preferences, preferences_in
from mace_causal.solving.ranges import find_ranges
from mace_causal.solving.rows import solve_rows
from mace_causal.solving.scenarios import slips_of
from mace_causal.spec.actions import Action, JointAction, Plan
from mace_causal.spec.confidence import Confidence, as_confidence
from mace_causal.spec.cost import Cost
from mace_causal.spec.errors import RecourseError, listing
from mace_causal.spec.feature import Feature
from mace_causal.spec.frames import from_polars
from mace_causal.spec.goals import Outcome
from mace_causal.spec.person import Person
from mace_causal.spec.robust import Robust
from mace_causal.spec.rows import as_record, read_plan, read_state
from mace_causal.spec.scm import SCM
from mace_causal.spec.world import World


class Problem:
    """A recourse problem. The model is read and checked here, once; see docs/api.md for the arguments."""

    def __init__(
        self,
        model: Any,
        *,
        data: Any = None,
        features: Mapping[str, Feature] | None = None,
        scm: SCM | None = None,
        rules: Sequence[str] = (),
        joint_actions: Sequence[JointAction] = (),
        cost: str | Mapping[str, float] = "l1",
        target: Any = None,
        outcome: Outcome | None = None,
        max_actions: int | None = None,
        plausibility: Any = None,
        policy: Sequence[str] = (),
        functions: Functions | None = None,
    ) -> None:
        data = from_polars(data)
        _expect("data", data, pd.DataFrame | np.ndarray | None, "a pandas DataFrame or a NumPy array")
        _expect("features", features, Mapping | None, "names mapped to Feature(...)")
        _expect("scm", scm, SCM | None, "an SCM(...) or SCM.fit(...)")
        _expect("outcome", outcome, Outcome | None, "an Outcome(name, goal)")
        _expect("rules", rules, Iterable, "a list of texts")
        _expect("policy", policy, Iterable, "a list of texts")
        _expect("joint_actions", joint_actions, Iterable, "a list of JointAction(...)")
        joint_actions, rules = list(joint_actions), [rules] if isinstance(rules, str) else list(rules)
        for name, feature in (features or {}).items():
            _expect(f"features[{name!r}]", feature, Feature, "a Feature(...)")
        for joint in joint_actions:
            _expect("Each of joint_actions", joint, JointAction, "a JointAction(...)")
        if max_actions is not None and not (isinstance(max_actions, Integral) and max_actions >= 0):
            raise RecourseError(f"max_actions must be a whole number, at least 0, not {max_actions!r}.")
        if isinstance(data, np.ndarray):
            with stating(functions):
                data = as_frame(data, model, features or {})
        if data is not None and data.columns.has_duplicates:
            twice = listing(data.columns[data.columns.duplicated()])
            raise RecourseError(f"The data have more than one column named {twice}. Rename or drop one.")
        self._data: pd.DataFrame | None = data
        self._target, self._model, self._scm = target, model, scm or SCM({})
        with stating(functions):
            self._compiled = compile_problem(
                model,
                data,
                features or {},
                scm or SCM({}),
                rules,
                joint_actions,
                Cost.of(cost),
                target,
                outcome,
                None if max_actions is None else int(max_actions),
                plausibility,
                [policy] if isinstance(policy, str) else list(policy),
            )
            self._challengers = Challengers(self._compiled, target, data)
        self._default_robust: Robust | None = None
        self._digests: tuple[str, ...] = ()
        # On wide data this takes some tenths of a second, which no query's time limit should bear.
        self._sources = Sources.in_memory(self._compiled)

    def __repr__(self) -> str:
        world, model = self._compiled.world, self._compiled.model
        return f"<Problem: {model.describe()}; {len(world.variables)} features, cost {world.cost}>"

    def solve(
        self,
        row: Any,
        *,
        method: str = "mint",
        epsilon: float = 1e-4,
        time_limit: float | None = 60,
        engine: str = "auto",
        robust: Robust | None = None,
        preferences: Preferences | str | None = None,
        confidence: Confidence | float | None = None,
    ) -> Result:
        """The cheapest plan for one row: a dict, a Series or a one-row DataFrame."""
        given = Options(
            method,
            epsilon,
            time_limit,
            engine,
            robust,
            preferences=preferences,
            confidence=as_confidence(confidence),
        )
        compiled, options = self._prepare(given)
        row, began = self._named(row), now()
        (answer,) = solve_rows(compiled, [row], options)
        if isinstance(answer, RecourseError):
            raise answer
        return self._traced([answer], robust, row_digest(row), began)[0]

    def solve_many(self, rows: Any, *, n_jobs: int = 1, **options: Unpack[SolveOptions]) -> Results:
        """A result for each row of a DataFrame or a list, in order. A bad row gets status `error`."""
        compiled, checked = self._prepare(Options.of(options))
        rows, robust, began = from_polars(rows), options.get("robust"), now()
        if isinstance(rows, pd.DataFrame):
            names = list(rows.columns)
            records = (dict(zip(names, row, strict=True)) for row in rows.itertuples(index=False, name=None))
            results = solve_all(compiled, records, checked, n_jobs, watched=False)
            return Results(self._traced(results, robust, frame_digest(rows), began), rows.index)
        if isinstance(rows, np.ndarray):
            rows = [self._named(row) for row in (rows if rows.dtype.names else np.atleast_2d(rows))]
        if isinstance(rows, Mapping | pd.Series | str) or not isinstance(rows, Iterable):
            raise RecourseError("solve_many takes a DataFrame or a list of rows. For one row, use solve.")
        digest = RowsDigest()
        solved = list(
            solve_all(compiled, map(digest.add, map(from_polars, rows)), checked, n_jobs, watched=False)
        )
        return Results(self._traced(solved, robust, str(digest), began))

    def alternatives(self, row: Any, k: int = 3, **options: Unpack[SolveOptions]) -> list[Result]:
        """Up to k plans, cheapest first, none acting on all the features that an earlier one acts on."""
        compiled, checked = self._prepare(Options.of(options))
        row, began = self._named(row), now()
        plans = alternatives(compiled, row, k, checked)
        return self._traced(plans, options.get("robust"), row_digest(row), began)

    def simulate(
        self, row: Any, actions: Mapping[str, Action], joint_actions: Iterable[str] = ()
    ) -> dict[str, Any]:
        """The structural counterfactual of any actions, allowed or not."""
        record = as_record(self._named(row))
        compiled = self._compiled.widened_for(record)
        world = compiled.world
        new = simulate(Person(world, read_state(world, record)), read_plan(world, actions, joint_actions))
        return compiled.show(record, new)

    def score(
        self,
        row: Any,
        actions: Mapping[str, Action],
        joint_actions: Iterable[str] = (),
        **options: Unpack[SolveOptions],
    ) -> Score:
        """Whether a plan is allowed, whether it works, its cost, and its gap to what `solve` finds."""
        compiled, row, checked = self._for_one(row, options)
        plan = read_plan(compiled.world, actions, joint_actions)
        return scored(compiled, row, plan, checked, lambda: self.solve(row, **options))

    def ranges(
        self,
        row: Any,
        actions: Mapping[str, Action],
        joint_actions: Iterable[str] = (),
        **options: Unpack[SolveOptions],
    ) -> dict[str, tuple[Any, Any]]:
        """For a plan that works: each action's `(low, high)`, such that every combination is proved to."""
        compiled, row, checked = self._for_one(row, options)
        plan = read_plan(compiled.world, actions, joint_actions)
        return find_ranges(compiled, compiled.read(row)[1], plan, replace(checked, with_ranges=True))

    def loosening(self, row: Any, **options: Unpack[SolveOptions]) -> Loosening | None:
        """For a row with no recourse, the smallest move of one bound that allows a plan, if any does."""
        if (status := (result := self.solve(row, **options)).status) != "infeasible":
            raise RecourseError(f"Only an infeasible row needs a bound loosened, and this one is {status}.")
        if result.scenarios:
            raise RecourseError("No bound can be loosened over drawn scenarios. Try a lower confidence.")
        compiled, row, checked = self._for_one(row, options)
        return find_loosening(compiled, compiled.read(row)[1], checked)

    def certificate(
        self, result: Result, *, time_limit: float | None = 60, robust: Robust | None = None
    ) -> str:
        """SMT-LIB 2 text that is unsatisfiable when no plan costs less than the result's `lower_bound`.

        A result that is robust to other models or SCMs needs the same `robust` again, unless they are
        those of the problem's file.
        """
        from mace_causal.assurance.certificates import Proof

        _expect("result", result, Result, "a Result")
        given = Options(
            result.method, result.epsilon, time_limit, robust=robust, confidence=result.confidence
        )
        compiled, options = prepared(self, given)
        if robust is None:
            compiled = compiled_for(self, result)
        if (text := Proof(compiled, result).certificate(Deadline.after(options.seconds))[1]) is None:
            raise RecourseError("Time ran out before the certificate was written. Raise time_limit.")
        return text

    def stability(self) -> Stability:
        """The outcome's causes and Markov blanket, and under which interventions the model is stable."""
        return stability(self._compiled.world)

    def _named(self, row: Any) -> Any:
        """An array's values are in the order of the data's columns, or without data, the model's."""
        if not isinstance(row, np.ndarray | np.void):
            return from_polars(row)
        if self._data is None and isinstance(self._compiled.model, TextRule):
            raise RecourseError("Without data, a text model's columns have no order. Give the row as a dict.")
        return as_named_row(row, self._compiled.columns if self._data is None else list(self._data.columns))

    def _for_one(self, row: Any, given: SolveOptions) -> tuple[CompiledProblem, Mapping[Any, Any], Options]:
        compiled, options = self._prepare(Options.of(given))
        record = as_record(self._named(row))
        return compiled.for_row(record, preferences_in(record, options.preferences)), record, options

    def _traced(self, results: Iterable[Result], given: Robust | None, rows: str, began: str) -> list[Result]:
        """With their evidence. `rows` is the digest of the input."""
        evidence = sources_of(self).evidence(rows, began)
        # Only the models and SCMs of the problem's file have digests, and a `given` Robust replaces them.
        digests = () if given else self._digests
        return [replace(with_digests(result, digests), evidence=evidence) for result in results]

    def _prepare(self, options: Options) -> tuple[CompiledProblem, Options]:
        return prepared(self, replace(options, robust=options.robust or self._default_robust))


def _expect(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise RecourseError(f"{name} must be {wanted}, not {type(value).__name__}.")


def scored(
    compiled: CompiledProblem, row: Any, plan: Plan, options: Options, solve: Callable[[], Result]
) -> Score:
    """What `Problem.score` gives. `solve` yields the optimum, which a caller may have at hand."""
    try:
        score = (judge_under_noise if options.confidence else judge_robustly)(compiled, row, plan, options)
    except OutOfTime:
        raise RecourseError("Could not tell in time whether the plan holds. Raise time_limit.") from None
    except Undecided:
        raise RecourseError(
            "The plan's worst landing is within rounding error of the model's boundary, so it cannot be "
            "judged. Move an action by a hair."
        ) from None
    optimum = solve()
    if optimum.probability and plan == read_plan(compiled.world, optimum.actions, optimum.joint_actions):
        # Other draws could put the very plan that `solve` has confirmed a hair short of its level.
        score = replace(score, works=True, probability=optimum.probability, outcome=optimum.outcome)
    return compared(score, optimum)


def compiled_of(problem: Problem) -> CompiledProblem:
    """The problem as read, for the commands and reports in this package."""
    return problem._compiled


def prepared(problem: Problem, options: Options) -> tuple[CompiledProblem, Options]:
    """The problem with the models and SCMs of `options.robust` read into it, and the options without them.

    The problem's default plays no part here: with no `robust`, the query is plain.
    """
    options.check_against(problem._compiled.world)
    if isinstance(options.preferences, Mapping):
        problem._compiled.preferring(options.preferences)  # If they do not fit, no row is to blame.
    if options.robust is None:
        return problem._compiled, options
    slips_of(problem._compiled.world, options.robust)
    compiled = problem._challengers.compiled_with(options.robust)
    return compiled, replace(options, robust=replace(options.robust, models=(), scms=()))


def default_robust(problem: Problem) -> Robust | None:
    """What the problem's file says under [robust]."""
    return problem._default_robust


def digests_of(problem: Problem) -> tuple[str, ...]:
    """One for each of that table's models, and then for each of its SCMs."""
    return problem._digests


def sources_of(problem: Problem) -> Sources:
    """The hashes of its files, or if it has none, of the problem as read."""
    return problem._sources


def set_sources(problem: Problem, sources: Sources) -> None:
    problem._sources = sources


def set_default_robust(problem: Problem, robust: Robust, digests: tuple[str, ...] = ()) -> None:
    """For every query that brings no `robust` of its own. It is checked against the problem at once."""
    prepared(problem, Options(robust=robust))
    problem._default_robust, problem._digests = robust, digests


def compiled_for(problem: Problem, result: Result) -> CompiledProblem:
    """The problem with those of its file's other models and SCMs that the result names."""
    if result.robust is None or problem._default_robust is None or not problem._digests:
        return problem._compiled
    named = named_in(result.robust, problem._default_robust, problem._digests)
    return problem._challengers.compiled_with(named)


def add_warnings(problem: Problem, *warnings: str) -> None:
    """For what only the loader of a problem's files can know."""
    compiled = problem._compiled = replace(problem._compiled, warnings=problem._compiled.warnings + warnings)
    problem._challengers = Challengers(compiled, problem._target, problem._data)


def data_of(problem: Problem) -> pd.DataFrame | None:
    return problem._data


def model_and_scm_of(problem: Problem) -> tuple[Any, SCM]:
    """As they were given."""
    return problem._model, problem._scm


def with_world(problem: Problem, world: World, scm: SCM) -> Problem:
    """The same model under another cost, or under the SCM that `world` holds. No query is robust unasked."""
    other = copy(problem)
    if world is not problem._compiled.world:
        noise = problem._compiled.noise if scm is problem._scm else noise_model(world, scm, problem._data)
        other._compiled = replace(problem._compiled, world=world, noise=noise)
        other._sources = replace(problem._sources, problem=problem_digest(other._compiled))
    other._scm, other._default_robust, other._digests = scm, None, ()
    other._challengers = problem._challengers.over(other._compiled)
    return other


def with_model(problem: Problem, model: Any) -> Problem:
    """The same problem, with another model over the same features."""
    compiled = problem._compiled
    read = read_other_model(compiled, model, problem._target, problem._data)
    world = replace(compiled.world, inputs=frozenset(read.features))
    other = copy(problem)
    other._compiled, other._model = replace(compiled, model=read, world=world), model
    other._sources = Sources.in_memory(other._compiled)
    other._challengers = Challengers(other._compiled, problem._target, problem._data)
    return other
