"""Row readers of CSR and dense arrays in memory, in HDF5 or in zarr."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import scipy.sparse

from netmox.io.matrix.blocks import CsrBlock, RowReader
from netmox.io.matrix.gzip_dataset import GzipDataset
from netmox.io.matrix.nonzero import extract_nonzero_entries

MIN_CELLS_PER_DENSE_READ = 64  # Their dense values fit in the CPU cache.


class StoredMatrix(NamedTuple):
    """The result of a format reader, before its values are validated and its features are mapped to genes."""

    matrix: RowReader
    features: pd.DataFrame
    cell_table: pd.DataFrame
    format: str
    location: str = "the matrix"  # Or X, raw or layers/<name>.
    open_cell_arrays: Callable[[], Mapping[str, Any]] = dict  # Such as AnnData's obsm. They are not read yet.


class CsrReader:
    def __init__(self, indptr: np.ndarray, indices: Any, values: Any, column_count: int) -> None:
        self.indptr = np.asarray(indptr, np.int64)
        if (np.diff(self.indptr, prepend=0) < 0).any() or self.indptr[-1] > min(indices.shape + values.shape):
            raise ValueError("indptr of the sparse matrix decreases or exceeds the number of values")
        self.shape = (len(self.indptr) - 1, int(column_count))
        self.indices, self.values = GzipDataset.wrap_if_supported(indices), GzipDataset.wrap_if_supported(values)

    def read(self, start: int, stop: int) -> CsrBlock:
        span = slice(int(self.indptr[start]), int(self.indptr[stop]))
        indices, values = self.indices[span], self.values[span]
        if isinstance(self.values, np.ndarray):  # Kernels modify a block, and these are views of the user's arrays.
            indices, values = indices.copy(), values.copy()
        return CsrBlock.from_arrays(self.indptr[start : stop + 1], indices, values)


class DenseReader:
    """A row reader of a dense array of cells x genes or, if `transposed`, of genes x cells."""

    def __init__(self, array: Any, *, transposed: bool = False) -> None:
        self.shape, self.transposed = tuple(array.shape[::-1] if transposed else array.shape), transposed
        self.array, chunks = GzipDataset.wrap_if_supported(array), getattr(array, "chunks", None)
        cells_per_chunk = chunks[transposed] if chunks and isinstance(chunks[transposed], int) else 1
        self.cells_per_read = cells_per_chunk * -(-MIN_CELLS_PER_DENSE_READ // cells_per_chunk)

    def read(self, start: int, stop: int) -> CsrBlock:
        step, genes = self.cells_per_read, slice(0, self.shape[1])
        bounds = [start, *range(start - start % step + step, stop, step), stop]
        spans = ((genes, cells) if self.transposed else (cells, genes) for cells in map(slice, bounds, bounds[1:]))
        arrays = (np.asarray(self.array[span]) for span in spans)
        parts = [extract_nonzero_entries(array.T if self.transposed else array) for array in arrays]
        row_lengths, indices, values = map(np.concatenate, zip(*parts, strict=True))
        return CsrBlock(np.append(0, np.cumsum(row_lengths)), indices, values)


def create_row_reader(matrix: Any) -> RowReader:
    """Return a row reader of `matrix`, a SciPy sparse matrix or a dense array of cells x genes."""
    if not scipy.sparse.issparse(matrix):
        return DenseReader(matrix)
    if matrix.format == "csc":
        matrix.check_format()  # SciPy's conversion does not validate the indices.
    csr = matrix.tocsr()
    return CsrReader(csr.indptr, csr.indices, csr.data, csr.shape[1])


def read_hdf5_vector(dataset: h5py.Dataset) -> np.ndarray:
    return dataset.asstr("utf-8")[...] if h5py.check_string_dtype(dataset.dtype) else dataset[...]
