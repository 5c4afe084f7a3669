"""The two-dimensional embedding, such as a UMAP, that an input stores for its cells."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from netmox.io.matrix.cell_matrix import CellMatrix, prefix_input_errors
from netmox.runtime.errors import InputError, format_suggestion

# In order of preference. A PCA is not shown by default.
STANDARD_NAME_PATTERNS = ("umap", ".*umap.*", ".*tsne.*", "draw_graph.*", "spatial", "embedding")
FIRST_COLUMN_PATTERN = re.compile(r"(.*?[^\d_. ])([_. ]?)1")  # UMAP_1, tSNE1


class Embedding(NamedTuple):
    name: str
    coordinates: np.ndarray  # float32, cells x 2. NaN for a cell that has no position.


def read_embedding(matrix: CellMatrix, cell_table: pd.DataFrame, key: str) -> Embedding | None:
    """Read the array of `matrix`, or the two columns of `cell_table`, that `key` or else a standard name selects."""
    with prefix_input_errors(matrix.label):
        arrays = {name: array for name, array in matrix.open_cell_arrays().items() if _has_coordinates(array)}
        arrays = _list_column_pairs(cell_table) | arrays
        patterns = [re.escape(_normalise_name(key))] if key else STANDARD_NAME_PATTERNS
        names = [name for pattern in patterns for name in arrays if re.fullmatch(pattern, _normalise_name(name))]
        if key and not names:
            raise InputError(f"--embedding-key '{key}' names no embedding. {format_suggestion(key, arrays)}")
        if not names:
            return None
        values = pd.DataFrame(arrays[name := key if key in arrays else names[0]][:]).iloc[:, :2]
        if len(values) != len(cell_table):
            raise InputError(f"The embedding {name} has {len(values):,} rows, expected {len(cell_table):,}.")
    coordinates = values.apply(pd.to_numeric, errors="coerce").to_numpy(np.float32, na_value=np.nan)
    return Embedding(name, np.where(np.isfinite(coordinates).all(axis=1, keepdims=True), coordinates, np.nan))


def _has_coordinates(array: Any) -> bool:
    """Return whether `array` is a dense matrix of two or more columns, or a loom's vector with a field per axis."""
    if isinstance(array, pd.DataFrame):
        return array.shape[1] >= 2
    if not hasattr(array, "dtype") or hasattr(array, "nnz"):
        return False
    return len(array.dtype.names or ()) >= 2 or (len(array.shape) == 2 and array.shape[1] >= 2)


def _list_column_pairs(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return each pair of columns that are named like UMAP_1 and UMAP_2, under the name UMAP."""
    matches = filter(None, (FIRST_COLUMN_PATTERN.fullmatch(str(name)) for name in table))
    pairs = {match[1]: [match[0], f"{match[1]}{match[2]}2"] for match in matches}
    return {name: table[columns] for name, columns in pairs.items() if columns[1] in table}


def _normalise_name(name: str) -> str:
    return name.lower().removeprefix("x_").removeprefix("_")
