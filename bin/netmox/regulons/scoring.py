"""A regulon's activity in a cell, by decoupler's univariate linear model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from netmox.core.weighted_sums import WeightedSums
from netmox.io.matrix.blocks import CsrBlock
from netmox.runtime.jit import kernel

CELLS_PER_BLOCK = 1024
MIN_UNEXPLAINED_VARIANCE = 1e-15  # Bounds the t-value of a perfect fit.


class RegulonScorer:
    """The weights of `regulons` (source, target, weight), for scoring matrices of cells by `genes`."""

    def __init__(self, regulons: pd.DataFrame, genes: Sequence[str]) -> None:
        sizes = regulons.groupby("source").size()
        self.names: list[str] = sizes.index.tolist()
        self.target_counts: np.ndarray = sizes.to_numpy()
        self.cells_per_block = CELLS_PER_BLOCK  # For `score_cells`.
        weights = regulons["weight"].astype(np.float64)
        weights = weights / weights.abs().groupby(regulons["source"]).transform("max")
        indices = pd.Index(genes).get_indexer(regulons["target"]), sizes.index.get_indexer(regulons["source"])
        self._weights = csr_matrix((weights.to_numpy(np.float64), indices), (len(genes), len(sizes)))
        self._sums = WeightedSums(self._weights.T, np.arange(len(genes)), len(genes))
        # Summed in the order of the genes, so that the order of the rows of `regulons` changes no result.
        columns, values = self._weights.indices, self._weights.data
        self._weight_sums, self._weight_squares = (np.bincount(columns, values**power) for power in (1, 2))

    def score_cells(self, cells: csr_matrix) -> np.ndarray:
        """Return `cells` by regulons: the t-value of a cell's genes regressed on the weights, or 0 if it is empty."""
        # `decoupler.mt.ulm` gives the same values from dense cells and weights, at a cost of genes x regulons a cell.
        block, gene_count = CsrBlock.from_arrays(cells.indptr, cells.indices, cells.data), cells.shape[1]
        weight_means = self._weight_sums / gene_count
        weight_squares = self._weight_squares - self._weight_sums * weight_means
        return _compute_t_values(block, self._sums.compute_sums(block), weight_means, weight_squares, gene_count)

    def sum_targets(self, cells: csr_matrix) -> np.ndarray:
        """Return `cells` by regulons: the weighted sum of the targets alone, on about the t-value's scale."""
        size = np.prod(cells.shape, dtype=np.float64)
        mean, mean_square = (np.power(cells.data, power).sum(dtype=np.float64) / size for power in (1, 2))
        norms = np.sqrt(self._weight_squares * max(mean_square - mean**2, 1e-12))
        return self._sums.compute_sums(CsrBlock.from_arrays(cells.indptr, cells.indices, cells.data)) / norms

    def average_targets(self, gene_values: np.ndarray) -> np.ndarray:
        """Return each regulon's weighted mean of its targets' `gene_values`, negated for repressed targets."""
        return gene_values @ self._weights / (np.ones(len(gene_values)) @ abs(self._weights))


@kernel
def _compute_t_values(
    block: CsrBlock, products: np.ndarray, weight_means: np.ndarray, weight_squares: np.ndarray, gene_count: int
) -> np.ndarray:
    """Return the t-values of `products`, cells x regulons. `weight_squares` are sums about `weight_means`."""
    (indptr, _, values), scores = block, np.empty(products.shape, np.float32)
    for cell in range(len(products)):
        total, cell_squares = 0.0, 0.0
        for entry in range(np.uint64(indptr[cell]), np.uint64(indptr[cell + 1])):
            value = np.float64(values[entry])
            total += value
            cell_squares += value * value
        cell_squares -= total * total / gene_count
        for regulon in range(len(weight_means)):
            product = products[cell, regulon] - total * weight_means[regulon]
            squares = cell_squares * weight_squares[regulon]
            unexplained = max(squares - product * product, MIN_UNEXPLAINED_VARIANCE * squares)
            score = product * np.sqrt((gene_count - 2) / unexplained)
            scores[cell, regulon] = score if squares > 0 else 0.0
    return scores
