"""The Pearson correlations of listed gene pairs, in double precision and in one pass over the cells."""

from functools import partial
from itertools import batched

import numpy as np
import scipy.sparse

from netmox.io.matrix.blocks import RowReader, map_blocks
from netmox.runtime.jit import kernel
from netmox.runtime.threads import run_in_threads

CELLS_PER_BLOCK, BLOCKS_PER_BATCH = 512, 8  # A batch amortises the cost of visiting each edge.
EDGES_PER_TASK = 1 << 16
MIN_RELATIVE_VARIANCE = 1e-12  # Of the mean square. A smaller variance is the rounding error of a constant.


def compute_edge_correlations(
    matrix: RowReader, sources: np.ndarray, targets: np.ndarray, *, masks_zeros: bool, threads: int
) -> np.ndarray:
    """Return the correlation of each column of `matrix` in `sources` with that in `targets`, or NaN for a constant.

    With `masks_zeros`, a pair is correlated over the cells in which both genes are non-zero.
    """
    gene_count, order = matrix.shape[1], np.argsort(sources.astype(np.min_scalar_type(matrix.shape[1])), kind="stable")
    sorted_edges = np.column_stack([sources[order], targets[order]]).astype(np.int64)
    gene_sums, edge_sums = np.zeros((gene_count, 2)), np.zeros((len(order), 6 if masks_zeros else 1))
    blocks = map_blocks(
        matrix,
        lambda block, *_: block.to_csr(gene_count),
        threads=threads,
        description="Correlating edges",
        cells_per_block=CELLS_PER_BLOCK,
    )
    for batch in batched(blocks, BLOCKS_PER_BATCH):
        rows = scipy.sparse.vstack(batch, format="csr", dtype=np.float64)
        gene_sums += np.column_stack([np.bincount(rows.indices, rows.data**k, gene_count) for k in (1, 2)])
        columns = rows.tocsc()
        arrays = columns.indptr.astype(np.uint64), columns.indices.astype(np.uint16), columns.data
        accumulate_from = partial(_accumulate_edge_sums, *arrays, sorted_edges, edge_sums)
        run_in_threads(accumulate_from, range(0, len(order), EDGES_PER_TASK), threads)
    edge_sums[order] = edge_sums.copy()
    if masks_zeros:
        counts, source_sums, target_sums = edge_sums[:, 1], edge_sums[:, 2:4], edge_sums[:, 4:]
    else:
        counts, source_sums, target_sums = np.array(matrix.shape[0]), gene_sums[sources], gene_sums[targets]
    covariances = counts * edge_sums[:, 0] - source_sums[:, 0] * target_sums[:, 0]
    return covariances / (_compute_scaled_sd(source_sums, counts) * _compute_scaled_sd(target_sums, counts))


def _compute_scaled_sd(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return `counts` times the SD of the values whose sum and sum of squares are in `sums`, or NaN if it is 0."""
    variances = counts * sums[:, 1] - sums[:, 0] ** 2
    return np.sqrt(np.where(variances > MIN_RELATIVE_VARIANCE * counts * sums[:, 1], variances, np.nan))


@kernel
def _accumulate_edge_sums(
    starts: np.ndarray, cells: np.ndarray, values: np.ndarray, edges: np.ndarray, sums: np.ndarray, first_edge: int
) -> None:
    """Add the products x y in a batch of CSC columns to `sums`, for `EDGES_PER_TASK` of `edges` from `first_edge`.

    Any further columns of `sums` receive 1, x, x^2, y and y^2, for the cells in which both x and y are non-zero.
    """
    batch_size = CELLS_PER_BLOCK * BLOCKS_PER_BATCH
    source_values, is_detected = np.zeros(batch_size), np.zeros(batch_size)
    for edge in range(first_edge, min(first_edge + EDGES_PER_TASK, len(edges))):
        source, target = edges[edge, 0], edges[edge, 1]
        if edge == first_edge or source != edges[edge - 1, 0]:
            source_values[:], is_detected[:] = 0, 0
            for entry in range(starts[source], starts[source + 1]):
                source_values[cells[entry]], is_detected[cells[entry]] = values[entry], 1
        xy = count = x_sum = xx = y_sum = yy = 0.0
        if sums.shape[1] == 1:
            for entry in range(starts[target], starts[target + 1]):
                xy += source_values[cells[entry]] * values[entry]
            sums[edge, 0] += xy
            continue
        for entry in range(starts[target], starts[target + 1]):
            x, mask = source_values[cells[entry]], is_detected[cells[entry]]
            y = values[entry] * mask
            xy, count, x_sum, xx, y_sum, yy = xy + x * y, count + mask, x_sum + x, xx + x * x, y_sum + y, yy + y * y
        terms = xy, count, x_sum, xx, y_sum, yy
        for column in range(len(terms)):
            sums[edge, column] += terms[column]
