"""The second pass over a dataset, which normalises the cells and writes them by group."""

from collections.abc import Sequence
from functools import partial
from itertools import compress, pairwise
from pathlib import Path

import numpy as np

from netmox.io.matrix.blocks import CsrBlock
from netmox.io.matrix.packed_rows import PackedRows, pack_rows
from netmox.io.symbols import GeneSymbolResolver
from netmox.preprocessing import qc
from netmox.preprocessing.dataset import Dataset
from netmox.preprocessing.group import GeneSet, write_group_labels
from netmox.preprocessing.normalise import COUNTED_ONLY, DROPPED, Normaliser
from netmox.preprocessing.selection import Selection, find_measured_genes, find_shared_genes


def create_normalisers(
    dataset: Dataset, selection: Selection, target_sum: float | None, is_stored: np.ndarray | None = None
) -> list[Normaliser]:
    """Return a normaliser per sample, which keeps the genes in the mask `is_stored` (default: the working genes).

    A cell's total is over the genes that all samples list. Logs stay unchanged.
    """
    is_kept, is_stored = selection.is_kept, selection.is_working if is_stored is None else is_stored
    columns = np.select([is_stored, is_kept], [np.cumsum(is_stored) - 1, COUNTED_ONLY], DROPPED).astype(np.int32)
    is_shared = is_kept & find_shared_genes(dataset, selection.cell_counts)
    is_unshared, target_sum = is_kept & ~is_shared, None if dataset.kind == "log" else target_sum
    return [
        Normaliser(columns[genes], target_sum, is_shared[genes] if is_unshared[genes].any() else None)
        for genes in dataset.gene_of_column
    ]


def write_groups(
    dataset: Dataset,
    selection: Selection,
    resolver: GeneSymbolResolver,
    outputs: Sequence[tuple[np.ndarray, dict[int, Path]]],
    target_sum: float | None,
    threads: int,
) -> None:
    """Write all `outputs` in one pass, with the cells in the input's order.

    An output is a gene mask, and a directory per group index. All outputs list the same groups.
    """
    design, group_indices = dataset.design, [*outputs[0][1]]
    kept_groups = np.where(selection.fates == qc.KEPT, np.concatenate(design.group_of_cell), -1)
    covariates, symbols = design.covariates.groupby(kept_groups), resolver.resolve_symbols(dataset.genes)
    is_measured = find_measured_genes(dataset, selection.cell_counts)
    for mask, directories in outputs:
        columns = list(compress(dataset.genes, mask)), list(compress(symbols, mask)), selection.is_tf[mask].tolist()
        for group, directory in directories.items():
            genes = GeneSet(*columns, is_measured[group, mask].tolist())
            write_group_labels(directory, genes, covariates.get_group(group))
    normalisers = [create_normalisers(dataset, selection, target_sum, mask) for mask, _ in outputs]

    def pack_by_group(sample: int, block: CsrBlock, rows: np.ndarray, cells: np.ndarray) -> dict[Path, PackedRows]:
        """Normalise the `rows` of `block`, which are the `cells` of `sample`, and split them by output directory."""
        groups, parts = design.group_of_cell[sample][cells], {}
        sorted_rows = rows[np.argsort(groups, kind="stable")]
        present_groups, counts = np.unique(groups, return_counts=True)
        for (mask, directories), by_sample in zip(outputs, normalisers, strict=True):
            normalised, gene_count = by_sample[sample](block, sorted_rows), int(mask.sum())
            for group, (start, stop) in zip(present_groups, pairwise([0, *np.cumsum(counts)]), strict=True):
                parts[directories[group]] = pack_rows(normalised, start, stop, gene_count)
        return parts

    for index, sample_qc in enumerate(selection.samples):
        cells = np.flatnonzero(sample_qc.is_kept & np.isin(design.group_of_cell[index], group_indices))
        for parts in dataset.map_cells(index, partial(pack_by_group, index), cells, threads, "normalising"):
            for directory, rows in parts.items():
                rows.append_to(directory)
