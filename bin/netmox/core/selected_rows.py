"""A streamed subset of a matrix's cells."""

from dataclasses import dataclass

import numpy as np

from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.io.matrix.row_selection import gather_rows


@dataclass(frozen=True)
class SelectedRows:
    """The sorted `rows` of `matrix`, as a `RowReader`."""

    matrix: RowReader
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.matrix.shape[1]

    def read(self, start: int, stop: int) -> CsrBlock:
        return gather_rows(self.matrix, self.rows[start:stop])
