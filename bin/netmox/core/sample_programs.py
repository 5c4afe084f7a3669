"""The differences between samples that a dataset's pooled network retains. No replicated contrast selects them."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtr

from netmox.core.gene_statistics import GeneStatistics
from netmox.core.residuals import Residuals
from netmox.core.strata import average_rows_by_code, encode_strata, get_parent_codes, sum_rows_by_code
from netmox.numerics.empirical_null import bin_by_count, compute_robust_scale
from netmox.numerics.moderation import moderate_variances
from netmox.numerics.multiple_testing import adjust_p_values

MAX_PROGRAMS = 5
DEGREES_PER_PROGRAM = 3
MAX_FDR = 0.05
# Without replicates, fewer genes than this pass by chance, or differ between any two donors (sex, HLA).
MIN_PROGRAM_GENE_COUNT = 20
SAMPLE_LOG_SD = 0.3  # The assumed SD of a gene's natural log level between samples or batches.


def compute_retained_loadings(
    cells: pd.DataFrame, residuals: Residuals, depths: np.ndarray, statistics: GeneStatistics
) -> np.ndarray:
    """Return the mean shifts that stay in the correlations, as loadings with a row per sample and batch of `cells`.

    Shifts that `depths` explain are removed, as are those between the batches of one family. Only the genes of a
    program retain the rest. If no `group` of `cells` has replicates, so do the genes with a large shift.
    """
    units = encode_strata(cells, "sample", "origin", "batch")
    sizes = np.bincount(units)[:, None]
    sums = _sum_units_at_equal_depth(units, residuals, depths)
    shifts, degrees_of_freedom = sums / sizes, len(sizes) - 1
    for role, sign in (("batch", -1), ("batch_family", 1)):
        codes = get_parent_codes(units, encode_strata(cells, role))
        shifts += sign * (sum_rows_by_code(codes, sums) / sum_rows_by_code(codes, sizes))[codes]
        degrees_of_freedom += sign * codes.max()
    if _has_replicates(cells):
        shifts *= find_program_genes(shifts, degrees_of_freedom)
    elif 0 < degrees_of_freedom < len(sizes) - 1 and not {"sample", "origin"} & set(cells):
        shifts *= find_program_genes(sums / sizes, len(sizes) - 1)  # The batches replicate their families.
    elif shifts.shape[1] < MIN_PROGRAM_GENE_COUNT:
        shifts[:] = 0
    elif degrees_of_freedom:
        # The batches of one sample share its effect, so they are not its replicates.
        samples = get_parent_codes(units, encode_strata(cells, "sample", "origin", "batch_family"))
        sample_sizes = sum_rows_by_code(samples, sizes)
        sample_shifts = sum_rows_by_code(samples, shifts * sizes) / sample_sizes
        is_in_program = find_program_genes(sample_shifts, min(degrees_of_freedom, samples.max()))
        is_in_program &= is_in_program.sum() >= MIN_PROGRAM_GENE_COUNT
        shifts *= is_in_program | find_shifted_genes(sample_shifts, sample_sizes, statistics)
    return (shifts * np.sqrt(sizes)).astype(np.float32)


def _has_replicates(cells: pd.DataFrame) -> bool:
    """Return whether any `group` of `cells` has several values of `sample` or `origin`."""
    return bool(encode_strata(cells, "group", "sample", "origin").max() > encode_strata(cells, "group").max())


def find_shifted_genes(shifts: np.ndarray, sizes: np.ndarray, statistics: GeneStatistics) -> np.ndarray:
    """Return a mask of the genes that differ between unreplicated samples by more than a sample effect would.

    `shifts` is samples x genes, for genes with a sum of squares of 1, and `sizes` is a column of cell counts.
    The mask is empty unless MIN_PROGRAM_GENE_COUNT genes are outliers among the genes detected about as often,
    which independent sample effects of any size do not produce. A large program widens that empirical null,
    so genes are then also selected against SAMPLE_LOG_SD.
    """
    cell_count, means = statistics.n_cells, statistics.uncentred_mean
    shares = sizes / cell_count
    pseudocounts = means / statistics.detection_counts / shares  # One more detecting cell.
    sample_means = np.maximum(means + shifts * statistics.sd * np.sqrt(cell_count), 0) + pseudocounts
    levels = sample_means + np.log(-np.expm1(-sample_means))  # log(expm1()), on which a fold change is additive.
    levels -= (shares * levels).sum(axis=0)
    empirical_z = np.empty_like(levels)
    for genes in bin_by_count(statistics.detection_counts):
        levels[:, genes] -= np.median(levels[:, genes], axis=1, keepdims=True)
        empirical_z[:, genes] = np.abs(levels[:, genes]) / compute_robust_scale(levels[:, genes])[:, None]
    cell_z = np.abs(shifts) * np.sqrt(cell_count * sizes / (1 - shares))
    is_outlier = _find_discoveries(np.minimum(empirical_z, cell_z))
    if is_outlier.sum() < MIN_PROGRAM_GENE_COUNT:
        return np.zeros(len(means), dtype=bool)
    sample_z = np.abs(levels) / (SAMPLE_LOG_SD * np.sqrt(1 - 2 * shares + (shares**2).sum()))
    combined_z = sample_z * cell_z / np.maximum(np.hypot(sample_z, cell_z), 1e-30)  # The variances add.
    return np.asarray(is_outlier | _find_discoveries(combined_z))


def _find_discoveries(z: np.ndarray) -> np.ndarray:
    """Return a mask of the genes whose largest value in `z`, samples x genes, is significant at MAX_FDR."""
    p = 2 * (len(z) - 1) * ndtr(-z.max(axis=0))
    return np.asarray(adjust_p_values(p) <= MAX_FDR)


def _sum_units_at_equal_depth(units: np.ndarray, residuals: Residuals, depths: np.ndarray) -> np.ndarray:
    """Sum each gene over the cells of each code in `units`, after subtracting a quadratic trend in `depths`."""
    powers = ((depths - depths.mean()) / max(depths.std(), 1e-12))[:, None] ** [1, 2]
    powers -= powers.mean(axis=0)
    # Fitting within units preserves a program that only the deeper samples express.
    design = residuals.compute_loadings(powers - average_rows_by_code(units, powers)[units])
    inverse = np.linalg.pinv(design, 1e-3).astype(np.float32)
    coefficients = inverse @ np.vstack([residuals.mean_loadings, residuals.depth_loadings])
    unit_of_segment = get_parent_codes(residuals.segment_of_cell, units)
    sums = sum_rows_by_code(unit_of_segment, residuals.mean_loadings * np.sqrt(residuals.sizes)[:, None])
    return sums - sum_rows_by_code(units, powers) @ coefficients


def find_program_genes(shifts: np.ndarray, degrees_of_freedom: int) -> np.ndarray:
    """Return a mask of the genes whose `shifts`, samples x genes, load significantly on a leading principal component.

    Independent donor effects have no leading component. The samples are the units of the F-test.
    """
    from sklearn.utils.extmath import randomized_svd

    is_in_program = np.zeros(shifts.shape[1], dtype=bool)
    genes = np.flatnonzero(shifts.any(axis=0))
    rank = min(degrees_of_freedom, len(genes))
    if rank < 2:
        return is_in_program
    program_count = int(np.clip(rank // DEGREES_PER_PROGRAM, 1, MAX_PROGRAMS))
    values = shifts[:, genes] - shifts[:, genes].mean(axis=0)
    # Normalising both axes keeps one variable gene or one small sample from dominating a component.
    values /= np.maximum(np.linalg.norm(_normalise_columns(values), axis=1, keepdims=True), 1e-30)
    components = randomized_svd(_normalise_columns(values), program_count, random_state=0)[0]
    values /= values.std()
    explained, residual_degrees = (components.T @ values) ** 2, degrees_of_freedom - program_count
    residual_squares = np.maximum((values**2).sum(axis=0) - explained.sum(axis=0), 1e-12)
    variances, moderated_degrees = moderate_variances(residual_squares / residual_degrees, residual_degrees)
    # The components are fitted to these genes, which inflates F up to the Marchenko-Pastur edge.
    inflation = (1 + np.sqrt(degrees_of_freedom / len(genes))) ** 2
    p = fdtrc(1, moderated_degrees, explained.max(axis=0) / variances / inflation) * program_count
    is_in_program[genes] = adjust_p_values(p) <= MAX_FDR
    return is_in_program


def _normalise_columns(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(np.linalg.norm(values, axis=0), 1e-30)
