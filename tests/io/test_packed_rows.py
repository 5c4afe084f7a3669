"""Stored rows, row selection and the text of rounded numbers, against SciPy and `write_rows`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from netmox.io.decimal_rows import write_decimal_rows
from netmox.io.matrix.blocks import CsrBlock
from netmox.io.matrix.packed_rows import WORDS_FILE, PackedMatrix, count_packed_entries, pack_rows
from netmox.io.matrix.row_selection import gather_rows, merge_blocks, sort_row_entries
from netmox.io.matrix.storage import create_row_reader
from netmox.io.tables import write_rows


def convert_to_block(matrix):
    return CsrBlock.from_arrays(matrix.indptr, matrix.indices, matrix.data)


def store_matrix(matrix, directory, split=1):
    for start, stop in ((0, split), (split, matrix.shape[0])):
        pack_rows(convert_to_block(matrix), start, stop, matrix.shape[1]).append_to(directory)
    return PackedMatrix.open(directory, matrix.shape[1])


@given(
    column_count=st.sampled_from([1, 7, 900, 70_000]),
    row_size=st.sampled_from([0, 1, 5, 700]),
    level_count=st.sampled_from([1, 3, 256, 10**6]),
    seed=st.integers(0, 99),
)
def test_packed_rows_are_lossless(tmp_path_factory, column_count, row_size, level_count, seed):
    rng, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("packed")
    matrix = scipy.sparse.random(9, column_count, min(row_size / column_count, 1), "csr", np.float32, rng)
    matrix.data = np.log(np.ceil(matrix.data * level_count) + 1) * (-1) ** seed
    rows = np.flatnonzero(rng.random(9) < 0.6)
    block = store_matrix(matrix, directory, seed % 8 + 1).read_rows(rows)
    for actual, expected in zip(block, convert_to_block(matrix[rows]), strict=True):
        assert actual.tobytes() == expected.tobytes()
    assert count_packed_entries(directory) == matrix.nnz


def test_normalised_counts_take_about_three_bytes_and_truncation_is_detected(tmp_path):
    counts = np.random.default_rng(0).poisson(0.3, (20, 5000))
    matrix = scipy.sparse.csr_matrix(np.log1p(counts * 1e4 / counts.sum(axis=1, keepdims=True)))
    store_matrix(matrix, tmp_path)
    content = (tmp_path / WORDS_FILE).read_bytes()
    assert len(content) < 3.1 * matrix.nnz
    (tmp_path / WORDS_FILE).write_bytes(content[:-4])
    with pytest.raises(OSError, match="truncated"):
        PackedMatrix.open(tmp_path, 5000)


@given(density=st.sampled_from([0, 0.01, 0.5, 1]), seed=st.integers(0, 9))
def test_gathered_rows_merge_and_sort_to_the_original(density, seed):
    rng = np.random.default_rng(seed)
    matrix = scipy.sparse.random(1100, 12, 0.4, "csr", np.float32, rng)
    is_first, shuffled = rng.random(1100) < density, matrix[:, ::-1].sorted_indices()
    shuffled.indices = 11 - shuffled.indices  # The columns of `matrix`, in descending order.
    positions = [np.flatnonzero(is_first), np.flatnonzero(~is_first)]
    block = merge_blocks([gather_rows(create_row_reader(shuffled), rows) for rows in positions], positions)
    sort_row_entries(block, 12)
    assert all((actual == expected).all() for actual, expected in zip(block, convert_to_block(matrix), strict=True))


@given(
    numbers=st.lists(st.floats(-9999, 9999, width=32) | st.floats(-2, 2, width=32) | st.just(np.nan), min_size=6),
    key=st.sampled_from(["cell", "=1+1", 'a"\nb\t', None]),
    decimals=st.integers(0, 3),
)
def test_decimal_rows_match_the_table_writer(numbers, key, decimals):
    values = np.array(numbers[: len(numbers) // 3 * 3], np.float32).reshape(3, -1)
    keys, names = pd.DataFrame({"cell": [key, "x", "y"]}), [f"@{index}" for index in range(values.shape[1])]
    actual, expected = pa.BufferOutputStream(), pa.BufferOutputStream()
    write_decimal_rows(keys, values, names, decimals, actual, header=True)
    write_rows(keys.join(pd.DataFrame(values.round(decimals) + 0, columns=names)), expected)
    (header, rows), (expected_header, expected_rows) = (
        stream.getvalue().to_pybytes().split(b"\n", 1) for stream in (actual, expected)
    )
    assert (header, rows) == (expected_header.replace(b'"', b""), expected_rows)
