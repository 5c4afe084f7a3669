"""Size factors from the genes that do not differ between two groups, so that one strong program lowers no other."""

import numpy as np
from scipy.sparse import csr_matrix

from netmox.core.strata import average_rows_by_code
from netmox.numerics.empirical_null import bin_by_count, compute_robust_scale
from netmox.regulons.thinning import replace_values

MIN_DETECTED_CELLS = 20
MAX_STABLE_Z = 3


def compare_genes(linear: csr_matrix, is_level: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compare gene means in `linear` (cells x genes) between the `is_level` cells and the rest, balanced by `strata`.

    Return each gene's log ratio in robust SDs among equally noisy genes, and its weight in a size factor. Both are 0
    for a rarely detected gene, and the weight is 0 for a gene that differs.
    """
    codes = 2 * strata + is_level
    sizes = np.bincount(codes).reshape(-1, 2)
    cell_weights = (sizes.prod(axis=1) / sizes.sum(axis=1))[strata] / sizes.ravel()[codes]
    cell_weights /= cell_weights.sum() / 2
    detected_counts = np.bincount(linear.indices, minlength=linear.shape[1])
    genes = np.flatnonzero(detected_counts >= MIN_DETECTED_CELLS)
    z, gene_weights = np.zeros((2, linear.shape[1]))
    if not len(genes):
        return z, gene_weights
    reference, level = (((cell_weights * mask) @ linear)[genes] for mask in (~is_level, is_level))
    means, mean_squares = (reference + level) / 2, (cell_weights @ replace_values(linear, linear.data**2))[genes] / 2
    pseudocounts = means / detected_counts[genes]
    log_ratios = np.log((level + pseudocounts) / (reference + pseudocounts))
    # Noise follows from the number of expressing cells, which a difference between the groups changes little.
    bins = bin_by_count(detected_counts[genes])
    scales = np.empty(len(genes))
    for members in bins:
        scales[members] = compute_robust_scale(log_ratios[members])
    abundant_ratios = log_ratios[bins[0]]
    is_inlier = np.abs(abundant_ratios - np.median(abundant_ratios)) < MAX_STABLE_Z * scales[bins[0]]
    z[genes] = (log_ratios - np.median(abundant_ratios[is_inlier])) / scales
    # Mean over variance is the efficient weight. The mean square also keeps abundant genes from dominating.
    gene_weights[genes] = (np.abs(z[genes]) < MAX_STABLE_Z) * means / mean_squares
    return z, gene_weights


def compute_size_factors(
    linear: csr_matrix, gene_weights: np.ndarray, units: np.ndarray, cell_types: np.ndarray
) -> np.ndarray:
    """Return each cell's size factor: the mean of `linear @ gene_weights` in its unit over that in its cell type."""
    totals = linear @ gene_weights
    unit_means, type_means = (average_rows_by_code(codes, totals)[codes] for codes in (units, cell_types))
    return np.divide(unit_means, type_means, out=np.ones(len(totals)), where=unit_means > 0)
