"""Weighted sums of a few genes each, such as a regulon's targets, in every cell."""

import numpy as np
import scipy.sparse

from netmox.io.matrix.blocks import CsrBlock
from netmox.numerics.simd import LANES, broadcast, convert_to_float64, load, multiply_add, store
from netmox.runtime.jit import kernel


class WeightedSums:
    """The sparse `weights`, sums x genes, whose genes are the `columns` of a matrix with `column_count` columns."""

    def __init__(self, weights: scipy.sparse.sparray, columns: np.ndarray, column_count: int) -> None:
        rows = scipy.sparse.csr_array(weights)
        genes, slots = np.unique(rows.indices, return_inverse=True)
        self._slot_count = len(genes) + 1  # An extra slot collects the genes that have no weight.
        self._slot_of_column = np.full(column_count, len(genes), np.uint32)
        self._slot_of_column[columns[genes]] = np.arange(len(genes))
        self._weights = rows.indptr.astype(np.int64), slots.astype(np.uint32), rows.data.astype(np.float64)

    def compute_sums(
        self, block: CsrBlock, offsets: np.ndarray | None = None, dtype: type[np.floating] = np.float64
    ) -> np.ndarray:
        """Return the cells of `block` x sums, plus `offsets`, as `dtype`. The sums are accumulated in float64."""
        sums = np.empty((len(block.indptr) - 1, len(self._weights[0]) - 1), dtype)
        offsets = np.zeros(sums.shape[1]) if offsets is None else offsets
        _sum_weighted_genes(block, self._slot_of_column, self._slot_count, *self._weights, offsets, sums)
        return sums


@kernel
def _sum_weighted_genes(
    block: CsrBlock,
    slot_of_column: np.ndarray,
    slot_count: int,
    starts: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `sums` from the CSR matrix (`starts`, `slots`, `weights`). A vector holds one gene in LANES cells."""
    (indptr, indices, values), dense, lanes = block, np.empty((slot_count, LANES), np.float32), np.empty(LANES)
    for first_cell in range(0, len(sums), LANES):
        cell_count = min(LANES, len(sums) - first_cell)
        for slot in range(slot_count):
            store(dense, slot, broadcast(np.float32(0)))
        for lane in range(cell_count):
            for entry in range(np.uint64(indptr[first_cell + lane]), np.uint64(indptr[first_cell + lane + 1])):
                dense[slot_of_column[indices[entry]], lane] += values[entry]
        for output in range(len(offsets)):
            total = broadcast(offsets[output])
            for entry in range(np.uint64(starts[output]), np.uint64(starts[output + 1])):
                total = multiply_add(broadcast(weights[entry]), convert_to_float64(load(dense, slots[entry])), total)
            store(lanes, 0, total)
            for lane in range(cell_count):
                sums[np.uint64(first_cell + lane), output] = lanes[lane]
