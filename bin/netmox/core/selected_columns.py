"""A streamed subset of a matrix's genes."""

from dataclasses import dataclass

import numpy as np

from netmox.io.matrix.blocks import CsrBlock, RowReader


@dataclass(frozen=True)
class SelectedColumns:
    """The `columns` of `matrix`, as a `RowReader`."""

    matrix: RowReader
    columns: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape[0], len(self.columns)

    def read(self, start: int, stop: int) -> CsrBlock:
        block = self.matrix.read(start, stop).to_csr(self.matrix.shape[1])[:, self.columns]
        return CsrBlock.from_arrays(block.indptr, block.indices, block.data)
