"""Residuals of each gene after removing its mean and its depth trend within each stratum of cells.

The residuals are dense and never materialised. Their products are the sparse products minus a low-rank term.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from netmox.core.gene_statistics import GeneStatistics
from netmox.core.strata import enumerate_within_codes, split_rows_by_code, sum_rows_by_code
from netmox.io.matrix.blocks import RowReader, map_blocks
from netmox.runtime.jit import kernel
from netmox.runtime.threads import limit_blas_threads, run_in_threads

MAX_SEGMENTS_PER_STRATUM = 8
MIN_SEGMENT_CELLS = 64
MAX_DEPTH_SEGMENTS = 2000  # Segments grow beyond MIN_SEGMENT_CELLS to stay within this number.
MIN_RESIDUAL_FRACTION = 1e-4  # With a smaller fraction of its variance left, a gene's residual is rounding error.
TFS_PER_JOB = 128
SEGMENTS_PER_STEP = 64


@dataclass(frozen=True)
class Residuals:
    """A linear fit of each gene against depth in each segment: the cells of one stratum in one range of depth.

    Matrices are segments x genes, for genes that are centred and scaled to a sum of squares of 1 over all cells.
    """

    segment_of_cell: np.ndarray
    depth_basis: np.ndarray
    """Per cell: its depth, centred and scaled to a sum of squares of 1 within its segment, or 0 if not fitted."""
    sizes: np.ndarray
    degrees_of_freedom: np.ndarray
    mean_loadings: np.ndarray
    depth_loadings: np.ndarray
    """The projections on the segment's normalised indicator, and on `depth_basis`."""
    squares: np.ndarray
    cubes: np.ndarray
    """Sums of powers of the residuals."""

    @classmethod
    def fit_genes(
        cls,
        matrix: RowReader,
        columns: np.ndarray,
        statistics: GeneStatistics,
        strata: np.ndarray,
        depths: np.ndarray,
        threads: int,
    ) -> "Residuals":
        """Regress the genes in `columns` on `depths` within `strata`. Constant `depths` fit only the strata's means."""
        segments, depth_basis = _split_strata_by_depth(strata, depths)
        sizes = np.bincount(segments)
        gene_of_column = np.full(matrix.shape[1], len(columns), np.uint32)  # An extra gene collects the other columns.
        gene_of_column[columns] = np.arange(len(columns))
        sums = np.zeros((len(sizes), len(columns) + 1, 4))
        blocks = map_blocks(matrix, lambda block, _, cells: (block, cells), threads=threads, description="Residuals")
        for block, cells in blocks:
            add_rows = partial(_add_segment_sums, *block, gene_of_column, segments[cells], depth_basis[cells], sums)
            run_in_threads(add_rows, split_rows_by_code(segments[cells], threads), threads)
        moments = np.empty((4, len(sizes), len(columns)), np.float32)
        for start in range(0, len(sizes), SEGMENTS_PER_STEP):
            rows = slice(start, start + SEGMENTS_PER_STEP)
            moments[:, rows] = _compute_moments(sums[rows, :-1], sizes[rows, None], statistics)
        degrees_of_freedom = sizes - 1 - (np.bincount(segments, depth_basis**2) > 0)
        return cls(segments, depth_basis, sizes, degrees_of_freedom, *moments)

    def compute_loadings(self, cell_values: np.ndarray) -> np.ndarray:
        """Project each column of `cell_values`. The rows are each segment's mean loading, then each depth loading."""
        bases = 1 / np.sqrt(self.sizes)[self.segment_of_cell], self.depth_basis
        return np.vstack([sum_rows_by_code(self.segment_of_cell, cell_values * basis[:, None]) for basis in bases])

    def compute_scales(self, retained: np.ndarray | None = None) -> np.ndarray:
        """Return the factor that gives each gene's residuals and `retained` loadings unit norm, or 0 if they vanish."""
        squares = self.squares.sum(axis=0, dtype=np.float64) + (0 if retained is None else (retained**2).sum(axis=0))
        has_residuals = squares > MIN_RESIDUAL_FRACTION
        return (has_residuals / np.sqrt(np.maximum(squares, MIN_RESIDUAL_FRACTION))).astype(np.float32)

    def compute_correlations(
        self, plain_r: np.ndarray, tfs: np.ndarray, threads: int, retained: np.ndarray | None = None
    ) -> np.ndarray:
        """Remove the fitted mean and depth effects from the TFs x genes `plain_r`, except the `retained` loadings."""
        loadings = np.vstack([self.mean_loadings, self.depth_loadings, *([] if retained is None else [retained])])
        signs = np.where(np.arange(len(loadings)) < 2 * len(self.sizes), -1, 1)
        r, scales = sum_tf_gene_products(loadings, signs, tfs, threads), self.compute_scales(retained)
        r += plain_r
        r *= scales[tfs, None]
        r *= scales
        r[np.arange(len(tfs)), tfs] = 0
        return np.clip(r, -1, 1, out=r)

    def compute_null_moments(self, scales: np.ndarray, tfs: np.ndarray, threads: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance and third moment of each TF-gene r under permutation of one gene within the segments."""
        variance_weights, third_weights = compute_permutation_weights(self.sizes, self.degrees_of_freedom)
        variance = sum_tf_gene_products(self.squares * scales**2, variance_weights, tfs, threads)
        return variance, sum_tf_gene_products(self.cubes * scales**3, third_weights, tfs, threads)


def compute_permutation_weights(sizes: np.ndarray, degrees_of_freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return per-segment weights of two genes' squares and cubes in the 2nd and 3rd null moments of their product."""
    return 1 / np.maximum(degrees_of_freedom, 1), sizes / np.maximum((sizes - 1.0) * (sizes - 2), 1)


def sum_tf_gene_products(values: np.ndarray, row_weights: np.ndarray, tfs: np.ndarray, threads: int) -> np.ndarray:
    """Return `values[:, tfs].T @ diag(row_weights) @ values` in float32, identically for any number of `threads`."""
    values = values.astype(np.float32, copy=False)
    weighted = values[:, tfs].T * row_weights.astype(np.float32)
    products = np.empty((len(tfs), values.shape[1]), np.float32)
    jobs = [slice(start, start + TFS_PER_JOB) for start in range(0, len(tfs), TFS_PER_JOB)]
    with limit_blas_threads():
        run_in_threads(lambda rows: np.matmul(weighted[rows], values, out=products[rows]), jobs, threads)
    return products


def _compute_moments(sums: np.ndarray, sizes: np.ndarray, statistics: GeneStatistics) -> list[np.ndarray]:
    """Return mean and depth loadings, residual squares and cubes, from `sums` of x, x^2, x^3 and x * depth."""
    first, second, third, depth_products = np.moveaxis(sums, -1, 0)
    means, norms = first / sizes, statistics.sd * np.sqrt(statistics.n_cells)
    squares = second - first * means
    remaining = np.where(squares > 1e-12 * second, np.maximum(squares - depth_products**2, 0), 0)
    # The residuals are assumed to have the skew of the centred values.
    shrinkage = np.divide(remaining, squares, out=np.zeros_like(squares), where=remaining > 0) ** 1.5
    cubes = (third - 3 * means * second + 2 * means**2 * first) * shrinkage
    mean_loadings = (means - statistics.mean) * np.sqrt(sizes)
    return [mean_loadings / norms, depth_products / norms, remaining / norms**2, cubes / norms**3]


def _split_strata_by_depth(strata: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split `strata` at quantiles of `depths`. Return each cell's segment, and its depth normalised within it."""
    stratum_sizes = np.bincount(strata)[strata]
    min_size = max(MIN_SEGMENT_CELLS, len(strata) // MAX_DEPTH_SEGMENTS)
    segment_counts = np.clip(stratum_sizes // min_size, 1, MAX_SEGMENTS_PER_STRATUM)
    order = np.lexsort((depths, strata))
    # Cells of equal depth share a rank, so that no segment depends on the order of the cells.
    is_new = np.append(True, (np.diff(strata[order]) != 0) | (np.diff(depths[order]) != 0))
    ranks = np.empty(len(order), np.int64)
    ranks[order] = enumerate_within_codes(strata[order])[is_new][np.cumsum(is_new) - 1]
    keys = strata * MAX_SEGMENTS_PER_STRATUM + ranks * segment_counts // stratum_sizes
    _, segments, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    centred = depths - (np.bincount(segments, depths) / sizes)[segments]
    norms = np.sqrt(np.bincount(segments, centred**2))
    has_slope = norms > 1e-4 * np.sqrt(sizes)
    return segments, centred * (has_slope / np.where(has_slope, norms, 1))[segments]


@kernel
def _add_segment_sums(
    indptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    gene_of_column: np.ndarray,
    segments: np.ndarray,
    depth_basis: np.ndarray,
    sums: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Add three powers of each value in `rows`, and its product with `depth_basis`, to `sums[segment, gene]`."""
    for cell in rows:
        segment_sums, depth = sums[segments[cell]], depth_basis[cell]
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            gene, value = gene_of_column[columns[entry]], np.float64(values[entry])
            segment_sums[gene, 0] += value
            segment_sums[gene, 1] += value * value
            segment_sums[gene, 2] += value * value * value
            segment_sums[gene, 3] += value * depth
