"""Readers of AnnData and its containers (MuData, SpatialData), in HDF5, in zarr or in memory."""

import warnings
from collections.abc import Callable, Collection
from functools import partial
from importlib.metadata import version
from typing import Any

import anndata
import numpy as np
import pandas as pd
from anndata.experimental import read_dispatched

from netmox.io.decisions import record_decision
from netmox.io.limits import require_shape_within_limits
from netmox.io.matrix.blocks import RowReader
from netmox.io.matrix.csc_storage import CscReader
from netmox.io.matrix.layers import select_matrix
from netmox.io.matrix.storage import CsrReader, DenseReader, StoredMatrix, create_row_reader
from netmox.io.tables import normalise_column_name
from netmox.runtime.errors import InputError, format_names, format_suggestion
from netmox.settings.cells import ReadSettings

MAX_IN_MEMORY_TRANSPOSE_NNZ = 1 << 26
CONTAINER_GROUPS = ("mod", "tables")  # Of MuData and of SpatialData.
RNA_MODALITIES = ("rna", "gex", "gene_expression", "scrna", "mrna", "gene", "expression")


def read_anndata_store(root: Any, settings: ReadSettings, format_name: str) -> StoredMatrix:
    """Open the matrix that `settings` selects in `root`, the h5py or zarr group of an AnnData or of a container."""
    with warnings.catch_warnings(action="ignore"):  # anndata warns of old layouts and duplicate names, which are valid.
        container = next((name for name in CONTAINER_GROUPS if name in root), None)
        if container is None:
            return _read_anndata_group(root, settings, format_name)
        modalities = _open_mapping(root[container])
        stored = _read_anndata_group(modalities[_select_modality(modalities, settings.modality)], settings, format_name)
        return _add_container_columns(stored, _read_data_frame(root["obs"])) if "obs" in root else stored


def read_anndata_object(data: Any, settings: ReadSettings, format_name: str = "AnnData") -> StoredMatrix:
    """Open the matrix that `settings` selects in `data`, a MuData or an in-memory or backed AnnData."""
    if hasattr(data, "mod"):
        modality = data.mod[_select_modality(data.mod, settings.modality)]
        return _add_container_columns(read_anndata_object(modality, settings, "MuData"), data.obs)
    getters = {"X": lambda: data.X} if data.isbacked or data.X is not None else {}
    if data.raw is not None:
        getters["raw"] = lambda: data.raw.X
    getters |= {f"layers/{name}": partial(data.layers.__getitem__, name) for name in data.layers if name is not None}

    def open_location(location: str) -> RowReader:
        array = getters[location]()
        is_backed_sparse = isinstance(array, anndata.abc.CSRDataset | anndata.abc.CSCDataset)
        return _open_matrix(array.group) if is_backed_sparse else create_row_reader(array)

    location, matrix = select_matrix({name: partial(open_location, name) for name in getters}, settings)
    features = _add_gene_columns(data.raw.var, data.var) if location == "raw" else data.var
    return StoredMatrix(matrix, features, data.obs, format_name, location, lambda: data.obsm)


def _read_anndata_group(group: Any, settings: ReadSettings, format_name: str) -> StoredMatrix:
    """Open the matrix that `settings` selects in the h5py or zarr `group` of one AnnData, with its obs and var."""
    if "obs" not in group:
        raise InputError(f"Expected an AnnData or MuData store with the element obs, found: {format_names(group)}.")
    if _is_array(group["obs"]):  # The layout before anndata 0.7 cannot be streamed.
        adata = anndata.read_h5ad(group.file.filename) if format_name == "h5ad" else anndata.read_zarr(group)
        return read_anndata_object(adata, settings, format_name)
    _dispatch_element(group)
    elements = {location: group[path] for location, path in (("X", "X"), ("raw", "raw/X")) if path in group}
    if "layers" in group:
        elements |= {f"layers/{name}": layer for name, layer in _open_mapping(group["layers"]).items()}
    matrices = {name: element for name, element in elements.items() if not _is_array(element) or element.ndim == 2}
    location, matrix = select_matrix({name: partial(_open_matrix, matrices[name]) for name in matrices}, settings)
    features = _read_data_frame(group["var"])
    if location == "raw":
        features = _add_gene_columns(_read_data_frame(group["raw/var"]), features)
    cell_table = _read_data_frame(group["obs"])
    return StoredMatrix(matrix, features, cell_table, format_name, location, partial(_open_cell_arrays, group))


def _open_cell_arrays(group: Any) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # anndata warns of old layouts, which are valid.
        return _open_mapping(group["obsm"]) if "obsm" in group else {}


def _select_modality(names: Collection[str], requested: str | None) -> str:
    """Return `requested`, or else the one of the modality `names` that denotes RNA, or else the only one."""
    if requested and requested not in names:
        raise InputError(f"--modality '{requested}' is not in the file. {format_suggestion(requested, names)}")
    rna_names = [name for name in names if normalise_column_name(name) in RNA_MODALITIES]
    if len(candidates := [requested] if requested else rna_names or list(names)) != 1:
        raise InputError(f"Expected one modality named rna, found: {format_names(names)}. Choose one with --modality.")
    record_decision("matrix", f"read the modality {candidates[0]} of {format_names(names)}")
    return candidates[0]


def _add_container_columns(stored: StoredMatrix, obs: pd.DataFrame) -> StoredMatrix:
    """Add the columns of a container's `obs`, which may list more cells, to the cell table of `stored`."""
    table = stored.cell_table
    columns = obs[[name for name in obs if name not in table]]
    if not obs.index.equals(table.index):
        if not obs.index.is_unique:
            return stored
        columns = columns.reindex(table.index)
    return stored._replace(cell_table=table.assign(**{str(name): column.array for name, column in columns.items()}))


def _add_gene_columns(raw_var: pd.DataFrame, var: pd.DataFrame) -> pd.DataFrame:
    """Join `var` to `raw_var` if it covers all its genes. Symbols are often added to `var` after `raw` is set."""
    if var.index.is_unique and raw_var.index.isin(var.index).all():
        return raw_var.join(var[var.columns.difference(raw_var.columns)])
    return raw_var


def _is_array(element: Any) -> bool:
    return hasattr(element, "dtype")


def _dispatch_element(element: Any, callback: Callable[[Any, Any], Any] = lambda reader, child: child) -> Any:
    """Validate the encoding of the h5py or zarr `element`, and return `callback(anndata's read function, element)`."""
    try:
        return read_dispatched(element, lambda reader, _, child, *, iospec: callback(reader, child))
    except Exception as error:
        if type(error).__name__ != "IORegistryError":  # anndata does not export the class.
            raise
        raise InputError(
            f"The element {element.name} has an unknown encoding version or type: {error} "
            f"Upgrade anndata (installed: {version('anndata')}), or write the file in an older layout."
        ) from None


def _open_mapping(group: Any) -> dict[str, Any]:
    """Return the unread children of `group` by name. Newer layouts store the names separately from the keys."""
    if not group.attrs.get("encoding-type"):
        return {name: group[name] for name in group}
    return dict(_dispatch_element(group, lambda reader, child: reader(child) if child is group else child))


def _read_data_frame(group: Any) -> pd.DataFrame:
    def read_child(reader: Callable[[Any], Any], child: Any) -> Any:
        values = reader(child)
        # R writes a missing category as its integer NA, -2**31, where pandas expects -1.
        is_codes = child.name.endswith("/codes") and isinstance(values, np.ndarray) and values.dtype == np.int32
        return np.maximum(values, -1) if is_codes else values

    if not isinstance(table := _dispatch_element(group, read_child), pd.DataFrame):
        raise InputError(f"Expected a data frame in {group.name}, found the keys {format_names(table)}.")
    return table


def _open_matrix(element: Any) -> RowReader:
    """Return a row reader of `element`, a dense array or a CSR or CSC group. A small CSC matrix is loaded."""
    require_shape_within_limits(*map(int, element.shape if _is_array(element) else element.attrs["shape"]))
    if _is_array(_dispatch_element(element)):
        return DenseReader(element)
    # zarr reads a missing chunk file as zeros, but a sparse matrix has no all-zero chunk.
    for array in (element[name] for name in ("data", "indices") if name in element):
        if hasattr(array, "nchunks") and array.size > 100 and array.nchunks_initialized < array.nchunks:
            raise ValueError(f"{array.name} lacks some of its chunk files")
    if (encoding := element.attrs.get("encoding-type")) == "csr_matrix":
        return CsrReader(element["indptr"][...], element["indices"], element["data"], element.attrs["shape"][1])
    if encoding != "csc_matrix":
        raise ValueError(f"{element.name} has the encoding {encoding}, expected an array, csr_matrix or csc_matrix")
    reader = CscReader(element)
    if element["data"].shape[0] > MAX_IN_MEMORY_TRANSPOSE_NNZ:
        return reader
    return create_row_reader(reader.gene_reader.read(0, reader.shape[1]).to_csr(reader.shape[0]).T)
