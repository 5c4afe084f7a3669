"""Selection, merging and sorting of the rows of CSR blocks."""

from collections.abc import Sequence

import numpy as np

from netmox.io.matrix.blocks import CELLS_PER_BLOCK, MAX_ROW_GAP, CsrBlock, RowReader
from netmox.runtime.jit import kernel


def gather_rows(matrix: RowReader, rows: np.ndarray) -> CsrBlock:
    """Read the ascending `rows` of `matrix`: through its `read_rows` if it has one, or else in runs of nearby rows."""
    if hasattr(matrix, "read_rows"):
        return matrix.read_rows(rows)
    if not len(rows):
        return merge_blocks([])
    if rows[-1] - rows[0] < len(rows):
        return matrix.read(int(rows[0]), int(rows[-1]) + 1)
    blocks, is_boundary = [], (np.diff(rows) > MAX_ROW_GAP) | (np.diff(rows // CELLS_PER_BLOCK) > 0)
    for run in np.split(rows, np.flatnonzero(is_boundary) + 1):
        block = matrix.read(int(run[0]), int(run[-1]) + 1)
        if run[-1] - run[0] >= len(run):  # The run has gaps.
            cells = block.to_csr(matrix.shape[1])[run - run[0]]
            block = CsrBlock.from_arrays(cells.indptr, cells.indices, cells.data)
        blocks.append(block)
    return merge_blocks(blocks)


def merge_blocks(blocks: Sequence[CsrBlock], positions: Sequence[np.ndarray] | None = None) -> CsrBlock:
    """Return the rows of all `blocks`: in order, or each block's at its ascending `positions`."""
    if len(blocks) == 1:
        return blocks[0]
    bounds = np.cumsum([0, *(len(block.indptr) - 1 for block in blocks)])
    positions = positions or [np.arange(*bounds[index : index + 2]) for index in range(len(blocks))]
    indptr = np.zeros(bounds[-1] + 1, np.int64)
    for block, rows in zip(blocks, positions, strict=True):
        indptr[1:][rows] = block.indptr[1:] - block.indptr[:-1]
    np.cumsum(indptr, out=indptr)
    merged = CsrBlock(indptr, np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32))
    for block, rows in zip(blocks, positions, strict=True):
        _copy_rows(block, rows, merged)
    return merged


@kernel
def _copy_rows(block: CsrBlock, positions: np.ndarray, output: CsrBlock) -> None:
    """Copy each row of `block` to the row of `output` that `positions` gives."""
    for row in range(len(positions)):
        start, stop, output_start = block.indptr[row], block.indptr[row + 1], output.indptr[positions[row]]
        indices, values = block.indices[start:stop], block.values[start:stop]
        output_indices, output_values = output.indices[output_start:], output.values[output_start:]
        for entry in range(len(indices)):
            output_indices[entry], output_values[entry] = indices[entry], values[entry]


@kernel
def sort_row_entries(block: CsrBlock, column_count: int) -> None:
    """Sort each row of `block` by column, in place. A row must list a column at most once."""
    (indptr, indices, values), dense = block, np.empty(column_count, np.float32)
    is_listed = np.zeros(column_count, np.bool_)
    for row in range(len(indptr) - 1):
        entry, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for source in range(entry, stop):
            dense[indices[source]], is_listed[indices[source]] = values[source], True
        column = np.uint64(0)
        while entry < stop:  # An unlisted column is written and then overwritten, which avoids a branch.
            indices[entry], values[entry] = column, dense[column]
            entry += np.uint64(is_listed[column])
            is_listed[column] = False
            column += np.uint64(1)
