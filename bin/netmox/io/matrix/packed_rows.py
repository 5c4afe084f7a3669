"""Lossless storage of sparse rows between steps, in about three bytes a value.

A cell's normalised counts have few distinct values. A row is stored as its column indices, a one-byte code per entry,
and its distinct values, in whole 32-bit words. Rows are independent, so any subset is read without the others.
"""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from netmox.io.matrix.blocks import CsrBlock
from netmox.runtime.jit import kernel

WORDS_FILE, SIZES_FILE = "rows", "row_sizes"
NEXT_VALUE_CODE = 255  # Any other code is the index of an earlier value of the row.
HASH_BITS, HASH_FACTOR = 12, 0x9E3779B1


class PackedRows(NamedTuple):
    sizes: np.ndarray  # Per row: its number of entries, and of words.
    words: np.ndarray

    def append_to(self, directory: Path) -> None:
        """Append the rows to the matrix in `directory`. No file stays open, so any number of matrices can grow."""
        for name, array in ((SIZES_FILE, self.sizes), (WORDS_FILE, self.words)):
            with (directory / name).open("ab") as file:
                file.write(array.data)


def pack_rows(block: CsrBlock, start: int, stop: int, column_count: int) -> PackedRows:
    """Encode the rows of `block` from `start` to before `stop`, for a matrix of `column_count` columns."""
    indptr = block.indptr[start : stop + 1]
    sizes = np.empty((len(indptr) - 1, 2), np.int64)
    words = np.empty(9 * int(indptr[-1] - indptr[0]) // 4 + len(indptr), np.uint32)
    views = words, words.view(_get_index_dtype(column_count)), words.view(np.uint8)
    word_count = _encode_rows(indptr, block.indices, block.values.view(np.uint32), *views, sizes)
    return PackedRows(sizes, words[:word_count].copy())


def count_packed_entries(directory: Path) -> int:
    """Return the number of values of the matrix in `directory`."""
    return int(_read_sizes(directory)[:, 0].sum())


@dataclass(frozen=True)
class _PackedFile:
    path: Path
    entry_counts: np.ndarray
    word_starts: np.ndarray
    output_columns: np.ndarray  # Per stored column.

    def decode_rows(self, rows: np.ndarray, cursors: np.ndarray, output: CsrBlock) -> None:
        """Write each of `rows` to `output`, at its entry of `cursors`, which advances."""
        with self.path.open("rb") as file:
            # Mapped for one read only, since mapped pages count as resident memory.
            words = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint32)
        views = words.view(np.float32), words.view(_get_index_dtype(len(self.output_columns))), words.view(np.uint8)
        _decode_rows(*views, self.word_starts[rows], self.entry_counts[rows], self.output_columns, cursors, output)


@dataclass(frozen=True)
class PackedMatrix:
    """A `RowReader` of one or more packed files with the same rows and different columns."""

    files: tuple[_PackedFile, ...]

    @classmethod
    def open(cls, directory: Path, column_count: int) -> Self:
        """Open the matrix that `PackedRows.append_to` wrote to `directory`."""
        entry_counts, word_counts = _read_sizes(directory).T.copy()
        path, word_starts = directory / WORDS_FILE, np.append(0, np.cumsum(word_counts))
        if (size := path.stat().st_size) != 4 * word_starts[-1]:
            raise OSError(f"{path} is truncated: it has {size} bytes, expected {4 * word_starts[-1]}.")
        return cls((_PackedFile(path, entry_counts, word_starts, np.arange(column_count, dtype=np.uint32)),))

    @classmethod
    def join_columns(cls, matrices: Sequence[Self], output_columns: np.ndarray) -> Self:
        """Concatenate the columns of `matrices`, and move each to its index in `output_columns`."""
        files, remaining = [], output_columns.astype(np.uint32)
        for matrix in matrices:
            files += [replace(file, output_columns=remaining[file.output_columns]) for file in matrix.files]
            remaining = remaining[matrix.shape[1] :]
        return cls(tuple(files))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.files[0].entry_counts), sum(len(file.output_columns) for file in self.files)

    def read(self, start: int, stop: int) -> CsrBlock:
        return self.read_rows(np.arange(start, stop))

    def read_rows(self, rows: np.ndarray) -> CsrBlock:
        indptr = np.zeros(len(rows) + 1, np.int64)
        np.cumsum(sum(file.entry_counts[rows] for file in self.files), out=indptr[1:])
        block = CsrBlock(indptr, np.empty(indptr[-1], np.uint32), np.empty(indptr[-1], np.float32))
        cursors = indptr[:-1].copy()
        for file in self.files:
            file.decode_rows(rows, cursors, block)
        return block


def _read_sizes(directory: Path) -> np.ndarray:
    return np.fromfile(directory / SIZES_FILE, np.int64).reshape(-1, 2)


def _get_index_dtype(column_count: int) -> type[np.unsignedinteger]:
    return np.uint16 if column_count <= 1 << 16 else np.uint32


@kernel
def _encode_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    value_bits: np.ndarray,
    words: np.ndarray,
    stored_indices: np.ndarray,
    codes: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Fill `sizes`, and the buffer that `words`, `stored_indices` and `codes` view. Return the number of words used."""
    index_size, code_of_hash, start = stored_indices.itemsize, np.zeros(1 << HASH_BITS, np.uint8), 0
    for row in range(len(sizes)):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        first_value = start + count * (index_size + 1) // 4 + 1  # At least one word, since no empty file can be mapped.
        words[first_value - 1] = 0
        row_indices, row_codes = stored_indices[4 * start // index_size :], codes[4 * start + count * index_size :]
        row_values, value_count = words[first_value:], 0
        for entry in range(count):
            source = np.uint64(first + entry)
            row_indices[entry], bits = indices[source], value_bits[source]
            slot = np.uint32(bits * np.uint32(HASH_FACTOR)) >> np.uint32(32 - HASH_BITS)
            code = code_of_hash[slot]
            if code < value_count and row_values[code] == bits:
                row_codes[entry] = code
                continue
            if value_count < NEXT_VALUE_CODE:
                code_of_hash[slot] = value_count
            row_codes[entry], row_values[value_count] = NEXT_VALUE_CODE, bits
            value_count += 1
        sizes[row, 0], sizes[row, 1] = count, first_value + value_count - start
        start = first_value + value_count
    return start


@kernel
def _decode_rows(
    values: np.ndarray,
    stored_indices: np.ndarray,
    codes: np.ndarray,
    word_starts: np.ndarray,
    entry_counts: np.ndarray,
    output_columns: np.ndarray,
    cursors: np.ndarray,
    output: CsrBlock,
) -> None:
    """Decode the rows at `word_starts` of the buffer that `values`, `stored_indices` and `codes` view."""
    index_size = stored_indices.itemsize
    for row in range(len(word_starts)):
        start, count = word_starts[row], entry_counts[row]
        row_indices, row_codes = stored_indices[4 * start // index_size :], codes[4 * start + count * index_size :]
        row_values, value_count = values[start + count * (index_size + 1) // 4 + 1 :], np.uint64(0)
        output_indices, output_values = output.indices[cursors[row] :], output.values[cursors[row] :]
        for entry in range(np.uint64(count)):
            is_next = row_codes[entry] == NEXT_VALUE_CODE
            output_indices[entry] = output_columns[row_indices[entry]]
            output_values[entry] = row_values[value_count if is_next else np.uint64(row_codes[entry])]
            value_count += np.uint64(is_next)
        cursors[row] += count
