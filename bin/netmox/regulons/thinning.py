"""Binomial thinning, which gives two groups the same sequencing depth or the same mean of each gene."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_matrix

from netmox.runtime.jit import kernel

LOOKUP_TABLE_SIZE = 16


@dataclass(frozen=True)
class ScaledCounts:
    """Counts as cells by genes. A cell's normalised values are its counts times its scale."""

    counts: csr_matrix
    scales: np.ndarray

    def to_linear_matrix(self) -> csr_matrix:
        return scale_rows(self.counts, self.scales)

    def to_log_matrix(self) -> csr_matrix:
        counts = self.counts
        return replace_values(counts, _compute_logs(counts.indptr, counts.data, self.scales))


def scale_rows(matrix: csr_matrix, factors: np.ndarray) -> csr_matrix:
    return replace_values(matrix, matrix.data * factors.repeat(np.diff(matrix.indptr)))


def replace_values(matrix: csr_matrix, values: np.ndarray) -> csr_matrix:
    """Return `matrix` with `values` in its stored positions, and no stored zero. It may share the arguments' arrays."""
    if values.all():
        return csr_matrix((values, matrix.indices, matrix.indptr), matrix.shape)
    result = csr_matrix((values, matrix.indices.copy(), matrix.indptr.copy()), matrix.shape)
    result.eliminate_zeros()
    return result


def equalise_depth(cells: ScaledCounts, is_level: np.ndarray, strata: np.ndarray, rng: Generator) -> ScaledCounts:
    """Within each of `strata`, thin each of `cells` to the other group's depth at the same quantile."""
    depths, probabilities = 1 / cells.scales, np.ones(len(strata))
    for members in np.split(np.lexsort((depths, strata)), np.cumsum(np.bincount(strata))[:-1]):
        groups = members[~is_level[members]], members[is_level[members]]
        for thinned, other in (groups, groups[::-1]):
            quantiles = (np.arange(len(thinned)) + 0.5) / len(thinned)
            target_depths = np.interp(quantiles, (np.arange(len(other)) + 0.5) / len(other), depths[other])
            probabilities[thinned] = np.minimum(target_depths / depths[thinned], 1)
    counts = _thin_counts(cells.counts, probabilities.repeat(np.diff(cells.counts.indptr)), rng)
    return ScaledCounts(counts, cells.scales / probabilities)


def equalise_gene_means(
    cells: ScaledCounts, is_level: np.ndarray, group_rows: list[np.ndarray], rng: Generator
) -> ScaledCounts:
    """Thin each gene in the group where it is higher, so that counting noise attenuates r equally in both.

    The means are taken over `group_rows`: the reference's rows of `cells`, then the level's.
    """
    means = np.array([cells.scales[rows] @ cells.counts[rows] / len(rows) for rows in group_rows])
    probabilities = np.divide(means.min(axis=0), means, out=np.ones_like(means), where=means > 0)
    entry_groups = is_level.astype(np.int8).repeat(np.diff(cells.counts.indptr))
    counts = _thin_counts(cells.counts, probabilities[entry_groups, cells.counts.indices], rng)
    return ScaledCounts(counts, cells.scales)


def _thin_counts(counts: csr_matrix, probabilities: np.ndarray, rng: Generator) -> csr_matrix:
    """Replace each stored entry of `counts` by a binomial draw with its value of `probabilities`."""
    values, is_thinned = counts.data.copy(), probabilities < 1
    values[is_thinned] = rng.binomial(values[is_thinned], probabilities[is_thinned])
    return replace_values(counts, values)


@kernel
def _compute_logs(indptr: np.ndarray, counts: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return log(1 + count x its row's entry of `scales`) for the integer `counts` of a CSR matrix, as float32."""
    logs, table = np.empty(len(counts), np.float32), np.empty(LOOKUP_TABLE_SIZE, np.float32)
    for row, scale in enumerate(scales):
        for count in range(LOOKUP_TABLE_SIZE):
            table[count] = np.log1p(count * scale)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            count = counts[entry]
            logs[entry] = table[np.uint64(count)] if count < LOOKUP_TABLE_SIZE else np.log1p(count * scale)
    return logs
