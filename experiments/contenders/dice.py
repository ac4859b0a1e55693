"""DiCE's default method, random sampling, asked for one counterfactual. It proves nothing."""

import dice_ml  # type: ignore[import-not-found]
import pandas as pd
from raiutils.exceptions import UserConfigValidationException  # type: ignore[import-not-found]

from experiments.contenders import Answer, Array, Solve, Task


def prepare(task: Task) -> Solve:
    data = dice_ml.Data(
        dataframe=pd.DataFrame(task.train, columns=task.names).assign(label=task.labels.astype(int)),
        continuous_features=task.names,
        outcome_name="label",
    )
    explainer = dice_ml.Dice(data, dice_ml.Model(model=task.model, backend="sklearn"), method="random")

    def solve(row: Array) -> Answer:
        try:
            # The default, a linear search for sparsity, calls `predict` for each tenth of a unit.
            found = explainer.generate_counterfactuals(
                pd.DataFrame([row], columns=task.names),
                total_CFs=1,
                desired_class=1,
                posthoc_sparsity_algorithm="binary",
                random_seed=0,
            ).cf_examples_list[0]
        except UserConfigValidationException as error:
            if "No counterfactuals found" not in str(error):
                raise
            return Answer()
        points = found.final_cfs_df if found.final_cfs_df_sparse is None else found.final_cfs_df_sparse
        return Answer(point=points[task.names].iloc[0].astype(float).tolist())

    return solve
