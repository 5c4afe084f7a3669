"""Integer codes for sets of cells, such as batches, and reductions grouped by code."""

import numpy as np
import pandas as pd
import scipy.sparse


def encode_strata(cells: pd.DataFrame, *roles: str) -> np.ndarray:
    """Return each cell's code, from 0, for its combination of the columns `roles`. A missing value is a category."""
    codes = np.zeros(len(cells), np.int64)
    for role in roles:
        if role in cells:
            labels = pd.Categorical(cells[role])
            codes = codes * (len(labels.categories) + 1) + labels.codes + 1
    return np.unique(codes, return_inverse=True)[1]


def enumerate_within_codes(codes: np.ndarray) -> np.ndarray:
    """Return, for each entry of `codes`, the number of earlier entries with the same code."""
    return pd.Series(codes).groupby(codes).cumcount().to_numpy()


def split_rows_by_code(codes: np.ndarray, part_count: int) -> list[np.ndarray]:
    """Return the indices of `codes`, sorted by code, in up to `part_count` parts that share no code.

    A thread per part can add its rows to their codes' sums, in an order that does not depend on `part_count`.
    """
    order = np.argsort(codes, kind="stable")
    boundary_codes = codes[order[np.arange(1, part_count) * len(codes) // part_count]]
    return [part for part in np.split(order, codes[order].searchsorted(boundary_codes)) if len(part)]


def get_parent_codes(codes: np.ndarray, parent_of_cell: np.ndarray) -> np.ndarray:
    """Return an array that maps each value of the per-cell `codes` to its cells' common `parent_of_cell`."""
    parents = np.zeros(codes.max() + 1, np.int64)
    parents[codes] = parent_of_cell
    return parents


def sum_rows_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the sum of the rows of `values` for each code from 0. `codes` has one entry per row."""
    return scipy.sparse.csr_array((np.ones(len(codes), values.dtype), (codes, np.arange(len(codes))))) @ values


def average_rows_by_code(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the mean of the rows of `values` for each code from 0. `codes` has one entry per row."""
    weights = 1 / np.bincount(codes)[codes]
    return scipy.sparse.csr_array((weights.astype(values.dtype), (codes, np.arange(len(codes))))) @ values
