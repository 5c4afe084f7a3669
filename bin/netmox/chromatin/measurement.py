"""The measurement of a dataset's peaks in the cells of a peak matrix."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd

from netmox.chromatin.accessibility import map_features_to_peaks, measure_accessibility
from netmox.chromatin.cell_matching import LabelValues, find_annotated_labels, is_pairing_contradicted, pair_cells
from netmox.chromatin.correlation import correlate_links
from netmox.core.depth import estimate_depths
from netmox.core.strata import encode_strata
from netmox.io.matrix.blocks import RowReader
from netmox.io.matrix.row_selection import gather_rows
from netmox.io.symbols import find_symbol_indices
from netmox.preprocessing.group import Group
from netmox.priors.derived import PeakLinks, PeakMeasurements
from netmox.priors.peaks.matrix import PeakMatrix
from netmox.runtime.errors import InputError, format_names

log = logging.getLogger(__name__)

MIN_PAIRED_CELL_COUNT = 50
MAX_CORRELATED_CELL_COUNT = 10_000  # These cells are held in memory, and suffice to detect r = 0.02.


def measure_peaks(
    links: PeakLinks,
    matrix: PeakMatrix,
    group: Group,
    cells: pd.DataFrame,
    partitions: Mapping[str, LabelValues],
    threads: int,
    depth_matrix: RowReader | None = None,
) -> tuple[PeakMeasurements, list[str]]:
    """Measure the peaks of `links` in `matrix`, for the RNA cells of `group`. Also return the warnings.

    `cells` has their names as its index, any design columns, and a column of labels for each of `partitions`. The RNA's
    depth is estimated from `depth_matrix`, by default that of `group`.
    """
    peak_rows = pair_cells(cells, matrix.cell_table.index)
    annotated_labels = {name: find_annotated_labels(matrix.cell_table, values) for name, values in partitions.items()}
    paired_labels = {name: np.full(matrix.shape[0], -1) for name in partitions}
    for name, labels in paired_labels.items():
        codes = pd.Index(list(partitions[name]), dtype=object).get_indexer(cells[name].astype(str))
        labels[peak_rows[peak_rows >= 0]] = codes[peak_rows >= 0]
    is_paired = (peak_rows >= 0).sum() >= MIN_PAIRED_CELL_COUNT and not any(
        labels is not None and is_pairing_contradicted(matrix.cell_table.index, labels, paired_labels[name])
        for name, labels in annotated_labels.items()
    )
    is_included = np.isin(np.arange(matrix.shape[0]), peak_rows) | (not is_paired)
    columns, row_names, warnings = [np.where(is_included, 0, -1)], [("", "")], []
    for name, values in partitions.items():
        if (label_indices := paired_labels[name] if is_paired else annotated_labels[name]) is None:
            warnings.append(
                f"the cells of --open-chromatin match no barcodes of the RNA, and no column gives their {name}, so all "
                "labels use the peak accessibility of all cells"
            )
            continue
        unmeasured_labels = np.delete(np.array(list(values), object), label_indices[label_indices >= 0])
        if missing_labels := sorted(set(unmeasured_labels) & set(map(str, cells[name].unique()))):
            warnings.append(
                f"no cell of --open-chromatin has the {name} {format_names(missing_labels, 5)}, so that label uses "
                "the peak accessibility of all cells"
            )
        columns.append(np.where(label_indices >= 0, label_indices + len(row_names), -1))
        row_names += [(name, label) for label in values]

    peak_of_feature = map_features_to_peaks(matrix, links)
    accessibility, depths = measure_accessibility(
        matrix, peak_of_feature, np.column_stack(columns), len(row_names), threads
    )
    if not accessibility.any():
        raise InputError(f"{matrix.label} has only zeros for the peaks near genes.")
    z = np.full(len(links.pairs), np.nan, np.float32)
    gene_columns = find_symbol_indices(group.genes.symbols, links.genes.tolist())
    column_of_gene = np.full(len(links.genes), -1)
    column_of_gene[gene_columns[gene_columns >= 0]] = np.flatnonzero(gene_columns >= 0)
    pairs = np.column_stack([links.pairs[:, 0], column_of_gene[links.pairs[:, 1]]])
    if is_paired and (is_measured := pairs[:, 1] >= 0).any():
        rows = np.flatnonzero(peak_rows >= 0)
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_CORRELATED_CELL_COUNT)).round().astype(np.int64)]
        rna_depths = estimate_depths(depth_matrix or group.matrix, threads)[rows]
        z[is_measured] = correlate_links(
            matrix,
            peak_of_feature,
            peak_rows[rows],
            gather_rows(group.matrix, rows).to_csr(group.matrix.shape[1]),
            pairs[is_measured],
            encode_strata(cells.iloc[rows], "sample", "origin", "batch"),
            np.column_stack([rna_depths, np.log1p(depths[peak_rows[rows]])]),
            threads,
        )
    pairing = (
        f"{(peak_rows >= 0).sum():,} are paired with RNA cells" if is_paired else "none is paired with an RNA cell"
    )
    log.info("%s: measured the peaks in %s cells; %s", matrix.label, f"{is_included.sum():,}", pairing)
    partition_names, label_names = (np.array(names, dtype=str) for names in zip(*row_names, strict=True))
    return PeakMeasurements(partition_names, label_names, accessibility, z), warnings
