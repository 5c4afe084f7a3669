"""The h5ad file of AUCell scores and binary activity, written and read in blocks of cells."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd

from netmox.core.aucell import AucellScorer
from netmox.io.compressed_chunks import Chunks, compress_chunks, create_deflated_matrix, write_chunks
from netmox.io.files import write_atomically
from netmox.io.matrix.embeddings import Embedding
from netmox.preprocessing.study import Study
from netmox.regulons.activity import build_cell_table
from netmox.regulons.aucell.thresholds import binarise_scores, fit_thresholds, select_fitted_cells
from netmox.runtime.threads import map_in_order

CELLS_PER_CHUNK = 512
ARRAY_ENCODING = {"encoding-type": "array", "encoding-version": "0.2.0"}


def write_score_file(
    path: Path,
    study: Study,
    scorer: AucellScorer,
    embedding: Embedding | None,
    threads: int,
    overrides: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Write the scores of the kept cells as X, and their binary activity as a layer. Return the thresholds."""
    cells = build_cell_table(study).loc[study.kept_cells.index].drop(columns="fate")
    arrays = {embedding.name.replace("/", "_"): embedding.coordinates} if embedding else {}
    shape, fitted_rows = (len(cells), len(scorer.names)), select_fitted_cells(len(cells))
    fitted_scores = np.empty((len(fitted_rows), shape[1]), np.float32, "F")  # Thresholds read one column at a time.
    with write_atomically(path) as temporary_path:
        anndata.AnnData(obs=cells, obsm=arrays).write_h5ad(temporary_path)
        with h5py.File(temporary_path, "a", locking=False) as file:
            matrix = file.create_dataset("X", shape, np.float32)
            for rows, scores in scorer.iter_scores(study, threads):
                first, stop = np.searchsorted(fitted_rows, [rows.start, rows.stop])
                matrix[rows], fitted_scores[first:stop] = scores, scores[fitted_rows[first:stop] - rows.start]
            thresholds = fit_thresholds(fitted_scores, scorer.names, overrides, threads)
            regulons = thresholds.assign(genes=scorer.member_counts).astype({"rule": object}).rename_axis(None)
            anndata.io.write_elem(file, "var", regulons)
            layer = _write_binary_layer(file, thresholds, threads)
            for dataset in (matrix, layer):
                dataset.attrs.update(ARRAY_ENCODING)
    return thresholds


def _write_binary_layer(file: h5py.File, thresholds: pd.DataFrame, threads: int) -> h5py.Dataset:
    """Write the layer `binary` of the h5ad `file`, which is 1 where X exceeds `thresholds`, and return it."""
    matrix = file["X"]
    max_chunk_shape = CELLS_PER_CHUNK, matrix.shape[1]
    layer = create_deflated_matrix(file.require_group("layers"), "binary", matrix.shape, np.uint8, max_chunk_shape)
    chunk_shape = layer.chunks

    def compress_block(start: int) -> Chunks:
        is_active = binarise_scores(matrix[start : start + CELLS_PER_CHUNK], thresholds)
        return compress_chunks(is_active.view(np.uint8), (start, 0), chunk_shape)

    for chunks in map_in_order(compress_block, range(0, len(matrix), CELLS_PER_CHUNK), threads):
        write_chunks(layer, chunks)
    return layer


def iter_stored_scores(path: Path) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the rows and the scores of each block of cells in the file that `write_score_file` wrote to `path`."""
    with h5py.File(path, "r", locking=False) as file:
        matrix = file["X"]
        for start in range(0, len(matrix), CELLS_PER_CHUNK):
            yield (rows := slice(start, start + CELLS_PER_CHUNK)), matrix[rows]
