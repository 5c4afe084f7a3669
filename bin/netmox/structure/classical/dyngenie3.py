"""dynGENIE3 (Huynh-Thu and Geurts 2018)."""

import numpy as np

from netmox.numerics.trees.forest import compute_forest_importances, quantise_feature
from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.classical.samples import compute_production, normalise_series, sum_node_scores
from netmox.structure.trajectories import ExecutionContext, Trajectories

MAX_DEPTH = 90


def infer_scores(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by normalised importance in a random forest of the target's production rate on standardised states."""
    series = normalise_series(trajectories, centred=True)
    states, responses = compute_production(series * series.shape[2] ** 0.5, settings)
    importances = compute_forest_importances(
        np.column_stack([quantise_feature(values) for values in states.T]),
        responses.astype(np.float32),  # Merges responses of count data that differ only by rounding error.
        n_trees=settings.dyngenie3_trees,
        max_features=series.shape[2],
        max_depth=MAX_DEPTH,
        seed=settings.seed,
        threads=context.threads,
    )
    return sum_node_scores(importances, trajectories.n_nodes, normalise=True)
