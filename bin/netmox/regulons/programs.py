"""Denoising of each TF's correlations through its program: the weighted sum of its most correlated genes.

Counting noise attenuates every correlation of a TF with few counts. A sum over many genes has little such noise, so a
gene's correlation with the program is a more precise estimate of the same ranking.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from netmox.core.cpu_products import compute_cpu_products
from netmox.core.expression import MAX_PAIRS, SYSTEMATIC_ERROR_OF_R, Expression
from netmox.core.gene_statistics import compute_gene_statistics
from netmox.core.selected_rows import SelectedRows
from netmox.numerics.ranks import find_top_entries
from netmox.preprocessing.group import Group
from netmox.runtime.threads import limit_blas_threads

MAX_CELLS, CELLS_PER_RANGE = 50_000, 50
MAX_TARGET_GENES = 15_000
MAX_PROGRAM_GENES = 100
# A candidate target is this many null SDs above 0 in its correlation with the program, and with the TF itself.
MIN_PROGRAM_Z, MIN_TF_Z = 4, 1.645


@dataclass(frozen=True)
class Programs:
    """The statistics of the TFs that have a program. Matrices are those TFs x usable genes."""

    denoised_expression: Expression
    """Has only those TFs, and their denoised correlations as `r`. It supports fusion's terms, but not `fdr`."""
    r: np.ndarray
    z: np.ndarray
    is_significant: np.ndarray
    is_candidate: np.ndarray
    standard_errors: np.ndarray
    """Per TF: the standard error of a denoised correlation."""
    program_z: np.ndarray
    """Per TF: its correlation with its program, in null SDs."""

    @property
    def significant_counts(self) -> np.ndarray:
        return np.asarray(self.is_significant.sum(axis=1))


def limit_group_size(group: Group, threads: int) -> Group:
    """Return `group` with at most MAX_CELLS cells, and its TFs and MAX_TARGET_GENES most often detected genes.

    The cells are evenly spaced ranges, so the others are never read.
    """
    if (cell_count := group.matrix.shape[0]) > MAX_CELLS:
        starts = np.linspace(0, cell_count - CELLS_PER_RANGE, MAX_CELLS // CELLS_PER_RANGE).astype(np.int64)
        rows = (starts[:, None] + np.arange(CELLS_PER_RANGE)).ravel()
        cells = group.cells.iloc[rows].reset_index(drop=True)
        group = Group(SelectedRows(group.matrix, rows), group.genes, cells)
    is_tf = np.array(group.genes.is_regulator, dtype=bool)
    limit = max(min(MAX_TARGET_GENES, MAX_PAIRS // max(is_tf.sum(), 1) - is_tf.sum()), 0)
    if (~is_tf).sum() <= limit:
        return group
    detection_counts = compute_gene_statistics(group.matrix, threads).detection_counts
    is_measured, others = np.array(group.genes.is_measured), np.flatnonzero(~is_tf)
    is_measured[others[np.argsort(-detection_counts[others], kind="stable")[limit:]]] = False
    return replace(group, genes=replace(group.genes, is_measured=is_measured.tolist()))


def fit_programs(expression: Expression, max_fdr: float, min_gene_count: int) -> Programs:
    """Fit a program for each TF that has `min_gene_count` positive correlations with an FDR of at most `max_fdr`."""
    is_significant = np.full(expression.r.shape, max_fdr >= 1)
    if max_fdr < 1:
        is_significant.flat[expression.fdr.find_discoveries(max_fdr)] = True
    is_significant &= expression.r > 0
    rows = np.flatnonzero(is_significant.sum(axis=1) >= min_gene_count)
    r, z, is_significant = expression.r[rows], expression.fdr.z_scores[rows], is_significant[rows]
    program_r = _correlate_programs(expression, _select_program_genes(r, is_significant)) if len(rows) else r.copy()
    program_r[np.arange(len(rows)), expression.tfs[rows]] = 0
    null_sd = np.sqrt(1 / max(expression.residuals.degrees_of_freedom.sum(), 1) + SYSTEMATIC_ERROR_OF_R**2)
    is_program_correlated = program_r > MIN_PROGRAM_Z * null_sd

    def sum_correlated_genes(values: np.ndarray) -> np.ndarray:
        """Sum each TF's row of `values` over the genes that correlate with its program. The sum is never 0."""
        return np.maximum(values.sum(axis=1, where=is_program_correlated, keepdims=True), np.finfo(np.float32).tiny)

    # Empirical Bayes: r is a multiple of `program_r` plus a residual, which keeps its share that exceeds the noise.
    slopes = np.minimum(sum_correlated_genes(r * program_r) / sum_correlated_genes(program_r**2), 1)
    residuals = r - slopes * program_r
    noise = sum_correlated_genes(np.divide(r, z, out=np.zeros_like(r), where=z != 0) ** 2)
    signal_shares = 1 - noise / np.maximum(sum_correlated_genes(residuals**2), noise)
    denoised = copy.copy(expression)
    del denoised.fdr, denoised.plain_r  # They describe the other TFs too, and take much memory.
    denoised.tfs, denoised.r = expression.tfs[rows], r - (1 - signal_shares) * residuals
    standard_errors = null_sd * np.hypot(slopes, signal_shares * np.sqrt(1 - slopes**2)).ravel()
    is_candidate = is_program_correlated & (z > MIN_TF_Z)
    return Programs(denoised, r, z, is_significant, is_candidate, standard_errors, slopes.ravel() / null_sd)


def _select_program_genes(r: np.ndarray, is_significant: np.ndarray) -> scipy.sparse.csr_array:
    """Return each TF's MAX_PROGRAM_GENES largest values of `r` in the mask `is_significant`, as TFs x genes."""
    pairs = np.flatnonzero(is_significant)
    pairs = pairs[find_top_entries(pairs // r.shape[1], r.take(pairs), MAX_PROGRAM_GENES)]
    return scipy.sparse.csr_array((r.take(pairs), np.divmod(pairs, r.shape[1])), r.shape)


def _correlate_programs(expression: Expression, weights: scipy.sparse.csr_array) -> np.ndarray:
    """Return the correlation of each gene's residuals with each sum of residuals in `weights`, programs x genes.

    A gene's own contribution to a program is excluded from its covariance with it.
    """
    matrix, statistics, residuals = expression.group.matrix, expression.statistics, expression.residuals
    retained = expression.retained_loadings
    scales = residuals.compute_scales(retained)
    scaled_weights, norms = weights * scales, statistics.sd * np.sqrt(expression.n_cells)
    covariances = compute_cpu_products(
        matrix, expression.columns, scaled_weights / norms, statistics, expression.threads
    )
    covariances /= norms
    with limit_blas_threads():
        for loadings, sign in ((residuals.mean_loadings, -1), (residuals.depth_loadings, -1), (retained, 1)):
            if loadings is not None:
                covariances += sign * (scaled_weights @ loadings.T) @ loadings
    covariances *= scales
    variances = np.maximum((weights * covariances).sum(axis=1), np.finfo(np.float32).tiny)
    return np.asarray((covariances - weights.toarray()) / np.sqrt(variances)[:, None], np.float32)
