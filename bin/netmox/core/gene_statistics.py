from dataclasses import dataclass

import numpy as np

from netmox.io.matrix.blocks import CsrBlock, RowReader, map_blocks
from netmox.runtime.jit import kernel


@dataclass(frozen=True)
class GeneStatistics:
    """Population moments over all cells, zeros included. SD and skew are 0 for a constant gene."""

    n_cells: int
    detection_counts: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    skew: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray

    def select_genes(self, indices: np.ndarray) -> "GeneStatistics":
        arrays = {name: values[indices] for name, values in vars(self).items() if name != "n_cells"}
        return GeneStatistics(self.n_cells, **arrays)

    @property
    def uncentred_mean(self) -> np.ndarray:
        """Each gene's mean before any centring: a negative minimum was zero originally, so it is subtracted."""
        return self.mean - np.minimum(self.minimum, 0)

    @property
    def cv(self) -> np.ndarray:
        """Each gene's coefficient of variation."""
        return self.sd / self.uncentred_mean

    def to_feature_matrix(self) -> np.ndarray:
        """Return a row per gene: mean, SD, coefficient of variation, skew, detection fraction and maximum."""
        detection_fractions = self.detection_counts / self.n_cells
        return np.column_stack([self.mean, self.sd, self.cv, self.skew, detection_fractions, self.maximum])


def compute_gene_statistics(matrix: RowReader, threads: int) -> GeneStatistics:
    n_cells, n_genes = matrix.shape
    # Shifting by a value of the first cell avoids cancellation when the mean is large.
    shift, first_cell = np.zeros(n_genes), matrix.read(0, 1)
    shift[first_cell.indices] = first_cell.values
    sums, minimum, maximum = np.zeros((n_genes, 4)), np.full(n_genes, np.inf), np.full(n_genes, -np.inf)

    def sum_block(block: CsrBlock, *_: np.ndarray) -> np.ndarray:
        """Return genes x 7 for `block`: count, three power sums about the shift, shift, minimum and maximum."""
        moments = np.zeros((n_genes, 7))
        moments[:, 4], moments[:, 5:] = shift, (np.inf, -np.inf)
        _accumulate_moments(block.indices, block.values, moments)
        return moments

    for moments in map_blocks(matrix, sum_block, threads=threads, description="Gene statistics"):
        sums += moments[:, :4]
        minimum, maximum = np.minimum(minimum, moments[:, 5]), np.maximum(maximum, moments[:, 6])
    counts, *power_sums = sums.T
    zero_counts = n_cells - counts
    first, second, third = ((total + zero_counts * (-shift) ** k) / n_cells for k, total in enumerate(power_sums, 1))
    minimum = np.where(zero_counts > 0, np.minimum(minimum, 0), minimum)
    maximum = np.where(zero_counts > 0, np.maximum(maximum, 0), maximum)
    sd = np.sqrt(np.maximum(second - first**2, 0)) * (maximum > minimum)
    skew = np.divide(third - 3 * first * second + 2 * first**3, sd**3, out=np.zeros(n_genes), where=sd > 0)
    return GeneStatistics(n_cells, counts.astype(np.int64), shift + first, sd, skew, minimum, maximum)


@kernel
def _accumulate_moments(genes: np.ndarray, values: np.ndarray, moments: np.ndarray) -> None:
    """Add `values` to their genes' `moments`: count, three power sums about the shift, shift, minimum, maximum."""
    for entry in range(len(genes)):
        gene, value = genes[entry], np.float64(values[entry])
        deviation = value - moments[gene, 4]
        moments[gene, 0] += 1
        moments[gene, 1] += deviation
        moments[gene, 2] += deviation * deviation
        moments[gene, 3] += deviation * deviation * deviation
        moments[gene, 5] = min(moments[gene, 5], value)
        moments[gene, 6] = max(moments[gene, 6], value)
