"""Readers for imbalanced-learn. It resamples only while fitting, so its models predict as scikit-learn's."""

from dataclasses import replace
from typing import Any

from mace_causal.predictors.readers import sklearn_boosting, sklearn_ensembles, sklearn_forests
from mace_causal.predictors.readers.kinds import Family, Library, Wrapper, named


def _transformers(pipeline: Any) -> list[Any]:
    return [step for _, step in pipeline.steps[:-1] if not hasattr(step, "fit_resample")]


_SAMPLERS = (
    *named("imblearn.over_sampling", "_random_over_sampler.RandomOverSampler _adasyn.ADASYN"),
    *named("imblearn.over_sampling._smote", "base.SMOTE base.SMOTENC base.SMOTEN filter.BorderlineSMOTE"),
    *named(
        "imblearn.under_sampling._prototype_selection",
        "_random_under_sampler.RandomUnderSampler _tomek_links.TomekLinks _nearmiss.NearMiss "
        "_edited_nearest_neighbours.EditedNearestNeighbours",
    ),
    *named("imblearn.combine", "_smote_enn.SMOTEENN _smote_tomek.SMOTETomek"),
)

LIBRARY = Library(
    "imbalanced-learn",
    ("imblearn",),
    families=(
        Family(("imblearn.ensemble.BalancedRandomForestClassifier",), sklearn_forests.read_forest),
        Family(("imblearn.ensemble.RUSBoostClassifier",), sklearn_boosting.read_adaboost),
    ),
    wrappers=(
        Wrapper(
            ("imblearn.pipeline.Pipeline",),
            lambda pipeline: [pipeline.steps[-1][1]],
            steps=_transformers,
            is_fitted=lambda pipeline: True,  # Each step is asked in its turn.
        ),
        replace(
            sklearn_ensembles.BAGGING,
            types=named("imblearn.ensemble", "BalancedBaggingClassifier EasyEnsembleClassifier"),
        ),
    ),
    trusted_types=(
        *_SAMPLERS,
        *named(
            "imblearn.ensemble",
            "_forest.BalancedRandomForestClassifier _weight_boosting.RUSBoostClassifier "
            "_bagging.BalancedBaggingClassifier _easy_ensemble.EasyEnsembleClassifier",
        ),
    ),
)
