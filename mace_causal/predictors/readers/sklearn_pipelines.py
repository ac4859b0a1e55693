"""Following the columns through pipelines and wrappers, down to the models that score them."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mace_causal.predictors import float_widths
from mace_causal.predictors.column_usage import ColumnUsage
from mace_causal.predictors.columns import Column, Columns, Mixture
from mace_causal.predictors.readers import registry
from mace_causal.predictors.readers.imbalanced_learn import predicting_steps
from mace_causal.predictors.readers.kinds import Family, Inputs, NamedStep, Wrapper
from mace_causal.predictors.readers.own_functions import read_own_step
from mace_causal.predictors.readers.registry import public_name
from mace_causal.predictors.readers.settings import check_settings
from mace_causal.predictors.readers.sklearn_curves import read_function_transformer
from mace_causal.predictors.scores import Scores
from mace_causal.predictors.statements import statement_of
from mace_causal.spec.errors import RecourseError

_MOST_STAND_INS = 20


def _skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _not_fitted(thing: Any) -> RecourseError:
    return RecourseError(f"The {type(thing).__name__} is not fitted. Call its fit method first.")


def _require_fitted(thing: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if hasattr(thing, "fit"):
            check_is_fitted(thing)
    except NotFittedError:
        raise _not_fitted(thing) from None


def _resolve(thing: Any) -> tuple[Any, str | None]:
    """What does this object's work, and its name in the tables."""
    for _ in range(_MOST_STAND_INS):
        name = public_name(thing)
        if name and name.startswith("sklearn.") and type(thing) not in registry.REGISTERED:
            check_settings(thing)
        if type(thing) in registry.REGISTERED:
            try:
                thing = registry.REGISTERED[type(thing)](thing)
            except AttributeError as error:
                raise RecourseError(
                    f"The reader registered for {type(thing).__name__} failed: {error}. Is the model fitted?"
                ) from error
            if thing is None:
                raise RecourseError("A registered reader returned None. Return an equivalent fitted object.")
        elif name == registry.FROZEN:
            thing = thing.estimator
        elif name in registry.SEARCHES:
            _require_fitted(thing)
            if not hasattr(thing, "best_estimator_"):
                raise RecourseError(f"The {type(thing).__name__} kept no model. Fit it with refit=True.")
            thing = thing.best_estimator_
        else:
            return thing, name
    raise RecourseError(f"The reader registered for {type(thing).__name__} never leads to a supported type.")


def _check_width(thing: Any, count: int | None, columns: Columns) -> None:
    if count is not None and count != len(columns):
        raise RecourseError(
            f"The {type(thing).__name__} was fitted on {count} columns, but is given {len(columns)}. "
            "Fit the pipeline as a whole."
        )


def _side_by_side(step: Any, parts: Sequence[tuple[str, Any, Columns]], usage: ColumnUsage) -> Columns:
    joined: list[Column | Mixture] = []
    for name, part, columns in parts:
        if columns and not (isinstance(part, str) and part == "drop"):
            weight = (step.transformer_weights or {}).get(name)
            outputs = transform(part, columns, usage)
            joined += outputs if weight is None else [c.then(("multiply", float(weight))) for c in outputs]
    sparse = bool(getattr(step, "sparse_output_", any(column.sparse for column in joined)))
    return [replace(column, sparse=sparse) for column in joined]


def transform(step: Any, columns: Columns, usage: ColumnUsage) -> Columns:
    step, name = _resolve(step)
    if _skipped(step):
        return columns
    if name in (None, registry.FUNCTION_TRANSFORMER) and (statement := statement_of(step)) is not None:
        return read_own_step(step, statement, columns, usage)
    if name is None or name not in registry.TRANSFORMER_TYPES:
        raise registry.unsupported(step, "preprocessing step", registry.TRANSFORMER_TYPES)
    if name in registry.PIPELINES:
        for part in predicting_steps(step):
            columns = transform(part, columns, usage)
        return columns
    if name == registry.FUNCTION_TRANSFORMER:
        return read_function_transformer(step, columns, usage)
    if name == registry.FEATURE_UNION:
        return _side_by_side(step, [(key, part, columns) for key, part in step.transformer_list], usage)
    if isinstance(reader := registry.TRANSFORMERS.get(name), NamedStep):
        if (count := reader.inputs(step)[1]) is None:
            raise _not_fitted(step)
        _check_width(step, count, columns)
        return reader(step, columns, usage)
    _require_fitted(step)
    _check_width(step, getattr(step, "n_features_in_", None), columns)
    if name == registry.COLUMN_TRANSFORMER:
        if not hasattr(step, "feature_names_in_"):  # It is given one array, so its columns share a type.
            columns = float_widths.converted(columns, float_widths.common_type(columns), usage)
        chosen = step._transformer_to_input_indices
        parts = [(key, part, [columns[i] for i in chosen[key]]) for key, part, _ in step.transformers_]
        return _side_by_side(step, parts, usage)
    usage.use(columns)
    return registry.TRANSFORMERS[name](step, columns, usage)


@dataclass(frozen=True)
class Stage:
    """A model, with the steps before it and, if it is a wrapper, the models inside it."""

    given: Any
    model: Any
    name: str
    kind: Family | Wrapper
    steps: tuple[Any, ...] = ()
    inside: tuple["Stage", ...] = ()

    @property
    def family(self) -> Family:
        """Of the first model at the bottom."""
        return self.kind if isinstance(self.kind, Family) else self.inside[0].family

    def descent(self) -> Iterator["Stage"]:
        yield self
        if self.inside:
            yield from self.inside[0].descent()

    def models(self) -> Iterator[Any]:
        """Every model at the bottom."""
        for stage in self.inside:
            yield from stage.models()
        if not self.inside:
            yield self.model

    def inputs(self) -> Inputs:
        """The names and the number of the raw columns."""
        if self.kind.inputs and self.model is self.given:
            return self.kind.inputs(self.model)
        for step in self.steps:
            if (found := _step_inputs(step))[1] is not None:
                return found
        if self.steps or not hasattr(self.given, "feature_names_in_") or public_name(self.given):
            return self.kind.inputs(self.model) if self.kind.inputs else self.inside[0].inputs()
        return self.given.feature_names_in_, len(self.given.feature_names_in_)

    def _columns(self, columns: Columns, usage: ColumnUsage) -> Columns:
        for step in self.steps:
            columns = transform(step, columns, usage)
        if isinstance(self.kind, Family) and not self.kind.by_name:
            _check_width(self.model, self.kind.inputs(self.model)[1], columns)
            usage.use(columns)
        return columns

    def survey(self, columns: Columns, usage: ColumnUsage) -> None:
        """Take notes on the columns, without reading the model's trees or weights."""
        columns = self._columns(columns, usage)
        if isinstance(self.kind, Wrapper):
            for index, stage in enumerate(self.inside):
                stage.survey(self.kind.share(self.model, index, columns, usage), usage)
            return
        if self.kind.survey:
            self.kind.survey(self.model, columns, usage)
        usage.models.append((self.model, columns))

    def read(self, columns: Columns, usage: ColumnUsage) -> Scores:
        columns = self._columns(columns, usage)
        if isinstance(self.kind, Family):
            scores = self.kind.read(self.model, columns, usage)
            if not scores.form.tree_nodes:
                usage.add_up(columns)
            return scores
        members = [
            stage.read(self.kind.share(self.model, index, columns, usage), usage)
            for index, stage in enumerate(self.inside)
        ]
        return self.kind.join(self.model, members, columns)


def _step_inputs(given: Any) -> Inputs:
    if not public_name(given) and hasattr(given, "feature_names_in_"):
        return given.feature_names_in_, len(given.feature_names_in_)
    step, name = _resolve(given)
    if name in registry.PIPELINES:
        found = (_step_inputs(part) for part in predicting_steps(step))
        return next((inputs for inputs in found if inputs[1] is not None), (None, None))
    if name is None and not _skipped(step) and statement_of(step) is not None:
        raise RecourseError(
            f"The {type(step).__name__} comes first, so it must name the raw columns. Set its "
            "feature_names_in_ when it is fitted."
        )
    if not _skipped(step) and name not in registry.TRANSFORMER_TYPES:
        raise registry.unsupported(step, "preprocessing step", registry.TRANSFORMER_TYPES)
    if name and isinstance(reader := registry.TRANSFORMERS.get(name), NamedStep):
        return reader.inputs(step)
    return getattr(step, "feature_names_in_", None), getattr(step, "n_features_in_", None)


def final_type(given: Any) -> type:
    """The type of what predicts, at the end of any pipelines."""
    model, name = _resolve(given)
    return final_type(model.steps[-1][1]) if name in registry.PIPELINES else type(model)


def _with_scorecard_as(given: Any, adapter: Callable[[Wrapper], Callable[[Any], Any] | None]) -> Any:
    """The model with the scorecard at its end in one of that kind's adapters. None if it ends in none."""
    if type(given) in registry.REGISTERED:  # The user's own object must stay the judge.
        return None
    model, name = _resolve(given)
    if name in registry.PIPELINES:
        *steps, (key, last) = model.steps
        if (adapted := _with_scorecard_as(last, adapter)) is None:
            return None
        pipeline = copy.copy(model)
        pipeline.steps = [*steps, (key, adapted)]
        return pipeline
    adapt = next((adapter(kind) for kind in registry.WRAPPERS if name in kind.types and kind.in_points), None)
    return adapt(take_apart(model).model) if adapt else None


def in_points(given: Any) -> Any:
    """A scorecard, with any steps before it, as a regressor of its points. None for any other model."""
    return _with_scorecard_as(given, lambda kind: kind.in_points)


def with_working_methods(given: Any) -> Any:
    """A pipeline offers the methods of its last step, and a scorecard offers some that it may not have."""
    adapted = _with_scorecard_as(given, lambda kind: kind.adapt)
    return given if adapted is None else adapted


def take_apart(given: Any) -> Stage:
    model, name = _resolve(given)
    if name is None or name not in registry.model_types():
        raise registry.unsupported(model, "model", registry.model_types())
    kind = registry.kind_of(name)
    if kind.is_fitted is None:
        _require_fitted(model)
    elif not kind.is_fitted(model):
        raise _not_fitted(model)
    if isinstance(kind, Family):
        return Stage(given, model, name, kind)
    inside = tuple(take_apart(member) for member in kind.members(model))
    return Stage(given, model, name, kind, tuple(kind.steps(model)), inside)
