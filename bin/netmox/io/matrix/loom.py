from functools import partial

import h5py
import pandas as pd

from netmox.io.decisions import record_decision
from netmox.io.limits import require_shape_within_limits
from netmox.io.matrix.layers import select_matrix
from netmox.io.matrix.storage import DenseReader, StoredMatrix, read_hdf5_vector
from netmox.runtime.errors import InputError, format_names
from netmox.settings.cells import ReadSettings

GENE_ATTRIBUTES = ("Gene", "var_names", "gene_names", "gene", "Accession")
CELL_ATTRIBUTES = ("CellID", "obs_names", "cell_names", "cell_id")


def read_loom(file: h5py.File, settings: ReadSettings) -> StoredMatrix:
    require_shape_within_limits(*file["matrix"].shape[::-1])
    arrays = {"X": file["matrix"]} | {f"layers/{name}": array for name, array in file.get("layers", {}).items()}
    openers = {name: partial(DenseReader, array, transposed=True) for name, array in arrays.items()}
    location, matrix = select_matrix(openers, settings)
    features = _read_attributes(file["row_attrs"], (*GENE_ATTRIBUTES, settings.gene_column), matrix.shape[1], "gene")
    if isinstance(features.index, pd.RangeIndex):
        raise InputError(f"No loom row attribute is named Gene. Set --gene-column to one of: {format_names(features)}.")
    cell_table = _read_attributes(file["col_attrs"], CELL_ATTRIBUTES, matrix.shape[0], "cell")
    return StoredMatrix(matrix, features, cell_table, "loom", location, lambda: file["col_attrs"])


def _read_attributes(group: h5py.Group, index_names: tuple[str | None, ...], length: int, axis: str) -> pd.DataFrame:
    """Tabulate the loom attributes in `group`, indexed by the first of `index_names` or a nearly unique text one."""
    vectors = {
        key: read_hdf5_vector(array) for key, array in group.items() if array.ndim == 1 and not array.dtype.names
    }
    name = next((name for name in index_names if name in vectors), None)
    if name is None:
        distinct_counts = {name: len(set(values)) for name, values in vectors.items() if values.dtype == object}
        candidates = [name for name, count in distinct_counts.items() if count > 0.9 * length]
        name = max(candidates, key=distinct_counts.__getitem__, default=None)
        action = f"read {axis} names from the attribute '{name}'" if name else f"numbered the {axis}s from 0"
        record_decision("matrix", f"{action}, because the loom file has no attribute {index_names[0]}")
    return pd.DataFrame(vectors, index=vectors[name] if name else pd.RangeIndex(length))
