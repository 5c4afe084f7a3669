"""Loom files with the attributes that pySCENIC writes and the viewer SCope reads."""

import base64
import json
import logging
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from netmox.io.compressed_chunks import Chunks, compress_chunks, create_deflated_matrix, write_chunks
from netmox.io.matrix.blocks import CsrBlock, RowReader, map_blocks
from netmox.runtime.errors import InputError

log = logging.getLogger(__name__)

CHUNK_SHAPE = 64, 256  # Genes x cells.
# HDF5 describes a compound type in one message of 64 kB. Since version 1.8, a field takes this much besides its name.
MAX_TYPE_BYTES, BYTES_PER_FIELD = 65_000, 24
THRESHOLD_NAME = "gaussian_mixture_split"  # pySCENIC's name for a fitted threshold, by either rule.


def open_loom(path: Path, mode: str) -> h5py.File:
    return h5py.File(path, mode, libver=("v108", "v110"), locking=False)


def require_loom_capacity(regulon_names: Sequence[str]) -> None:
    """Raise InputError if `regulon_names` do not fit in the fields of a loom attribute."""
    sizes = np.cumsum([len(name.encode()) + BYTES_PER_FIELD for name in regulon_names])
    if (capacity := np.searchsorted(sizes, MAX_TYPE_BYTES, "right")) < len(sizes):
        raise InputError(f"A loom file can hold {capacity:,} regulons with these names, but there are {len(sizes):,}.")


def write_expression(
    file: h5py.File, matrix: RowReader, genes: Sequence[str], cells: Sequence[str], threads: int
) -> None:
    """Write the required elements of an empty loom `file`, with each cell's detected genes and total as attributes."""
    for name in ("attrs", "layers", "row_attrs", "col_attrs", "row_graphs", "col_graphs"):
        file.create_group(name)
    file["attrs/LOOM_SPEC_VERSION"] = "3.0.0"
    dataset = create_deflated_matrix(file, "matrix", (len(genes), len(cells)), np.float32, CHUNK_SHAPE)
    chunk_shape, gene_counts, totals = dataset.chunks, np.empty(len(cells), np.int64), np.empty(len(cells))

    def compress_block(block: CsrBlock, _: np.ndarray, rows: np.ndarray) -> Chunks:
        values = block.to_csr(len(genes))
        gene_counts[rows], totals[rows] = np.diff(block.indptr), values @ np.ones(len(genes))
        return compress_chunks(values.T.toarray("C"), (0, int(rows[0])), chunk_shape)

    options: dict[str, Any] = {"threads": threads, "description": "Writing the loom", "cells_per_block": CHUNK_SHAPE[1]}
    for chunks in map_blocks(matrix, compress_block, **options):
        write_chunks(dataset, chunks)
    _write_attribute(file["row_attrs"], "Gene", np.array(genes, object))
    for name, values in {"CellID": np.array(cells, object), "nGene": gene_counts, "nUMI": totals}.items():
        _write_attribute(file["col_attrs"], name, values)


def write_regulons(
    file: h5py.File, scores: np.ndarray, is_member: np.ndarray, thresholds: pd.Series, motifs: Mapping[str, str]
) -> None:
    """Add or replace the regulons that index `thresholds`, with `scores` per cell and `is_member` per gene."""
    _write_attribute(file["col_attrs"], "RegulonsAUC", _convert_to_fields(scores, thresholds.index))
    _write_attribute(file["row_attrs"], "Regulons", _convert_to_fields(is_member.astype(np.int8), thresholds.index))
    entries = [
        {"regulon": name, "defaultThresholdValue": threshold, "defaultThresholdName": THRESHOLD_NAME}
        | {"allThresholds": {THRESHOLD_NAME: threshold}, "motifData": f"{motifs[name]}.png" if motifs.get(name) else ""}
        for name, threshold in thresholds.items()
    ]
    _update_metadata(file, {"regulonThresholds": entries})


def write_embedding(file: h5py.File, name: str, coordinates: np.ndarray) -> None:
    """Make `coordinates` (cells x 2) the default embedding of `file`, which SCope numbers -1."""
    _write_attribute(file["col_attrs"], "Embedding", _convert_to_fields(coordinates, ["_X", "_Y"]))
    for axis, attribute in enumerate(("Embeddings_X", "Embeddings_Y")):
        _write_attribute(file["col_attrs"], attribute, _convert_to_fields(coordinates[:, [axis]], ["-1"]))
    _update_metadata(file, {"embeddings": [{"id": -1, "name": name}]})


def write_labels(file: h5py.File, labels: pd.DataFrame) -> None:
    """Add each column of `labels`, which has a row per cell, as an annotation, and the first also as the clustering."""
    annotations = []
    for name, column in labels.items():
        codes, values = pd.factorize(column.astype(object).fillna("unlabelled"), sort=True)
        _write_attribute(file["col_attrs"], name, values.to_numpy(object)[codes])
        annotations.append({"name": name, "values": values.tolist()})
        if len(annotations) == 1:
            _write_attribute(file["col_attrs"], "ClusterID", codes)
            _write_attribute(file["col_attrs"], "Clusterings", _convert_to_fields(codes[:, None], ["0"]))
            clusters = [{"id": code, "description": value} for code, value in enumerate(values)]
            _update_metadata(file, {"clusterings": [{"id": 0, "group": name, "name": name, "clusters": clusters}]})
    _update_metadata(file, {"annotations": annotations})


def _convert_to_fields(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Return the matrix `values` as a vector of a compound type, with a field for each of `names`."""
    return np.ascontiguousarray(values).view([(name, values.dtype) for name in names])[:, 0]


def _write_attribute(group: h5py.Group, name: str, values: np.ndarray) -> None:
    group.pop(name, None)
    group.create_dataset(name, data=values, dtype=h5py.string_dtype() if values.dtype == object else None)


def _update_metadata(file: h5py.File, entries: dict[str, object]) -> None:
    """Merge `entries` into the file attribute MetaData, which is a dataset since version 3 of the format."""
    attributes, metadata = file.get("attrs", file.attrs), {}
    if "MetaData" in attributes:
        stored_text = np.ravel(np.asarray(attributes.pop("MetaData")))[0]
        text = stored_text if isinstance(stored_text, bytes) else str(stored_text).encode()
        try:
            metadata = dict(json.loads(text if text.startswith(b"{") else zlib.decompress(base64.b64decode(text))))
        except (TypeError, ValueError, zlib.error):
            log.warning("The loom's attribute MetaData is not a JSON object, so the output does not keep it")
    attributes["MetaData"] = base64.b64encode(zlib.compress(json.dumps(metadata | entries).encode())).decode()
