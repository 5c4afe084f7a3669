"""Deflated HDF5 matrices whose chunks are compressed in threads, with ISA-L. HDF5's own filter is serial and slower."""

import h5py
import numpy as np
from isal import isal_zlib

type Chunks = list[tuple[tuple[int, int], bytes]]


def create_deflated_matrix(
    group: h5py.Group, name: str, shape: tuple[int, int], dtype: type, max_chunk_shape: tuple[int, int]
) -> h5py.Dataset:
    chunk_shape = tuple(map(min, shape, max_chunk_shape))
    return group.create_dataset(name, shape, dtype, chunks=chunk_shape, compression="gzip")


def compress_chunks(values: np.ndarray, origin: tuple[int, int], chunk_shape: tuple[int, int]) -> Chunks:
    """Return the offset and bytes of each chunk of `values`, a submatrix that starts at the chunk boundary `origin`."""
    chunks: Chunks = []
    for row in range(0, values.shape[0], chunk_shape[0]):
        for column in range(0, values.shape[1], chunk_shape[1]):
            part = values[row : row + chunk_shape[0], column : column + chunk_shape[1]]
            chunk = np.zeros(chunk_shape, values.dtype)  # HDF5 stores a chunk at the edge in full.
            chunk[: part.shape[0], : part.shape[1]] = part
            chunks.append(((origin[0] + row, origin[1] + column), isal_zlib.compress(chunk.tobytes(), 1)))
    return chunks


def write_chunks(dataset: h5py.Dataset, chunks: Chunks) -> None:
    for offset, data in chunks:
        dataset.id.write_direct_chunk(offset, data)
