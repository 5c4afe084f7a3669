"""The accessibility of each peak in each group and cell type."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from netmox.io.matrix.blocks import map_blocks
from netmox.priors.derived import PeakLinks, Priors
from netmox.priors.peaks.intervals import PEAK_COLUMNS, normalise_chromosome_names
from netmox.priors.peaks.matrix import PeakMatrix
from netmox.runtime.jit import kernel

UNLINKED_PEAK, OTHER_FEATURE = -1, -2
CELLS_PER_BLOCK = 256  # A cell has several times more peaks than genes.
PRIOR_COUNT = 2  # A label's rate is shrunk to the dataset's, by as many cells as detect the median peak this often.
MIN_CORRELATION_Z, MAX_CORRELATION_GAIN = 2, 4
FULL_ENHANCER_WEIGHT = 1 / 3  # The link weight of an open peak 20 kb from its only gene.


def map_features_to_peaks(matrix: PeakMatrix, links: PeakLinks) -> np.ndarray:
    """Return each feature's index in `links.peaks`, or else UNLINKED_PEAK or OTHER_FEATURE."""
    codes, starts, ends = links.peaks.T
    chromosomes = normalise_chromosome_names(pd.Series(links.chromosomes)).to_numpy()[codes]
    peaks = pd.MultiIndex.from_arrays([chromosomes, starts, ends])
    peak_of_feature = np.full(matrix.shape[1], OTHER_FEATURE, np.int32)
    peak_of_feature[matrix.peaks.index] = peaks.get_indexer(pd.MultiIndex.from_frame(matrix.peaks[PEAK_COLUMNS]))
    return peak_of_feature


def measure_accessibility(
    matrix: PeakMatrix, peak_of_feature: np.ndarray, cell_labels: np.ndarray, label_count: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the accessibility (labels x peaks, from 0 to 255), and each cell's number of detected peaks.

    `cell_labels` is cells x partitions, with -1 for no label. The first partition has the label 0 for the dataset's
    cells. Accessibility is min(1, (rate / the median peak's rate) ** 2), for a rate of detections per detected peak.
    The dataset's is the highest of all labels', so that a peak of a rare cell type counts as open.
    """
    counts = np.zeros((label_count, peak_of_feature.max() + 1), np.int32)
    depths, cell_indices = np.zeros(matrix.shape[0], np.int64), np.flatnonzero(cell_labels[:, 0] == 0)
    options: dict[str, Any] = {
        "cell_indices": cell_indices,
        "cells_per_block": CELLS_PER_BLOCK,
        "description": "Counting peaks",
    }
    for block, rows, cells in map_blocks(matrix, lambda *arguments: arguments, threads=threads, **options):
        depths[cells] = _count_detections(
            block.indptr, block.indices, block.values, rows, peak_of_feature, cell_labels[cells], counts
        )
    totals = np.bincount(cell_labels.ravel() + 1, depths.repeat(cell_labels.shape[1]), label_count + 1)[1:]
    accessibility = np.zeros(counts.shape, np.uint8)
    if counts[0].any():
        pooled_rates = counts[0] / totals[0]
        median_rate = np.median(pooled_rates[pooled_rates > 0])
        prior_total, prior_counts = PRIOR_COUNT / median_rate, PRIOR_COUNT * np.minimum(pooled_rates / median_rate, 1)
        for label, total in enumerate(totals):
            rates = (counts[label] + prior_counts) / (total + prior_total)
            accessibility[label] = (255 * np.minimum(rates / median_rate, 1) ** 2).round()
        accessibility[0] = accessibility.max(axis=0)
    return accessibility, depths


@kernel
def _count_detections(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    peak_of_feature: np.ndarray,
    row_labels: np.ndarray,
    counts: np.ndarray,
) -> np.ndarray:
    """Add each of the CSR `rows` to `counts` (labels x peaks) under its labels. Return its number of peaks."""
    depths = np.zeros(len(rows), np.int64)
    for index in range(len(rows)):
        for entry in range(indptr[rows[index]], indptr[rows[index] + 1]):
            peak = peak_of_feature[indices[entry]]
            if peak != OTHER_FEATURE and values[entry] > 0:
                depths[index] += 1
                for partition in range(row_labels.shape[1]):
                    if peak >= 0 and row_labels[index, partition] >= 0:
                        counts[row_labels[index, partition], peak] += 1
    return depths


def apply_measurements(priors: Priors, partition: str = "", label: str = "") -> Priors:
    """Return `priors` with links as they are in the cells with `label` in `partition`, by default in the dataset.

    A link's weight is multiplied by 1 plus the excess of its correlation's z over MIN_CORRELATION_Z.
    """
    if not (priors.peak_links and (measured := priors.peak_measurements)):
        return priors
    row = ((measured.partitions == partition) & (measured.labels == label)).argmax()  # 0 for an unmeasured label.
    gains = np.clip(np.nan_to_num(measured.correlation_z) - MIN_CORRELATION_Z, 0, MAX_CORRELATION_GAIN)
    accessibility, weights = measured.accessibility[row] / np.float32(255), priors.peak_links.weights * (1 + gains)
    links = replace(priors.peak_links, accessibility=accessibility, weights=weights)
    return replace(priors, peak_links=links, peak_measurements=None)


def compute_openness(links: PeakLinks) -> tuple[np.ndarray, np.ndarray]:
    """Return, from 0 to 1 for each of `links.genes`, the openness of its promoters and that of its enhancers."""
    (peaks, genes), promoters = links.pairs.T, np.zeros(len(links.genes), np.float32)
    np.maximum.at(promoters, genes, links.proximities * links.accessibility[peaks])
    weights = np.bincount(genes, links.weights * links.accessibility[peaks], len(links.genes))
    return promoters, np.minimum(weights / FULL_ENHANCER_WEIGHT, 1).astype(np.float32)
