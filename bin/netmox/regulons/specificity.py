"""Summaries of regulon activity: its level and specificity in each label, and clusters of similar regulons."""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform

from netmox.regulons.label_sums import ActivitySample, LabelSums
from netmox.runtime.threads import limit_blas_threads

MIN_CLUSTER_CORRELATION = 0.9
REGULONS_PER_STEP, CELLS_PER_STEP = 16, 2048


def standardise_scores(sample: ActivitySample) -> np.ndarray:
    """Return the scores of `sample` as distances from each regulon's mean over all cells, in SDs of cells."""
    shares = csr_array(sample.weights[None] / sample.weights.sum())

    def standardise_columns(scores: np.ndarray) -> np.ndarray:
        scores -= shares @ scores
        return (scores / np.sqrt(np.maximum(shares @ scores**2, 1e-12))).astype(np.float32)

    return _map_column_blocks(standardise_columns, sample.scores)


def average_by_label(values: np.ndarray, sample: ActivitySample, sums: LabelSums) -> np.ndarray:
    """Return labels x regulons: the mean of `values`, which has a row per cell of `sample`."""
    return _map_column_blocks(_build_label_shares(sample, sums).dot, values)


def compute_rss(sample: ActivitySample, sums: LabelSums) -> np.ndarray:
    """Return labels x regulons: the regulon specificity score of pySCENIC, with negative scores counted as 0."""
    weights, shares = csr_array(sample.weights[None]), _build_label_shares(sample, sums)
    label_sizes = sums.cell_counts[sums.codes[sample.rows]]

    def score_columns(scores: np.ndarray) -> np.ndarray:
        """Return labels x regulons: 1 minus the Jensen-Shannon distance of `scores` from each label's indicator."""
        # The ratio of a cell's share p of the regulon's scores to its share q of its label.
        ratios = scores.clip(min=0, out=scores)
        totals = weights @ ratios
        ratios *= label_sizes / np.maximum(totals, 1e-30)
        # A cell outside the label adds p ln 2. That term is counted for all cells, and subtracted for those inside.
        terms = ratios * np.log(np.maximum(ratios, 1e-300)) - (1 + ratios) * np.log(1 + ratios)
        divergences = np.log(2) + shares @ terms / 2
        return np.where(totals > 0, 1 - np.sqrt(divergences.clip(0, np.log(2))), np.nan)

    return _map_column_blocks(score_columns, sample.scores)


def _build_label_shares(sample: ActivitySample, sums: LabelSums) -> csr_array:
    """Return labels x cells of `sample`: each cell's weight in the mean of its label."""
    codes = sums.codes[sample.rows]
    shares = sample.weights / np.bincount(codes, sample.weights)[codes]
    return csr_array((shares, (codes, np.arange(len(codes)))), (len(sums.cell_counts), len(codes)))


def _map_column_blocks(function: Callable[[np.ndarray], np.ndarray], values: np.ndarray) -> np.ndarray:
    """Apply `function` to float64 copies of a few columns of `values` at a time, which bounds the temporaries."""
    blocks = np.hsplit(values, range(REGULONS_PER_STEP, values.shape[1], REGULONS_PER_STEP))
    return np.hstack([function(block.astype(np.float64, order="C")) for block in blocks])


def cluster_regulons(standardised: np.ndarray, sample: ActivitySample) -> np.ndarray:
    """Number clusters from 1, by average linkage of the correlations between the columns of `standardised`."""
    if standardised.shape[1] < 2:
        return np.ones(standardised.shape[1], np.int64)
    roots = np.sqrt(sample.weights / sample.weights.sum()).astype(np.float32)[:, None]
    correlations = np.zeros((standardised.shape[1],) * 2)
    with limit_blas_threads():
        for start in range(0, len(roots), CELLS_PER_STEP):
            weighted = standardised[start : start + CELLS_PER_STEP] * roots[start : start + CELLS_PER_STEP]
            correlations += weighted.T @ weighted
    distances = squareform((1 - correlations).round(6).clip(min=0), checks=False)
    clusters = fcluster(linkage(distances, "average"), 1 - MIN_CLUSTER_CORRELATION, "distance")
    _, first_members, codes = np.unique(clusters, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_members))[codes] + 1
