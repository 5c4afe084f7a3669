"""The correlation of each linked peak's detection with its gene's expression in paired cells, corrected for depth."""

from typing import Any

import numpy as np
import scipy.sparse

from netmox.chromatin.accessibility import CELLS_PER_BLOCK
from netmox.core.strata import average_rows_by_code, sum_rows_by_code
from netmox.io.matrix.blocks import CsrBlock, RowReader, map_blocks
from netmox.runtime.jit import kernel
from netmox.runtime.threads import limit_blas_threads


@limit_blas_threads()
def correlate_links(
    peak_matrix: RowReader,
    peak_of_feature: np.ndarray,
    peak_rows: np.ndarray,
    expression: scipy.sparse.csr_matrix,
    pairs: np.ndarray,
    strata: np.ndarray,
    depths: np.ndarray,
    threads: int,
) -> np.ndarray:
    """Return a z-score for each of `pairs`, sorted rows of a peak and a column of `expression`.

    Cell i is row i of `expression`, `strata` and `depths` (cells x assays), and row `peak_rows[i]` of `peak_matrix`.
    z = sum(x e) / sqrt(sum((x - mean x)^2 e^2)), for the peak's detection x and the gene's residual e. That variance
    needs no normal distribution: a rare peak and a rare gene that share one cell get a z of about 1.
    """
    basis = _build_depth_basis(depths, strata)
    means = (sum_rows_by_code(strata, expression).toarray() / np.bincount(strata)[:, None]).astype(np.float32)  # type: ignore[attr-defined]
    slopes = (expression.T @ basis).T
    order, peak_count = np.argsort(peak_rows), peak_of_feature.max() + 1
    link_bounds, link_genes = np.searchsorted(pairs[:, 0], np.arange(peak_count + 1)), pairs[:, 1].astype(np.uint32)

    def sum_block(block: CsrBlock, rows: np.ndarray, matrix_rows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each link's sums of residuals and their squares, each peak's detections, and each gene's squares."""
        cells = order[np.searchsorted(peak_rows, matrix_rows, sorter=order)]
        residuals = expression[cells].toarray() - means[strata[cells]] - basis[cells] @ slopes
        sums, counts = np.zeros((len(pairs), 2), np.float32), np.zeros(peak_count, np.int32)
        _sum_residuals(*block, rows, peak_of_feature, link_bounds, link_genes, residuals, sums, counts)
        return sums, counts, np.square(residuals).sum(axis=0)

    totals = np.zeros((len(pairs), 2)), np.zeros(peak_count), np.zeros(expression.shape[1])
    options: dict[str, Any] = {
        "cell_indices": peak_rows[order],
        "cells_per_block": CELLS_PER_BLOCK,
        "description": "Correlating peaks",
    }
    for parts in map_blocks(peak_matrix, sum_block, threads=threads, **options):
        for total, part in zip(totals, parts, strict=True):
            total += part
    (products, squares), fractions = totals[0].T, totals[1][pairs[:, 0]] / len(peak_rows)
    variances = squares * (1 - 2 * fractions) + fractions**2 * totals[2][link_genes]
    is_defined = (variances > 1e-6) & (fractions < 1)
    return np.where(is_defined, products / np.sqrt(np.maximum(variances, 1e-6)), 0).astype(np.float32)


def _build_depth_basis(depths: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span a cubic in each column of `depths`, centred within `strata`."""
    scaled = (depths - depths.mean(axis=0)) / np.maximum(depths.std(axis=0), 1e-9)
    terms = np.hstack([scaled, scaled**2, scaled**3, scaled.prod(axis=1, keepdims=True)])
    basis, singular_values, _ = np.linalg.svd(terms - average_rows_by_code(strata, terms)[strata], full_matrices=False)
    return basis[:, singular_values > 1e-6].astype(np.float32)


@kernel
def _sum_residuals(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    peak_of_feature: np.ndarray,
    link_bounds: np.ndarray,
    link_genes: np.ndarray,
    residuals: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """For each peak that one of the CSR `rows` detects, add the row's residual and its square to each link's `sums`."""
    for index in range(len(rows)):
        for entry in range(indptr[rows[index]], indptr[rows[index] + 1]):
            peak = peak_of_feature[indices[entry]]
            if peak >= 0 and values[entry] > 0:
                counts[peak] += 1
                for link in range(np.uint64(link_bounds[peak]), np.uint64(link_bounds[peak + 1])):
                    residual = residuals[index, link_genes[link]]
                    sums[link, 0] += residual
                    sums[link, 1] += residual * residual
