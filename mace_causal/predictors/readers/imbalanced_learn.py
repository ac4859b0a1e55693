"""Readers for imbalanced-learn. It resamples only while fitting, so its models predict as scikit-learn's."""

from dataclasses import replace
from typing import Any

from mace_causal.predictors.readers import sklearn_boosting, sklearn_ensembles, sklearn_forests
from mace_causal.predictors.readers.kinds import Family, Library, Wrapper, named

PIPELINE = "imblearn.pipeline.Pipeline"


def predicting_steps(pipeline: Any) -> list[Any]:
    """Those of any pipeline that act on a prediction. Only imbalanced-learn's skips samplers."""
    skips = type(pipeline).__module__.startswith("imblearn.")
    return [step for _, step in pipeline.steps if not (skips and hasattr(step, "fit_resample"))]


_SAMPLERS = (
    "imblearn.base.FunctionSampler",
    *named("imblearn.over_sampling", "_random_over_sampler.RandomOverSampler _adasyn.ADASYN"),
    *named(
        "imblearn.over_sampling._smote",
        "base.SMOTE base.SMOTENC base.SMOTEN filter.BorderlineSMOTE filter.SVMSMOTE cluster.KMeansSMOTE",
    ),
    "imblearn.under_sampling._prototype_generation._cluster_centroids.ClusterCentroids",
    *named(
        "imblearn.under_sampling._prototype_selection",
        "_random_under_sampler.RandomUnderSampler _tomek_links.TomekLinks _nearmiss.NearMiss "
        "_edited_nearest_neighbours.EditedNearestNeighbours _edited_nearest_neighbours.AllKNN "
        "_edited_nearest_neighbours.RepeatedEditedNearestNeighbours _one_sided_selection.OneSidedSelection "
        "_condensed_nearest_neighbour.CondensedNearestNeighbour "
        "_instance_hardness_threshold.InstanceHardnessThreshold "
        "_neighbourhood_cleaning_rule.NeighbourhoodCleaningRule",
    ),
    *named("imblearn.combine", "_smote_enn.SMOTEENN _smote_tomek.SMOTETomek"),
)
_NEIGHBOURS = named("sklearn", "neighbors._kd_tree.KDTree metrics._dist_metrics.EuclideanDistance64")
"""What a sampler keeps from fitting. They are restored from arrays, and no prediction consults them."""

LIBRARY = Library(
    "imbalanced-learn",
    ("imblearn",),
    families=(
        Family(("imblearn.ensemble.BalancedRandomForestClassifier",), sklearn_forests.read_forest),
        Family(("imblearn.ensemble.RUSBoostClassifier",), sklearn_boosting.read_adaboost),
    ),
    wrappers=(
        Wrapper(
            (PIPELINE,),
            lambda pipeline: [pipeline.steps[-1][1]],
            steps=lambda pipeline: predicting_steps(pipeline)[:-1],
            is_fitted=lambda pipeline: True,  # Each step is asked in its turn.
        ),
        replace(
            sklearn_ensembles.BAGGING,
            types=named("imblearn.ensemble", "BalancedBaggingClassifier EasyEnsembleClassifier"),
        ),
    ),
    trusted_types=(
        *_SAMPLERS,
        *_NEIGHBOURS,
        *named(
            "imblearn.ensemble",
            "_forest.BalancedRandomForestClassifier _weight_boosting.RUSBoostClassifier "
            "_bagging.BalancedBaggingClassifier _easy_ensemble.EasyEnsembleClassifier",
        ),
    ),
)
