"""XGBGRN (Ma et al. 2020), on the trees that GRNBoost2 uses."""

import numpy as np

from netmox.numerics.ranks import RankedColumns
from netmox.numerics.simd import LANES
from netmox.numerics.trees.boosting import draw_tree_samples
from netmox.numerics.trees.shallow_trees import fit_trees
from netmox.runtime.jit import allocate_aligned_zeros
from netmox.runtime.threads import map_in_order
from netmox.settings.baselines import Grnboost2Settings
from netmox.settings.dynamics import ClassicalSettings
from netmox.structure.classical.samples import compute_production, normalise_series, sum_node_scores
from netmox.structure.trajectories import ExecutionContext, Trajectories

LEARNING_RATE, DEPTH, SUBSAMPLE = 0.1, 3, 0.6


def infer_scores(trajectories: Trajectories, settings: ClassicalSettings, context: ExecutionContext) -> np.ndarray:
    """Score by the source's fraction of the splits in boosted trees that predict the target's production rate."""
    states, responses = compute_production(normalise_series(trajectories), settings)
    (n_samples, n_variables), columns = states.shape, _rank_columns(states.astype(np.float32))
    tree_settings = Grnboost2Settings(seed=settings.seed, grnboost2_subsample=SUBSAMPLE, grnboost2_max_depth=DEPTH)

    def count_splits(first_target: int) -> np.ndarray:
        """Return the [sources, targets] split counts of up to LANES targets from `first_target` on."""
        targets = np.arange(first_target, min(first_target + LANES, n_variables))
        self_indices, max_features = np.zeros(LANES, np.int32), np.zeros(LANES, np.float32)
        residuals, counts = allocate_aligned_zeros(n_samples, LANES), np.zeros((n_variables, LANES))
        self_indices[: len(targets)], max_features[: len(targets)] = targets, n_variables - 1
        residuals[:, : len(targets)] = responses[:, targets] - responses[:, targets].mean(axis=0)
        for tree in range(settings.xgbgrn_trees):
            sources, gains = np.zeros((1, 2**DEPTH - 1, LANES), np.int64), np.zeros((1, 2**DEPTH - 1, LANES))
            draws = draw_tree_samples(range(tree, tree + 1), n_samples, n_variables, tree_settings)
            outputs = sources, gains, np.zeros((1, LANES))
            fit_trees(*columns, *draws, self_indices, max_features, LEARNING_RATE, residuals, *outputs)
            np.add.at(counts, (sources, np.arange(LANES)), gains > 0)
        return counts[:, : len(targets)]

    counts = np.hstack(list(map_in_order(count_splits, range(0, n_variables, LANES), context.threads)))
    return sum_node_scores(counts, trajectories.n_nodes, normalise=True)


def _rank_columns(states: np.ndarray) -> RankedColumns:
    """Sort each column of [samples, variables] `states` in descending order, storing only values above its minimum."""
    order = np.argsort(-states.T, kind="stable")
    values = np.take_along_axis(states.T, order, axis=1)
    is_above, is_tied = values > values[:, -1:], values == np.roll(values, -1, axis=1)
    starts = np.append(0, np.cumsum(is_above.sum(axis=1)))
    samples = order[is_above].astype(np.uint32)
    return RankedColumns(starts, samples, values[is_above], is_tied[is_above].view(np.uint8), values[:, -1].copy())
