"""Matching of the cells of a peak matrix to those of the RNA: by barcode if they are paired, or else by label."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from netmox.preprocessing.barcodes import SEQUENCE_PATTERN, split_affixes

MIN_PAIRED_FRACTION = 0.5  # Unrelated 10x libraries share about 1% of their barcodes.
MIN_SHARED_SEQUENCE_COUNT = 10
MIN_LABEL_AGREEMENT = 0.8

type LabelValues = Mapping[str, Mapping[str, str]]
"""Per label, such as a group's name, its value in each of the cell columns that define it."""


def pair_cells(cells: pd.DataFrame, peak_barcodes: pd.Index) -> np.ndarray:
    """Return the row in `peak_barcodes` of each of `cells`, or -1.

    `cells` is indexed by name. If it has the columns `file` and `barcode`, each file's barcodes are also tried.
    """
    peak_barcodes = peak_barcodes.astype(str)
    unique_rows = np.flatnonzero(~peak_barcodes.duplicated(keep=False))
    candidates, indices = peak_barcodes[unique_rows], np.full(len(cells), -1)
    files = pd.factorize(cells["file"])[0] if "file" in cells else np.zeros(len(cells), np.int64)
    barcodes = pd.Index(cells.get("barcode", cells.index)).astype(str)
    for names in (barcodes, cells.index.astype(str)):
        matches = candidates.get_indexer(names)
        min_counts = MIN_PAIRED_FRACTION * np.minimum(np.bincount(files), len(candidates))
        indices = np.where((np.bincount(files, matches >= 0) >= min_counts)[files], matches, indices)
    if (indices < 0).any():
        matches = _match_libraries(split_affixes(barcodes).assign(file=files), split_affixes(candidates))
        indices = np.where(matches >= 0, matches, indices)
    rows = np.append(unique_rows, -1)[indices]
    return np.where(pd.Index(rows).duplicated(keep=False), -1, rows)


def _match_libraries(rna: pd.DataFrame, atac: pd.DataFrame) -> np.ndarray:
    """Return the row in `atac` of each row of `rna`, or -1. Both are from `split_affixes`, and `rna` has a `file`.

    A library is the barcodes of one file with one affix, which the two assays may spell differently: s1_AAAC-1 and
    AAAC-2. An RNA library pairs with the only ATAC library that shares MIN_PAIRED_FRACTION of its sequences.
    """
    rows = np.full(len(rna), -1)

    def encode_libraries(table: pd.DataFrame, *keys: str) -> pd.DataFrame:
        libraries = (table := table.dropna()).groupby([*keys, "affix"]).ngroup()
        return table[["sequence"]].assign(row=table.index, library=libraries, size=np.bincount(libraries)[libraries])

    pairs = encode_libraries(rna, "file").merge(encode_libraries(atac), on="sequence", suffixes=("", "_atac"))
    shared_counts = pairs.groupby(["library", "library_atac"])["row"].transform("size")
    min_counts = MIN_PAIRED_FRACTION * np.minimum(pairs["size"], pairs["size_atac"])
    pairs = pairs[shared_counts >= np.maximum(min_counts, MIN_SHARED_SEQUENCE_COUNT)]
    pairs = pairs[pairs.groupby("library")["library_atac"].transform("nunique") == 1]
    rows[pairs["row"]] = pairs["row_atac"]
    return rows


def find_annotated_labels(cell_table: pd.DataFrame, label_values: LabelValues) -> np.ndarray | None:
    """Return each cell's index in `label_values`, or -1, from `cell_table`. Return None if it lacks a needed column."""
    values, cell_values = pd.DataFrame(list(label_values.values()), dtype=object), {}
    for name in values:
        if (column := _find_column(cell_table, name, set(values[name]))) is None:
            return None
        cell_values[name] = cell_table[column].astype(str).to_numpy(object)
    if not cell_values or values.duplicated().any():
        return None
    return pd.MultiIndex.from_frame(values).get_indexer(pd.MultiIndex.from_frame(pd.DataFrame(cell_values)))


def _find_column(cell_table: pd.DataFrame, name: str, values: set[str]) -> str | None:
    """Return the column `name` of `cell_table` if it has any of `values`, or else the best with over half of them."""
    is_numbering = all(str(value).isdecimal() for value in values)  # Two clusterings share numbers, not clusters.
    columns = [column for column in cell_table if column == name or not is_numbering]
    columns = [column for column in columns if column == name or not pd.api.types.is_numeric_dtype(cell_table[column])]
    counts = {column: len(values & set(map(str, cell_table[column].unique()))) for column in columns}
    best = name if counts.get(name) else max(counts, key=counts.__getitem__, default=None)
    return best if best is not None and (best == name or 2 * counts[best] > len(values)) and counts[best] else None


def is_pairing_contradicted(peak_barcodes: pd.Index, annotated_labels: np.ndarray, paired_labels: np.ndarray) -> bool:
    """Return whether the peak cells' `annotated_labels` often differ from the `paired_labels` of their RNA cells.

    Only names like cell1 can match by accident, so `peak_barcodes` that are DNA sequences give False.
    """
    is_comparable = (annotated_labels >= 0) & (paired_labels >= 0)
    if SEQUENCE_PATTERN.search(str(peak_barcodes[0])) or not is_comparable.any():
        return False
    return bool((annotated_labels == paired_labels)[is_comparable].mean() < MIN_LABEL_AGREEMENT)
